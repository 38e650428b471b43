"""What has changed in a stream, so that no network is run again on the same picture."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from pyraface.edge.media.rasters import Raster
from pyraface.edge.vision.boxes import Box

CHANGE = 8  # grey levels; a cell averages 16 pixels, which keeps sensor noise well below this
FAINT = 3  # about the least that noise leaves alone: a change so small may still be a face in the dark
LEAST = 4  # changed cells
STIRRED = 0.3  # the change in a face's pixels, over their contrast, that a move of about 3% of its size makes
_BLOT = np.ones((2, 2), np.uint8)


class Motion:
    """Compares with the frame last searched, not the last frame, so that slow movement adds up until it shows."""

    def __init__(self, min_face: float, change: int = CHANGE) -> None:
        self.min_face, self._change = min_face, change
        self.tile = 4 * min_face  # a region's sides are multiples of this, which keeps the detector's input sizes few
        self.stirred: Box | None = None  # around what had changed at the last call, with a margin of one face
        self._searched: np.ndarray | None = None

    def changed(self, frame: Raster, followed: Iterable[Box], busy: Sequence[Box] = ()) -> Box | None:
        """The region to search now, if any. Change within the `followed` faces does not count.

        Change within `busy` boxes, with no more than specks and thin edges elsewhere, is left to show in a later call.
        """
        self.stirred = None
        height, width = frame.shape[:2]
        cell = max(round(self.min_face / 5), 4)
        columns, rows = max(width // cell, 1), max(height // cell, 1)
        cells = frame.cells(columns, rows)
        if self._searched is None or self._searched.shape != cells.shape:
            self._searched = cells
            return Box(0, 0, width, height)
        changed = cv2.threshold(cv2.absdiff(cells, self._searched), self._change, 1, cv2.THRESH_BINARY)[1]
        if cv2.countNonZero(_without(changed, followed, cell)) < LEAST:
            return None
        if busy and not _without(cv2.erode(changed, _BLOT), busy, cell).any():
            return None
        x, y, across, down = (side * cell for side in cv2.boundingRect(changed))
        self._searched, margin = cells, self.min_face
        self.stirred = Box(x - margin, y - margin, across + 2 * margin, down + 2 * margin)
        (left, wide), (top, high) = self._widened(x, across, width), self._widened(y, down, height)
        return Box(left, top, wide, high)

    def _widened(self, start: int, length: int, limit: int) -> tuple[float, float]:
        """With room for a face of which only an edge moved."""
        wide = min(-(-(length + 2 * self.min_face) // self.tile) * self.tile, limit)
        return min(max(start + (length - wide) / 2, 0), limit - wide) // 1, wide


def _without(cells: np.ndarray, boxes: Iterable[Box], cell: int) -> np.ndarray:
    """The same array, with the cells in those boxes cleared."""
    for box in boxes:
        x, y, across, down = Box(*[side / cell for side in box]).clipped(*cells.shape[::-1])
        cells[y : y + down, x : x + across] = 0
    return cells


class Patch:
    """A sample of the pixels in a face's box, to tell when the face has stirred."""

    def __init__(self, frame: Raster, box: Box) -> None:
        self._window, step = box.clipped(*frame.size), int(box.size / 14) + 1
        self._size = -(-self._window[2] // step), -(-self._window[3] // step)
        self._limit = 0.0
        if all(self._size):
            self._pixels = self._sample(frame)
            self._limit = STIRRED * cv2.meanStdDev(self._pixels)[1].item() * self._pixels.size**0.5

    def is_still(self, frame: Raster) -> bool:
        return self._limit > 0 and cv2.norm(self._sample(frame), self._pixels) < self._limit

    def _sample(self, frame: Raster) -> np.ndarray:
        return frame.resized(self._size, self._window, grey=True)
