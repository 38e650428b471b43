"""A user says whose some visits were. That changes the visits, the gallery, and so who is recognised from then on."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.likeness import plainly_one
from pyraface.edge.identity.shots import Shot
from pyraface.edge.identity.template import Template
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.faces import Faces
from pyraface.edge.store.gallery import Sample
from pyraface.edge.store.marks import Marks
from pyraface.edge.store.reach import Reach

KEPT_FACES = 5  # of a group of visits, the clearest become photos


class Done(NamedTuple):
    visits: int  # how many changed their name
    added: int  # photos
    taken: int  # photos
    mark: Sample | None  # the "that is not me" that was stored


class Correction:
    """The visits are of one face, which is `name`'s, or with None a stranger's. Making one changes nothing."""

    def __init__(self, recognizer: Recognizer, keys: Sequence[str], name: str | None) -> None:
        self.recognizer, self.name = recognizer, None if name is None else clean_name(name)
        self.visits = list(filter(None, map(recognizer.visits.find, keys)))
        if not self.visits:
            raise PyrafaceError("that visit is no longer kept")
        self._marks, self._faces = Marks(recognizer.roster), Faces(recognizer.roster, recognizer.visits)
        vectors = self._faces.of([visit for visit in self.visits if visit.enrollable])
        self._clearest = dict(sorted(vectors.items(), key=lambda pair: -np.linalg.norm(pair[1]))[:KEPT_FACES])
        self.holder = self._other(self.visits[0].name)  # who wrongly has this face
        self.misfiled: dict[Sample, bool] = {}  # the holder's photos that seem to show it, and if plainly so
        self.unlike = False  # whether it seems to be someone else than the photos of `name` show
        if vectors:
            self._examine(Template.of(list(vectors.values())))

    def apply(self, take: Sequence[Sample]) -> Done:
        """`take` has the holder's photos that do show this face. The visits that they misnamed change too."""
        roster, mark = self.recognizer.roster, None
        if self.name and not self._clearest and not roster.knows(self.name):
            raise PyrafaceError(f"this visit has no picture that is fit to enrol; add photos of {self.name} first")
        take = [sample for sample in take if sample in self.misfiled]
        misnamed = {visit.key for visit in self.visits if visit.name and visit.name == self.holder}
        misnamed.update(self._also_misnamed(take))
        keys = list(misnamed.union(visit.key for visit in self.visits))
        with roster.gallery.database.writing():
            if self.holder and (take or misnamed) and (pairs := self._pairs()):
                mark = self._marks.add(self.holder, *pairs[0], take, misnamed)
            added = self.add_photos()
        Reach(roster).correct(keys, self.name)
        return Done(len(keys), added, len(take), mark)

    def add_photos(self) -> int:
        if self.name is None:
            return 0
        shots = [Shot(str(number), [crop], [vector]) for number, (crop, vector) in enumerate(self._pairs())]
        return self.recognizer.enroll_shots(self.name, shots, trust=True).added if shots else 0

    def _examine(self, face: Template) -> None:
        matcher = self.recognizer.roster.matcher()
        probe = matcher.calibration.profiles([face])
        if not self.holder and (others := [person for person in matcher.people if self._other(person.name)]):
            ratios = matcher.calibration.between([face], [person.template for person in others]).log_ratio()
            self.holder = others[ratios.argmax()].name
        self.misfiled = self._marks.misfiled(self.holder, face) if self.holder else {}
        self.unlike = bool(self.name and matcher.find(self.name) and matcher.log_ratio(probe, self.name) < 0)

    def _other(self, name: str | None) -> str | None:
        return name if name and (self.name is None or name_key(name) != name_key(self.name)) else None

    def _pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        crops = {visit: self.recognizer.visits.thumbnail(visit.key) for visit in self._clearest}
        return [(crop, self._clearest[visit]) for visit, crop in crops.items() if crop is not None]

    def _also_misnamed(self, take: Sequence[Sample]) -> list[str]:
        """The holder's recent visits that plainly show the face of these photos, and not that of their others."""
        if not (self.holder and take):
            return []
        photos = self.recognizer.roster.vectors(self.holder)
        face = Template.of([*self._clearest.values(), *map(photos.pop, take)])
        recent = self._faces.recent(self.holder)
        if not (found := self._marks.showing(face, recent, list(photos.values()))):
            return []
        plainly = plainly_one(self.recognizer.roster.matcher().calibration, (recent[visit] for visit in found), face)
        return [visit.key for visit in compress(found, plainly)]


def undo(recognizer: Recognizer, mark: Sample) -> None:
    """Take back a "that is not me". Its person has their photos again, and those of its visits that have no name."""
    name, keys = Marks(recognizer.roster).undo(mark)
    visits = filter(None, map(recognizer.visits.find, keys))
    Reach(recognizer.roster).correct([visit.key for visit in visits if not visit.name], name)
