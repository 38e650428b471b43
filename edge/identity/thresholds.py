"""From a false-accept rate to a threshold.

Some faces resemble everyone, so a pair is judged by its *lead*: its cosine, less how near the two faces lie to a
cohort of strangers. A table gives the lead that two different people exceed at each rate.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vectors import unit

RATES = [10 ** (-step / 2) for step in range(1, 21)]
EVIDENCE = 20  # a rate counts as measured where this many pairs lie beyond it; rarer ones are extrapolated


@dataclass
class Thresholds:
    cohort: np.ndarray  # (strangers, dimensions); it may be empty
    rates: list[float]  # falling, for one pair of different people
    leads: list[float]
    measured_to: float
    source: str  # who the strangers were
    same_set: bool = False  # they came from the members' own set, so their likeness to the members is in the table

    def __post_init__(self) -> None:
        self._rarity, self._leads = -np.log(self.rates), np.array(self.leads)
        self._last = b"", np.zeros(1, np.float32)

    @classmethod
    def of(cls, bundle: Bundle) -> "Thresholds | None":
        fields, cohort = bundle.manifest.thresholds, bundle.array("cohort")
        return cls(np.empty((0, 0)) if cohort is None else unit(cohort), **fields) if fields else None

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("rates", "leads", "measured_to", "source", "same_set")}

    def lead(self, rate: float) -> float:
        return float(np.interp(-math.log(rate), self._rarity, self._leads))

    def crowding(self, vectors: np.ndarray) -> np.ndarray:
        """For each of (N, dimensions) unit vectors, its mean cosine with the nearest hundredth of the cohort."""
        if not len(self.cohort) or not len(vectors):
            return np.zeros(len(vectors), np.float32)
        if len(vectors) == 1:  # one look at a face is judged several times in a row, and this is most of the cost
            last = self._last
            if last[0] != (key := vectors.tobytes()):
                last = self._last = key, _top_mean((self.cohort @ vectors[0])[None])
            return last[1]
        blocks = (vectors[start : start + 256] @ self.cohort.T for start in range(0, len(vectors), 256))
        return np.concatenate([_top_mean(block) for block in blocks])


def _top_mean(scores: np.ndarray) -> np.ndarray:
    count = max(scores.shape[1] // 100, 3)
    return np.partition(scores, -count, axis=1)[:, -count:].sum(1) / count


def calibrate(strangers: np.ndarray, labels: np.ndarray, enrolled: np.ndarray, source: str, cohort: bool) -> Thresholds:
    """Measure the table on strangers' unit vectors, against each other and against any enrolled templates."""
    different = labels[:, None] != labels[None]
    scores = strangers @ strangers.T
    blank = Thresholds(strangers if cohort else strangers[:0], RATES, [], 0, source)
    crowding = _top_mean(np.where(different, scores, -1)) if cohort else np.zeros(len(strangers))
    samples = [(scores - (crowding[:, None] + crowding[None]) / 2)[np.triu(different)]]
    if len(enrolled):
        samples.append((enrolled @ strangers.T - (blank.crowding(enrolled)[:, None] + crowding[None]) / 2).ravel())
    leads = np.max([_table(sample) for sample in samples], axis=0)
    return Thresholds(blank.cohort, RATES, leads.round(4).tolist(), EVIDENCE / len(samples[0]), source)


def _table(leads: np.ndarray) -> np.ndarray:
    """Quantiles as far as the sample reaches, and beyond that a normal tail through the last of them."""
    from statistics import NormalDist  # slow to import, and a device never needs it

    measured = max(sum(rate * len(leads) >= EVIDENCE for rate in RATES), 2)
    quantiles = np.arctanh(np.quantile(leads, 1 - np.array(RATES[:measured])).clip(-0.9999, 0.9999))
    sigmas = np.array([-NormalDist().inv_cdf(rate) for rate in RATES])
    first, last = max(measured - 4, 0), measured - 1
    slope = (quantiles[last] - quantiles[first]) / (sigmas[last] - sigmas[first])
    return np.tanh(np.append(quantiles, quantiles[last] + slope * (sigmas[measured:] - sigmas[last])))
