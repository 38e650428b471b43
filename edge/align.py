"""Five-point alignment, and the one warp that cuts every crop."""

import math

import cv2
import numpy as np

CROP = 112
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


def warp(picture: np.ndarray, matrix: np.ndarray, size: int) -> np.ndarray:
    """Cut a square whose pixel (x, y) comes from `matrix @ (x, y, 1)` in the picture.

    A large face is first averaged down, so that it gives the same crop as a small one instead of an aliased one.
    """
    (a, b, x), (c, d, y) = matrix.tolist()
    factor = int(math.hypot(a, c) + 0.25)
    if factor > 1:
        height, width = picture.shape[:2]
        reach = (abs(a) + abs(b)) * size / 2 + 2 * factor
        middle_x, middle_y = x + (a + b) * size / 2, y + (c + d) * size / 2
        left, top = max(int(middle_x - reach), 0), max(int(middle_y - reach), 0)
        columns = (min(int(middle_x + reach), width) - left) // factor
        rows = (min(int(middle_y + reach), height) - top) // factor
        if columns > 0 and rows > 0:
            region = picture[top : top + rows * factor, left : left + columns * factor]
            picture = cv2.resize(region, (columns, rows), interpolation=cv2.INTER_AREA)
            half = (factor - 1) / 2
            matrix = np.array(((a, b, x - left - half), (c, d, y - top - half))) / factor
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def align(picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The 112x112 crop with the face's landmarks on the template."""
    return warp(picture, crop_to_picture(landmarks), CROP)
