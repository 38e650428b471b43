"""Fit an embedder's calibration to people whose identities are known, from the fitting halves of the face sets."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from pyraface.edge.evaluation.samples import Sample
from pyraface.edge.identity.calibration import Calibration, Likeness
from pyraface.edge.identity.fitting import Trial, fit_genuine, fit_impostors
from pyraface.edge.identity.template import Template, singly
from pyraface.edge.vectors import unit
from pyraface.edge.vision.model import Model
from scripts.conditions import COVERED, DOOR
from scripts.face_sets import ENROLLED, samples_of
from scripts.strangers import cohort_crops, fairface_half, fairface_samples, groups_of

People = dict[str, list[Sample]]


def trial(calibration: Calibration, enrolled: People, probes: People, sizes: Sequence[int]) -> Trial:
    """Each person is enrolled from each of these numbers of their first photos, and probes with the rest."""
    numbers = {name: number for number, name in enumerate(probes | enrolled)}
    steady = {name: [s.steady for s in own if s.steady is not None] for name, own in enrolled.items()}
    templates = [(numbers[name], Template.of(own[:size])) for name, own in steady.items() for size in sizes if own]
    seen = [(numbers[name], s.vector) for name, own in probes.items() for s in own[max(sizes) :] if s.usable]
    (people, made), (probed, vectors) = zip(*templates), zip(*seen)
    return Trial(calibration.profiles(singly(vectors)), np.array(probed), calibration.profiles(made), np.array(people))


def _web_trials(model: Model, calibration: Calibration) -> Iterator[Trial]:
    clean = samples_of(model, "cfp", False)
    yield trial(calibration, clean, clean, (1, 2, 4))
    faulty = [samples_of(model, "cfp", False, condition) for condition in (*DOOR, *COVERED)]
    yield from (trial(calibration, clean, people, (1, 4)) for people in faulty)
    yield from (trial(calibration, people, people, (1, 4)) for people in faulty)


def _group_trials(model: Model, calibration: Calibration) -> Iterator[Trial]:
    crops, rows = fairface_half(report=False)
    samples = fairface_samples(model, report=False)
    own = np.eye(len(crops), len(calibration.cohort), dtype=bool)
    probes = calibration.profiles(singly(sample.vector for sample in samples), own)
    for members in groups_of(rows).values():
        members = np.array([index for index in members if samples[index].usable])
        yield Trial(probes.rows(members), members, probes.rows(members[:400]), members[:400])


def _likeness(model: Model, calibration: Calibration) -> Likeness:
    people = samples_of(model, "families", False)
    families = trial(calibration, people, people, (2,))
    family = np.unique([name.partition("/")[0] for name in people], return_inverse=True)[1]
    related = family[families.probe_people, None] == family[families.template_people]
    kin, others = (float(np.median(families.scores[pairs])) for pairs in (related & ~families.same, ~related))

    def highest(*names: str) -> float:
        trials = (trial(calibration, *[samples_of(model, name, False)] * 2, (ENROLLED,)) for name in names)
        return float(np.quantile(np.concatenate([one.scores[~one.same] for one in trials]), 0.99))

    return Likeness(kin - others, max(highest("pointing04", "orl") - highest("cfp"), 0))


def fit(model: Model) -> Calibration:
    calibration = Calibration(cohort=unit(model.embed_all(cohort_crops())))
    apart = islice(_web_trials(model, calibration), 1 + len(DOOR) + len(COVERED))  # no fault is on both sides
    calibration.genuine, calibration.spread = fit_genuine(list(apart))
    calibration.likeness = _likeness(model, calibration)
    calibration.impostors = [
        fit_impostors(list(_web_trials(model, calibration)), "half of CFP: clean, degraded and covered"),
        fit_impostors(list(_group_trials(model, calibration)), "half of FairFace's validation set, within each group"),
    ]
    return calibration
