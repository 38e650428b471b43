"""Which faces are really the person's. Every way of enrolling, and training, decides it here, and never guesses."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from pyraface.edge.harvest import Shot
from pyraface.edge.matching import MARGIN, Matcher
from pyraface.edge.metrics import unit
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.roster import Roster

RELATED, SAME = 0.01, 1e-4  # rates of different people's pairs that are as alike as two photos that may be, or are, one
COPY_COSINE, COPY_LEVELS = 0.95, 3.0  # a resaved or resized copy is this near in its vector, and in its pixels
OWNED = 0.8  # enrolling a face this near to one marked "that is not me" takes the mark back
KEPT_FRAMES = 8  # of each video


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
        sources, some = Counter(shot.source for shot in shots), slice(None, None, -(-len(shots) // 500))
        voters, weights = vectors[some], np.array([1 / sources[shot.source] for shot in shots[some]])  # a vote a file
        agree = matcher.alike(voters, voters, RELATED) | np.eye(len(voters), dtype=bool)
        votes = agree @ weights
        core = agree[votes.argmax()]
        rival = votes[~agree[core].any(0)].max(initial=0)
        if rival > max(0.2 * votes.max(), votes.max() - 0.9):
            for shot in shots:
                shot.doubt(f"the photos given for {name} show different people; keep only theirs, or use --trust")
            return
        known = voters[core].sum(0)
    fits = matcher.alike(vectors, unit(known)[None], RELATED)[:, 0]
    fits = matcher.alike(vectors, unit(known + vectors[fits].sum(0))[None], RELATED)[:, 0] | fits
    for shot, fit in zip(shots, fits):
        if not fit:
            shot.doubt(f"plainly someone else than the other photos of {name}; remove it, or use --trust")


def _drop_enrolled_elsewhere(name: str, shots: list[Shot], matcher: Matcher) -> None:
    """Mark photos of someone who is enrolled under another name."""
    for shot in shots:
        other = None if shot.problem else matcher.judge(shot.vectors[0], chances=10).name
        if other is not None and name_key(other) != name_key(name):
            shot.doubt(f"this is {other}, who is enrolled already; rename them, or for a twin use --trust")


def skipped(shots: list[Shot]) -> dict[str, str]:
    """A message for each file that gave nothing. A video's unusable frames are not worth one."""
    used = {shot.source for shot in shots if not shot.problem}
    return {shot.source: shot.problem for shot in shots if shot.problem and shot.source not in used}


def enrol(roster: Roster, name: str, shots: list[Shot], trust: bool = False) -> Enrolment:
    matcher = roster.matcher()
    person = matcher.find(name)
    result = Enrolment(person.name if person else clean_name(name))
    sort_out(result.name, shots, matcher, trust)
    result.skipped = skipped(shots)
    result.doubted = any(shot.doubted and shot.source in result.skipped for shot in shots)
    chosen = _thinned([shot for shot in shots if not shot.problem])
    new = unrepeated(chosen, roster.gallery.samples(name, roster.embedder))
    result.added = roster.gallery.add(name, [(shot.crops[0], shot.vectors[0]) for shot in new], roster.embedder)
    result.repeated = len(chosen) - result.added
    disowned = person.impostors.items() if person else ()
    if owned := [sample for sample, vector in disowned if any(vector @ shot.vectors[0] > OWNED for shot in chosen)]:
        roster.gallery.drop_samples(owned)
    return result


def unrepeated(shots: list[Shot], earlier: Sequence[tuple[np.ndarray, Callable[[], np.ndarray]]] = ()) -> list[Shot]:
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
