"""Picture files to upright BGR arrays. Every command, the page and training read pictures here."""

import io
from functools import cache
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError

MAX_PIXELS = 210_000_000  # the largest phone cameras save 200 megapixels
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "PPM", "GIF", "BMP", "TIFF", "AVIF")


@cache
def _formats() -> tuple[str, ...]:
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener(thumbnails=False)
    Image.init()
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    return tuple(name for name in FORMATS if name in Image.OPEN)


def read_picture(file: str | Path | IO[bytes]) -> np.ndarray:
    """Decode a picture by its content, whatever its extension. The error gives the cause; callers add the name."""
    from PIL import Image, ImageOps

    try:
        with Image.open(file, formats=_formats()) as picture:
            if picture.width * picture.height > MAX_PIXELS:  # Pillow only warns, up to twice its limit
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey instead of scaling it
                return cv2.cvtColor((np.asarray(picture) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
            rgb = picture if picture.mode == "RGB" else picture.convert("RGBA").convert("RGB")
            return np.frombuffer(rgb.tobytes("raw", "BGR"), np.uint8).reshape(rgb.height, rgb.width, 3)
    except Image.DecompressionBombError:
        raise PyrafaceError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down") from None
    except Image.UnidentifiedImageError:
        raise PyrafaceError("empty, or not a picture; use JPEG, PNG, WebP or HEIC") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error}); copy it again"
        raise PyrafaceError(cause) from None


def decode_picture(content: bytes | bytearray) -> np.ndarray:
    return read_picture(io.BytesIO(content))


def encode_picture(picture: np.ndarray, extension: str = ".jpg") -> bytes:
    return cv2.imencode(extension, picture)[1].tobytes()


def as_bgr(picture: np.ndarray) -> np.ndarray:
    """Check an array handed to the API, and give it three channels."""
    if not isinstance(picture, np.ndarray):
        raise PyrafaceError(f"expected a BGR uint8 array, got {type(picture).__name__}; load files with read_picture")
    channels = picture.shape[2] if picture.ndim == 3 else 1
    if picture.dtype not in (np.uint8, np.uint16) or picture.ndim not in (2, 3) or channels > 4 or not picture.size:
        raise PyrafaceError(f"expected a uint8 array of shape (height, width, 3), got {picture.dtype} {picture.shape}")
    if picture.shape[0] * picture.shape[1] > MAX_PIXELS:
        raise PyrafaceError(f"the picture is larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down")
    if picture.dtype == np.uint16:
        picture = (picture >> 8).astype(np.uint8)
    if channels < 3:
        return cv2.cvtColor(np.ascontiguousarray(np.atleast_3d(picture)[..., 0]), cv2.COLOR_GRAY2BGR)
    return np.ascontiguousarray(picture[..., :3])
