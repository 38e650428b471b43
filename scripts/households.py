"""Households and strangers, for scripts/measure_model.py.

Each photo goes through the recognizer once, and its vector is then judged against many galleries by the same matcher.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyraface.edge.evaluation.protocols import look_at
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.thresholds import Thresholds
from pyraface.edge.media.albums import list_people
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores
from pyraface.edge.vision.quality import MIN_SHARPNESS, detail
from pyraface.train.degrade import degrade, jitter
from scripts.data import DATA, clips, fairface_half

HOUSEHOLD, PHOTOS = 10, 5
CHILDREN = ("0-2", "3-9")


@dataclass
class Photo:
    source: str
    vector: np.ndarray | None  # None where no face could be judged
    steady: np.ndarray | None


def photos_of(model: Model, archive: str) -> dict[str, list[Photo]]:
    people = list_people(DATA / archive)[0]
    looks = look_at(model, [item for own in people.values() for item in own])
    steady = on_all_cores(model, lambda m, look: m.embed_steadily(look.crop) if look.usable else None, looks)
    pairs = zip(looks, steady)
    return {
        name: [Photo(item.source, look.vector if look.usable else None, s) for item, (look, s) in zip(own, pairs)]
        for name, own in people.items()
    }


def matcher_of(model: Model, members: dict[str, list[Photo]]) -> Matcher:
    matcher = Matcher(Thresholds.of(model.bundle))
    usable = {name: [photo.steady for photo in own if photo.steady is not None] for name, own in members.items()}
    matcher.update(Person.of(name, own) for name, own in usable.items() if own)
    return matcher


def names(matcher: Matcher, photos: list[Photo]) -> list[str | None]:
    return [None if photo.vector is None else matcher.match(photo.vector).name for photo in photos]


def share(hits: list[bool]) -> str:
    return f"{np.mean(hits):.3%} ({sum(hits)} of {len(hits)})"


def web_households(model: Model, people: dict[str, list[Photo]], trials: int = 200) -> Iterator[str]:
    rng = np.random.default_rng(0)
    eligible = [name for name, own in people.items() if len(own) > PHOTOS]
    others = [own[0] for own in people.values() if len(own) <= PHOTOS]
    members, wrong, strangers = [], [], []
    for _ in range(trials):
        chosen = {
            n: [people[n][i] for i in rng.permutation(len(people[n]))] for n in rng.choice(eligible, HOUSEHOLD, False)
        }
        matcher = matcher_of(model, {name: own[:PHOTOS] for name, own in chosen.items()})
        answers = [(name, names(matcher, own[PHOTOS : PHOTOS + 1])[0]) for name, own in chosen.items()]
        members += [answer == name for name, answer in answers]
        wrong += [answer not in (None, name) for name, answer in answers]
        strangers += map(bool, names(matcher, [others[i] for i in rng.choice(len(others), 1000, False)]))
    yield f"households: members named {share(members)}; misnamed {share(wrong)}; strangers named {share(strangers)}"


def stranger_visits(recognizer: Recognizer, households: int = 8, visitors: int = 400) -> Iterator[str]:
    """A visit is made from a stranger's photo: 45 frames that drift and are degraded anew every few frames."""
    people, rng, named = list_people(DATA / "lfw.zip")[0], np.random.default_rng(0), []
    eligible = [name for name, own in people.items() if len(own) > PHOTOS]
    others = [own[0] for own in people.values() if len(own) <= PHOTOS]
    for _ in range(households):
        for name in recognizer.people():
            recognizer.remove(name)
        list(recognizer.enroll_files({name: people[name][:PHOTOS] for name in rng.choice(eligible, HOUSEHOLD, False)}))
        for index in rng.choice(len(others), visitors, False):
            photo, tracker, events = others[index].picture(), recognizer.new_tracker(), []
            for _ in range(9):
                frame = degrade(jitter(photo, rng, 1.5), rng)
                for _ in range(5):
                    tracker.update(frame)
                    events += tracker.events
            named.append(any(event.kind == "recognized" for event in events))
    yield f"visits: strangers named {share(named)}"


def same_camera(
    model: Model, title: str, people: dict[str, list[Photo]], enrolled: dict[str, list[Photo]]
) -> Iterator[str]:
    everyone, members, strangers = matcher_of(model, enrolled), [], []
    for name, own in people.items():
        members += [a == name for a in names(everyone, [p for p in own if all(p is not e for e in enrolled[name])])]
        strangers += map(bool, names(matcher_of(model, {n: e for n, e in enrolled.items() if n != name}), own))
    yield f"{title}: members named {share(members)}; left out and named {share(strangers)}"


def clip_photos(model: Model) -> tuple[dict[str, list[Photo]], dict[str, list[Photo]]]:
    """Every frame of each person's clips, and eight frames of their first to enrol."""

    def photo(frame: np.ndarray) -> Photo:
        faces = [face for face in model.find(frame)[:1] if not face.problem]
        return (
            Photo("", model.embed(faces[0].crop), model.embed_steadily(faces[0].crop))
            if faces
            else Photo("", None, None)
        )

    people = {name: [[photo(frame) for frame in clip] for clip in own] for name, own in clips().items()}
    first = {name: own[0][:: len(own[0]) // 8][:8] for name, own in people.items()}
    return {name: [photo for clip in own for photo in clip] for name, own in people.items()}, first


def groups(model: Model, trials: int = 150) -> Iterator[str]:
    """FairFace has one photo a person. It is held to the threshold of five photos from different days, the lowest."""
    crops, labels = fairface_half(report=True)
    usable = [detail(crop)[1] >= MIN_SHARPNESS for crop in crops]
    vectors, steady = model.embed_all(crops), np.stack([model.embed_steadily(crop) for crop in crops])
    kinds = [(row["race"], row["gender"], "children" if row["age"] in CHILDREN else "", "everyone") for row in labels]
    rng = np.random.default_rng(0)
    for group in sorted({kind for own in kinds for kind in own if kind}):
        pool, named = [i for i, own in enumerate(kinds) if group in own and usable[i]], []
        for _ in range(trials):
            order, matcher = rng.permutation(pool), Matcher(Thresholds.of(model.bundle))
            matcher.update(Person(str(i), steady[i], PHOTOS) for i in order[:HOUSEHOLD])
            named += [bool(matcher.match(vectors[i]).name) for i in order[HOUSEHOLD : HOUSEHOLD + 400]]
        yield f"FairFace, {group}: strangers named {share(named)}"
