"""Calibrate a bundle's threshold on photos of people who were neither trained on nor enrolled."""

from pathlib import Path

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.thresholds import calibrate
from pyraface.edge.media.albums import Item, list_items, list_people
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vectors import unit
from pyraface.edge.vision.model import Model
from pyraface.train.data import aligned_crops, ready_crops

FEWEST_PEOPLE, FEWEST_PHOTOS, MOST_PHOTOS = 8, 50, 3000
COHORT = 500  # with this many people, their vectors also go into the bundle, to set each person's threshold


def load_strangers(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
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


def add_cohort(bundle: Bundle, vectors: np.ndarray) -> None:
    """Only directions matter, so each vector is stretched to fill int8."""
    vectors = vectors.astype(np.float32)
    bundle.add_array("cohort", (vectors * (127 / np.abs(vectors).max(1, keepdims=True))).round().astype(np.int8))


def calibrate_bundle(bundle: Bundle, crops: list[np.ndarray], labels: np.ndarray) -> None:
    vectors, people = Model(bundle).embed_all(crops), bundle.array("people")
    if not vectors.any(1).all():
        raise PyrafaceError("the embedder gives zero or NaN vectors; check the file and its --input-style")
    count = int(labels.max()) + 1
    enrolled = vectors[:0] if people is None else unit(people)
    thresholds = calibrate(vectors, labels, enrolled, f"{len(crops)} photos of {count} strangers", count >= COHORT)
    bundle.manifest.thresholds = thresholds.to_json()
    if count >= COHORT:
        add_cohort(bundle, vectors)
