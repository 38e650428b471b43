"""Labelled photos, as the path that names faces sees them."""

import logging
from typing import NamedTuple

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.albums import Item
from pyraface.edge.vision.cutouts import Cutout, central
from pyraface.edge.vision.model import Model

log = logging.getLogger(__name__)


class Sample(NamedTuple):
    vector: np.ndarray | None = None  # None where the photo has no face
    usable: bool = False
    steady: np.ndarray | None = None  # as enrolment makes it, where that was asked for and the face is usable


def sample_of(model: Model, face: Cutout | None, steady: bool = False) -> Sample:
    if face is None:
        return Sample()
    _, crop, vector, problem = model.observe(face)
    return Sample(vector, not problem, model.steadied(vector, crop) if steady and not problem else None)


def read_sample(model: Model, item: Item, steady: bool = False) -> Sample:
    try:
        picture = item.picture()
    except PyrafaceError as error:
        log.warning("%s: %s", item.source, error)
        return Sample()
    return sample_of(model, central(model.find(picture), picture), steady)
