"""What a similarity means: how rare it is among different people, and how much likelier for one person than for two.

Scores are the inverse tanh of the cosine. How different people score depends on both templates' *traits*: how near each
lies to a cohort of strangers, its quality, and how many independent samples it holds. Export fits all of this.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyraface.edge.identity.template import Template

RATES = 10 ** (-np.arange(1, 25) / 2)  # of pairs of different people, at which a table is kept
TRAITS = 4
TAIL_SIGMAS = 3.09  # of a normal curve, beyond which a thousandth lies
ONE_THREAD = 2**18  # values in a product with one vector; for more, OpenBLAS wakes threads that go on spinning
_LOG_RATES = np.log(RATES)


class Profiles(NamedTuple):
    """Templates as the calibration compares them, a row each."""

    directions: np.ndarray
    strengths: np.ndarray  # a same-person cosine grows with both sides' strengths; 1 for one clean sample
    traits: np.ndarray  # 1; nearness to the cohort; 1 - quality; and 1 - 1 / the number of independent samples
    repeats: np.ndarray  # from 0, where its samples are of different days, to 1, where they are of one visit

    def rows(self, chosen: Any) -> "Profiles":
        return Profiles(*(column[chosen] for column in self))


@dataclass
class Impostors:
    """The scores of different people from one population. `mean` and `tail` are bilinear in the two sides' traits."""

    mean: np.ndarray
    tail: np.ndarray  # how far above the mean one pair in a thousand scores
    table: np.ndarray  # the normalised score, (score - mean) / tail, that is passed at each of the RATES
    measured_to: float  # rarer rates are extrapolated
    source: str
    least_nearness: float = 0.0  # if set, a template that is no nearer to the cohort is left to other populations

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Impostors":
        mean, tail, table = (np.array(fields[key]) for key in ("mean", "tail", "table"))
        return cls(mean, tail, table, fields["measured_to"], fields["source"], fields["least_nearness"])

    def to_json(self) -> dict[str, Any]:
        return {key: v.round(5).tolist() if isinstance(v, np.ndarray) else v for key, v in asdict(self).items()}


class Likeness(NamedTuple):
    """How much higher than strangers some other people score."""

    relatives: float = 0.0
    camera: float = 0.0  # strangers in the same light, through the same lens


