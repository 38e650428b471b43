"""Faces out of a person's photos and videos. Enrolment and training both start here."""

import logging
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.bundled import open_matcher
from pyraface.edge.identity.verification import compare
from pyraface.edge.media.albums import Item, list_people, unclear
from pyraface.edge.media.rasters import Pixels
from pyraface.edge.names import name_key
from pyraface.edge.sources.sampling import spread_frames
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.quality import CUT, NO_FACE
from pyraface.edge.vision.sideways import any_way_up

log = logging.getLogger(__name__)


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


def shoot(model: Model, picture: Pixels, source: str = "photo", frame: int | None = None) -> Shot:
    # Someone's own photo shows them large, so a coarse search usually finds them, at a fraction of the cost.
    coarse = max(MIN_FACE, min(picture.shape[:2]) / 24)
    found = model.find(picture, coarse) or (model.find(picture) if coarse > MIN_FACE else [])
    found = any_way_up(model, picture, found, coarse)
    if not found and math.prod(picture.shape[:2]) < 1e6:  # only to say that it is too small
        found = model.find(picture, 16)
    # A face that the edge cuts is a passer-by's, unless it is the largest: then the others are the passers-by.
    shot = Shot(source, crowded=any(face.problem != CUT for face in found[1:]), frame=frame)
    seen = list(map(model.observe, found))
    for _, crop, vector, problem in seen:
        if not problem:
            shot.crops.append(crop)
            shot.vectors.append(model.steadied(vector, crop))
    if not shot.crops:
        shot.problem = f"the face is {seen[0].problem}" if seen else NO_FACE
    return shot


def shots_of(model: Model, item: Item) -> list[Shot]:
    try:
        if not item.is_video:
            return [shoot(model, item.raster(), item.source)]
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
        faces, matcher = [shot.vectors[0] for shot in shots if shot.vectors], open_matcher(model)
        same = [compare(faces[0], face, matcher).name is not None for face in faces[1:]]
        if sum(same) > len(same) / 2:
            raise unclear(path, first.parts[0] if wrapped else Path(path).stem, name)
    for note in notes:
        log.warning(note)
    return people
