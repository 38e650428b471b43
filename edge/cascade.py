"""The built-in detector: a small network proposes faces at low resolution, and a second judges each one closely.

The second, the refiner, also places the five landmarks, and follows a known face from frame to frame on its own.
"""

import cmath
import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from pyraface.edge.align import similarity, warp
from pyraface.edge.boxes import Box, Detection, distinct
from pyraface.edge.runtimes import Network

STRIDE = 8  # pixels to a cell of the proposer's map
SMALLEST = 16  # what a face of `min_face` pixels is shrunk to
LEVEL = 4  # each level of the pyramid finds faces up to this many times the smallest
ANCHOR = 28  # the size of a proposal whose size output is zero
VIEW = 48  # the refiner's input
CONTEXT = 1.4  # how much more than the face the refiner sees
# Outputs share one int8 scale, so each is trained to about the same range: these undo that.
LOGIT, REACH = 8.0, 0.4

PROPOSE, PLAUSIBLE, FOLLOW = 0.18, 0.2, 0.4  # confidence needed to be looked at, looked at twice, and kept in view

SURE, CERTAIN = 0.985, 0.998  # and needed on someone's chest, where prints and hands are

FINE, ROUGH = (2.4, 4.8), (6.0,)  # scales above which a view is averaged down; a first look may alias more
_PEAK = np.ones((3, 3), np.uint8)


def _odds(chance: float) -> float:
    return math.log((chance + 1e-9) / (1 - chance + 1e-9))


def _chance(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


def view_matrix(centre: complex, size: float, roll: float) -> np.ndarray:
    """From the refiner's pixels to the picture's."""
    turn = cmath.rect(size * CONTEXT / VIEW, roll)
    return similarity(turn, centre - turn * complex(VIEW - 1, VIEW - 1) / 2)


def pyramid(picture: np.ndarray, min_face: float) -> Iterator[tuple[np.ndarray, float, float]]:
    """Ever smaller copies of a picture, each with its width and height in the picture's pixels to one of its own."""
    height, width = picture.shape[:2]
    columns, rows = (max(round(side * SMALLEST / min_face), 1) for side in (width, height))
    if min_face > 3 * SMALLEST:  # interpolation alone would skip too many pixels
        level = cv2.resize(cv2.resize(picture, (2 * columns, 2 * rows)), (columns, rows))
    else:
        level = cv2.resize(picture, (columns, rows))
    while True:
        yield level, width / columns, height / rows
        if min(columns, rows) < 3.5 * SMALLEST:
            return
        columns, rows = columns // LEVEL, rows // LEVEL
        level = cv2.resize(cv2.resize(level, (2 * columns, 2 * rows)), (columns, rows))


def propose(network: Network, picture: np.ndarray, min_face: float, least: float = PROPOSE) -> list[tuple[float, Box]]:
    """Squares that may hold a face, each after its log odds, the likeliest first."""
    found = []
    floor = _odds(least) / LOGIT
    for level, across, down in pyramid(picture, min_face):
        rows, columns = level.shape[:2]
        if rows % 16 or columns % 16:  # few shapes mean few plans for the runtime to keep
            level = cv2.copyMakeBorder(level, 0, -rows % 16, 0, -columns % 16, cv2.BORDER_CONSTANT)
        cells = network(level)  # (rows / 8, columns / 8, 4): score, centre, log size
        scores = np.ascontiguousarray(cells[..., 0])
        for index in np.flatnonzero(scores >= np.maximum(cv2.dilate(scores, _PEAK), floor)).tolist():
            row, column = divmod(index, scores.shape[1])
            score, right, below, growth = cells[row, column].tolist()
            size = ANCHOR * math.exp(growth) * across
            centre = complex((column + 0.5 + 2 * right) * STRIDE * across, (row + 0.5 + 2 * below) * STRIDE * down)
            found.append((LOGIT * score, Box.around(centre, size, size)))
    return sorted(found, reverse=True)


def decode(output: np.ndarray, box: Box, roll: float) -> Detection:
    """The refiner's 15 outputs for its view of a box: score, log width and height, then the centre and five points."""
    score, wider, taller = output[:3].tolist()
    size = box.size
    points = output[3:].view(np.complex64) * cmath.rect(size * CONTEXT * REACH, roll) + box.centre
    found = Box.around(complex(points[0]), size * math.exp(wider), size * math.exp(taller))
    return Detection(found, points[1:].view(np.float32).reshape(5, 2), _chance(LOGIT * score))


def _needed(box: Box, faces: Iterable[Box]) -> float:
    """The confidence that a box needs for where it lies. On a chest, and too large for a head there, is the most."""
    places = ((box.size / face.size, (box.centre - face.centre) / face.size) for face in faces)
    sizes = [size for size, place in places if abs(place.real) < 1 and 0.9 < place.imag < 3.5]
    return max((CERTAIN if 1.4 < size < 3.2 else SURE for size in sizes), default=0.0)


class Cascade:
    def __init__(self, proposer: Network, refiner: Network, threshold: float) -> None:
        self.proposer, self.refiner, self.threshold = proposer, refiner, threshold

    def detect(
        self, picture: np.ndarray, min_face: float, region: Box | None = None, known: Iterable[Box] = ()
    ) -> list[Detection]:
        left, top, width, height = (region or Box(0, 0, *picture.shape[1::-1])).clipped(*picture.shape[1::-1])
        known = list(known)
        proposals = propose(self.proposer, picture[top : top + height, left : left + width], min_face)
        taken, found = known.copy(), []
        for odds, box in proposals:
            box = box._replace(x=box.x + left, y=box.y + top)
            if box.size < 0.6 * min_face or any(box.iou(other) > 0.3 for other in taken):
                continue
            if _chance(odds) < _needed(box, taken) == CERTAIN:
                continue
            face = self._judge(picture, box, odds)
            if face and face.confidence >= _needed(face.box, taken):
                found.append(face)
                taken.append(face.box)
        if not taken and region is None and 0.6 * height < width < 1.1 * height:  # a crop too tight to show a head
            face = self._judge(picture, Box(0, 0, width, height), 0.0)
            return [face] if face else []
        return distinct(found, known)

    def follow(self, picture: np.ndarray, last: Detection, others: Iterable[Box] = ()) -> Detection | None:
        found = self._refine(picture, last.box, last.roll)
        if found.box.iou(last.box) < 0.7:
            found = self._refine(picture, found.box, found.roll)
        return found if found.confidence >= max(FOLLOW, _needed(found.box, others)) else None

    def _judge(self, picture: np.ndarray, box: Box, odds: float) -> Detection | None:
        first = self._refine(picture, box, 0.0, ROUGH)
        if first.confidence < PLAUSIBLE:
            return None
        second = self._refine(picture, first.box, first.roll)  # centred and upright, so its points are finer
        confidence = _chance((_odds(first.confidence) + _odds(second.confidence)) / 2 + 0.6 * min(odds, 0))
        return second._replace(confidence=confidence) if confidence >= self.threshold else None

    def _refine(self, picture: np.ndarray, box: Box, roll: float, steps: tuple[float, ...] = FINE) -> Detection:
        view = warp(picture, view_matrix(box.centre, box.size, roll), VIEW, steps)
        return decode(self.refiner(view).ravel(), box, roll)
