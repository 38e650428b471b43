"""`pyraface eval`: accuracy on a labelled folder, or on LFW's pairs, through the path that names faces."""

import zipfile
from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.evaluation.metrics import Roc, fold_accuracy, roc
from pyraface.edge.evaluation.open_set import leave_one_out, named
from pyraface.edge.evaluation.samples import Sample, read_sample
from pyraface.edge.identity.matching import Matcher
from pyraface.edge.identity.template import singly
from pyraface.edge.media.albums import Item, list_people
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.vectors import unit
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores

ENROLLED = 5  # photos a person, or half of theirs where that is fewer
PAIRED = 3000  # photos whose pairs make the ROC
LEFT_OUT = 100  # people who are each left out in turn


class Evaluation(NamedTuple):
    figures: dict[str, float | int]
    curve: Roc
    strangers: Sequence[float]  # for each, the least rate asked for at which they are named


def evaluate(recognizer: Recognizer, data: Path, pairs: Path | None = None) -> Evaluation:
    (people, _), model, matcher = list_people(data), recognizer.model, recognizer.roster.matcher()
    listing = pairs or (data / "pairs.txt" if data.is_dir() else zipfile.Path(data, "pairs.txt"))
    if pairs or listing.exists():
        return evaluate_pairs(model, matcher, people, listing.read_bytes().decode("utf-8-sig", "replace"))
    return evaluate_people(model, matcher, people)


def read_pairs(people: dict[str, list[Item]], listing: str) -> tuple[list[tuple[Item, Item]], np.ndarray]:
    """LFW's lines are `name i j` for one person and `name i name j` for two, after a line of counts."""
    by_stem = {Path(item.source).stem: item for items in people.values() for item in items}
    pairs, same = [], []
    for number, line in enumerate(listing.splitlines(), 1):
        if len(words := line.split()) < 3 and (number == 1 or not words):
            continue
        same.append(len(words) == 3)
        try:
            name, first, other, second = [*words[:2], words[0], words[2]] if same[-1] else words
            pairs.append((by_stem[f"{name}_{int(first):04}"], by_stem[f"{other}_{int(second):04}"]))
        except (KeyError, ValueError):
            raise PyrafaceError(
                f"pairs, line {number}: {line!r} is not two photos of the set; check the files"
            ) from None
    if len(pairs) < 20 or len(set(same)) < 2:
        raise PyrafaceError("the pairs are too few for ten folds; give 20 or more, of both kinds")
    return pairs, np.array(same)


def pair_scores(pairs: Sequence[tuple[Sample, Sample]]) -> np.ndarray:
    """A photo with no face counts, and matches nothing."""
    return np.array([-1 if a.vector is None or b.vector is None else unit(a.vector) @ unit(b.vector) for a, b in pairs])


def evaluate_pairs(model: Model, matcher: Matcher, people: dict[str, list[Item]], listing: str) -> Evaluation:
    pairs, same = read_pairs(people, listing)
    items = list(dict.fromkeys(item for pair in pairs for item in pair))
    samples = dict(zip(items, on_all_cores(model, read_sample, items)))
    sides = [(samples[first], samples[second]) for first, second in pairs]
    scores = pair_scores(sides)
    (accuracy, error), curve = fold_accuracy(scores, same), roc(scores, same)
    apart = (singly(s.vector for s in side if s.usable and s.vector is not None) for side in compress(sides, ~same))
    rates = [matcher.calibration.between(two[:1], two[1:]).false_match_rate().item() for two in apart if len(two) == 2]
    figures = {
        "pairs": len(pairs),
        "photos_without_a_face": sum(sample.vector is None for sample in samples.values()),
        "accuracy": accuracy,
        "standard_error": error,
        "true_accepts_at_0.1%_false": curve.true_accepts_at(0.001),
    }
    return Evaluation(figures, curve, rates)


def evaluate_people(model: Model, matcher: Matcher, people: dict[str, list[Item]]) -> Evaluation:
    """Enrol each person's first photos and identify the rest; then again with each person left out, as a stranger."""
    enrolled, others, everyone = {}, {}, []
    for number, (name, items) in enumerate(people.items()):
        photos = (item for item in items if not item.is_video)
        samples = list(on_all_cores(model, partial(read_sample, steady=True), photos))
        first = [n for n, sample in enumerate(samples) if sample.usable][: min(ENROLLED, len(samples) // 2)]
        if first:
            enrolled[name] = [samples[n] for n in first]
        others[name] = [sample for n, sample in enumerate(samples) if n not in first]
        everyone += [(number, unit(sample.vector)) for sample in samples if sample.vector is not None]
    if len(enrolled) < 2:
        raise PyrafaceError("too few photos to measure; give two people or more, with two usable photos each")
    outcome = leave_one_out(matcher, enrolled, others, LEFT_OUT)
    labels, vectors = map(np.array, zip(*everyone[:PAIRED]))
    upper = np.triu_indices(len(labels), 1)
    curve = roc((vectors @ vectors.T)[upper], labels[upper[0]] == labels[upper[1]])
    figures = {
        "people": len(enrolled),
        "photos_identified": len(outcome.members),
        "members_named": named(outcome.members, matcher.rate),
        "members_misnamed": named(outcome.misnamed, matcher.rate),
        "photos_as_strangers": len(outcome.strangers),
        "strangers_named": named(outcome.strangers, matcher.rate),
        "true_accepts_at_0.1%_false": curve.true_accepts_at(0.001),
    }
    return Evaluation(figures, curve, outcome.strangers)
