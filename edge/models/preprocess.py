"""From a face crop to a network's input. Training, export and the device all call this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

CROP = 112  # the side of an aligned face
TIGHT = (16, 28, 80, 80)  # the part of it from the brows to the chin


def _clahe(grey: np.ndarray) -> np.ndarray:
    return cv2.createCLAHE(clipLimit=4.0, tileGridSize=(4, 4)).apply(grey)


def _tan_triggs(grey: np.ndarray) -> np.ndarray:
    """Gamma, difference of Gaussians and contrast equalisation (Tan and Triggs, 2010), with their constants."""
    alpha, tau = 0.1, 10.0
    x = grey.astype(np.float32) ** 0.2
    x = cv2.GaussianBlur(x, (0, 0), 1.0) - cv2.GaussianBlur(x, (0, 0), 2.0)
    x /= np.mean(np.abs(x) ** alpha) ** (1 / alpha) + 1e-6
    x /= np.mean(np.minimum(tau, np.abs(x)) ** alpha) ** (1 / alpha) + 1e-6
    return (127.5 + 127.5 * np.tanh(x / tau)).astype(np.uint8)


def _levels(picture: np.ndarray) -> np.ndarray:
    """Raise a dim or hazy face to an ordinary contrast, which int8 needs. Any other is left as it is."""
    height, width = picture.shape[:2]
    means, spreads = cv2.meanStdDev(picture[height * 3 // 8 : height * 15 // 16, width // 4 : width * 3 // 4])
    gain = 30 / min(max(float(spreads.sum()) / len(spreads), 4), 30)
    if gain == 1:
        return picture
    mean = float(means.sum()) / len(means)
    return cv2.addWeighted(picture, gain, picture, 0, (110 - mean) * (1 - 1 / gain) + mean * (1 - gain))


LIGHTING: dict[str, Callable[[np.ndarray], np.ndarray] | None] = {
    "none": None,
    "levels": _levels,
    "clahe": _clahe,
    "tan-triggs": _tan_triggs,
}


@dataclass(frozen=True)
class Preprocess:
    """What a network sees of a crop. A run and a bundle both record it.

    A 112x112 crop is aligned to the template, and `window` is cut from it. A crop of any other size
    comes from a ready-cropped set, and stands for the `TIGHT` part of one.
    """

    size: tuple[int, int] = (80, 80)  # width, height
    window: tuple[int, int, int, int] = TIGHT  # x, y, width, height
    channels: int = 3
    lighting: str = "none"
    ready_size: tuple[int, int] | None = None  # pictures of this width and height are crops already
    mirror: bool = True  # the network takes a mirror image for the same person

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Preprocess":
        values: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        return cls(**values)

    def __call__(self, crop: np.ndarray) -> np.ndarray:
        """BGR or grey crop -> (height, width, channels) uint8."""
        if self.ready_size and self.window != TIGHT and crop.shape[:2] != (CROP, CROP):
            x, y, width, height = TIGHT
            margins = (y, CROP - y - height, x, CROP - x - width)
            crop = cv2.copyMakeBorder(cv2.resize(crop, (width, height)), *margins, cv2.BORDER_REPLICATE)
        if crop.shape[:2] == (CROP, CROP):
            x, y, width, height = self.window
            crop = crop[y : y + height, x : x + width]
        correct = LIGHTING[self.lighting]
        if crop.ndim == 3 and (self.channels == 1 or correct in (_clahe, _tan_triggs)):
            crop = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
        if crop.shape[1::-1] != self.size:
            shrinking = crop.shape[1] > self.size[0]
            crop = cv2.resize(crop, self.size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
        if correct:
            crop = correct(crop)
        if crop.ndim == 2:
            crop = crop[..., None] if self.channels == 1 else cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
        return np.ascontiguousarray(crop)
