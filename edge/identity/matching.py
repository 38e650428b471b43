"""Who a vector is, at a stated false-accept rate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyraface.edge.defaults import FALSE_ACCEPT_RATE
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.thresholds import Thresholds
from pyraface.edge.names import name_key
from pyraface.edge.vectors import unit

ALIKE = 10  # visitors resemble a household more than the world does, so the table is read at a rate this much rarer
MARGIN = 0.06  # over the runner-up
HOUSEHOLD = 10  # a smaller gallery is held to the threshold of this many: a look-alike is no rarer at a small door
SITTING = 0.09  # extra lead needed where a person was enrolled at a sitting
SAMENESS = (0.76, 0.86)  # from photos of different days to frames of one sitting


@dataclass
class Person:
    name: str
    total: np.ndarray  # the sum of their photos' unit vectors
    photos: int
    sameness: float = 0.0  # the median cosine of a photo with its nearest other; 1 where there is only one
    impostors: dict[int, np.ndarray] = field(default_factory=dict)  # by sample: faces marked "that is not me"

    @classmethod
    def of(cls, name: str, vectors: Sequence[np.ndarray]) -> "Person":
        if len(vectors) < 2:
            return cls(name, vectors[0] if len(vectors) else np.zeros(1, np.float32), len(vectors), len(vectors))
        stacked = np.asarray(vectors)
        scores = stacked[:256] @ stacked.T
        np.fill_diagonal(scores, -1)
        return cls(name, stacked.sum(0), len(stacked), sorted(scores.max(1).tolist())[len(scores) // 2])

    def joined(self, other: "Person") -> "Person":
        sameness = max(self.sameness, other.sameness)
        return Person(other.name, self.total + other.total, self.photos + other.photos, sameness, other.impostors)


class Match(NamedTuple):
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

    @property
    def closed_set(self) -> bool:
        return self.thresholds is None

    def clear(self) -> None:
        self.people: list[Person] = []
        self._rows: dict[str, int] = {}
        self._templates = np.empty((0, 0), np.float32)
        self._crowding = np.empty(0, np.float32)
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
            self._crowding = np.resize(self._crowding, room)
        for row, person in changed.items():
            self.people[row] = person
        self._templates[rows] = vectors
        if self.thresholds:
            self._crowding[rows] = self.thresholds.crowding(vectors)
        self.version += 1

    def match(self, vector: np.ndarray, chances: float = 1) -> Match:
        """Judge a unit vector, or a mean of several. The rate is shared between `chances` such judgements."""
        if not self.people or not 0 < float(vector @ vector) < np.inf:
            return Match(None)
        scores = self._templates[: len(self.people)] @ vector
        best = int(scores.argmax())
        person, score = self.people[best], float(scores[best])
        if self.thresholds is None:
            return Match(person.name, score, person.name, 0.0)
        lead = score - float(self._crowding[best] + self.thresholds.crowding(unit(vector)[None])[0]) / 2
        shortfall = self._needed(self.thresholds, person, chances) - lead
        scores[best] = -1
        named = shortfall <= 0 and score - scores.max() >= MARGIN
        if named and any(float(impostor @ vector) > score - MARGIN for impostor in person.impostors.values()):
            return Match(None, score, person.name)
        return Match(person.name if named else None, score, person.name, shortfall)

    def _needed(self, thresholds: Thresholds, person: Person, chances: float) -> float:
        rate = self.rate / (max(len(self.people), HOUSEHOLD) * chances)
        if thresholds.same_set:
            return thresholds.lead(rate)
        # A template from a sitting holds that camera and light too, which a stranger there shares.
        sitting = min(max((person.sameness - SAMENESS[0]) / (SAMENESS[1] - SAMENESS[0]), 0), 1)
        return math.tanh(math.atanh(min(thresholds.lead(rate / ALIKE), 0.9999)) + SITTING * sitting)

    def alike(self, first: np.ndarray, second: np.ndarray, rate: float) -> np.ndarray:
        """For (N, D) and (M, D) unit vectors: are two more alike than all but `rate` of pairs of different people?"""
        scores = first @ second.T
        if self.thresholds is None:
            return scores > 0
        crowding = self.thresholds.crowding(first)[:, None] + self.thresholds.crowding(second)[None]
        return scores - crowding / 2 >= self.thresholds.lead(rate)
