"""Five-point alignment, and the one warp that cuts every crop."""

import numpy as np

from pyraface.edge.media.rasters import Pixels, as_raster
from pyraface.edge.models.preprocess import CROP

# Eyes, nose and mouth corners, the picture's left first, in the aligned crop that face embedders share.
TEMPLATE = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])

_POINTS = TEMPLATE[:, 0] + 1j * TEMPLATE[:, 1]
_CENTRE = complex(_POINTS.mean())
_CENTRED = _POINTS - _CENTRE


def similarity(turn: complex, shift: complex) -> np.ndarray:
    """The 2x3 matrix of z -> turn * z + shift, with a point (x, y) read as x + iy."""
    return np.array(((turn.real, -turn.imag, shift.real), (turn.imag, turn.real, shift.imag)))


def crop_to_picture(landmarks: np.ndarray) -> np.ndarray:
    """The inverse of the least-squares similarity that takes five landmarks onto the template."""
    points = landmarks[:, 0] + 1j * landmarks[:, 1]
    centre = complex(points.sum()) / 5
    points = points - centre
    turn = complex(np.vdot(points, points)) / (complex(np.vdot(points, _CENTRED)) or 1)
    return similarity(turn, centre - turn * _CENTRE)


def warp(picture: Pixels, matrix: np.ndarray, size: int, steps: tuple[float, ...] = (1.75, 3.5)) -> np.ndarray:
    """Cut a square whose pixel (x, y) comes from `matrix @ (x, y, 1)` in the picture, whose edges go on for ever.

    `steps` are the scales above which it is cut at twice the size and averaged down, in turn, against aliasing.
    """
    return as_raster(picture).warped(matrix, size, steps)


def align(picture: Pixels, landmarks: np.ndarray) -> np.ndarray:
    """The 112x112 crop with the face's landmarks on the template."""
    return warp(picture, crop_to_picture(landmarks), CROP)
