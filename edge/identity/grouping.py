"""Which of some samples are of one person. Enrolment asks this of photos, and the page of strangers."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pyraface.edge.identity.calibration import Calibration
from pyraface.edge.identity.matching import CLEARLY
from pyraface.edge.identity.template import Template


class Group(NamedTuple):
    members: list[int]
    template: Template
    visits: frozenset[Hashable]

    def joined(self, other: "Group", cosine: float) -> "Group":
        template = self.template.joined(other.template._replace(closeness=max(other.template.closeness, cosine)))
        return Group(self.members + other.members, template, self.visits | other.visits)


def group(
    templates: Sequence[Template], visits: Sequence[Hashable], calibration: Calibration, prior: float = 0.0
) -> list[Group]:
    """Groups, in the order of their first members. `prior` is the log odds that a lone template belongs to another.

    Templates with the same entry in `visits`, such as the frames of one video, must agree as views in one visit do.
    Those that plainly agree are joined first, so that a doubtful one cannot chain two people together. Two groups
    are joined only on clear evidence: a photo may be an odd one, but several that agree are not.
    """
    groups = [Group([n], template, frozenset([visit])) for n, (template, visit) in enumerate(zip(templates, visits))]
    groups = _merged(groups, calibration, 0, plainly=True)
    while len(fewer := _merged(groups, calibration, prior, plainly=False)) < len(groups):
        groups = fewer
    return sorted((one._replace(members=sorted(one.members)) for one in groups), key=lambda one: one.members)


def _merged(groups: list[Group], calibration: Calibration, prior: float, plainly: bool) -> list[Group]:
    """One pass, the weightiest first, in which each group joins the likeliest before it, if that is likely enough."""
    if not groups:
        return []
    groups = sorted(groups, key=lambda one: -one.template.weight)
    profiles, kept = calibration.profiles([one.template for one in groups]), groups[:1]
    for index, one in enumerate(groups[1:], 1):  # the profiles of those kept take the first rows
        compared = calibration.compare(profiles.rows([index]), profiles.rows(slice(len(kept))))
        together = [plainly or not one.visits.isdisjoint(other.visits) for other in kept]
        ratios = np.where(together, compared.log_ratio(one_visit=True), compared.log_ratio())[0]
        lone = [not plainly and 1 in (one.template.samples, other.template.samples) for other in kept]
        ratios += np.where(lone, prior, -CLEARLY)
        if ratios[row := int(ratios.argmax())] > 0:
            kept[row] = kept[row].joined(one, float(compared.cosines[0, row]))
            changed = calibration.profiles([kept[row].template])
        else:
            row, changed = len(kept), profiles.rows([index])
            kept.append(one)
        for column, values in zip(profiles, changed):
            column[row] = values[0]
    return kept
