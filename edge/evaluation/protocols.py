"""`pyraface eval`: accuracy on a labelled folder, or on LFW's pairs, through the path that names faces."""

import logging
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.evaluation.metrics import Roc, fold_accuracy, roc
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.thresholds import Thresholds
from pyraface.edge.media.albums import Item, list_people
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores

ENROLLED = 5  # photos a person, or half of theirs where that is fewer
PAIRED = 3000  # photos whose pairs make the ROC
LEFT_OUT = 100  # people who are each left out in turn

Figures = dict[str, float | int]
log = logging.getLogger(__name__)


class Look:
    """The face nearest the middle of a labelled photo. Without one, `vector` is None."""

    def __init__(self, model: Model, item: Item) -> None:
        self.vector: np.ndarray | None = None
        self.usable = False
        try:
            picture = item.picture()
        except PyrafaceError as error:
            log.warning("%s: %s", item.source, error)
            return
        middle = Box(0, 0, *picture.shape[1::-1]).centre
        if found := model.find(picture):
            face = min(found, key=lambda cutout: abs(cutout.detection.box.centre - middle))
            self.crop, self.vector, self.usable = face.crop, model.embed(face.crop), not face.problem


def look_at(model: Model, items: Iterable[Item], keep_crops: bool = True) -> list[Look]:
    looks = []
    for look in on_all_cores(model, Look, items):
        if look.vector is not None and not keep_crops:
            del look.crop
        looks.append(look)
    return looks


def evaluate(recognizer: Recognizer, data: Path, pairs: Path | None = None) -> tuple[Figures, Roc]:
    people, _ = list_people(data)
    listing = pairs or (data / "pairs.txt" if data.is_dir() else zipfile.Path(data, "pairs.txt"))
    if pairs or listing.exists():
        return evaluate_pairs(recognizer.model, people, listing.read_bytes().decode("utf-8-sig", "replace"))
    return evaluate_people(recognizer.model, people, recognizer.roster.matcher().rate)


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


def evaluate_pairs(model: Model, people: dict[str, list[Item]], listing: str) -> tuple[Figures, Roc]:
    """A photo with no face counts, and matches nothing."""
    pairs, same = read_pairs(people, listing)
    items = list(dict.fromkeys(item for pair in pairs for item in pair))
    vectors = {item: look.vector for item, look in zip(items, look_at(model, items, keep_crops=False))}
    sides = ((vectors[first], vectors[second]) for first, second in pairs)
    scores = np.array([-1 if a is None or b is None else a @ b for a, b in sides])
    (accuracy, error), curve = fold_accuracy(scores, same), roc(scores, same)
    return {
        "pairs": len(pairs),
        "photos_without_a_face": sum(vector is None for vector in vectors.values()),
        "accuracy": accuracy,
        "standard_error": error,
        "true_accepts_at_0.1%_false": curve.true_accepts_at(0.001),
    }, curve


def evaluate_people(model: Model, people: dict[str, list[Item]], rate: float) -> tuple[Figures, Roc]:
    """Enrol each person's first photos and identify the rest; then again with each person left out, as a stranger."""
    enrolled, probes, everyone = [], {}, []
    for name, items in people.items():
        looks = look_at(model, [item for item in items if not item.is_video])
        own = [look for look in looks if look.usable][: min(ENROLLED, len(looks) // 2)]
        if own:
            enrolled.append(Person.of(name, [model.embed_steadily(look.crop) for look in own]))
        probes[name] = [look.vector if look.usable else None for look in looks if look not in own]
        everyone += [(name, look.vector) for look in looks if look.vector is not None]
    if len(enrolled) < 2:
        raise PyrafaceError("too few photos to measure; give two people or more, with two usable photos each")

    def named(members: list[Person], name: str) -> list[str | None]:
        if members is not enrolled or not matcher.people:
            matcher.clear()
            matcher.update(members)
        return [None if vector is None else matcher.match(vector).name for vector in probes[name]]

    matcher = Matcher(Thresholds.of(model.bundle), rate)
    answers = [(person.name, answer) for person in enrolled for answer in named(enrolled, person.name)]
    strangers = [a for name in list(probes)[:LEFT_OUT] for a in named([p for p in enrolled if p.name != name], name)]
    names, vectors = map(np.array, zip(*everyone[:PAIRED]))
    upper = np.triu_indices(len(names), 1)
    labels = np.unique(names, return_inverse=True)[1]
    curve = roc((vectors @ vectors.T)[upper], labels[upper[0]] == labels[upper[1]])
    return {
        "people": len(enrolled),
        "photos_identified": len(answers),
        "members_named": float(np.mean([answer == name for name, answer in answers])),
        "members_misnamed": float(np.mean([answer not in (None, name) for name, answer in answers])),
        "photos_as_strangers": len(strangers),
        "strangers_named": float(np.mean([answer is not None for answer in strangers])),
        "true_accepts_at_0.1%_false": curve.true_accepts_at(0.001),
    }, curve
