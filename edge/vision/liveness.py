"""Signs that a face is live or a picture: how it and its surroundings look, and how they move between two frames."""

from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.media.rasters import Pixels
from pyraface.edge.vision.align import similarity, warp
from pyraface.edge.vision.boxes import Box

LIVENESS = "liveness"  # the network's name in a bundle
SIDE, CONTEXT = 64, 3.6  # its input, and how many times the face's size that spans
WIDER = 2.0  # how much more a second look spans, for the rim of a picture that shows more than a head
CANVAS = 2 * SIDE  # movement is measured at twice that size
FACE, MIDDLE = CANVAS / CONTEXT, complex(CANVAS - 1, CANVAS - 1) / 2
LEAST_SIZE, LEAST_CONTRAST = 52, 8  # pixels and grey levels, below which a face cannot show that it is live

# Points to follow, in face sizes from the middle: on the face, and round the head but clear of hair and shoulders.
_GRID = np.linspace(-1, 1, 4)
_ON = (0.27 * _GRID + 1j * (0.33 * _GRID[:, None] + 0.05)).ravel()
_ARC = np.exp(1j * np.linspace(-np.pi - 0.2, 0.2, 7))
_PLACES = np.concatenate([_ON, _ARC.real + 1.2j * _ARC.imag, (-1.2 + 0.15j, 1.2 + 0.15j)])
_POINTS = (MIDDLE + FACE * _PLACES).astype(np.complex64)
_PLANE = np.stack([np.ones(len(_PLACES)), _PLACES.real, _PLACES.imag], 1)
_FIT, _ROUND = np.linalg.pinv(_PLANE[: len(_ON)]), slice(len(_ON), None)
_LEFT, _TOP, _FEATURES, _CORE = 48, 49, (32, 34), 42  # brows to mouth, and the side of a square round them
_TEXTURED = 0.002  # the least eigenvalue of a patch that can be followed
_FOLLOW = {"winSize": (9, 9), "maxLevel": 1, "criteria": (3, 8, 0.02), "flags": cv2.OPTFLOW_LK_GET_MIN_EIGENVALS}


class Surroundings(NamedTuple):
    """A face in the middle of what is round it, in one frame."""

    box: Box
    grey: np.ndarray
    odds: float  # the network's log odds that it is live
    farther: float | None = None  # the same from a wider look, if one was taken

    @property
    def clear(self) -> bool:
        features = self.grey[_TOP : _TOP + _FEATURES[1], _LEFT : _LEFT + _FEATURES[0]]
        return self.box.size >= LEAST_SIZE and cv2.meanStdDev(features)[1].item() >= LEAST_CONTRAST


class Movement(NamedTuple):
    carried: int  # points round the head that moved with the face as one plane, less those that stayed behind
    change: float  # in the part of the face that changed most, past what the rest did, over the face's contrast


def _cut(picture: Pixels, box: Box, side: int, steps: tuple[float, ...]) -> np.ndarray:
    """The middle of the canvas. It keeps the camera's own upright."""
    scale = complex(box.size / FACE)
    return warp(picture, similarity(scale, box.centre - scale * complex(side - 1, side - 1) / 2), side, steps)


def wide_view(picture: Pixels, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The network's input, and the same in grey at twice the size."""
    canvas, rim = _cut(picture, box, CANVAS, (3.0,)), (CANVAS - _CORE) // 2
    grey = cv2.cvtColor(canvas, cv2.COLOR_BGR2GRAY)
    # Aliasing shifts with the box, and would pass for change, so the face is cut again, averaged down.
    grey[rim:-rim, rim:-rim] = cv2.cvtColor(_cut(picture, box, _CORE, (1.0, 3.0)), cv2.COLOR_BGR2GRAY)
    return cv2.resize(canvas, (SIDE, SIDE)), grey


def rough_view(picture: Pixels, box: Box) -> np.ndarray:
    """The network's input alone, and not averaged down from a large picture."""
    return cv2.resize(_cut(picture, box, CANVAS, ()), (SIDE, SIDE))


def movement(before: Surroundings, after: Surroundings) -> Movement:
    starts = _POINTS.view(np.float32).reshape(-1, 2)
    ends, found, texture = cv2.calcOpticalFlowPyrLK(before.grey, after.grey, starts, None, **_FOLLOW)  # type: ignore
    ends = ends.view(np.complex64).ravel()
    centre, across, down = affine = _FIT @ ends[: len(_ON)]

    in_plane, ends = _PLANE[_ROUND] @ affine, ends[_ROUND]
    in_frame = before.box.centre + before.box.size * _PLACES[_ROUND]
    left_behind = MIDDLE + (in_frame - after.box.centre) * FACE / after.box.size
    apart = np.abs(in_plane - left_behind)
    near = np.where(((texture * found)[_ROUND, 0] > _TEXTURED) & (apart > 1.2), 0.35 * apart, 0)
    carried = np.count_nonzero(np.abs(ends - in_plane) < near) - np.count_nonzero(np.abs(ends - left_behind) < near)

    across, down = across / FACE, down / FACE
    corner = centre + across * (_LEFT - MIDDLE.real) + down * (_TOP - MIDDLE.imag)
    matrix = np.array(((across.real, down.real, corner.real), (across.imag, down.imag, corner.imag)))
    aligned = cv2.warpAffine(after.grey, matrix, _FEATURES, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    features = before.grey[_TOP : _TOP + _FEATURES[1], _LEFT : _LEFT + _FEATURES[0]]
    residual = np.sort(cv2.blur(np.square(_detail(features) - _detail(aligned)), (5, 3)), axis=None)
    # Noise, blur and a poor fit change every part, and the worst by less than this many times the middling one.
    return Movement(int(carried), float(residual[-1] ** 0.5 - 2.5 * residual[len(residual) // 2] ** 0.5))


def _detail(grey: np.ndarray) -> np.ndarray:
    levels = grey.astype(np.float32)
    detail = (cv2.GaussianBlur(levels, (3, 3), 0) - cv2.blur(levels, (9, 9)))[2:-2, 3:-3]
    return detail / (cv2.meanStdDev(detail)[1].item() + 1e-3)
