"""The square on which a training view is painted: twice the network's input, with the face in the middle."""

import cv2
import numpy as np

from pyraface.edge.vision.liveness import CANVAS

MIDDLE = CANVAS / 2
SIZE = (CANVAS, CANVAS)
_RAMP = np.arange(256, dtype=np.float32)[:, None, None] / 255


def blank() -> np.ndarray:
    return np.zeros(SIZE, np.uint8)


def field(rng: np.random.Generator, cells: int, mean: float | np.ndarray, spread: float) -> np.ndarray:
    """A colour that varies smoothly in brightness."""
    values = (mean * np.ones(3) * np.exp(rng.normal(0, spread, (cells, cells, 1)))).clip(0, 255).astype(np.uint8)
    return cv2.resize(values, SIZE, interpolation=cv2.INTER_CUBIC)


def toned(
    picture: np.ndarray, gamma: float | np.ndarray, gains: float | np.ndarray, black: float | np.ndarray
) -> np.ndarray:
    curve = _RAMP ** np.float32(gamma) * gains * np.ones(3) * (1 - black) + black
    return cv2.LUT(picture, (255 * curve).clip(0, 255).astype(np.uint8))


def saturated(picture: np.ndarray, amount: float) -> np.ndarray:
    return cv2.transform(picture, amount * np.eye(3) + (1 - amount) * np.tile((0.114, 0.587, 0.299), (3, 1)))


def rounded(rectangle: np.ndarray, radius: float) -> np.ndarray:
    """The outline of left, top, right and bottom, as complex points."""
    left, top, right, bottom = rectangle + radius * np.array((1, 1, -1, -1))
    centres = np.array((complex(right, bottom), complex(left, bottom), complex(left, top), complex(right, top)))
    return (centres[:, None] + radius * 1j ** (np.arange(4)[:, None] + np.linspace(0, 1, 4))).ravel()


def fill(picture: np.ndarray, outline: np.ndarray, colour: float | np.ndarray) -> np.ndarray:
    points = (np.stack([outline.real, outline.imag], 1) * 16).astype(np.int32)
    return cv2.fillPoly(picture, [points], (colour * np.ones(3)).tolist(), cv2.LINE_AA, 4)


def write(picture: np.ndarray, x: float, y: float, colour: float | np.ndarray, rng: np.random.Generator) -> None:
    text = "".join(map(chr, rng.integers(32, 123, rng.integers(3, 16))))
    ink = (colour * np.ones(3)).tolist()
    cv2.putText(picture, text, (int(x), int(y)), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.15, 0.4), ink, 1, cv2.LINE_AA)
