"""What users are given: the faces in a picture, and the events of a stream."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

import numpy as np

VERDICTS = ("recognized", "unknown", "spoof")  # each visit has one of these events


@dataclass(frozen=True, eq=False)
class Face:
    box: tuple[int, int, int, int]  # x, y, width, height
    landmarks: np.ndarray = field(repr=False)  # (5, 2): eyes, nose, mouth corners, the picture's left first
    name: str | None  # None for a stranger, and for a face that is unusable
    score: float  # the cosine with the nearest enrolled person
    embedding: np.ndarray = field(repr=False)  # unit length
    problem: str | None = None  # why it is unusable, with the remedy
    track: int | None = None  # the visit, in a stream
    live: bool | None = None  # in a stream: true on evidence, false for a picture, and None where it cannot be told

    def to_json(self) -> dict[str, Any]:
        fields = {"box": list(self.box), "name": self.name, "score": round(self.score, 3), "live": self.live}
        return fields | ({"problem": self.problem} if self.problem else {})


@dataclass(frozen=True, eq=False)
class Event:
    kind: str  # of a visit: its verdict, perhaps live, then left; of a camera: camera_lost and camera_back
    name: str | None = None
    score: float = 0.0
    track: int | None = None
    frame: int = 0
    box: tuple[int, int, int, int] | None = None
    camera: str | None = None
    crop: np.ndarray | None = field(default=None, repr=False)  # the visit's best view; never part of the JSON
    problem: str | None = None  # why even that view is unusable
    time: datetime = field(default_factory=lambda: datetime.now(timezone.utc))  # for `left`, when last seen
    visit: str | None = None  # an id that is never reused
    began: datetime | None = None  # when the visit's face was first seen
    live: bool | None = None  # true on evidence, false for a picture, and None where it cannot be told
    resembles: str | None = None  # whom a picture shows, if they are enrolled

    @property
    def subject(self) -> str | None:
        """The enrolled person whom it is about, in person or in a picture."""
        return self.name or self.resembles

    def to_json(self) -> dict[str, Any]:
        return {
            "event": self.kind,
            "name": self.name,
            "live": self.live,
            "resembles": self.resembles,
            "score": round(self.score, 3),
            "track": self.track,
            "visit": self.visit,
            "frame": self.frame,
            "time": self.time.isoformat(timespec="milliseconds"),
            "box": self.box and list(self.box),
            "camera": self.camera,
        }
