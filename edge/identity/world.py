"""Strangers from the wide world, for a network that has only met a few people.

Such a network maps faces unlike any that it knows to wherever it likes, often onto a member. No photos of strangers
come with Pyraface, so these are drawn from a Gaussian model of aligned faces, which scripts/build_builtin.py fits.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.identity.calibration import Calibration
from pyraface.edge.identity.fitting import with_strangers
from pyraface.edge.identity.template import Template
from pyraface.edge.models.preprocess import CROP
from pyraface.edge.vision.model import Model

WORLD = Path(__file__).with_name("world.npz")
SIDE, STRANGERS = 56, 1500


def draw_faces(count: int) -> Iterator[np.ndarray]:
    """Grey aligned crops, the same every time."""
    rng = np.random.default_rng(0)
    with np.load(WORLD) as model:
        centre, factors = model["centre"], model["factors"] * model["scales"][:, None]
    for pixels in centre + rng.standard_normal((count, len(factors)), np.float32) @ factors:
        grain = rng.standard_normal((CROP, CROP), np.float32) * rng.uniform(0, 3)
        face = cv2.resize(pixels.reshape(SIDE, SIDE), (CROP, CROP), interpolation=cv2.INTER_CUBIC) + grain
        yield face.clip(0, 255).astype(np.uint8)


def against_the_world(model: Model, calibration: Calibration | None, enrolled: Sequence[Template]) -> Calibration:
    """A calibration that has no cohort yet, with these strangers as its cohort and as one more population."""
    vectors = model.embed_all(draw_faces(STRANGERS))
    return with_strangers(calibration, vectors, np.arange(STRANGERS), enrolled, "drawn faces", cohort=True)
