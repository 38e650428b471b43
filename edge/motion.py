"""Where a stream has changed since it was last searched for faces."""

from collections.abc import Iterable

import cv2
import numpy as np

from pyraface.edge.boxes import Box

CHANGE = 8  # grey levels; a cell averages 16 pixels, which keeps sensor noise well below this
LEAST = 4  # changed cells


class Motion:
    """Compares with the frame last searched, not the last frame, so that slow movement adds up until it shows."""

    def __init__(self, min_face: float) -> None:
        self.min_face = min_face
        self._searched: np.ndarray | None = None

    def look(self, frame: np.ndarray, followed: Iterable[Box]) -> Box | None:
        """The region to search now, if any. Change within the `followed` faces does not count."""
        height, width = frame.shape[:2]
        cell = max(round(self.min_face / 5), 4)
        columns, rows = max(width // cell, 1), max(height // cell, 1)
        grey = cv2.cvtColor(cv2.resize(frame, (2 * columns, 2 * rows)), cv2.COLOR_BGR2GRAY)
        cells = cv2.resize(grey, (columns, rows))
        if self._searched is None or self._searched.shape != cells.shape:
            self._searched = cells
            return Box(0, 0, width, height)
        changed = cv2.threshold(cv2.absdiff(cells, self._searched), CHANGE, 1, cv2.THRESH_BINARY)[1]
        for box in followed:
            x, y, across, down = Box(*(side / cell for side in box)).clipped(columns, rows)
            changed[y : y + down, x : x + across] = 0
        if cv2.countNonZero(changed) < LEAST:
            return None
        self._searched = cells
        x, y, across, down = (side * cell for side in cv2.boundingRect(changed))
        (left, wide), (top, high) = self._widened(x, across, width), self._widened(y, down, height)
        return Box(left, top, wide, high)

    def _widened(self, start: int, length: int, limit: int) -> tuple[float, float]:
        """With room for a face of which only an edge moved, in steps that keep the detector's input sizes few."""
        step = 4 * self.min_face
        wide = min(-(-(length + 2 * self.min_face) // step) * step, limit)
        return min(max(start + (length - wide) / 2, 0), limit - wide) // 1, wide
