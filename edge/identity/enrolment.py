"""Which faces are really the person's. Every way of enrolling, and training, decides it here, and never guesses."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.identity.grouping import Group, group
from pyraface.edge.identity.matching import CLEARLY, Matcher, Person
from pyraface.edge.identity.shots import Shot
from pyraface.edge.identity.template import Template, singly
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.vectors import unit

# A resaved or resized copy differs by this share of what two days make of a vector, and by so many grey levels.
COPY_SHARE, COPY_LEVELS = 0.1, 3.0
SOMEONE_ELSE = "plainly someone else than the other photos of {}; remove it, or use --trust"
KEPT_FRAMES = 8  # of each video

Earlier = Sequence[tuple[np.ndarray, Callable[[], np.ndarray]]]  # enrolled vectors, each with a way to its crop


@dataclass
class Enrolment:
    name: str
    added: int = 0
    repeated: int = 0  # photos that were enrolled already
    skipped: dict[str, str] = field(default_factory=dict)  # source -> the cause, and the remedy
    doubted: bool = False  # some were skipped as someone else, and `trust` would take them


def sort_out(name: str, shots: list[Shot], matcher: Matcher, trust: bool = False) -> None:
    """Leave each shot with the person's one face first, or with a problem.

    With `trust`, a photo that shows one face is taken to be the person, whoever it resembles.
    """
    person = matcher.find(name)
    alone = [shot for shot in shots if not shot.problem and not shot.crowded]
    if alone and not trust and not matcher.closed_set:
        _drop_others(name, alone, person, matcher)
        _drop_enrolled_elsewhere(name, alone, matcher)
    own = Template.of([shot.vectors[0] for shot in alone if not shot.problem])
    own = own.joined(person.template) if person else own
    of_others = skipped(alone)
    for shot in shots:
        if shot.crowded and not shot.problem:
            if shot.source in of_others:  # the frames of this video that show one face say more than this one can
                shot.doubt(of_others[shot.source])
            elif own.samples and (index := _pick(shot.vectors, own, matcher)) is not None:
                shot.crops, shot.vectors = [shot.crops[index]], [shot.vectors[index]]
            else:
                shot.problem = f"several faces, and no one of them clearly matches other photos of {name}; crop it"


def _pick(faces: list[np.ndarray], own: Template, matcher: Matcher) -> int | None:
    ratios = matcher.calibration.between(singly(faces), [own]).log_ratio()[:, 0]
    best, second = np.sort(np.append(ratios, 0))[:-3:-1]  # with the chance that the person is none of them
    return int(ratios.argmax()) if best - second >= CLEARLY and ratios.max() == best else None


def _drop_others(name: str, shots: list[Shot], person: Person | None, matcher: Matcher) -> None:
    """Keep the group that holds the enrolled person, or else the largest, unless another is nearly as large."""
    templates = singly(shot.vectors[0] for shot in shots) + ([person.template] if person else [])
    visits = [index if shot.frame is None else shot.source for index, shot in enumerate(shots)]
    groups = group(templates, [*visits, None], matcher.calibration)
    frames = Counter(visits)

    def votes(one: Group) -> float:
        """One a file, shared between a video's frames."""
        return math.inf if len(shots) in one.members else sum(1 / frames[visits[index]] for index in one.members)

    main, *others = sorted(groups, key=votes, reverse=True)
    # Frames with the main face before and after them are that face turned or hidden: dropped, but no rival.
    first, last = main.members[0], main.members[-1]
    inner = range(first, last) if not person and visits[first] == visits[last] else range(0)
    rival = max((votes(one) for one in others if not set(one.members).issubset(inner)), default=0.0)
    if rival > max(0.2 * votes(main), votes(main) - 0.9):  # a fair share, and not a whole file behind
        for shot in shots:
            shot.doubt(f"the photos given for {name} show different people; keep only theirs, or use --trust")
        return
    for index in (index for one in others for index in one.members):
        shots[index].doubt(SOMEONE_ELSE.format(name))


def _drop_enrolled_elsewhere(name: str, shots: list[Shot], matcher: Matcher) -> None:
    """The photos are one person by now. They are refused if that is someone who is enrolled under another name."""
    if shots := [shot for shot in shots if not shot.problem]:
        together = Template.of([shot.vectors[0] for shot in shots])
        other = matcher.weigh(matcher.calibration.profiles([together]), share=0.1).name
        for shot in shots if other and name_key(other) != name_key(name) else ():
            shot.doubt(f"this is {other}, who is enrolled already; add to them with --name, or for a twin use --trust")


def skipped(shots: list[Shot]) -> dict[str, str]:
    """A message for each file that gave nothing. A video's unusable frames are not worth one."""
    used = {shot.source for shot in shots if not shot.problem}
    return {shot.source: shot.problem for shot in shots if shot.problem and shot.source not in used}


class Selection(NamedTuple):
    """What enrolment would change. The store carries it out."""

    result: Enrolment  # as if nothing were new
    new: list[Shot]
    reclaimed: list[int]  # samples marked "that is not me", which these photos show to be the person after all


def select(name: str, shots: list[Shot], matcher: Matcher, earlier: Earlier, trust: bool = False) -> Selection:
    person = matcher.find(name)
    result = Enrolment(person.name if person else clean_name(name))
    sort_out(result.name, shots, matcher, trust)
    result.skipped = skipped(shots)
    result.doubted = any(shot.doubted and shot.source in result.skipped for shot in shots)
    chosen = _thinned([shot for shot in shots if not shot.problem])
    result.repeated = len(chosen)
    owned = []
    if person and person.impostors and chosen:
        compared = matcher.calibration.between(singly(person.impostors.values()), singly(s.vectors[0] for s in chosen))
        owned = np.compress(compared.log_ratio(one_visit=True).max(1) > CLEARLY, list(person.impostors)).tolist()
    return Selection(result, unrepeated(chosen, matcher, earlier), owned)


def unrepeated(shots: list[Shot], matcher: Matcher, earlier: Earlier = ()) -> list[Shot]:
    """The shots that are no copy of each other, or of an earlier sample from `Gallery.samples`."""
    vectors = unit(np.array([*(vector for vector, _ in earlier), *(shot.vectors[0] for shot in shots)]))

    @cache
    def thumbnail(index: int) -> np.ndarray:
        crop = earlier[index][1]() if index < len(earlier) else shots[index - len(earlier)].crops[0]
        return cv2.resize(crop, (14, 14), interpolation=cv2.INTER_AREA)[4:-1, 3:-3].astype(np.int16)

    kept, least = list(range(len(earlier))), 1 - COPY_SHARE * (1 - matcher.calibration.genuine)
    for index in range(len(earlier), len(vectors)):
        near = np.compress((vectors[:index] @ vectors[index])[kept] > least, kept).tolist()
        if all(np.abs(thumbnail(index) - thumbnail(other)).mean() > COPY_LEVELS for other in near):
            kept.append(index)
    return [shots[index - len(earlier)] for index in kept[len(earlier) :]]


def _thinned(shots: list[Shot]) -> list[Shot]:
    """All photos, and a few evenly spread frames of each video, so that one clip does not outweigh the rest."""
    videos: dict[str, list[Shot]] = {}
    for shot in shots:
        if shot.frame is not None:
            videos.setdefault(shot.source, []).append(shot)
    frames = [shot for video in videos.values() for shot in video[:: -(-len(video) // KEPT_FRAMES)]]
    return [shot for shot in shots if shot.frame is None] + frames
