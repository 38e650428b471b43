"""Boxes and names drawn on a picture, in any script that a font on this machine covers."""

import subprocess
from collections.abc import Iterable
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pyraface.edge.media.rasters import Pixels, as_raster
from pyraface.edge.results import Face

NAMED, STRANGER, UNUSABLE, PICTURE = (90, 150, 20), (40, 60, 210), (110, 110, 110), (170, 40, 150)
# Where there is no fontconfig: fonts of macOS and Windows with wide coverage, which Pillow finds by file name.
_FONTS = ("Arial Unicode.ttf", "msyh.ttc", "arial.ttf", "DejaVuSans.ttf")


def _font(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if text.isascii():
        return ImageFont.load_default(size)
    pattern = "sans-serif:charset=" + " ".join(f"{ord(letter):x}" for letter in set(text))
    try:
        best = [subprocess.run(["fc-match", "-f", "%{file}", pattern], capture_output=True, text=True).stdout]
    except OSError:
        best = []
    for name in (*best, *_FONTS):
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


@lru_cache(maxsize=128)
def label(text: str, size: int, colour: tuple[int, int, int]) -> np.ndarray:
    """White text on a strip of colour."""
    font, margin = _font(text, size), size // 4
    strip = Image.new("RGB", (int(font.getlength(text)) + 2 * margin, size + 2 * margin), colour)
    ImageDraw.Draw(strip).text((margin, strip.height // 2), text, "white", font, anchor="lm")
    return np.asarray(strip)


def _paste(picture: np.ndarray, strip: np.ndarray, x: int, y: int) -> None:
    x, y = max(min(x, picture.shape[1] - strip.shape[1]), 0), max(y, 0)
    place = picture[y : y + strip.shape[0], x : x + strip.shape[1]]
    place[:] = strip[: place.shape[0], : place.shape[1]]


def annotate(picture: Pixels, faces: Iterable[Face], scale: float = 1) -> np.ndarray:
    picture = as_raster(picture).resized((round(picture.shape[1] * scale), round(picture.shape[0] * scale))).copy()
    size = max(min(picture.shape[:2]) // 28, 14)
    for face in faces:
        x, y, width, height = (round(side * scale) for side in face.box)
        colour = NAMED if face.name else UNUSABLE if face.problem else STRANGER
        text = face.name or (face.problem or "unknown").split(";")[0]
        if face.live is False:
            colour, text = PICTURE, "picture"
        elif face.live:
            text += ", live"
        cv2.rectangle(picture, (x, y), (x + width, y + height), colour, size // 7)
        strip = label(text, size, colour)
        _paste(picture, strip, x, y - len(strip))
    return picture


def label_picture(crop: np.ndarray, lines: list[str]) -> np.ndarray:
    """A crop at one size, with lines of text below it."""
    tile = np.full((128 + 27 * len(lines), 112, 3), UNUSABLE, np.uint8)
    tile[:128] = np.atleast_3d(cv2.resize(crop, (112, 128)))
    for row, line in enumerate(lines):
        _paste(tile, label(line, 18, UNUSABLE), 0, 128 + 27 * row)
    return tile
