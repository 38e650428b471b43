"""From timestamps, which may be absent or absurd, to seconds that start at zero and rise."""

import math

SHORTEST = 1 / 500  # seconds between frames; less is a muxer's way to keep equal timestamps apart
JUMP = 1.0  # a longer step needs confirming: by the next frame in a file, and by this machine's clock if live
SLOWEST = 60.0  # a file whose every step is longer than this has a wrong time base
LONGEST_GAP = 86400.0


class FileClock:
    """Follows a file's timestamps. Where they are missing, stand still or go astray, a frame lasts one `step`."""

    def __init__(self) -> None:
        self._now: float | None = None
        self._offset = math.nan

    def tick(self, stamp: float, following: float, step: float) -> float:
        """The time of a frame, from its timestamp and the next frame's. Either is NaN if there is none."""
        last = -step if self._now is None else self._now
        self._now = last + step
        ahead = stamp + self._offset - last
        if math.isnan(self._offset):
            self._offset = self._now - stamp
        elif SHORTEST <= ahead <= JUMP:
            self._now = last + ahead
        elif abs(ahead) > JUMP and 0 < following - stamp < min(SLOWEST, abs(following + self._offset - last)):
            if ahead > 0:  # a pause in the recording, rather than a clock that was set back
                self._now = last + min(ahead, LONGEST_GAP)
            self._offset = self._now - stamp
        return self._now


class LiveClock:
    """Follows a stream's timestamps, which a network's jitter does not touch, but stays near this machine's clock."""

    def __init__(self) -> None:
        self._now, self._stamp = 0.0, math.nan
        self._began = self._arrived = math.nan

    def tick(self, stamp: float, arrived: float) -> float:
        if math.isnan(self._began):
            self._began = arrived
        else:
            step, waited, elapsed = stamp - self._stamp, arrived - self._arrived, arrived - self._began
            now = self._now + (step if SHORTEST <= step <= waited + JUMP else waited)
            self._now = max(min(max(now, elapsed - JUMP), elapsed + JUMP), math.nextafter(self._now, math.inf))
        self._stamp, self._arrived = stamp, arrived
        return self._now
