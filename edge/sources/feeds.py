"""A source on a thread of its own. A live feed keeps only its newest frame and reopens itself; a file drops none."""

import logging
import math
import os
import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pyraface.edge.media.rasters import Raster, squared, stretched, turned
from pyraface.edge.media.zones import Zone
from pyraface.edge.sources import TIMEOUT, Demand, Frame, Source, SourceError, SourceSpec
from pyraface.edge.sources.clocks import LiveClock
from pyraface.edge.sources.freezing import FreezeCheck
from pyraface.edge.sources.opening import check, opener_of
from pyraface.edge.sources.rates import FrameRate
from pyraface.edge.urls import is_url, shown

FIRST_WAIT, LONGEST_WAIT = 0.25, 3.0  # seconds between tries to reopen
GLANCES = 6.0  # frames a second that are taken from a substream

log = logging.getLogger(__name__)


class Feed:
    """`ready` is shared between feeds, and is notified when any of them has something.

    With `paced`, a file plays at its own speed, for someone who is watching; otherwise as fast as it is taken.
    """

    def __init__(self, spec: SourceSpec, name: str, ready: threading.Condition, paced: bool) -> None:
        self.spec, self.name, self.ready, self.paced = spec, name, ready, paced
        self.demand = Demand()
        self._opener, self.fps = opener_of(spec, self.demand)
        self.substream = None
        if spec.substream is not None:
            small = replace(spec, source=spec.substream, substream=None, fps=GLANCES, decoder="software")
            self.substream = Feed(small, f"{name} (substream)", ready, paced)
        self.up: bool | None = None
        self.zone = None if spec.zone is None else Zone(spec.zone)
        self.time, self.size = 0.0, (0, 0)  # of the frame last taken
        self.ended = False
        self.failure: SourceError | None = None  # why it has given no frame at all
        self.notices: deque[str] = deque(maxlen=16)  # camera_lost and camera_back
        self._clock, self._freezing = LiveClock(), FreezeCheck()
        self._frame: Frame | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread()
        self._rate = FrameRate(spec.fps) if spec.fps else None
        self._lap = 0.0  # when this pass through a file began
        self._expected = math.inf  # when a live source must next show a sign of life

    @property
    def waiting(self) -> bool:
        return self._frame is not None or bool(self.notices or (self.substream and self.substream.waiting))

    @property
    def busy(self) -> bool:
        return self._thread.is_alive() or bool(self.substream and self.substream.busy)

    def start(self) -> None:
        self._start_thread()
        if self.substream:
            self.substream.start()

    def _start_thread(self) -> None:
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def take(self) -> Frame | None:
        """The next frame, if there is one. Call it often, since it also notices a source that has fallen silent."""
        with self.ready:
            late = time.monotonic() - self._expected
            if late > 0:
                self._lost(SourceError("it stopped giving frames"))
            if late > TIMEOUT / 2:  # a driver that never returns: leave its thread behind
                self._expected = math.inf
                self._start_thread()
            frame, self._frame = self._frame, None
            if frame:
                self.time, self.size = frame.time, frame.picture.size
                self.ready.notify_all()
        return frame

    def close(self) -> None:
        with self.ready:
            self._stop.set()
            self.ready.notify_all()
        if self.substream:
            self.substream.close()
        if self._thread.is_alive():
            self._thread.join(1)

    @property
    def _wanted(self) -> bool:
        """Whether the calling thread should go on."""
        return self._thread is threading.current_thread() and not self._stop.is_set()

    def _run(self) -> None:
        wait = FIRST_WAIT
        while self._wanted and not self.ended:
            self._expected = time.monotonic() + 8 * TIMEOUT
            try:
                self._read()
            except Exception as error:  # each driver and decoder has errors of its own
                if self._wanted:
                    wait = FIRST_WAIT if self.up else min(2 * wait, LONGEST_WAIT)
                    self._expected = math.inf
                    self._lost(_safe(error))
                    self._stop.wait(wait)

    def _read(self) -> None:
        """One opening. Its decoder's memory is given back before the next."""
        with closing(self._opener()) as source:
            if self._wanted:
                (self._play if source.finite else self._watch)(source)

    def _watch(self, source: Source) -> None:
        self._expected = time.monotonic() + 2 * TIMEOUT  # a first frame takes longer than the rest
        for frame in source:
            if not self._wanted:
                return
            now = time.monotonic()
            self._expected = now + TIMEOUT
            if frame:
                self._freezing.check(frame, source.noisy, now)
                prepared = self._prepared(source, frame.picture, self._clock.tick(frame.time, now - source.delay))
                with self.ready:
                    self._found(source, frame)
                    self._frame = prepared or self._frame
                    self.ready.notify_all()
        raise SourceError("it stopped giving frames")

    def _play(self, source: Source) -> None:
        """One pass through a file."""
        self._expected = math.inf
        last, step, shown_at, broken = None, 1 / self.fps, time.monotonic(), False
        try:
            for frame in filter(None, source):
                if not self._wanted:
                    return
                step, last = step if last is None else frame.time - last, frame.time
                if self.paced:  # but nobody wants to sit through a gap in the recording
                    shown_at += min(step, TIMEOUT / 2)
                    self._stop.wait(shown_at - time.monotonic())
                if prepared := self._prepared(source, frame.picture, self._lap + frame.time):
                    with self.ready:
                        self._found(source, frame)
                        self.ready.wait_for(lambda: self._frame is None or self._stop.is_set())
                        self._frame = prepared
                        self.ready.notify_all()
        except Exception as error:
            broken = True
            log.warning("%s: %s", self.name, _safe(error))
        with self.ready:
            if last is None:
                self.failure = SourceError("holds no frame that can be decoded; copy it again")
            self._lap += (last or 0) + step
            self.ended = last is None or broken or not self.spec.loop
            self.ready.notify_all()

    def _prepared(self, source: Source, picture: Raster, now: float) -> Frame | None:
        """The frame in the shape, size and way up that were asked for; None if the frame rate has no room for it."""
        spec = self.spec
        if self._rate and not self._rate.keeps(now) and not source.thinned:
            return None
        if spec.aspect:
            picture = squared(picture, spec.aspect * picture.shape[0] / picture.shape[1])
        width, height = picture.size
        if spec.resolution and (scale := min(spec.resolution[0] / width, spec.resolution[1] / height)) < 1:
            picture = stretched(picture, (round(width * scale), round(height * scale)))
        picture = turned(picture, spec.rotate, spec.mirror)
        return Frame(self.zone.blanked(picture) if self.zone else picture, now)

    def _found(self, source: Source, frame: Frame) -> None:
        if not self.up:
            log.info("%s: %s, %dx%d", self.name, source.description, *frame.picture.shape[1::-1])
            if self.up is False:
                self.notices.append("camera_back")
            self.up, self.failure = True, None

    def _lost(self, error: SourceError) -> None:
        with self.ready:
            if self.up is None and self.spec.camera is not None:
                self.failure = error
            elif self.up is not False:
                log.warning("%s: %s; trying again until it is back", self.name, error)
                self.notices.append("camera_lost")
            self.up, self._frame = False, None
            self.ready.notify_all()


def _safe(error: Exception) -> SourceError:
    """Other libraries' messages may quote a URL."""
    return error if isinstance(error, SourceError) else SourceError(type(error).__name__)


def open_feeds(specs: list[SourceSpec], paced: bool = False) -> list[Feed]:
    """A feed for each source, not yet started, each with a name of its own that holds no password.

    Only files are opened here. Cameras and URLs are opened by their feeds, so that none waits for another.
    """
    ready, feeds = threading.Condition(), []
    names: list[str] = []
    for spec in specs:
        check(spec)
        source = spec.source or ""
        name = spec.name or (shown(source) if is_url(source) else Path(source).name or f"camera {spec.camera}")
        name = os.fsencode(name).decode(errors="replace")  # a file's name need not be UTF-8
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
        try:
            feeds.append(Feed(spec, names[-1], ready, paced))
        except SourceError as error:
            raise SourceError(f"{shown(source)}: {error}") from None
    return feeds
