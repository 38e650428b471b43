"""Signs that a face is live or a picture: how it and its surroundings look, and how they move between two frames."""

from dataclasses import dataclass
from functools import cached_property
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
_STARTS = (MIDDLE + FACE * _PLACES).astype(np.complex64).view(np.float32).reshape(-1, 2)
_PLANE, _ROUND = np.stack([np.ones(len(_ON)), _ON.real, _ON.imag], 1), slice(len(_ON), None)
_FIT = cv2.invert(_PLANE.T @ _PLANE)[1] @ _PLANE.T  # numpy's own inverse would load a megabyte of LAPACK
_RING = _PLACES[_ROUND].tolist()
_LEFT, _TOP, _FEATURES, _CORE = 48, 49, (32, 34), 42  # brows to mouth, and the side of a square round them
_TEXTURED = 0.002  # the least eigenvalue of a patch that can be followed
_FOLLOW = {"winSize": (9, 9), "maxLevel": 1, "criteria": (3, 8, 0.02), "flags": cv2.OPTFLOW_LK_GET_MIN_EIGENVALS}


@dataclass
class Surroundings:
    """A face in the middle of what is round it, in one frame."""

    box: Box
    grey: np.ndarray
    odds: float  # the network's log odds that it is live
    farther: float | None = None  # the same from a wider look, if one was taken

    @property
    def features(self) -> np.ndarray:
        return self.grey[_TOP : _TOP + _FEATURES[1], _LEFT : _LEFT + _FEATURES[0]]

    @cached_property
    def detail(self) -> np.ndarray:
        return _detail(self.features)

    @property
    def clear(self) -> bool:
        return self.box.size >= LEAST_SIZE and cv2.meanStdDev(self.features)[1].item() >= LEAST_CONTRAST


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
    ends, found, texture = cv2.calcOpticalFlowPyrLK(before.grey, after.grey, _STARTS, None, **_FOLLOW)  # type: ignore
    ends = ends.view(np.complex64).ravel()
    centre, across, down = (_FIT @ ends[: len(_ON)]).tolist()

    shrink = before.box.size / after.box.size
    behind, carried = MIDDLE + (before.box.centre - after.box.centre) * FACE / after.box.size, 0
    for place, end, (textured,) in zip(_RING, ends[_ROUND].tolist(), (texture * found)[_ROUND].tolist()):
        in_plane, left_behind = centre + across * place.real + down * place.imag, behind + FACE * shrink * place
        if textured > _TEXTURED and (apart := abs(in_plane - left_behind)) > 1.2:
            carried += (abs(end - in_plane) < 0.35 * apart) - (abs(end - left_behind) < 0.35 * apart)

    across, down = across / FACE, down / FACE
    corner = centre + across * (_LEFT - MIDDLE.real) + down * (_TOP - MIDDLE.imag)
    matrix = np.array(((across.real, down.real, corner.real), (across.imag, down.imag, corner.imag)))
    aligned = cv2.warpAffine(after.grey, matrix, _FEATURES, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    residual = cv2.blur(np.square(before.detail - _detail(aligned)), (5, 3)).ravel()
    residual.sort()
    middling, worst = (abs(residual.item(place)) ** 0.5 for place in (len(residual) // 2, -1))
    # Noise, blur and a poor fit change every part, and the worst by less than this many times the middling one.
    return Movement(carried, worst - 2.5 * middling)


def _detail(grey: np.ndarray) -> np.ndarray:
    levels = grey.astype(np.float32)
    detail = (cv2.GaussianBlur(levels, (3, 3), 0) - cv2.blur(levels, (9, 9)))[2:-2, 3:-3]
    return detail / (cv2.meanStdDev(detail)[1].item() + 1e-3)
