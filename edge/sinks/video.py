"""The annotated video. It plays up to its last second after a kill or on a full disk, and replaces no other."""

import logging
from collections.abc import Callable
from datetime import datetime
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.overlay import annotate
from pyraface.edge.media.rasters import Raster
from pyraface.edge.results import Face
from pyraface.edge.sinks import Sink

_FRAGMENTS = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}  # a plain MP4 gets its index only when closed
FORMATS = {".mp4": _FRAGMENTS, ".mov": _FRAGMENTS, ".mkv": {"cluster_time_limit": "500"}, ".avi": {}}
LONGEST_PAUSE = 2.0  # seconds; a longer gap between frames is shortened to this

log = logging.getLogger(__name__)


class VideoFile(Sink):
    """`clock` tells the time of the frame in hand, and `fps` is the most frames a second that are kept."""

    def __init__(self, path: Path, camera: str, fps: float, clock: Callable[[], float]) -> None:
        if path.suffix.lower() not in FORMATS or not path.parent.is_dir() or path.is_dir():
            raise PyrafaceError(f"{path}: cannot write a video there; give an .mp4 or .mkv in a folder that exists")
        self.path, self.camera, self.fps = path.absolute(), camera, fps
        self._clock = clock
        self._container: av.container.OutputContainer | None = None
        self._failure: str | None = None
        self._origin, self._number = 0.0, -1  # the time of the recording's start, and its last frame

    def frame(self, camera: str, picture: Raster, faces: list[Face]) -> None:
        if camera != self.camera or self._failure:
            return
        now = self._clock()
        if self._container is None:
            self._container, self._origin = self._open(*picture.shape[1::-1]), now
        self._origin = max(self._origin, now - self._number / self.fps - max(LONGEST_PAUSE, 1 / self.fps))
        if (due := round((now - self._origin) * self.fps)) < self._number:  # frames come faster than `fps`
            return
        stream = self._container.streams.video[0]
        drawn = cv2.resize(annotate(picture, faces), (stream.codec_context.width, stream.codec_context.height))
        planes: np.ndarray = cv2.cvtColor(drawn, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts = self._number = max(due, self._number + 1)
        try:
            self._container.mux(stream.encode(frame))
        except av.FFmpegError as error:
            self._failure = error.strerror
            log.warning("%s: %s; the recording has stopped, and recognition goes on", self.path, self._failure)

    def close(self) -> None:
        if self._container is None:
            return
        container, self._container = self._container, None
        try:
            with container:
                container.mux([] if self._failure else container.streams.video[0].encode(None))
        except av.FFmpegError as error:
            self._failure = self._failure or error.strerror
        if self._failure:
            raise PyrafaceError(f"{self.path}: cut short ({self._failure}); check the disk's free space")

    def _open(self, width: int, height: int) -> av.container.OutputContainer:
        _set_aside(self.path)
        self.path.touch(0o600)
        options = {"flush_packets": "1", **FORMATS[self.path.suffix.lower()]}
        container = av.open(str(self.path), "w", container_options=options)
        codec = container.add_stream(
            "mpeg4", Fraction(self.fps).limit_denominator(100), {"qmin": "3", "qmax": "3"}
        ).codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.gop_size, codec.thread_count = max(round(self.fps / 2), 1), 1
        return container


def _set_aside(path: Path) -> None:
    """Give an earlier recording a name with the time at which it ended."""
    if not path.is_file() or not path.stat().st_size:
        return
    stem = f"{path.stem}-{datetime.fromtimestamp(path.stat().st_mtime):%Y%m%d-%H%M%S}"
    names = (path.with_stem(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    log.info("the earlier recording is now %s", path.rename(next(name for name in names if not name.exists())))