@dataclass(frozen=True)
class Calibration:
    impostors: list[Impostors] = field(default_factory=list)  # a stated rate holds for each of these populations
    genuine: float = 0.7  # the mean cosine of one person's clean photos from different days
    spread: float = 1.0  # of one person's scores about their mean
    likeness: Likeness = Likeness()  # noqa: RUF009
    cohort: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))  # unit vectors; it may be empty

    @classmethod
    def from_json(cls, fields: dict[str, Any], cohort: np.ndarray) -> "Calibration":
        impostors = list(map(Impostors.from_json, fields["impostors"]))
        return cls(impostors, fields["genuine"], fields["spread"], Likeness(**fields["likeness"]), cohort)

    def to_json(self) -> dict[str, Any]:
        impostors = [population.to_json() for population in self.impostors]
        return {
            "impostors": impostors,
            "genuine": self.genuine,
            "spread": self.spread,
            "likeness": self.likeness._asdict(),
        }

    def profiles(self, templates: Sequence[Template], own: np.ndarray | None = None) -> Profiles:
        """`own` marks, for each template, the cohort's faces that are of the same person, to be left out."""
        totals, weights, samples, closeness = (np.array(column, np.float32) for column in zip(*templates))
        lengths = np.sqrt(np.einsum("ij,ij->i", totals, totals)) + 1e-9
        directions, traits = totals / lengths[:, None], np.ones((len(totals), TRAITS), np.float32)
        agreement = lengths**2 / (weights * samples + 1e-9)  # 1 for copies; `genuine` for very many independent ones
        traits[:, 1] = self._nearness(directions, own)
        traits[:, 2] = 1 - np.sqrt(weights / samples)
        traits[:, 3] = np.minimum((1 - agreement) / (1 - self.genuine), 1)
        repeats = 1 + (closeness - (1 + self.genuine) / 2) * 4 / (1 - self.genuine)  # whole from one visit's mean
        return Profiles(directions, weights / lengths, traits, np.minimum(np.maximum(repeats, 0), 1))

    def expected(self, first: Profiles, second: Profiles) -> tuple[np.ndarray, np.ndarray]:
        """Each population's mean and tail for every pair. Traits far from any fitted must not shrink a tail away."""
        mean, tail = (first.traits @ self._forms @ second.traits.T).swapaxes(0, 1)
        for row, population in enumerate(self.impostors):
            if population.least_nearness:
                outside = second.traits[:, 1] <= population.least_nearness
                mean[row, :, outside], tail[row, :, outside] = -1, 0
        return mean, np.maximum(tail, 0.1)

    def compare(self, first: Profiles, second: Profiles) -> "Comparison":
        return Comparison(self, first, second)

    def between(self, first: Sequence[Template], second: Sequence[Template]) -> "Comparison":
        return self.compare(self.profiles(first), self.profiles(second))

    def resemblance(self, people: Profiles) -> float:
        """From 0, where these people score with each other as strangers do, to 1, where they do as relatives.

        Those who are too few to tell are taken for a family.
        """
        count, total, traits = len(people.traits), people.directions.sum(0), people.traits.mean(0)
        pairs, most = count * (count - 1), self.likeness.relatives
        typical = people.rows([0])._replace(traits=traits[None])
        expected = self.expected(typical, typical)[0].max()
        found = float(scores_of((total @ total - count) / max(pairs, 1))) - expected
        return min(max((pairs * found / max(most, 1e-6) + 4) / (pairs + 4), 0.0), 1.0)

    @cached_property
    def _forms(self) -> np.ndarray:
        return np.array([(one.mean, one.tail) for one in self.impostors])

    def _nearness(self, directions: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        """The mean cosine with the nearest hundredth of the cohort."""
        nearness, count = np.zeros(len(directions), np.float32), max(len(self.cohort) // 100, 3)
        for start in range(0, len(directions) if len(self.cohort) else 0, 256):
            rows = slice(start, start + 256)
            step = ONE_THREAD // directions.shape[1]
            parts = [directions[rows] @ self.cohort[at : at + step].T for at in range(0, len(self.cohort), step)]
            cosines = np.concatenate(parts, 1)
            if own is not None:
                cosines[own[rows]] = -1
            cosines.partition(-count)
            nearness[rows] = cosines[:, -count:].sum(1) / count
        return nearness


def scores_of(cosines: np.ndarray) -> np.ndarray:
    return np.arctanh(np.minimum(np.maximum(cosines, -0.9999), 0.9999))


class Comparison:
    """Every pair of two sets of templates."""

    def __init__(self, calibration: Calibration, first: Profiles, second: Profiles) -> None:
        self.calibration, self.cosines = calibration, first.directions @ second.directions.T
        self.scores = scores_of(self.cosines)
        self._strengths = first.strengths[:, None], second.strengths
        self._repeats = first.repeats[:, None], second.repeats
        self._mean, self._tail = calibration.expected(first, second)

    def false_match_rate(self, likeness: float | np.ndarray = 0.0) -> np.ndarray:
        """How often different people score as high, if they score `likeness` higher than strangers do."""
        normalised = zip((self.scores - likeness - self._mean) / self._tail, self.calibration.impostors)
        return np.exp(np.maximum.reduce([np.interp(own, one.table, _LOG_RATES, left=0) for own, one in normalised]))

    def log_ratio(self, one_visit: bool = False) -> np.ndarray:
        """The log likelihood ratio of one person against two: two normal curves', as a line through their crossing.

        In `one_visit` a face varies half as much, and both sides share the camera and most of their faults.
        """
        genuine, spread, (first, second) = self.calibration.genuine, self.calibration.spread, self._strengths
        apart, tail = np.maximum.reduce(self._mean), np.maximum.reduce(self._tail)
        scatter, strength = tail / TAIL_SIGMAS, np.minimum(first * second, genuine**-0.5)
        if one_visit:
            genuine = (1 + genuine) / 2
            strength = np.minimum(np.minimum(first, second) / np.maximum(first, second) ** 0.5, 1)
            apart, spread = apart + self.calibration.likeness.camera * strength**2, scatter
        else:  # two bursts of photos may well be from one camera
            apart = apart + self.calibration.likeness.camera * np.minimum(*self._repeats)
        shared = np.tanh(apart)
        gap = np.maximum(scores_of(shared + (genuine - shared) * strength) - apart, 0)
        return gap / (scatter * spread) * (self.scores - apart - gap * scatter / (scatter + spread))
