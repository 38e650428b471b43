"""A calibration from the table of thresholds in a bundle of format 2 or a run of format 1."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyraface.edge.identity.calibration import RATES, TRAITS, Calibration, Impostors, Likeness, scores_of
from pyraface.edge.identity.fitting import assumed
from pyraface.edge.identity.template import singly


def from_thresholds(thresholds: dict[str, Any], cohort: np.ndarray) -> Calibration:
    """The table gives the cosine, less both faces' mean nearness to the cohort, that is passed at each rate.

    Unless it was measured on the members' own set, it was read at a rate ten times rarer. It still is: that allowed
    for a network that confuses faces at one camera.
    """
    own_set, some = thresholds["same_set"], singly(cohort[:200])
    own = np.eye(len(some), len(cohort), dtype=bool)
    nearness = float(np.median(Calibration(cohort=cohort).profiles(some, own).traits[:, 1])) if some else 0.0

    def passed_at(rates: np.ndarray) -> np.ndarray:
        return scores_of(np.interp(-np.log(rates), -np.log(thresholds["rates"]), thresholds["leads"]) + nearness)

    scores = passed_at(RATES / (1 if own_set else 10)) + np.arange(len(RATES)) * 1e-4  # it must rise to its end
    one_sigma, two_sigmas = passed_at(np.array([0.1587, 0.0228]))
    centre, slope = 2 * one_sigma - two_sigmas, np.cosh(scores[7]) ** 2
    mean, tail = np.zeros((2, TRAITS, TRAITS))
    mean[0, 0], tail[0, 0] = centre - slope * nearness, scores[5] - centre
    mean[0, 1] = mean[1, 0] = slope / 2 if len(cohort) else 0
    table = (scores - centre) / tail[0, 0]
    calibration = assumed(Impostors(mean, tail, table, thresholds["measured_to"], thresholds["source"]), cohort)
    return replace(calibration, likeness=Likeness()) if own_set else calibration
