"""Faces out of a person's photos and videos, on all cores. Enrolment and training both start here."""

import logging
import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from pyraface.edge.albums import Item, list_people, unclear
from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.matching import Matcher
from pyraface.edge.model import Model
from pyraface.edge.names import name_key
from pyraface.edge.quality import CUT
from pyraface.edge.sources.capture import open_capture

VIDEO_FRAMES = 24  # looked at in each video, evenly spread
WORKERS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)
NO_FACE = "no face found; use a photo that shows the whole face, upright and well lit"

log = logging.getLogger(__name__)

Given = TypeVar("Given")
Made = TypeVar("Made")


@dataclass
class Shot:
    """One photo or frame: the faces in it that could be enrolled, and why it is left out, if it is."""

    source: str
    crops: list[np.ndarray] = field(default_factory=list)
    vectors: list[np.ndarray] = field(default_factory=list)
    crowded: bool = False  # it shows other people too, so its faces are not known to be the person's
    problem: str | None = None
    frame: int | None = None
    doubted: bool = False

    def doubt(self, problem: str) -> None:
        """Leave it out because it seems to show someone else."""
        self.problem, self.doubted = problem, True


def shoot(model: Model, picture: np.ndarray, source: str = "photo", frame: int | None = None) -> Shot:
    # Someone's own photo shows them large, so a coarse search usually finds them, at a fraction of the cost.
    coarse = max(MIN_FACE, min(picture.shape[:2]) / 24)
    found = model.find(picture, coarse) or (model.find(picture) if coarse > MIN_FACE else [])
    found = found or (model.find(picture, 16) if picture.size < 3e6 else [])  # only to say that it is too small
    shot = Shot(source, crowded=sum(face.problem != CUT for face in found) > 1, frame=frame)
    for _, crop, problem in found:
        if not problem and (vector := model.embed_steadily(crop)).any():
            shot.crops.append(crop)
            shot.vectors.append(vector)
    if not shot.crops:
        shot.problem = f"the face is {found[0].problem or 'one that the model has no vector for'}" if found else NO_FACE
    return shot


def shots_of(model: Model, item: Item) -> list[Shot]:
    try:
        if not item.is_video:
            return [shoot(model, item.picture(), item.source)]
        with item.on_disk() as path:
            return [shoot(model, picture, item.source, number) for number, picture in spread_frames(path)]
    except PyrafaceError as error:
        return [Shot(item.source, problem=str(error))]


def people_in(path: str | Path, model: Model) -> dict[str, list[Item]]:
    """`list_people`, with its notes logged, and with the faces asked whether a wrapping folder is really a person."""
    people, notes = list_people(path)
    name, (first, *_) = next(iter(people.items()))
    wrapped = name_key(first.parts[0]) != name_key(name)
    if len(people) > 1 and (wrapped or re.search(r"(19|20)\d\d", name)):  # a year suggests an album
        shots = (shot for own in list(people.values())[:4] for shot in shots_of(model, own[0])[:1])
        vectors = np.array([shot.vectors[0] for shot in shots if shot.vectors])
        if len(vectors) > 1 and model.thresholds and Matcher(model.thresholds).alike(vectors, vectors, 1e-5).all():
            raise unclear(path, first.parts[0] if wrapped else Path(path).stem, name)
    for note in notes:
        log.warning(note)
    return people


def spread_frames(path: str, count: int = VIDEO_FRAMES) -> Iterator[tuple[int, np.ndarray]]:
    video = open_capture(path)
    try:
        total = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
        step, number = -(-total // count) if total > 0 else 15, 0
        while number < 2 * count * step and video.grab():
            if number % step == 0 and (picture := video.retrieve()[1]) is not None:
                yield number, picture
                if step > 120 and video.set(cv2.CAP_PROP_POS_FRAMES, number + step):
                    number += step - 1
            number += 1
        if not number:
            raise PyrafaceError("empty, truncated or not a video; copy it again")
    finally:
        video.release()


def on_all_cores(model: Model, work: Callable[[Model, Given], Made], jobs: Iterable[Given]) -> Iterator[Made]:
    """`work(model, job)` for each job, in order. Each thread has a copy of the model, and few jobs run ahead."""
    local = threading.local()

    def run(job: Given) -> Made:
        if not hasattr(local, "model"):
            local.model = model.copy()
        return work(local.model, job)

    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[Made]] = deque()
        for job in jobs:
            pending.append(pool.submit(run, job))
            if len(pending) > 2 * WORKERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
