"""The built-in detector: a small network proposes faces at low resolution, and a second examines each one closely.

The second, the refiner, also places the five landmarks, and follows a known face from frame to frame on its own.
"""

import cmath
import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from pyraface.edge.media.rasters import Pixels, Window, as_raster
from pyraface.edge.models.runtimes import Network
from pyraface.edge.vision.align import similarity, warp
from pyraface.edge.vision.boxes import Box, Detection, distinct

DETECTOR_NETS = ("proposer", "refiner")
STRIDE, BLOCK = 8, 16  # pixels to a cell of the proposer's map, and to the 2x2 cells that it answers for at once
WHOLE, BAND = 600_000, 448  # a level of more pixels is scanned in even bands of at most so many rows, to spare memory
OVERLAP = 4 * BLOCK  # of two bands, since a block near a cut cannot see a whole face
SMALLEST = 16  # what a face of `min_face` pixels is shrunk to
LEVEL = 4  # each level of the pyramid finds faces up to this many times the smallest
ANCHOR = 28  # the size of a proposal whose size output is zero
VIEW = 64  # the refiner's input
CONTEXT = 1.4  # how much more than the face the refiner sees; with more, it takes heads for faces
# Outputs share one int8 scale, so each is trained to about the same range: these undo that.
LOGIT, REACH = 8.0, 0.4

# The confidence that a face needs:
PROPOSE, PROPOSE_MOVING = 0.2, 0.35  # to be examined; more in a part of a stream, which a sweep searches again
PLAUSIBLE, PLAIN = 0.2, 0.997  # to be refined twice, and to need it only once
FOLLOW = 0.4  # to be kept in view
SURE, CERTAIN = 0.985, 0.998  # on someone's chest, where prints and hands are
PLACES = 256  # faces of 40 pixels that fit in the 640-pixel scenes on which the threshold is set

FINE, ROUGH = (2.4, 4.8), (6.0,)  # scales above which a view is averaged down; a doubtful one may alias more
_PEAK = np.ones((3, 3), np.uint8)


def _odds(chance: float) -> float:
    return math.log((chance + 1e-9) / (1 - chance + 1e-9))


