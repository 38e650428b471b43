"""Watching a camera's substream, so that its main stream is decoded only while there is something to see."""

import logging
import math
import time

from pyraface.edge.media.rasters import Raster, stretched
from pyraface.edge.sources.feeds import Feed
from pyraface.edge.vision.motion import Motion

LINGER = 2.0  # seconds for which the main stream stays awake after motion, in which the whole frame is searched once
SWEEP = 10.0  # and between key frames that are searched anyway, for a face too faint to stir the substream

log = logging.getLogger(__name__)


class Lookout:
    """A small change that stops at once, as of a clock in the picture, asks only for the next key frame."""

    def __init__(self, feed: Feed, substream: Feed, min_face: float) -> None:
        self._feed, self._substream, self._motion = feed, substream, Motion(min_face)
        self._moved, self._compared, self._until = False, False, math.inf
        self._sweep_at = time.monotonic() + SWEEP
        self._offset = 0.0  # from the substream's time to the main stream's

    def watch(self, visited: bool) -> Raster | None:
        """Wake the main stream, or let it sleep. While it sleeps, gives the substream's picture, at the main's size."""
        feed, substream, now = self._feed, self._substream, time.monotonic()
        frame, picture = substream.take(), None
        substream.notices.clear()  # they are logged, and the camera is not lost for them
        if not (feed.up and substream.up and all(feed.size)):
            self._until = now + LINGER
        elif frame:
            if not self._compared and substream.size[0] > feed.size[0]:
                log.warning("%s: its substream is the larger; swap it with the source", feed.name)
            self._compared = True
            picture = stretched(frame.picture, feed.size)
            region = self._motion.changed(picture, ())
            if region and (self._moved or max(region.width, region.height) > self._motion.tile):
                self._until = now + LINGER
            elif region or now >= self._sweep_at:
                feed.demand.key_frame, self._sweep_at = True, now + SWEEP
            self._moved = region is not None
        feed.demand.awake = visited or now < self._until
        if feed.demand.awake:
            self._offset = feed.time - substream.time
            return None
        feed.time = substream.time + self._offset
        return picture
