"""Cameras, streams and videos. A new kind is a file with a subclass of `Camera`, or of `Source`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pyraface.edge.corners import Outline
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.rasters import Raster

TIMEOUT = 4.0  # seconds without a frame, after which a live source counts as lost


class SourceError(PyrafaceError):
    """A source cannot be opened, or has stopped giving frames."""


class Frame(NamedTuple):
    picture: Raster
    time: float  # seconds; they rise, once a feed has handed the frame on


@dataclass
class Demand:
    """What is wanted of a stream. While it is not awake, its packets are held and not decoded."""

    awake: bool = True
    key_frame: bool = False  # the next one, even so


class Source:
    """Gives upright frames with square pixels."""

    description: str  # safe to show: it holds no password
    finite = False  # whether it has an end, so that no frame may be dropped
    noisy = True  # whether sensor noise reaches each frame, so that two are equal only if the source has frozen
    thinned = False  # whether it keeps to the frame rate that was asked for by itself
    delay = 0.0  # the seconds for which it held its last frame back

    def __iter__(self) -> Iterator[Frame | None]:
        """None says that data flows, but has made no picture yet. A fault raises `SourceError`."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Camera(Source):
    """A source on this machine, whose frames are timed as they arrive."""

    def read(self) -> Raster:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Frame]:
        while True:
            yield Frame(self.read(), time.monotonic())


@dataclass(frozen=True)
class SourceSpec:
    """One `camera` (a number or a device) or one `source` (a file or a URL), and what to do to its frames."""

    camera: str | None = None
    source: str | None = None
    name: str | None = None
    rotate: int = 0
    mirror: bool = False
    resolution: tuple[int, int] | None = None
    fps: float | None = None
    loop: bool = False
    aspect: float | None = None  # the scene's width over its height, where the source does not tell its pixels' shape
    zone: Outline | None = None  # in the picture as it is shown; the rest is blanked
    substream: str | None = None  # the URL of a smaller stream of the same scene, which is watched for motion
    decoder: str = "auto"  # for a stream: hardware where some works, or "software"


def fitted(shape: tuple[int, int], limit: tuple[int, int]) -> tuple[int, int]:
    """The largest even width and height of that shape within the limit, for a camera's own scaler."""
    scale = min(limit[0] / shape[0], limit[1] / shape[1])
    return 2 * (round(shape[0] * scale) // 2), 2 * (round(shape[1] * scale) // 2)
