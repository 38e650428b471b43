"""A source on a thread of its own. A live feed keeps only its newest frame and reopens itself; a file drops none."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.sources import TIMEOUT, Camera, SourceError, SourceSpec
from pyraface.edge.sources.cameras import camera_opener
from pyraface.edge.sources.capture import Capture, open_capture
from pyraface.edge.urls import is_address, is_sound, is_url, redact

FIRST_WAIT, LONGEST_WAIT = 0.25, 3.0  # seconds between tries to reopen
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}

log = logging.getLogger(__name__)


class Frame(NamedTuple):
    picture: np.ndarray
    time: float  # seconds: a live source's clock, or the place in a file


class Feed:
    """`ready` is shared between feeds, and is notified when any of them has something."""

    def __init__(self, spec: SourceSpec, name: str, ready: threading.Condition) -> None:
        self.spec, self.name, self.ready = spec, name, ready
        self.fps = spec.fps or 30.0
        self.ended = False
        self.failure: SourceError | None = None  # why it has given no frame at all
        self.notices: deque[str] = deque(maxlen=16)  # camera_lost and camera_back
        self._frame: Frame | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread()
        self._due = -math.inf

    @property
    def waiting(self) -> bool:
        return self._frame is not None or bool(self.notices)

    @property
    def busy(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def take(self) -> Frame | None:
        with self.ready:
            frame, self._frame = self._frame, None
            self.ready.notify_all()
        return frame

    def close(self) -> None:
        with self.ready:
            self._stop.set()
            self.ready.notify_all()
        if self.busy:
            self._thread.join(1)

    def _run(self) -> None:
        raise NotImplementedError

    def _prepared(self, picture: np.ndarray, now: float) -> Frame | None:
        """The frame turned, mirrored and no larger than was asked; None if the frame rate has no room for it."""
        spec = self.spec
        if spec.fps:
            if now < self._due - 0.25 / spec.fps:
                return None
            self._due = max(self._due, now - 0.25 / spec.fps) + 1 / spec.fps
        if spec.resolution and (scale := min(np.divide(spec.resolution, picture.shape[1::-1]))) < 1:
            picture = cv2.resize(picture, None, fx=scale, fy=scale)
        if spec.rotate:
            picture = cv2.rotate(picture, _TURNS[spec.rotate])
        return Frame(cv2.flip(picture, 1) if spec.mirror else picture, now)


class FileFeed(Feed):
    """With `paced`, it plays at its own speed, for someone who is watching; otherwise as fast as it is taken."""

    def __init__(self, spec: SourceSpec, name: str, ready: threading.Condition, paced: bool) -> None:
        super().__init__(spec, name, ready)
        self.paced, self._video = paced, open_capture(str(spec.source))
        self._native = rate if 0 < (rate := self._video.get(cv2.CAP_PROP_FPS)) < 1000 else 30.0
        self.fps = min(spec.fps or math.inf, self._native)

    def _run(self) -> None:
        log.info("%s: video file", self.name)
        began, count, lap = time.monotonic(), 0, 0
        try:
            while not self._stop.is_set():
                ok, picture = self._video.read()
                if not ok:
                    if not self.spec.loop or count == lap:
                        break
                    self._video.release()
                    self._video, lap = open_capture(str(self.spec.source)), count
                    continue
                frame, count = self._prepared(picture, count / self._native), count + 1
                if frame:
                    if self.paced:
                        self._stop.wait(began + frame.time - time.monotonic())
                    with self.ready:
                        self.ready.wait_for(lambda: self._frame is None or self._stop.is_set())
                        self._frame = frame
                        self.ready.notify_all()
            if not count and not self._stop.is_set():
                raise SourceError("holds no frame that can be decoded; copy it again")
        except SourceError as error:
            self.failure = error
        finally:
            self._video.release()
            with self.ready:
                self.ended = True
                self.ready.notify_all()


class LiveFeed(Feed):
    def __init__(self, spec: SourceSpec, name: str, ready: threading.Condition, opener: Callable[[], Camera]) -> None:
        super().__init__(spec, name, ready)
        self._opener = opener
        self._up: bool | None = None
        self._patience = math.inf

    def take(self) -> Frame | None:
        if time.monotonic() > self._patience:  # a driver that never returns: leave its thread behind
            self._patience = math.inf
            self._lost(SourceError("it hangs"))
            self.start()
        return super().take()

    def _run(self) -> None:
        wait, me = FIRST_WAIT, threading.current_thread()
        while not self._stop.is_set() and self._thread is me:
            try:
                self._patience = time.monotonic() + 8 * TIMEOUT
                with closing(self._opener()) as camera:
                    while not self._stop.is_set():
                        self._patience = time.monotonic() + 1.5 * TIMEOUT
                        picture = camera.read()
                        if self._thread is not me:
                            return
                        self._got(camera, picture)
                        wait = FIRST_WAIT
            except (SourceError, OSError, RuntimeError, cv2.error) as error:
                if self._thread is me:
                    self._lost(error if isinstance(error, SourceError) else SourceError(type(error).__name__))
                    self._stop.wait(wait)
                    wait = min(2 * wait, LONGEST_WAIT)

    def _got(self, camera: Camera, picture: np.ndarray) -> None:
        frame = self._prepared(picture, time.monotonic())
        with self.ready:
            if not self._up:
                log.info("%s: %s, %dx%d", self.name, camera.description, *picture.shape[1::-1])
                if self._up is False:
                    self.notices.append("camera_back")
                self._up, self.failure = True, None
            self._frame = frame or self._frame
            self.ready.notify_all()

    def _lost(self, error: SourceError) -> None:
        with self.ready:
            if self._up is None and self.spec.camera is not None:
                self.failure = error
            elif self._up is not False:
                log.warning("%s: %s; trying again until it is back", self.name, error)
                self.notices.append("camera_lost")
            self._up = False
            self.ready.notify_all()


def open_feeds(specs: list[SourceSpec], paced: bool = False) -> list[Feed]:
    """A feed for each source, not yet started, each with a name of its own that holds no password."""
    ready, feeds = threading.Condition(), []
    names: list[str] = []
    for spec in specs:
        if is_address(spec.camera or "") or Path(spec.camera or "").is_file():
            raise SourceError("--camera takes a number or a device; give a file or URL as --source")
        source = spec.source or ""
        if is_address(source) and not is_sound(source):
            raise SourceError("a source is not a usable URL; write it as rtsp://user:password@host:554/path")
        name = spec.name or (redact(source) if is_url(source) else Path(source).name or f"camera {spec.camera}")
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
        try:
            feeds.append(_feed(spec, names[-1], ready, paced))
        except SourceError as error:
            raise SourceError(f"{redact(source) if is_url(source) else source}: {error}") from None
    return feeds


def _feed(spec: SourceSpec, name: str, ready: threading.Condition, paced: bool) -> Feed:
    source = spec.source
    if source is None:
        return LiveFeed(spec, name, ready, camera_opener(spec))
    if not is_url(source):
        if source.startswith("/dev/video") or (source.isdecimal() and not Path(source).exists()):
            raise SourceError(f"not a video; for a camera, use --camera {source}")
        if Path(source).is_dir() or Path(source).suffix.lower() in (".jpg", ".jpeg", ".png", ".heic"):
            raise SourceError("not a video; for photos, use `pyraface identify`")
        return FileFeed(spec, name, ready, paced)
    if source.startswith(("http", "file")):
        with suppress(SourceError), closing(Capture.of_stream(source)) as probe:
            if probe.capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0:  # a video on a web server has an end
                return FileFeed(spec, name, ready, paced)
    return LiveFeed(spec, name, ready, lambda: Capture.of_stream(source))
