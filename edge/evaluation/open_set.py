"""Open-set identification: who is named, of a gallery's members and of strangers, at each rate asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyraface.edge.evaluation.samples import Sample
from pyraface.edge.identity.calibration import Calibration, Profiles
from pyraface.edge.identity.matching import MOST_RATE, Matcher, Person
from pyraface.edge.identity.template import singly

People = Mapping[str, Sequence[Sample]]
Probes = list[tuple[str, Profiles | None]]


def probes_of(calibration: Calibration, people: People) -> Probes:
    """Each photo after its person, ready for any number of galleries. One that is unusable counts, and gets no name."""
    samples = [(name, sample) for name, own in people.items() for sample in own]
    usable = singly(sample.vector for _, sample in samples if sample.usable and sample.vector is not None)
    profiles = calibration.profiles(usable) if usable else None
    rows = iter(range(len(usable)))
    return [(name, profiles.rows([next(rows)]) if profiles and sample.usable else None) for name, sample in samples]


@dataclass
class Outcome:
    """For each probe, the least rate asked for at which it gets a name; infinite if none gives it one."""

    members: list[float] = field(default_factory=list)  # their own name
    misnamed: list[float] = field(default_factory=list)  # another member's
    strangers: list[float] = field(default_factory=list)

    def add(self, like: Matcher, enrolled: People, probes: Iterable[tuple[str, Profiles | None]]) -> None:
        """One gallery, in a matcher `like` this one. A probe of anyone who is not `enrolled` is a stranger."""
        matcher = Matcher(like.calibration, MOST_RATE, like.closed_set)
        photos = {name: [s.steady for s in own if s.steady is not None] for name, own in enrolled.items()}
        matcher.update(Person.of(name, own) for name, own in photos.items() if own)
        for name, probe in probes:
            evidence = probe and matcher.weigh(probe)
            given, rate = (evidence.name, evidence.chance) if evidence and evidence.name else (None, np.inf)
            if name in enrolled:
                self.members.append(rate if given == name else np.inf)
                self.misnamed.append(np.inf if given == name else rate)
            else:
                self.strangers.append(rate)


def named(rates: Sequence[float], asked: float) -> float:
    return float(np.mean(np.array(rates) <= asked))


def leave_one_out(like: Matcher, enrolled: People, others: People, most: int | None = None) -> Outcome:
    """The members' `others` photos against everyone; then each person's, against everyone else."""
    outcome, probes = Outcome(), probes_of(like.calibration, others)
    outcome.add(like, enrolled, (probe for probe in probes if probe[0] in enrolled))
    for name in list(others)[:most]:
        rest = {other: own for other, own in enrolled.items() if other != name}
        outcome.add(like, rest, (probe for probe in probes if probe[0] == name))
    return outcome
