"""What the cameras show. The recognition thread only stores references here; all drawing is left to whoever asks."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pyraface.edge.media.rasters import Raster
from pyraface.edge.results import Event, Face
from pyraface.edge.sinks import Sink
from pyraface.edge.sources import TIMEOUT


class View(NamedTuple):
    picture: Raster
    faces: list[Face]
    time: float


class LiveState(Sink):
    def __init__(self, cameras: Sequence[str]) -> None:
        self.cameras = cameras
        self.views: dict[str, View] = {}
        self.last_seen: dict[str, float] = {}  # in Unix seconds
        self.frames: Counter[str] = Counter(dict.fromkeys(cameras, 0))
        self.events: Counter[tuple[str, str]] = Counter()

    def frame(self, camera: str, picture: Raster, faces: list[Face]) -> None:
        self.views[camera] = View(picture, faces, time.monotonic())
        self.last_seen[camera] = time.time()
        self.frames[camera] += 1

    def event(self, event: Event) -> None:
        self.events[str(event.camera), event.kind] += 1
        if event.kind == "camera_lost":
            self.views.pop(str(event.camera), None)

    def view(self, camera: str) -> View | None:
        """The camera's newest frame, if frames are flowing."""
        view = self.views.get(camera)
        return view if view and time.monotonic() - view.time < TIMEOUT else None
