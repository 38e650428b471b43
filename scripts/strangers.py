"""FairFace's validation faces, each person once. One half calibrates; the other is only ever reported on."""

from functools import cache

import numpy as np

from pyraface.edge.evaluation.samples import Sample, sample_of
from pyraface.edge.media.albums import list_items
from pyraface.edge.models.preprocess import CROP
from pyraface.edge.vectors import unit
from pyraface.edge.vision.align import TEMPLATE
from pyraface.edge.vision.boxes import Box, Detection
from pyraface.edge.vision.cutouts import Cutout
from pyraface.edge.vision.model import Model
from pyraface.train.door import at_the_door, covered
from scripts.data import DATA, table
from scripts.face_sets import cached, networks_of
from scripts.references import reference

CHILDREN = ("0-2", "3-9")
# Two faces are one person's where reid-0095 gives them this cosine. Small children are alike, so two of them need more.
REPEAT, CHILD_REPEAT = 0.55, 0.8
CLEAN, DEGRADED, COVERED = 1280, 448, 320  # faces in the cohort


@cache
def _distinct() -> list[tuple[np.ndarray, dict[str, str]]]:
    labels = {row["file"]: row for row in table("fairface-aligned-val.zip", "labels.csv")}
    faces = [(item.picture(), labels[item.parts[-1]]) for item in list_items(DATA / "fairface-aligned-val.zip")]

    def repeats() -> np.ndarray:
        vectors = unit(reference("reid-0095").embed_all(crop for crop, _ in faces))
        child = np.array([row["age"] in CHILDREN for _, row in faces])
        return np.tril(vectors @ vectors.T > np.where(child[:, None] & child, CHILD_REPEAT, REPEAT), -1).any(1)

    return [face for face, repeat in zip(faces, cached("fairface-repeats", repeats)) if not repeat]


def fairface_half(report: bool) -> tuple[list[np.ndarray], list[dict[str, str]]]:
    crops, rows = zip(*_distinct()[report::2])
    return list(crops), list(rows)


def fairface_samples(model: Model, report: bool) -> list[Sample]:
    aligned = Detection(Box(0, 0, CROP, CROP), TEMPLATE, 1.0)
    cutouts = (Cutout(aligned, crop, None) for crop in fairface_half(report)[0])
    return cached(
        f"fairface-{report}-{networks_of(model)}", lambda: [sample_of(model, c, steady=True) for c in cutouts]
    )


def groups_of(rows: list[dict[str, str]]) -> dict[str, np.ndarray]:
    kinds = [(row["race"], row["gender"], "Children under 10" if row["age"] in CHILDREN else "") for row in rows]
    names = sorted({kind for own in kinds for kind in own if kind})
    return {name: np.flatnonzero([name in own for own in kinds]) for name in names}


def cohort_crops() -> list[np.ndarray]:
    """The first of the calibrating half, some of them degraded or covered."""
    crops, rng = fairface_half(report=False)[0], np.random.default_rng(0)
    clean, degraded, hidden = np.split(np.stack(crops), np.cumsum([CLEAN, DEGRADED, COVERED]))[:3]
    return [
        *clean,
        *(at_the_door(crop, rng, None, 1)[0] for crop in degraded),
        *(covered(crop, rng) for crop in hidden),
    ]
