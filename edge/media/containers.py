"""Opening whatever FFmpeg reads, through PyAV."""

from typing import IO, Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

# Before version 19, a title that is not UTF-8 keeps a file or a stream from opening.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}


def open_container(
    source: str | IO[bytes], options: dict[str, str], timeout: float | None = None, format: str | None = None
) -> InputContainer:
    return av.open(source, "r", format, container_options=options, timeout=timeout, **_LENIENT)


def video_in(container: InputContainer) -> VideoStream | None:
    """The first video that can be decoded. A song's cover is none."""
    videos = (stream for stream in container.streams.video if stream.codec_context)
    return next((stream for stream in videos if not stream.disposition & av.stream.Disposition.attached_pic), None)


def is_still(container: InputContainer) -> bool:
    return container.format.name == "image2" or container.format.name.endswith("_pipe")


def holds_video(file: IO[bytes]) -> bool:
    try:
        with open_container(file, {"protocol_whitelist": "none"}) as container:  # a playlist may fetch nothing
            return not is_still(container) and video_in(container) is not None
    except (av.FFmpegError, OSError):
        return False
