"""From what a user gave as a camera or a source, to the way that it is opened."""

import math
from collections.abc import Callable
from pathlib import Path

from pyraface.edge.defaults import DECODERS
from pyraface.edge.sources import Demand, Source, SourceError, SourceSpec
from pyraface.edge.sources.cameras import camera_opener
from pyraface.edge.urls import is_address, is_remote, is_sound

USUAL_FPS = 30.0


def check(spec: SourceSpec) -> None:
    """The messages quote nothing, since a mistyped URL may show its password anywhere."""
    if is_address(spec.camera or "") or Path(spec.camera or "").is_file():
        raise SourceError("--camera takes a number or a device; give a file or URL as --source")
    for kind, address in (("source", spec.source), ("substream", spec.substream)):
        if address and is_address(address) and not is_sound(address):
            raise SourceError(f"a {kind} is not a usable URL; write it as rtsp://user:password@host:554/path")
    streams = (spec.source or "", spec.substream or "")
    if spec.substream is not None and not all(map(is_remote, streams)):
        raise SourceError("a substream is the URL of a smaller stream, and goes with a source that is a stream too")
    if spec.decoder not in DECODERS:
        raise SourceError(f"the decoder must be one of {', '.join(DECODERS)}")


def opener_of(spec: SourceSpec, demand: Demand) -> tuple[Callable[[], Source], float]:
    """A function that opens it, each time anew, and the most frames a second that it is expected to give."""
    source, fps = spec.source, spec.fps
    if source is None:
        return camera_opener(spec), fps or USUAL_FPS
    from pyraface.edge.sources.video import Video, open_video  # a local camera does without PyAV's memory

    if is_remote(source):
        return lambda: open_video(source, fps, spec.decoder == "auto", demand), fps or USUAL_FPS
    if source.startswith("/dev/video") or (source.isdecimal() and not Path(source).exists()):
        raise SourceError(f"not a video; for a camera, use --camera {source}")
    if Path(source).is_dir() or Path(source).suffix.lower() in (".jpg", ".jpeg", ".png", ".heic"):
        raise SourceError("not a video; for photos, use `pyraface identify`")
    opened = [Video(source, fps=fps)]  # kept for the first pass, since a pipe can be opened only once
    return lambda: opened.pop() if opened else Video(source, fps=fps), min(fps or math.inf, opened[0].fps)