def _chance(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


def view_matrix(centre: complex, size: float, roll: float) -> np.ndarray:
    """From the refiner's pixels to the picture's."""
    turn = cmath.rect(size * CONTEXT / VIEW, roll)
    return similarity(turn, centre - turn * complex(VIEW - 1, VIEW - 1) / 2)


def pyramid(
    picture: Pixels, min_face: float, window: Window | None = None
) -> Iterator[tuple[np.ndarray, float, float]]:
    """Ever smaller copies of a picture or a window, each with the width and height of its pixels in the picture's."""
    picture = as_raster(picture)
    width, height = window[2:] if window else picture.size
    columns, rows = (max(round(side * SMALLEST / min_face), 1) for side in (width, height))
    if min_face > 3 * SMALLEST:  # interpolation alone would skip too many pixels
        level = cv2.resize(picture.resized((2 * columns, 2 * rows), window), (columns, rows))
    else:
        level = picture.resized((columns, rows), window)
    while True:
        yield level, width / columns, height / rows
        if min(columns, rows) < 3.5 * SMALLEST:
            return
        columns, rows = columns // LEVEL, rows // LEVEL
        level = cv2.resize(cv2.resize(level, (2 * columns, 2 * rows)), (columns, rows))


def _scan(network: Network, level: np.ndarray) -> np.ndarray:
    """The proposer's score, centre and log size for each cell of a level, as four maps."""
    rows, columns = level.shape[:2]
    if rows % BLOCK or columns % BLOCK:
        level = cv2.copyMakeBorder(level, 0, -rows % BLOCK, 0, -columns % BLOCK, cv2.BORDER_CONSTANT)
    if rows * columns < WHOLE or rows <= BAND:
        blocks = network(level)
    else:
        blocks = np.empty((len(level) // BLOCK, level.shape[1] // BLOCK, 16), np.float32)
        new = len(level) - OVERLAP
        band = OVERLAP + math.ceil(new / math.ceil(new / (BAND - OVERLAP)) / BLOCK) * BLOCK
        for top in (*range(0, len(level) - band, band - OVERLAP), len(level) - band):
            edge = OVERLAP // 2 // BLOCK if top else 0  # the next band mends the blocks at the foot
            blocks[top // BLOCK + edge : (top + band) // BLOCK] = network(level[top : top + band])[edge:]
    rows, columns = blocks.shape[:2]
    return blocks.reshape(rows, columns, 4, 2, 2).transpose(2, 0, 3, 1, 4).reshape(4, 2 * rows, 2 * columns)


def propose(
    network: Network, picture: Pixels, min_face: float, least: float = PROPOSE, window: Window | None = None
) -> list[tuple[float, Box]]:
    """Squares that may hold a face, each after its log odds, the likeliest first."""
    found = []
    floor, corner = _odds(least) / LOGIT, complex(*window[:2]) if window else 0
    for level, across, down in pyramid(picture, min_face, window):
        cells = _scan(network, level)
        scores = cells[0]
        for index in np.flatnonzero(scores >= np.maximum(cv2.dilate(scores, _PEAK), floor)).tolist():
            row, column = divmod(index, scores.shape[1])
            score, right, below, growth = cells[:, row, column].tolist()
            size = ANCHOR * math.exp(growth) * across
            centre = complex((column + 0.5 + 2 * right) * STRIDE * across, (row + 0.5 + 2 * below) * STRIDE * down)
            found.append((LOGIT * score, Box.around(corner + centre, size, size)))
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
        self, picture: Pixels, min_face: float, region: Box | None = None, known: Iterable[Box] = ()
    ) -> list[Detection]:
        height, width = picture.shape[:2]
        known = list(known)
        least = PROPOSE if region is None else PROPOSE_MOVING
        proposals = propose(self.proposer, picture, min_face, least, region and region.clipped(width, height))
        taken, found = known.copy(), []
        for odds, box in proposals:
            if box.size < 0.6 * min_face or any(box.area < 1.5 * face.area and box.covers(face) for face in taken):
                continue
            if _chance(odds) < _needed(box, taken) == CERTAIN:
                continue
            face = self._examine(picture, box, odds)
            if face and self._passes(face, picture, min_face, taken):
                found.append(face)
                taken.append(face.box)
        if not taken and region is None and 0.6 * height < width < 1.1 * height:  # a crop too tight to show a head
            face = self._examine(picture, Box(0, 0, width, height), 0.0)
            return [face] if face and self._passes(face, picture, min_face, taken) else []
        return distinct(found, known)

    def follow(self, picture: Pixels, last: Detection, others: Iterable[Box] = ()) -> Detection | None:
        found = self._refine(picture, last.box, last.roll)
        if found.box.iou(last.box) < 0.7:
            found = self._refine(picture, found.box, found.roll)
        return found if found.confidence >= max(FOLLOW, _needed(found.box, others)) else None

    def _passes(self, face: Detection, picture: Pixels, min_face: float, taken: list[Box]) -> bool:
        # A large picture has more places for a small false face, so each must be less likely.
        places = picture.shape[0] * picture.shape[1] / max(face.box.size, min_face) ** 2
        threshold = _chance(_odds(self.threshold) + 0.7 * math.log(max(places / PLACES, 1)))
        return face.confidence >= max(threshold, _needed(face.box, taken))

    def _examine(self, picture: Pixels, box: Box, odds: float) -> Detection | None:
        strong = odds > 3
        first = self._refine(picture, box, 0.0, FINE if strong else ROUGH)
        if first.confidence < PLAUSIBLE:
            return None
        if strong and first.confidence > PLAIN and abs(first.roll) < 0.12 and first.box.iou(box) > 0.7:
            return first
        second = self._refine(picture, first.box, first.roll)  # centred and upright, so its points are finer
        confidence = _chance(0.3 * _odds(first.confidence) + 0.7 * _odds(second.confidence) + 0.3 * min(odds, 0))
        return second._replace(confidence=confidence)

    def _refine(self, picture: Pixels, box: Box, roll: float, steps: tuple[float, ...] = FINE) -> Detection:
        view = warp(picture, view_matrix(box.centre, box.size, roll), VIEW, steps)
        return decode(self.refiner(view).ravel(), box, roll)
