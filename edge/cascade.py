"""The built-in detector: a small network proposes faces at low resolution, and a second judges each one closely.

The second, the refiner, also places the five landmarks, and follows a known face from frame to frame on its own.
"""

import cmath
import math
from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from pyraface.edge.align import similarity, warp
from pyraface.edge.boxes import Box, Detection, distinct

Network = Callable[[np.ndarray], np.ndarray]

STRIDE = 8  # pixels to a cell of the proposer's map
SMALLEST = 16  # what a face of `min_face` pixels is shrunk to
LEVEL = 4  # each level of the pyramid finds faces up to this many times the smallest
ANCHOR = 28  # the size of a proposal whose size output is zero
VIEW = 48  # the refiner's input
CONTEXT = 1.4  # how much more than the face the refiner sees
# Outputs share one int8 scale, so each is trained to about the same range: these undo that.
LOGIT, REACH = 8.0, 0.4

PROPOSE, PLAUSIBLE, FOLLOW = 0.12, 0.2, 0.4  # confidence needed to be looked at, looked at twice, and kept in view

_PEAK = np.ones((3, 3), np.uint8)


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


def propose(network: Network, picture: np.ndarray, min_face: float, least: float = PROPOSE) -> list[Box]:
    """Squares that may hold a face, the likeliest first."""
    found = []
    floor = math.log(least / (1 - least)) / LOGIT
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
            found.append((score, Box.around(centre, size, size)))
    return [box for _, box in sorted(found, reverse=True)]


def decode(output: np.ndarray, box: Box, roll: float) -> Detection:
    """The refiner's 15 outputs for its view of a box: score, log width and height, then the centre and five points."""
    score, wider, taller = output[:3].tolist()
    size = box.size
    points = output[3:].view(np.complex64) * cmath.rect(size * CONTEXT * REACH, roll) + box.centre
    found = Box.around(complex(points[0]), size * math.exp(wider), size * math.exp(taller))
    return Detection(found, points[1:].view(np.float32).reshape(5, 2), 1 / (1 + math.exp(-LOGIT * score)))


class Cascade:
    def __init__(self, proposer: Network, refiner: Network, threshold: float) -> None:
        self.proposer, self.refiner, self.threshold = proposer, refiner, threshold

    def detect(
        self, picture: np.ndarray, min_face: float, region: Box | None = None, known: Iterable[Box] = ()
    ) -> list[Detection]:
        left, top, width, height = (region or Box(0, 0, *picture.shape[1::-1])).clipped(*picture.shape[1::-1])
        known = list(known)
        taken, found = known.copy(), []
        for box in propose(self.proposer, picture[top : top + height, left : left + width], min_face):
            box = box._replace(x=box.x + left, y=box.y + top)
            if box.size < 0.6 * min_face or any(box.iou(other) > 0.3 for other in taken):
                continue
            first = self._refine(picture, box, 0.0)
            if first.confidence < PLAUSIBLE:
                continue
            second = self._refine(picture, first.box, first.roll)  # centred and upright, so its points are finer
            if second.confidence >= self.threshold:
                found.append(second)
                taken.append(second.box)
        return distinct(found, known)

    def follow(self, picture: np.ndarray, last: Detection) -> Detection | None:
        found = self._refine(picture, last.box, last.roll)
        if found.box.iou(last.box) < 0.7:
            found = self._refine(picture, found.box, found.roll)
        return found if found.confidence >= FOLLOW else None

    def _refine(self, picture: np.ndarray, box: Box, roll: float) -> Detection:
        return decode(self.refiner(warp(picture, view_matrix(box.centre, box.size, roll), VIEW)).ravel(), box, roll)
