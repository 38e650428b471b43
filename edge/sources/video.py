"""Videos, streams and snapshot URLs, decoded by FFmpeg."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, pairwise
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from pyraface.edge.media.containers import is_still, open_container, video_in
from pyraface.edge.media.frames import raster_of
from pyraface.edge.media.rasters import Raster, squared, turned
from pyraface.edge.sources import TIMEOUT, Frame, Source, SourceError
from pyraface.edge.sources.clocks import SHORTEST, SLOWEST, FileClock
from pyraface.edge.urls import ESCAPES, escaped, host_of, is_url

KEY_FRAME_WAIT = 120.0  # seconds for which a stream may send data before its first picture
SNAPSHOTS = 5.0  # a second, unless another rate is asked for
NOT_A_VIDEO = "empty, truncated or not a video; copy it again"


class Video(Source):
    """A file or a URL. A finite one times its frames from zero, and a live one gives its raw timestamps, or NaN."""

    def __init__(self, source: str, format: str | None = None) -> None:
        source = source.strip() if is_url(source) else source
        remote = is_url(source) and not source.startswith("file:")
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
        self.still = is_still(self._container)
        has_length = (self._container.duration or 0) > 0 and not self.still
        self.finite = not remote or (source.lower().startswith("http") and has_length)
        self.noisy = self._codec.codec.intra_only  # other encoders leave out what has hardly changed
        self.description = "video file" if self.finite else "stream"
        rate = float(stream.guessed_rate or 0)
        self.fps = rate if 1 / SLOWEST < rate < 1 / SHORTEST else 30.0
        self._codec.thread_type = "AUTO"
        if not self.finite:  # each thread beyond the first delays the picture by a frame
            self._codec.thread_count = 1 if self.still else 2
        else:  # only large frames repay the memory of more threads
            self._codec.thread_count = 0 if self._codec.width > 1000 else 1

    def __iter__(self) -> Iterator[Frame | None]:
        if self.finite:
            clock = FileClock()
            for frame, following in pairwise(chain(filter(None, self.decoded()), [None])):
                assert frame is not None
                yield Frame(self.picture(frame), clock.tick(_stamp(frame), _stamp(following), 1 / self.fps))
            return
        deadline = time.monotonic() + KEY_FRAME_WAIT
        for frame in self.decoded():
            if frame:
                deadline = time.monotonic() + TIMEOUT
                yield Frame(self.picture(frame), _stamp(frame))
            elif time.monotonic() > deadline:
                raise SourceError("it sends no picture that can be decoded; check the camera's key-frame interval")
            else:
                yield None

    def packets(self) -> Iterator["av.Packet[VideoStream]"]:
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
        """Each frame as the decoder gives it, and None for a packet that gives none."""
        for packet in self.packets():
            yield from (frames := self._decode(packet))
            if not frames:
                yield None

    def decode_alone(self, key_frame: "av.Packet[VideoStream]") -> list[av.VideoFrame]:
        frames = self._decode(key_frame) + self._decode(None)
        self._codec.flush_buffers()
        return frames

    def _decode(self, packet: "av.Packet[VideoStream] | None") -> list[av.VideoFrame]:
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:  # a damaged packet spoils the frames up to the next key frame, and no more
            return []

    def picture(self, frame: av.VideoFrame) -> Raster:
        picture = raster_of(frame, self._converter)
        shape = float(self._stream.sample_aspect_ratio or self._codec.sample_aspect_ratio or 1)
        return turned(squared(picture, shape) if 1 / 4 <= shape <= 4 else picture, -frame.rotation)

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


def open_video(source: str, fps: float | None = None) -> Source:
    video = Video(source)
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


def _stamp(frame: av.VideoFrame | None) -> float:
    return math.nan if frame is None or frame.time is None else frame.time


def _why_no_file(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file"
    return "no permission to read it" if isinstance(error, PermissionError) else NOT_A_VIDEO


def _why_no_stream(error: Exception, url: str) -> str:
    if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
        return f"the user or the password was refused; {ESCAPES}"
    cause = "timed out" if isinstance(error, av.error.ExitError) else getattr(error, "strerror", "failed")
    return f"no stream answers ({cause}); check the address" + ("" if host_of(url) else f", and {ESCAPES}")
