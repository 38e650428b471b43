"""Picture files to upright BGR arrays. Every command, the page and training read pictures here."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import IO, TYPE_CHECKING, Any, TypeAlias, cast

import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.rasters import Bgr, Raster, Reducible, Reshaped
from pyraface.edge.urls import is_address, shown

if TYPE_CHECKING:
    from PIL import Image

Picture: TypeAlias = "np.ndarray | str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image"

MAX_PIXELS = 210_000_000  # the largest phone cameras save 200 megapixels
LARGE = 4_000_000  # pixels; in a smaller JPEG, faces are too often small enough to need a second decoding
HUGE = 30_000_000  # pixels; larger pictures are decoded one at a time, to spare a small board's memory
_ONE_AT_A_TIME = threading.Lock()
ORIENTATION = 0x0112  # its EXIF tag
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "PPM", "GIF", "BMP", "TIFF", "AVIF")


@cache
def _formats() -> tuple[str, ...]:
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener(thumbnails=False)
    Image.init()
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    return tuple(name for name in FORMATS if name in Image.OPEN)


def is_picture(file: IO[bytes]) -> bool:
    """Whether it begins as a picture does. The file is left at its start."""
    from PIL import Image

    formats, start = _formats(), file.read(16)
    file.seek(0)
    return any(accepts and accepts(start) for _, accepts in map(Image.OPEN.__getitem__, formats))


def read_picture(file: Picture) -> np.ndarray:
    """Decode a picture by its content, whatever its extension. The error gives the cause; callers add the name."""
    return open_picture(file).whole()


def open_picture(file: "Picture | Raster", label: str = "") -> Raster:
    """As `read_picture`, but a large JPEG is decoded only when it is looked at. `label` goes before any error."""
    if isinstance(file, np.ndarray | Raster):
        return file if isinstance(file, Raster) else Bgr(_checked(file))
    from PIL import Image

    if isinstance(file, bytes | bytearray | memoryview):
        file = io.BytesIO(file)
    elif not isinstance(file, str | os.PathLike | Image.Image) and not hasattr(file, "read"):
        raise PyrafaceError(
            f"expected a picture as a BGR array, a path, bytes or a PIL image, got {type(file).__name__}"
        )
    with (
        _explained(label),
        nullcontext(file) if isinstance(file, Image.Image) else Image.open(file, formats=_formats()) as picture,
    ):
        if (pixels := picture.width * picture.height) > MAX_PIXELS:  # Pillow only warns, up to twice its limit
            raise Image.DecompressionBombError
        if picture is file or picture.format not in ("JPEG", "MPO") or pixels <= LARGE:
            return Bgr(_upright(Bgr(_pixels(picture)), picture).whole())
        opened = cast(Any, picture).fp
        opened.seek(0)
        return _upright(Reducible(picture.size, partial(_reduced, opened.read(), label)), picture)


@contextmanager
def _explained(label: str) -> Iterator[None]:
    from PIL import Image

    try:
        yield
        return
    except Image.DecompressionBombError:
        cause = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
    except Image.UnidentifiedImageError:
        cause = "empty, or not a picture; use JPEG, PNG, WebP or HEIC"
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error}); copy it again"
    raise PyrafaceError(label + cause) from None


def _reduced(jpeg: bytes, label: str, factor: int) -> np.ndarray:
    from PIL import Image

    with _explained(label), Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as picture:
        picture.draft(None, (max(picture.width // factor, 1), max(picture.height // factor, 1)))
        return _pixels(picture)


def _pixels(picture: "Image.Image") -> np.ndarray:
    """Converted a strip at a time, which keeps to the cache and makes no further whole copy."""
    with _ONE_AT_A_TIME if picture.width * picture.height > HUGE else nullcontext():
        picture.load()
        pixels = np.empty((picture.height, picture.width, 3), np.uint8)
        for top in range(0, picture.height, rows := max(2**17 // picture.width, 1)):
            strip, place = (
                picture.crop((0, top, picture.width, min(top + rows, picture.height))),
                pixels[top : top + rows],
            )
            if strip.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey instead of scaling it
                place[:] = np.asarray(strip)[..., None] >> 8
            else:
                strip = strip if strip.mode == "RGB" else strip.convert("RGBA").convert("RGB")
                stored = np.frombuffer(strip.tobytes("raw", "RGBX"), np.uint8)  # as Pillow holds it, so only copied
                cv2.cvtColor(stored.reshape(len(place), -1, 4), cv2.COLOR_RGBA2BGR, place)
        return pixels


def _upright(stored: Raster, picture: "Image.Image") -> Raster:
    """Pillow's own `exif_transpose` writes the other tags out again, and fails on the odd ones that cameras save."""
    if (orientation := picture.getexif().get(ORIENTATION, 1)) not in range(2, 9):
        return stored
    return Reshaped(stored, stored.size, orientation > 4, orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8))


def decode_picture(content: bytes | bytearray) -> np.ndarray:
    return read_picture(content)


def encode_picture(picture: np.ndarray, extension: str = ".jpg") -> bytes:
    return cv2.imencode(extension, picture)[1].tobytes()


def as_bgr(picture: Picture) -> np.ndarray:
    return as_photo(picture).whole()


def as_photo(picture: "Picture | Raster") -> Raster:
    """Whatever is handed to the API as a picture. An error names the file."""
    if not isinstance(picture, str | os.PathLike):
        return open_picture(picture)
    label = f"{shown(name := os.fspath(picture))}: "
    if is_address(name):
        raise PyrafaceError(f"{label}is not a file; fetch the picture, and give its bytes")
    return open_picture(picture, label)


def _checked(picture: np.ndarray) -> np.ndarray:
    """With three channels of eight bits."""
    channels = picture.shape[2] if picture.ndim == 3 else 1
    if picture.dtype not in (np.uint8, np.uint16) or picture.ndim not in (2, 3) or channels > 4 or not picture.size:
        raise PyrafaceError(f"expected a uint8 array of shape (height, width, 3), got {picture.dtype} {picture.shape}")
    if picture.shape[0] * picture.shape[1] > MAX_PIXELS:
        raise PyrafaceError(f"the picture is larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down")
    if picture.dtype == np.uint16:
        picture = (picture >> 8).astype(np.uint8)
    if channels < 3:
        return cv2.cvtColor(np.ascontiguousarray(np.atleast_3d(picture)[..., 0]), cv2.COLOR_GRAY2BGR)
    return np.ascontiguousarray(picture[..., :3] if channels > 3 else picture)
