"""One person's stay in front of a camera: the evidence gathered, and the events that report it."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

import numpy as np

from pyraface.edge.boxes import Detection
from pyraface.edge.matching import Verdict
from pyraface.edge.metrics import unit
from pyraface.edge.motion import Patch


@dataclass(frozen=True, eq=False)
class Event:
    kind: str  # recognized, unknown or left; and from a live source, camera_lost and camera_back
    name: str | None = None
    score: float = 0.0
    track: int | None = None
    frame: int = 0
    box: tuple[int, int, int, int] | None = None
    camera: str | None = None
    crop: np.ndarray | None = field(default=None, repr=False)  # the visit's best view; never part of the JSON
    problem: str | None = None  # why even that view cannot be judged
    time: datetime = field(default_factory=lambda: datetime.now(timezone.utc))

    def to_json(self) -> dict[str, Any]:
        return {
            "event": self.kind,
            "name": self.name,
            "score": round(self.score, 3),
            "track": self.track,
            "frame": self.frame,
            "time": self.time.isoformat(timespec="milliseconds"),
            "box": self.box and list(self.box),
            "camera": self.camera,
        }


@dataclass(eq=False)
class Visit:
    id: int
    detection: Detection
    arrived: float  # in seconds
    seen: float  # when it was last in view
    parent: "Visit | None" = None  # who was last seen at this place, and whom this may turn out to be
    visible: bool = True
    patch: Patch | None = None  # its pixels when it was last followed
    frames: int = 0
    inside: int = 0  # the ticks in which the whole face was in the picture, and large enough
    sure: int = 0  # the frames in which the detector would have taken it for a new face
    announced: bool = False
    name: str | None = None
    proof: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))  # the mean vector that earned the name
    verdict: Verdict = Verdict(None)  # noqa: RUF009
    due: int = 0  # the tick of its next look
    vector: np.ndarray | None = None  # of the last look, usable or not
    embedded: int = 0  # the frame of that look
    problem: str | None = None
    latest: np.ndarray | None = None  # that look's crop
    texture: np.ndarray | None = None  # and its texture,
    stale: int = 0  # which stands for it until this tick
    crop: np.ndarray | None = None  # the one that events carry
    crop_problem: str | None = None
    crop_merit: float = -np.inf
    # The usable looks.
    looks: int = 0
    tries: int = 1  # nameless visits in a row on this one face; they share the false-accept rate
    began: float = 0.0
    total: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))
    recent: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=2))

    def add(self, vector: np.ndarray, now: float) -> None:
        self.began = self.began if self.looks else now
        self.total = self.total + vector
        self.looks += 1
        self.recent.append(vector)

    @property
    def mean(self) -> np.ndarray:
        """Not scaled to unit length: its score is the mean of the looks' scores, so looks that say no count."""
        return self.total / max(self.looks, 1)

    @property
    def direction(self) -> np.ndarray:
        return unit(self.total)
