"""Cameras, streams and videos. A new kind is a file with a class that follows `Camera`."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pyraface.edge.errors import PyrafaceError

TIMEOUT = 4.0  # seconds without a frame, after which a live source counts as lost


class SourceError(PyrafaceError):
    """A source cannot be opened, or has stopped giving frames."""


class Camera(Protocol):
    description: str  # safe to show: it holds no password

    def read(self) -> np.ndarray:
        """The next BGR frame. Raises `SourceError` rather than wait much past `TIMEOUT`."""

    def close(self) -> None: ...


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
