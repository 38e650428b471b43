"""Which faces are really the person's. Every way of enrolling, and training, decides it here, and never guesses."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.identity.matching import MARGIN, Matcher
from pyraface.edge.identity.shots import Shot
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.vectors import unit

RELATED, SAME = 0.01, 1e-4  # rates of different people's pairs that are as alike as two photos that may be, or are, one
LINKED = 1e-6  # and as two views of a face at one sitting
COPY_COSINE, COPY_LEVELS = 0.95, 3.0  # a resaved or resized copy is this near in its vector, and in its pixels
OWNED = 0.8  # enrolling a face this near to one marked "that is not me" takes the mark back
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
    known = person.total if (person := matcher.find(name)) else None
    alone = [shot for shot in shots if not shot.problem and not shot.crowded]
    if alone and not trust and matcher.thresholds:
        _drop_others(name, alone, known, matcher)
        _drop_look_alikes(name, [shot for shot in alone if not shot.problem], known, matcher)
        _drop_enrolled_elsewhere(name, alone, matcher)
    own = [shot.vectors[0] for shot in alone if not shot.problem] + ([] if known is None else [known])
    for shot in shots:
        if shot.crowded and not shot.problem:
            if own and (index := _pick(np.stack(shot.vectors), unit(np.sum(own, 0)), matcher)) is not None:
                shot.crops, shot.vectors = [shot.crops[index]], [shot.vectors[index]]
            else:
                shot.problem = f"several faces, and no one of them clearly matches other photos of {name}; crop it"


def _pick(faces: np.ndarray, template: np.ndarray, matcher: Matcher) -> int | None:
    scores = faces @ template
    best = int(scores.argmax())
    clear = (scores > scores[best] - 2 * MARGIN).sum() == 1
    return best if clear and matcher.alike(faces[best : best + 1], template[None], SAME).all() else None


def _drop_others(name: str, shots: list[Shot], known: np.ndarray | None, matcher: Matcher) -> None:
    """Find the largest group of photos that agree, and mark those that are nothing like it."""
    vectors = np.stack([shot.vectors[0] for shot in shots])
    if known is None:
        some = slice(None, None, -(-len(shots) // 500))
        voters, weights = vectors[some], _votes(shots)[some]
        agree = matcher.alike(voters, voters, RELATED) | np.eye(len(voters), dtype=bool)
        votes = agree @ weights
        core = agree[votes.argmax()]
        if _contested(name, shots, votes.max(), votes[~agree[core].any(0)].max(initial=0)):
            return
        fits = matcher.alike(vectors, unit(voters[core].sum(0))[None], RELATED)[:, 0]
    else:
        fits = matcher.alike(vectors, unit(known)[None], RELATED)[:, 0]
    total = vectors[fits].sum(0) + (0 if known is None else known)
    for shot, vector, fit in zip(shots, vectors, fits):
        others = total - vector * fit
        rate = RELATED / 10 if others @ others > 2.5 else RELATED  # several photos say more than one does
        if others @ others > 0.5 and not matcher.alike(vector[None], unit(others)[None], rate):
            shot.doubt(SOMEONE_ELSE.format(name))


def _drop_look_alikes(name: str, shots: list[Shot], known: np.ndarray | None, matcher: Matcher) -> None:
    """Two people at one camera look somewhat alike, but their views fall into two groups with nothing between."""
    if len(shots) < 4:
        return
    vectors, votes = np.stack([shot.vectors[0] for shot in shots]), _votes(shots)
    groups = [group for group in _connected(matcher.alike(vectors, vectors, LINKED)) if len(group) > 1]
    if len(groups) < 2:
        return
    templates = unit(np.stack([vectors[group].sum(0) for group in groups]))
    weights = np.array([votes[group].sum() for group in groups])
    main = int((weights if known is None else templates @ known).argmax())
    own = {shots[index].source for index in groups[main]}
    rivals = []
    for number, group in enumerate(groups):
        rate = LINKED if any(shots[index].source in own for index in group) else 1e-5  # one video is one sitting
        if number != main and not matcher.alike(templates[number][None], templates[main][None], rate):
            rivals.append(number)
    # Half-alike frames with the main face before and after them are that face behind a hand: dropped, but no rival.
    first, last = groups[main][[0, -1]]
    one_video = shots[first].frame is not None and shots[first].source == shots[last].source
    half_alike = matcher.alike(templates, templates[main][None], SAME)[:, 0]
    covered = [one_video and like and first < group[0] and group[-1] < last for group, like in zip(groups, half_alike)]
    strongest = max((weights[number] for number in rivals if not covered[number]), default=0.0)
    if known is not None or not _contested(name, shots, weights[main], strongest):
        for index in (index for number in rivals for index in groups[number]):
            shots[index].doubt(SOMEONE_ELSE.format(name))


def _connected(linked: np.ndarray) -> Iterator[np.ndarray]:
    left = np.ones(len(linked), bool)
    while left.any():
        group = reached = np.arange(len(linked)) == left.argmax()
        while (reached := linked[reached].any(0) & ~group).any():
            group = group | reached
        left &= ~group
        yield np.flatnonzero(group)


def _votes(shots: list[Shot]) -> np.ndarray:
    """One vote a file, shared between a video's frames."""
    frames = Counter(shot.source for shot in shots)
    return np.array([1 / frames[shot.source] for shot in shots])


def _contested(name: str, shots: list[Shot], lead: float, rival: float) -> bool:
    """Where a second person has a fair share of the votes, and is not a whole file behind, take nobody."""
    if contested := bool(rival > max(0.2 * lead, lead - 0.9)):
        for shot in shots:
            shot.doubt(f"the photos given for {name} show different people; keep only theirs, or use --trust")
    return contested


def _drop_enrolled_elsewhere(name: str, shots: list[Shot], matcher: Matcher) -> None:
    """Mark photos of someone who is enrolled under another name. If half are, the rest are that person too."""
    shots = [shot for shot in shots if not shot.problem]
    names = (matcher.match(shot.vectors[0], chances=10).name for shot in shots)
    others = [other if other and name_key(other) != name_key(name) else None for other in names]
    most = next((other for other, count in Counter(others).items() if other and 2 * count >= len(shots)), None)
    for shot, other in zip(shots, others):
        if other := other or most:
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
    disowned = person.impostors.items() if person else ()
    owned = [sample for sample, vector in disowned if any(vector @ shot.vectors[0] > OWNED for shot in chosen)]
    return Selection(result, unrepeated(chosen, earlier), owned)


def unrepeated(shots: list[Shot], earlier: Earlier = ()) -> list[Shot]:
    """The shots that are no copy of each other, or of an earlier sample from `Gallery.samples`."""
    vectors = np.array([*(vector for vector, _ in earlier), *(shot.vectors[0] for shot in shots)])

    @cache
    def thumbnail(index: int) -> np.ndarray:
        crop = earlier[index][1]() if index < len(earlier) else shots[index - len(earlier)].crops[0]
        return cv2.resize(crop, (14, 14), interpolation=cv2.INTER_AREA)[4:-1, 3:-3].astype(np.int16)

    kept = list(range(len(earlier)))
    for index in range(len(earlier), len(vectors)):
        near = np.compress((vectors[:index] @ vectors[index])[kept] > COPY_COSINE, kept).tolist()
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
