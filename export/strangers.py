"""Calibrate a bundle on photos of people who were neither trained on nor enrolled."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.bundled import add_calibration
from pyraface.edge.identity.calibration import Calibration
from pyraface.edge.identity.fitting import with_strangers
from pyraface.edge.identity.template import Template
from pyraface.edge.identity.world import against_the_world
from pyraface.edge.media.albums import Item, list_items, list_people
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vision.model import Model
from pyraface.train.data import aligned_crops, ready_crops

FEWEST_PEOPLE, FEWEST_PHOTOS, MOST_PHOTOS = 8, 50, 3000
COHORT = 500  # so many people stand for the world, and are the cohort of a bundle that has none

Strangers = tuple[list[np.ndarray], np.ndarray]  # crops, and the number of each one's person


def load_strangers(path: Path) -> Strangers:
    """Crops and labels from a folder or zip: a subfolder a person, or loose photos that are each someone else."""
    items = list_items(path)
    people: dict[str, list[Item]]
    if len({item.parts[:-1] for item in items}) > 1:
        people = list_people(path)[0]
    else:
        people = {f"stranger {number}": [item] for number, item in enumerate(items)}
    share = max(MOST_PHOTOS // max(len(people), 1), 1)
    people = {name: items[:share] for name, items in list(people.items())[:MOST_PHOTOS]}
    found = ready_crops(people) or aligned_crops(people, trust=True)
    crops = [crop for own in found.values() for crop in own]
    if len(found) < FEWEST_PEOPLE or len(crops) < FEWEST_PHOTOS:
        needed = f"{FEWEST_PHOTOS} of {FEWEST_PEOPLE} people are the least that can calibrate a threshold"
        raise PyrafaceError(f"{path}: has {len(crops)} usable photos of {len(found)} people; {needed}")
    return crops, np.repeat(np.arange(len(found)), [len(own) for own in found.values()])


def calibrate_bundle(
    bundle: Bundle, calibration: Calibration | None, strangers: Strangers | None = None, known: Sequence[Template] = ()
) -> None:
    """Write a calibration that holds for what it held for before, for these strangers, and for the wide world.

    `known` are the people whom the network was trained on, whether or not the bundle carries them.
    """
    model = Model(bundle)
    if strangers:
        crops, people = strangers
        vectors, count = model.embed_all(crops), len(np.unique(people))
        if not vectors.any(1).all():
            raise PyrafaceError("the embedder gives zero or NaN vectors; check the file and its --input-style")
        as_cohort = count >= COHORT and not (calibration and len(calibration.cohort))
        source = f"{len(crops)} photos of {count} strangers"
        calibration = with_strangers(calibration, vectors, people, known, source, as_cohort)
    if calibration is None or not len(calibration.cohort):
        calibration = against_the_world(model, calibration, known)
    add_calibration(bundle, calibration)
