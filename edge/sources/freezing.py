"""Telling a live source that repeats one frame from one that watches a still scene."""

import math

import numpy as np

from pyraface.edge.sources import Frame, SourceError

FROZEN = 10.0  # seconds


class FreezeCheck:
    """Equal pictures prove a fault only where a working source could not give them.

    A sensor's noise changes every raw or separately coded frame, unless it is all black or white. H.264 and its kin
    do repeat a still scene bit for bit, so there the timestamps must stand still too.
    """

    def __init__(self) -> None:
        self._last: Frame | None = None
        self._changed = math.inf

    def check(self, frame: Frame, noisy: bool, now: float) -> None:
        """Raises `SourceError` for each repeat once they have lasted `FROZEN` seconds, across reopenings too."""
        last, self._last = self._last, frame
        if last is None or not (noisy or frame.time == last.time) or not _equal(frame.picture, last.picture):
            self._changed = now
        elif now - self._changed > FROZEN:
            if (frame.picture != frame.picture[0, 0]).any():
                raise SourceError("it repeats one frozen frame")
            self._changed = now


def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    """A few rows nearly always settle it."""
    return np.array_equal(first[::64], second[::64]) and np.array_equal(first, second)
