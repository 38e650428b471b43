"""Videos, streams and snapshot URLs, decoded by FFmpeg."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, pairwise
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from pyraface.edge.cores import CORES
from pyraface.edge.media.containers import is_still, open_container, video_in
from pyraface.edge.media.frames import raster_of
from pyraface.edge.media.rasters import Raster, squared, turned
from pyraface.edge.sources import TIMEOUT, Demand, Frame, Source, SourceError
from pyraface.edge.sources.backlog import Backlog
from pyraface.edge.sources.clocks import SHORTEST, SLOWEST, FileClock
from pyraface.edge.sources.decoders import Decoder, Packet
from pyraface.edge.sources.rates import PacketRate
from pyraface.edge.urls import ESCAPES, escaped, host_of, is_remote, is_url

KEY_FRAME_WAIT = 120.0  # seconds for which a stream may send data before its first picture
SNAPSHOTS = 5.0  # a second, unless another rate is asked for
NOT_A_VIDEO = "empty, truncated or not a video; copy it again"


class Video(Source):
    """A file or a URL. A finite one times its frames from zero, and a live one gives its raw timestamps, or NaN.

    `hardware` and `demand` are for a live one only.
    """

    description = "video file"

    def __init__(
        self,
        source: str,
        format: str | None = None,
        fps: float | None = None,
        hardware: bool = False,
        demand: Demand | None = None,
    ) -> None:
        source = source.strip() if is_url(source) else source
        remote = is_remote(source)
        self._patience = 1.25 * TIMEOUT if remote else math.inf
        try:
            if remote:
                self._container = open_container(escaped(source), _options(source), self._patience, format)
            else:  # absolute, so that FFmpeg takes no name for a protocol
                self._container = open_container(source if is_url(source) else str(Path(source).absolute()), {})
        except (av.FFmpegError, OSError) as error:  # its own text quotes the URL
            raise SourceError(_why_no_stream(error, source) if remote else _why_no_file(error)) from None
        if (stream := video_in(self._container)) is None:
            self.close()
            raise SourceError("holds no video that can be decoded" if remote else NOT_A_VIDEO)
        self._stream, self._codec, self._converter = stream, stream.codec_context, VideoReformatter()
        self._tick = float(stream.time_base or math.nan)  # the seconds that a timestamp counts
        self._pixel = 0.0  # its width over its height
        self.still = is_still(self._container)
        has_length = (self._container.duration or 0) > 0 and not self.still
        self.finite = not remote or (source.lower().startswith("http") and has_length)
        self.noisy = self._codec.codec.intra_only  # other encoders leave out what has hardly changed
        rate = float(stream.guessed_rate or 0)
        self.fps = rate if 1 / SLOWEST < rate < 1 / SHORTEST else 30.0
        self._codec.thread_type = "AUTO"
        if 0 < self._codec.width <= 1000 or self.still or (fps and self.noisy):  # threads repay only long, large runs
            self._codec.thread_count = 1
        else:  # each beyond the first delays the picture by a frame
            self._codec.thread_count = 0 if self.finite else min(CORES, 2)
        self._decoder = Decoder(self._codec, hardware and not (self.finite or self.noisy))
        self._backlog = Backlog(self._decoder, Demand() if self.finite or demand is None else demand)
        self._rate = PacketRate(fps) if fps else None
        self._step = 1 / min(self.fps, fps or math.inf)

    def __iter__(self) -> Iterator[Frame | None]:
        if self.finite:
            clock = FileClock()
            for frame, following in pairwise(chain(filter(None, self.decoded()), [None])):
                assert frame is not None
                step = self._step if self.thinned else 1 / self.fps
                yield Frame(self.picture(frame), clock.tick(self._stamp(frame), self._stamp(following), step))
            return
        deadline = time.monotonic() + KEY_FRAME_WAIT
        for frame in self.decoded():
            if frame or self._backlog.resting:
                deadline = time.monotonic() + TIMEOUT
            elif time.monotonic() > deadline:
                raise SourceError("it sends no picture that can be decoded; check the camera's key-frame interval")
            self.description, self.delay = f"stream, decoded in {self._decoder.name}", self._backlog.delay
            yield frame and Frame(self.picture(frame), self._stamp(frame))

    def packets(self) -> Iterator[Packet]:
        """The last one is empty, and drains the decoder."""
        try:
            asked = time.monotonic()
            for packet in self._container.demux(self._stream):
                if time.monotonic() - asked > self._patience:  # on a timeout FFmpeg first gives what it held back
                    raise SourceError("it stopped giving frames")
                yield packet
                asked = time.monotonic()
        except av.FFmpegError as error:
            raise SourceError(f"it broke off ({error.strerror})") from None

    def decoded(self) -> Iterator[av.VideoFrame | None]:
        """Each frame that is wanted, and None for a packet that gives none."""
        for packet in self.packets():
            kept = True
            if self._rate and packet.size:
                kept = self._rate.keeps(self._stamp(packet), packet.is_keyframe)
                self.thinned = self._rate.credible
            yield from self._backlog.add(packet, time.monotonic(), kept) if packet.size else self._backlog.drain()

    def decode_alone(self, key_frame: Packet) -> list[av.VideoFrame]:
        frames = self._decoder.decode(key_frame) + self._decoder.decode(None)
        self._decoder.restart()
        return frames

    def picture(self, frame: av.VideoFrame) -> Raster:
        picture = raster_of(frame, self._converter)
        if frame.key_frame or not self._pixel:
            self._pixel = float(self._stream.sample_aspect_ratio or self._codec.sample_aspect_ratio or 1)
        return turned(squared(picture, self._pixel) if 1 / 4 <= self._pixel <= 4 else picture, -frame.rotation)

    def _stamp(self, timed: "av.VideoFrame | Packet | None") -> float:
        return math.nan if timed is None or timed.pts is None else timed.pts * self._tick

    def close(self) -> None:
        self._container.close()


class Snapshots(Source):
    """A URL that answers with one picture, asked again and again."""

    description = "snapshots"

    def __init__(self, url: str, fps: float) -> None:
        self._url, self._pause = url, 1 / fps

    def __iter__(self) -> Iterator[Frame]:
        due = time.monotonic()
        while True:
            answered = False
            # Left to go by the extension, FFmpeg would need a Content-Length. Without one, an answer ends in an error.
            with closing(Video(self._url, "image2pipe")) as answer, suppress(SourceError):
                for frame in filter(None, answer):
                    answered = True
                    yield Frame(frame.picture, math.nan)
            if not answered:
                raise SourceError("it answers with no picture")
            due = max(due + self._pause, now := time.monotonic())
            time.sleep(due - now)

    def close(self) -> None:
        pass


def open_video(source: str, fps: float | None, hardware: bool, demand: Demand) -> Source:
    video = Video(source, None, fps, hardware, demand)
    if video.finite or not video.still:
        return video
    video.close()
    return Snapshots(source, fps or SNAPSHOTS)


def _options(url: str) -> dict[str, str]:
    scheme = url.partition("://")[0].lower()
    options = {"analyzeduration": "500000"}  # microseconds; or opening would wait for a key frame
    if scheme in ("rtsp", "rtsps"):
        options["rtsp_flags"] = "prefer_tcp"
    if scheme in ("rtsps", "https", "rtmps"):
        options["tls_verify"] = "0"  # cameras sign their own certificates
    return options


def _why_no_file(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file"
    return "no permission to read it" if isinstance(error, PermissionError) else NOT_A_VIDEO


def _why_no_stream(error: Exception, url: str) -> str:
    if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
        return f"the user or the password was refused; {ESCAPES}"
    cause = "timed out" if isinstance(error, av.error.ExitError) else getattr(error, "strerror", "failed")
    return f"no stream answers ({cause}); check the address" + ("" if host_of(url) else f", and {ESCAPES}")
