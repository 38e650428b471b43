"""Which frames `--fps` keeps: told from packets before they are decoded, or else from the frames' times."""

import math
from collections import deque

from pyraface.edge.sources.clocks import JUMP, SHORTEST

EARLY = 0.25  # of a period, by which a frame may come before it is due


class FrameRate:
    def __init__(self, fps: float) -> None:
        self._period, self._due = 1 / fps, -math.inf

    def keeps(self, now: float) -> bool:
        early = EARLY * self._period
        if kept := now >= self._due - early:
            self._due = max(self._due, now - early) + self._period
        return kept


class PacketRate:
    """Keeps one packet of each period: the first to come, as later ones depend on it, or a key frame that is near.

    Where timestamps are not `credible` it keeps every packet, and leaves the choice to a `FrameRate`.
    """

    def __init__(self, fps: float) -> None:
        self.credible = False
        self._fps = fps
        self._filled: deque[int] = deque(maxlen=16)  # periods; packets are at most this far out of order
        self._origin = self._last = self._key = self._next_key = math.nan

    def keeps(self, stamp: float, key: bool) -> bool:
        step, self._last = abs(stamp - self._last), stamp
        self.credible = SHORTEST <= step <= JUMP
        if key:
            self._key, self._next_key = stamp, 2 * stamp - self._key
        if not step <= JUMP:
            self._origin, self._filled = stamp, deque([0], self._filled.maxlen)
        if not self.credible:
            return True
        period, wait = self._period(stamp), (self._next_key - stamp) * self._fps
        if period in self._filled or (not key and SHORTEST < wait <= 0.5 and self._period(self._next_key) == period):
            return False
        self._filled.append(period)
        return True

    def _period(self, stamp: float) -> int:
        return math.floor((stamp - self._origin) * self._fps + EARLY)
