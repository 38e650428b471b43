"""What the page shows. The recognition thread only stores references here; all drawing is left to whoever asks."""

import time
from collections import Counter, deque
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from pyraface.edge.results import Event, Face
from pyraface.edge.sinks import Sink
from pyraface.edge.sources import TIMEOUT

KEPT_VISITS = 48


class View(NamedTuple):
    picture: np.ndarray
    faces: list[Face]
    time: float


@dataclass
class Seen:
    id: int
    event: Event
    name: str | None


class LiveState(Sink):
    def __init__(self, cameras: list[str]) -> None:
        self.cameras = cameras
        self.views: dict[str, View] = {}
        self.frames: Counter[str] = Counter(dict.fromkeys(cameras, 0))
        self.events: Counter[tuple[str, str]] = Counter()
        self.visits: deque[Seen] = deque(maxlen=KEPT_VISITS)
        self._ids = count(time.time_ns() // 10**6)  # a page left open across a restart must not hit another visit

    def frame(self, camera: str, picture: np.ndarray, faces: list[Face]) -> None:
        self.views[camera] = View(picture, faces, time.monotonic())
        self.frames[camera] += 1

    def event(self, event: Event) -> None:
        self.events[str(event.camera), event.kind] += 1
        if event.kind in ("recognized", "unknown"):
            self.visits.appendleft(Seen(next(self._ids), event, event.name))
        elif event.kind == "camera_lost":
            self.views.pop(str(event.camera), None)

    def view(self, camera: str) -> View | None:
        """The camera's newest frame, if frames are flowing."""
        view = self.views.get(camera)
        return view if view and time.monotonic() - view.time < TIMEOUT else None
