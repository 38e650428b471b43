"""Telling a live source that repeats one frame from one that watches a still scene."""

import math

import numpy as np

from pyraface.edge.media.rasters import Raster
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
            if np.ptp(frame.picture.resized(frame.picture.size, grey=True)):
                raise SourceError("it repeats one frozen frame")
            self._changed = now


def _equal(first: Raster, second: Raster) -> bool:
    """A few pixels nearly always settle it."""
    pairs = ((first.resized(size, grey=True), second.resized(size, grey=True)) for size in ((64, 16), first.size))
    return all(np.array_equal(*pair) for pair in pairs)
