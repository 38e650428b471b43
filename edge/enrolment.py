"""Which faces are really the person's. Every way of enrolling, and training, decides it here, and never guesses."""

from dataclasses import dataclass, field

import numpy as np

from pyraface.edge.harvest import Shot
from pyraface.edge.matching import MARGIN, Matcher
from pyraface.edge.metrics import unit
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.roster import Roster

RELATED, SAME = 0.01, 1e-4  # rates of different people's pairs that are as alike as two photos that may be, or are, one
DUPLICATE = 0.98  # the cosine of a photo with a resaved copy of itself
KEPT_FRAMES = 8  # of each video


@dataclass
class Enrolment:
    name: str
    added: int = 0
    repeated: int = 0  # photos that were enrolled already
    skipped: dict[str, str] = field(default_factory=dict)  # source -> the cause, and the remedy


def sort_out(name: str, shots: list[Shot], known: np.ndarray | None, matcher: Matcher, trust: bool = False) -> None:
    """Leave each shot with the person's one face first, or with a problem. `known` sums their earlier vectors.

    With `trust`, a photo that shows one face is taken to be the person, whoever it resembles.
    """
    alone = [shot for shot in shots if not shot.problem and not shot.crowded]
    if alone and not trust and matcher.thresholds:
        _drop_others(name, alone, known, matcher)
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
        voters = vectors[:: -(-len(vectors) // 500)]
        agree = matcher.alike(voters, voters, RELATED) | np.eye(len(voters), dtype=bool)
        votes = agree.sum(1)
        core = agree[votes.argmax()]
        if votes[~core & ~agree[core].any(0)].max(initial=0) >= core.sum():
            for shot in shots:
                shot.problem = f"the photos given for {name} show different people; keep only theirs, or use --trust"
            return
        known = voters[core].sum(0)
    fits = matcher.alike(vectors, unit(known)[None], RELATED)[:, 0]
    fits = matcher.alike(vectors, unit(known + vectors[fits].sum(0))[None], RELATED)[:, 0] | fits
    for shot, fit in zip(shots, fits):
        if not fit:
            shot.problem = f"plainly someone else than the other photos of {name}; remove it, or use --trust"


def drop_enrolled_elsewhere(name: str, shots: list[Shot], matcher: Matcher) -> None:
    """Mark photos of someone who is enrolled under another name."""
    if matcher.thresholds is None:
        return
    for shot in shots:
        other = None if shot.problem else matcher.judge(shot.vectors[0], chances=10).name
        if other is not None and name_key(other) != name_key(name):
            shot.problem = f"this is {other}, who is enrolled already; rename them, or for a twin use --trust"


def skipped(shots: list[Shot]) -> dict[str, str]:
    """A message for each file that gave nothing. A video's unusable frames are not worth one."""
    used = {shot.source for shot in shots if not shot.problem}
    return {shot.source: shot.problem for shot in shots if shot.problem and shot.source not in used}


def enrol(roster: Roster, name: str, shots: list[Shot], trust: bool = False) -> Enrolment:
    matcher = roster.matcher()
    person = matcher.find(name)
    result = Enrolment(person.name if person else clean_name(name))
    sort_out(result.name, shots, person.total if person else None, matcher, trust)
    if not trust:
        drop_enrolled_elsewhere(result.name, shots, matcher)
    result.skipped = skipped(shots)
    earlier = roster.gallery.vectors(name, roster.embedder)
    chosen = _thinned([shot for shot in shots if not shot.problem])
    held = np.array(earlier + [shot.vectors[0] for shot in chosen])
    new = []
    for row, shot in enumerate(chosen, len(earlier)):
        if (held[:row] @ held[row]).max(initial=0) < DUPLICATE:
            new.append((shot.crops[0], shot.vectors[0]))
    result.added = roster.gallery.add(name, new, roster.embedder)
    result.repeated = len(chosen) - result.added
    return result


def _thinned(shots: list[Shot]) -> list[Shot]:
    """All photos, and a few evenly spread frames of each video, so that one clip does not outweigh the rest."""
    videos: dict[str, list[Shot]] = {}
    for shot in shots:
        if shot.frame is not None:
            videos.setdefault(shot.source, []).append(shot)
    frames = [shot for video in videos.values() for shot in video[:: -(-len(video) // KEPT_FRAMES)]]
    return [shot for shot in shots if shot.frame is None] + frames
