"""Who a vector is, at a stated false-accept rate."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.metrics import unit
from pyraface.edge.names import name_key
from pyraface.edge.thresholds import Thresholds

FALSE_ACCEPT_RATE = 0.001
ALIKE = 4  # visitors resemble a household more than the world does, so the table is read at a rate this much rarer
MARGIN = 0.06  # over the runner-up
SITTING = 0.10  # extra lead needed where all of a person's photos are from one sitting


@dataclass
class Person:
    name: str
    total: np.ndarray  # the sum of their photos' unit vectors
    photos: int
    impostors: list[np.ndarray] = field(default_factory=list)  # faces marked "that is not me"

    def joined(self, other: "Person") -> "Person":
        return Person(other.name, self.total + other.total, self.photos + other.photos, other.impostors)

    @property
    def sameness(self) -> float:
        """The mean cosine between their photos: near 1 for frames of one clip, far lower across days."""
        if self.photos < 2:
            return 1.0
        return (float(self.total @ self.total) - self.photos) / (self.photos * (self.photos - 1))


class Verdict(NamedTuple):
    name: str | None
    score: float = 0.0  # the cosine with the nearest person
    nearest: str | None = None
    shortfall: float = 1.0  # how far the score is below that person's threshold


class Matcher:
    """Holds a template for each person. Without thresholds it is closed-set, and always names the nearest."""

    def __init__(self, thresholds: Thresholds | None, rate: float = FALSE_ACCEPT_RATE) -> None:
        if not 1e-6 <= rate <= 0.1:
            raise PyrafaceError(f"the false-accept rate must be from 0.000001 to 0.1, not {rate}; 0.001 means 0.1%")
        self.thresholds, self.rate = thresholds, rate
        self.version = 0
        self.clear()

    def clear(self) -> None:
        self.people: list[Person] = []
        self._rows: dict[str, int] = {}
        self._templates = np.empty((0, 0), np.float32)
        self._handicaps = np.empty(0, np.float32)
        self.version += 1

    def find(self, name: str) -> Person | None:
        row = self._rows.get(name_key(name))
        return None if row is None else self.people[row]

    def update(self, people: Iterable[Person]) -> None:
        """Add people, or replace those of the same name."""
        changed = {self._rows.setdefault(name_key(person.name), len(self._rows)): person for person in people}
        if not changed:
            return
        rows, vectors = list(changed), unit(np.stack([person.total for person in changed.values()]))
        self.people += [changed[row] for row in range(len(self.people), len(self._rows))]
        if len(self.people) > len(self._templates):  # grow by half, so that enrolling one by one stays linear
            room = max(len(self.people), len(self._templates) * 3 // 2)
            self._templates = np.resize(self._templates, (room, vectors.shape[1]))
            self._handicaps = np.resize(self._handicaps, room)
        for row, person in changed.items():
            self.people[row] = person
        self._templates[rows] = vectors
        if self.thresholds:
            # A template from one sitting holds that camera and light too, which a stranger there shares.
            sitting = np.interp([person.sameness for person in changed.values()], (0.7, 0.85), (0, SITTING))
            self._handicaps[rows] = self.thresholds.crowding(vectors) / 2 + sitting
        self.version += 1

    def judge(self, vector: np.ndarray, chances: float = 1) -> Verdict:
        """Judge a unit vector, or a mean of several. The rate is shared between `chances` such judgements."""
        if not self.people or not 0 < float(vector @ vector) < np.inf:
            return Verdict(None)
        scores = self._templates[: len(self.people)] @ vector
        best = int(scores.argmax())
        person, score = self.people[best], float(scores[best])
        if self.thresholds is None:
            return Verdict(person.name, score, person.name, 0.0)
        lead = score - float(self._handicaps[best]) - float(self.thresholds.crowding(unit(vector)[None])[0]) / 2
        shortfall = self.thresholds.lead(self.rate / (ALIKE * len(self.people) * chances)) - lead
        scores[best] = -1
        named = shortfall <= 0 and score - scores.max() >= MARGIN
        if named and any(float(impostor @ vector) > score - MARGIN for impostor in person.impostors):
            return Verdict(None, score, person.name)
        return Verdict(person.name if named else None, score, person.name, shortfall)

    def alike(self, first: np.ndarray, second: np.ndarray, rate: float) -> np.ndarray:
        """For (N, D) and (M, D) unit vectors: are two more alike than all but `rate` of pairs of different people?"""
        scores = first @ second.T
        if self.thresholds is None:
            return scores > 0
        crowding = self.thresholds.crowding(first)[:, None] + self.thresholds.crowding(second)[None]
        return scores - crowding / 2 >= self.thresholds.lead(rate)
