"""The sequential test: observations of one face, added up, and the share of the false-accept rate that they may use."""

import math
from typing import NamedTuple

import numpy as np

from pyraface.edge.identity.template import Template
from pyraface.edge.vectors import unit

KEPT = 0.75  # of the sum at each observation, so that a good view can outweigh the poor ones before it
# By Rice's formula, a direction that moves one radian crosses a threshold as often as this many new ones lie beyond it.
TRIALS_A_RADIAN = 1.5


class Sum(NamedTuple):
    """A stranger is named if the sum's direction ever strays near a template, so only its movement spends the rate.

    Frames that are nearly one sample hardly move it, however many there are.
    """

    template: Template = Template.of([])
    observations: int = 0
    trials: float = 1.0  # independent chances that it has had to match someone

    def added(self, vector: np.ndarray, kept: float = KEPT) -> "Sum":
        template, trials = self.template.joined(Template.of([vector]), kept), self.trials
        if self.observations > 1:  # the first is never tested alone
            turned = math.acos(min(max(float(unit(template.total) @ unit(self.template.total)), -1), 1))
            trials += min(TRIALS_A_RADIAN * turned, 1)
        return Sum(template, self.observations + 1, trials)

    @property
    def share(self) -> float:
        """Half for the first trial; the shares of all later ones add up to the other half."""
        return 0.5 / self.trials**2 if self.observations > 1 else 0.0
