"""Fit a calibration to faces whose people are known to differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from pyraface.edge.identity.calibration import (
    RATES,
    TAIL_SIGMAS,
    TRAITS,
    Calibration,
    Impostors,
    Likeness,
    Profiles,
    scores_of,
)
from pyraface.edge.identity.template import Template, singly
from pyraface.edge.vectors import unit

TAIL = 1e-3  # the rate at which the tail is fitted, where there are pairs enough
ENOUGH = 50  # a rate counts as measured where this many pairs lie beyond it
LIKENESS = (0.7, 1.2)  # in standard deviations of strangers' scores, as measured for the built-in model
SAMPLE = 20_000  # of each trial's pairs, the highest so many are fitted to, and so many of the rest


@dataclass(frozen=True)
class Trial:
    """Probes and templates that could meet at one door, each with its person's number."""

    probes: Profiles
    probe_people: np.ndarray
    templates: Profiles
    template_people: np.ndarray

    @property
    def same(self) -> np.ndarray:
        return self.probe_people[:, None] == self.template_people

    @property
    def scores(self) -> np.ndarray:
        return scores_of(self.probes.directions @ self.templates.directions.T)


def with_strangers(
    calibration: Calibration | None,
    vectors: np.ndarray,
    people: np.ndarray,
    enrolled: Sequence[Template],
    source: str,
    cohort: bool = False,
) -> Calibration:
    """A calibration whose rate also holds for these strangers: among themselves, and against any who are enrolled.

    With `cohort` they become its cohort. A first calibration learns from them how one person's photos vary too.
    """
    fitted = calibration or Calibration()
    fitted = replace(fitted, cohort=unit(vectors)) if cohort else fitted
    own = people[:, None] == people if cohort else None
    faces, some = fitted.profiles(singly(vectors), own), slice(None, None, -(-len(people) // 1500))
    among = Trial(faces, people, faces.rows(some), people[some])
    impostors = [fit_impostors([among], source)]
    if enrolled:
        members = fitted.profiles(enrolled)
        impostors.append(fit_impostors([Trial(faces, people, members, -1 - np.arange(len(enrolled)))], source))
        if cohort:  # a network that knows few faces lumps all others together, which says nothing of those it knows
            impostors[0].least_nearness = float(members.traits[:, 1].max()) + 1e-3
    if calibration is None:
        fitted = assumed(impostors[0], fitted.cohort)
        if len(np.unique(people)) <= len(people) / 2:
            genuine, spread = fit_genuine([among])
            fitted = replace(fitted, genuine=genuine, spread=spread)
    return replace(fitted, impostors=[*(calibration.impostors if calibration else ()), *impostors])


def fit_impostors(trials: Sequence[Trial], source: str) -> Impostors:
    """The mean by least squares, the tail by quantile regression, and then the table of what they leave."""
    rng = np.random.default_rng(0)
    products, scores, counts = (np.concatenate(part) for part in zip(*(_sampled(trial, rng) for trial in trials)))
    pairs = float(counts.sum())
    ridge = 0.003 / len(np.unique(np.concatenate([trial.template_people for trial in trials])))
    mean = _solved(products, scores, counts, ridge)
    above, rate = scores - products @ mean, max(TAIL, 4 * ENOUGH / pairs)
    tail = np.eye(TRAITS**2)[0] * _quantiles(above, counts, np.array([rate]))
    for _ in range(40):  # Newton's method, on the quantile's loss with its corner rounded
        beyond = 0.5 + np.tanh((above - products @ tail) / 0.02) / 2
        slopes = counts * (beyond * (1 - beyond) / 0.01 + rate)
        step = _solved(products, counts * (beyond - rate) / slopes, slopes, ridge, tail)
        moved = float(np.sqrt(np.average((products @ step) ** 2, weights=counts)))
        tail += step * min(1, 0.02 / (moved + 1e-9))  # the curvature holds only about that far
        if moved < 1e-3:
            break
    table = _table(above / np.maximum(products @ tail, 0.1), counts)
    return Impostors(mean.reshape(TRAITS, TRAITS), tail.reshape(TRAITS, TRAITS), table, ENOUGH / pairs, source)


def fit_genuine(trials: Sequence[Trial]) -> tuple[float, float]:
    """The mean cosine of one person's clean photos, and the spread of scores about what that predicts."""
    cosines = np.concatenate([np.tanh(trial.scores)[trial.same] for trial in trials])
    strengths = np.concatenate([np.outer(t.probes.strengths, t.templates.strengths)[t.same] for t in trials])
    cosines, strengths = cosines[cosines < 0.999], strengths[cosines < 0.999]  # not a photo with itself
    genuine = float(np.clip(np.median(cosines / strengths), 0.1, 0.98))
    below = scores_of(genuine * np.minimum(strengths, genuine**-0.5)) - scores_of(cosines)
    return genuine, max(float(np.quantile(below, 0.8413)), 0.05)  # only the low side bears on any decision


def assumed(impostors: Impostors, cohort: np.ndarray) -> Calibration:
    """With no photos of one person to fit to, their mean is put halfway from the rarest ten-thousandth to 1."""
    calibration = Calibration([impostors], cohort=cohort)
    some = calibration.profiles(singly(cohort[:200] if len(cohort) else np.ones((1, 1), np.float32)))
    mean, tail = (float(np.median(part)) for part in calibration.expected(some, some))
    rare = tail * float(impostors.table[np.searchsorted(-RATES, -1.01e-4)])
    likeness = Likeness(*(sigmas * tail / TAIL_SIGMAS for sigmas in LIKENESS))
    return Calibration([impostors], min((1 + math.tanh(mean + rare)) / 2, 0.98), rare / 3, likeness, cohort)


def _sampled(trial: Trial, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some pairs of different people: their traits' products, their scores, and how many pairs each stands for."""
    scores, pairs = trial.scores.ravel(), np.flatnonzero(~trial.same)
    counts = np.ones(len(pairs))
    if len(pairs) > 2 * SAMPLE:
        rest, highest = np.split(pairs[np.argpartition(scores[pairs], -SAMPLE)], [-SAMPLE])
        pairs, counts = np.append(highest, rng.choice(rest, SAMPLE)), np.repeat((1, len(rest) / SAMPLE), SAMPLE)
    rows, columns = np.divmod(pairs, len(trial.template_people))
    products = trial.probes.traits[rows, :, None] * trial.templates.traits[columns, None]
    return (products + products.swapaxes(1, 2)).reshape(len(pairs), -1) / 2, scores[pairs], counts


def _solved(
    products: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float, start: np.ndarray | float = 0
) -> np.ndarray:
    """Weighted least squares, as a step from `start`. A trait that does not vary gets no coefficient."""
    weighted = products.T * (weights / weights.sum())
    pull = ridge * (np.arange(TRAITS**2) > 0)
    return np.linalg.solve(weighted @ products + np.diag(pull), weighted @ targets - pull * start)


def _quantiles(values: np.ndarray, counts: np.ndarray, rates: np.ndarray) -> np.ndarray:
    order = np.argsort(-values)
    return np.interp(rates * counts.sum(), np.cumsum(counts[order]), values[order])


def _table(normalised: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Quantiles as far as the sample reaches, and beyond that a normal tail through the last of them."""
    measured = max(int((RATES * counts.sum() >= ENOUGH).sum()), 2)
    quantiles = _quantiles(normalised, counts, RATES[:measured])
    sigmas = np.array([-NormalDist().inv_cdf(rate) for rate in RATES])
    first, last = max(measured - 4, 0), measured - 1
    slope = (quantiles[last] - quantiles[first]) / (sigmas[last] - sigmas[first])
    return np.append(quantiles, quantiles[last] + slope * (sigmas[measured:] - sigmas[last]))
