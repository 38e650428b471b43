"""One person's stay in front of a camera: the evidence gathered, and the events that report it."""

import os
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from pyraface.edge.identity.matching import Match
from pyraface.edge.vectors import unit
from pyraface.edge.vision.boxes import Detection
from pyraface.edge.vision.motion import Patch


@dataclass(eq=False)
class Visit:
    id: int
    detection: Detection
    arrived: float  # in seconds
    seen: float  # when it was last in view
    parent: "Visit | None" = None  # who was last seen at this place, and whom this may turn out to be
    visible: bool = True
    key: str = field(default_factory=lambda: os.urandom(16).hex())
    patch: Patch | None = None  # its pixels when it was last followed
    frames: int = 0
    inside: int = 0  # the ticks in which the whole face was in the picture, and large enough
    sure: int = 0  # the frames in which the detector would have taken it for a new face
    announced: bool = False
    name: str | None = None
    proof: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))  # the mean vector that earned the name
    verdict: Match = Match(None)  # noqa: RUF009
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
