"""Fit an embedder's calibration to people whose identities are known, from the fitting halves of the face sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyraface.edge.evaluation.samples import Sample, sample_of
from pyraface.edge.identity.calibration import Calibration, Likeness
from pyraface.edge.identity.fitting import Trial, fit_genuine, fit_impostors
from pyraface.edge.identity.template import Template, singly
from pyraface.edge.vectors import unit
from pyraface.edge.vision.cutouts import central
from pyraface.edge.vision.model import Model
from scripts.conditions import COVERED, DOOR
from scripts.data import clips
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


def _web_trials(model: Model, calibration: Calibration, conditions: Iterable[str], shared: bool = True) -> list[Trial]:
    """Clean faces against clean and faulty ones; and with `shared`, faces with one fault against each other."""
    clean, faulty = samples_of(model, "cfp", False), [samples_of(model, "cfp", False, name) for name in conditions]
    trials = [trial(calibration, clean, clean, (1, 2, 4)), *(trial(calibration, clean, f, (1, 4)) for f in faulty)]
    return trials + [trial(calibration, people, people, (1, 4)) for people in faulty if shared]


def _lfw_trial(model: Model, calibration: Calibration) -> Trial:
    """Most people have one photo, so some are enrolled and the others probe."""
    people = list(samples_of(model, "lfw", False).items())
    return trial(calibration, dict(people[::2]), {name: own[:1] * 4 + own[:3] for name, own in people[1::2]}, (4,))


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

    def highest(people: People) -> float:
        among = trial(calibration, people, people, (ENROLLED,))
        return float(np.quantile(among.scores[~among.same], 0.99))

    frames = {name: [frame for clip in own for frame in clip[::10]] for name, own in clips().items()}
    filmed = {name: [sample_of(model, central(model.find(f), f), True) for f in own] for name, own in frames.items()}
    cameras = [
        highest(people) for people in (filmed, *(samples_of(model, name, False) for name in ("pointing04", "orl")))
    ]
    return Likeness(kin - others, max(float(np.mean(cameras)) - highest(samples_of(model, "cfp", False)), 0))


def fit(model: Model) -> Calibration:
    calibration = Calibration(cohort=unit(model.embed_all(cohort_crops())))
    genuine, spread = fit_genuine(_web_trials(model, calibration, DOOR | COVERED, shared=False))
    calibration = replace(calibration, genuine=genuine, spread=spread)
    calibration = replace(calibration, likeness=_likeness(model, calibration))
    populations = {
        "halves of LFW, and of CFP at a door": [*_web_trials(model, calibration, DOOR), _lfw_trial(model, calibration)],
        "half of CFP, in masks and dark glasses": _web_trials(model, calibration, COVERED),
        "half of FairFace's validation set, within each group": list(_group_trials(model, calibration)),
    }
    return replace(calibration, impostors=[fit_impostors(trials, source) for source, trials in populations.items()])
