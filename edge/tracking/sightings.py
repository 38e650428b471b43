"""A sighting is a run of one track's observations that are of one person, or of one picture."""

import os
from dataclasses import dataclass, field
from functools import cached_property

from pyraface.edge.identity.calibration import Calibration, Profiles
from pyraface.edge.identity.matching import Evidence
from pyraface.edge.tracking.life import Life
from pyraface.edge.tracking.sequential import KEPT, Sum
from pyraface.edge.tracking.tracks import Track
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.cutouts import Observation
from pyraface.edge.vision.quality import turn


@dataclass(eq=False)
class Visit:
    number: int
    name: str | None  # of the person, or of whom the picture shows
    live: bool | None
    began: float
    sighting: "Sighting"  # the last that was surely of its person
    last: "Sighting"  # the last that it took in
    id: str = field(default_factory=lambda: os.urandom(16).hex())
    exposed: bool = False  # it was reported with `live` unknown, and then showed itself a picture

    @property
    def spoof(self) -> bool:
        return self.live is False

    @property
    def verdict(self) -> str:
        return "spoof" if self.spoof else "recognized" if self.name else "unknown"

    def suits(self, life: Life) -> bool:
        """It takes a sign of life to part from a picture's visit, and a picture to part from a person's."""
        return not life.alive if self.spoof else life.live is not False


@dataclass(eq=False)
class Sighting:
    number: int
    track: Track
    began: float
    seen: float
    best: Observation
    entry: Box  # where its track first was
    calibration: Calibration
    sum: Sum = Sum()  # noqa: RUF009
    life: Life = field(default_factory=Life)
    evidence: Evidence = Evidence()  # noqa: RUF009
    name: str | None = None
    visit: Visit | None = None

    def add(self, view: Observation) -> None:
        """Once it is named, it is given only views that prove the name, and forgets none of them."""
        self.sum, self.best = self.sum.added(view.vector, 1 if self.name else KEPT), max(self.best, view, key=_merit)
        vars(self).pop("profile", None)

    @cached_property
    def profile(self) -> Profiles:
        return self.calibration.profiles([self.sum.template])

    @property
    def seconds(self) -> float:
        return self.seen - self.began

    @property
    def shown_live(self) -> bool | None:
        """A picture is called one only once its visit has been."""
        return False if self.visit and self.visit.spoof else self.life.live or None

    @property
    def shown_name(self) -> str | None:
        return self.name if self.visit and not self.visit.spoof and not self.life.suspect else None


def _merit(view: Observation) -> tuple[bool, float]:
    return not view.problem, float(view.vector @ view.vector) * view.detection.box.size * (1 - turn(view.detection))
