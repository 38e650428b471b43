"""Who a face is, at a stated false-positive identification rate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyraface.edge.defaults import FALSE_ACCEPT_RATE
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.calibration import Calibration, Profiles
from pyraface.edge.identity.template import Template, singly
from pyraface.edge.names import name_key

FEWEST = 10  # a relative or a look-alike is no rarer at a small door, so a smaller gallery is counted as this many
CLEARLY = math.log(20)  # the log odds at which one explanation is taken over another
CANDIDATES = 3
MOST_RATE = 0.1


@dataclass
class Person:
    name: str
    template: Template
    impostors: dict[int, np.ndarray] = field(default_factory=dict)  # by sample: faces marked "that is not me"

    @classmethod
    def of(cls, name: str, vectors: Sequence[np.ndarray] | np.ndarray) -> "Person":
        return cls(name, Template.of(vectors))

    @property
    def photos(self) -> int:
        return round(self.template.samples)

    def joined(self, other: "Person") -> "Person":
        return Person(other.name, self.template.joined(other.template), other.impostors)


class Evidence(NamedTuple):
    """What a probe says about the enrolled person whom it is likeliest to be."""

    name: str | None = None  # theirs, if the stated rate permits
    score: float = 0.0  # the cosine
    nearest: str | None = None
    log_ratio: float = -math.inf  # of being them, against being someone else
    chance: float = 1.0  # that a stranger comes as near to anyone enrolled


class Matcher:
    """Holds a template for each person. A closed-set one always names the nearest."""

    def __init__(self, calibration: Calibration, rate: float = FALSE_ACCEPT_RATE, closed_set: bool = False) -> None:
        if not 1e-6 <= rate <= MOST_RATE:
            raise PyrafaceError(f"the false-accept rate must be from 0.000001 to 0.1, not {rate}; 0.001 means 0.1%")
        self.calibration, self.rate, self.closed_set = calibration, rate, closed_set
        self.version = 0
        self.clear()

    def clear(self) -> None:
        self.people: list[Person] = []
        self._rows: dict[str, int] = {}
        self._profiles = Profiles(*np.zeros((4, 0), np.float32))
        self._likeness: np.ndarray | None = None
        self.version += 1

    def find(self, name: str) -> Person | None:
        row = self._rows.get(name_key(name))
        return None if row is None else self.people[row]

    def update(self, people: Iterable[Person]) -> None:
        """Add people, or replace those of the same name."""
        changed = {self._rows.setdefault(name_key(person.name), len(self._rows)): person for person in people}
        if not changed:
            return
        profiles = self.calibration.profiles([person.template for person in changed.values()])
        self.people += [changed[row] for row in range(len(self.people), len(self._rows))]
        if len(self.people) > len(self._profiles.traits):  # grow by half, so that enrolling one by one stays linear
            room = max(len(self.people), len(self._profiles.traits) * 3 // 2)
            self._profiles = Profiles(*(np.resize(a, (room, *b.shape[1:])) for a, b in zip(self._profiles, profiles)))
        for row, person in changed.items():
            self.people[row] = person
        for column, values in zip(self._profiles, profiles):
            column[list(changed)] = values
        self._likeness = None
        self.version += 1

    def log_ratio(self, probe: Profiles, name: str) -> float:
        """Of the probe being this person, against being someone else."""
        if (row := self._rows.get(name_key(name))) is None:
            return -math.inf
        return self.calibration.compare(probe, self._profiles.rows([row])).log_ratio().item()

    def match(self, vector: np.ndarray) -> Evidence:
        """One sample."""
        return self.weigh(self.calibration.profiles([Template.of([vector])]))

    def weigh(self, probe: Profiles, share: float = 1.0) -> Evidence:
        """One probe, which may use this `share` of the rate."""
        if not self.people or not probe.strengths[0] > 0:
            return Evidence()
        directions = self._profiles.directions[: len(self.people)]
        cosines = directions @ probe.directions[0]
        if self.closed_set:
            name = self.people[cosines.argmax()].name
            return Evidence(name, float(cosines.max()), name, math.inf, 0.0)
        rows = np.argpartition(cosines, -min(CANDIDATES, len(cosines)))[-CANDIDATES:]
        compared = self.calibration.compare(probe, self._profiles.rows(rows))
        strangers = compared.false_match_rate(self._visitors_likeness()[rows])[0]
        best = int(np.lexsort((-cosines[rows], strangers))[0])
        chance = max(len(self.people), FEWEST) * strangers[best]
        rivals, person = compared.log_ratio()[0].tolist(), self.people[rows[best]]
        ratio = rivals.pop(best)
        if person.impostors:
            disowned = self.calibration.profiles(singly(person.impostors.values()))
            rivals += self.calibration.compare(probe, disowned).log_ratio()[0].tolist()
        named = chance <= self.rate * share and ratio - max(rivals, default=-math.inf) >= CLEARLY
        return Evidence(person.name if named else None, float(cosines[rows[best]]), person.name, ratio, float(chance))

    def likeliest(self, face: Template) -> str | None:
        """Whose a face is likelier to be than not, unless it is likelier still one that they have marked as not theirs.

        Beforehand it is taken to be as likely a stranger's as any enrolled person's, who share those odds.
        """
        evidence = self.weigh(self.calibration.profiles([face]))
        person = self.find(evidence.nearest) if evidence.nearest else None
        if person is None or evidence.log_ratio <= math.log(len(self.people)):
            return None
        marked = singly(person.impostors.values())
        if marked and self.calibration.between([face], marked).log_ratio().max() > evidence.log_ratio:
            return None
        return person.name

    def _visitors_likeness(self) -> np.ndarray:
        """For each person, how much higher their visitors score than strangers from the wide world.

        Visitors resemble a household as its members resemble each other. A template of one visit holds that camera and
        light too, which anyone else there shares; a lone photo is taken to, as far as the household looks alike.
        """
        if self._likeness is None:
            profiles, likeness = self._profiles.rows(slice(len(self.people))), self.calibration.likeness
            alike = self.calibration.resemblance(profiles)
            repeats = np.where([person.photos < 2 for person in self.people], alike, profiles.repeats)
            self._likeness = alike * likeness.relatives + repeats * likeness.camera
        return self._likeness
