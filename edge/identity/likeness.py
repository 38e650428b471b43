"""The strict test of one face, for what is done without a second question."""

from collections.abc import Iterable

import numpy as np

from pyraface.edge.identity.calibration import Calibration
from pyraface.edge.identity.matching import CLEARLY
from pyraface.edge.identity.template import Template, singly


def plainly_one(calibration: Calibration, vectors: Iterable[np.ndarray], face: Template) -> np.ndarray:
    """Whether each is as like the face as views in one visit are, which two people who share a camera are not."""
    return calibration.between(singly(vectors), [face]).log_ratio(one_visit=True)[:, 0] > CLEARLY
