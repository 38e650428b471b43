"""Faces marked "that is not me". A mark may take photos and visits from its person, and undoing it gives them back."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import TypeVar

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.likeness import plainly_one
from pyraface.edge.identity.matching import CLEARLY
from pyraface.edge.identity.template import Template, singly
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.names import name_key
from pyraface.edge.store.checks import digest
from pyraface.edge.store.gallery import Sample, find_person
from pyraface.edge.store.roster import Roster

Key = TypeVar("Key")


class Marks:
    def __init__(self, roster: Roster) -> None:
        self.roster, self.gallery = roster, roster.gallery

    def listed(self, name: str) -> dict[Sample, bool]:
        """Each of a person's, and whether it was one of their photos before."""
        query = """SELECT s.id, digest, s.id IN (SELECT photo FROM taken WHERE photo IS NOT NULL)
                   FROM people p JOIN samples s ON person = p.id WHERE key = ? AND impostor ORDER BY s.id"""
        with self.gallery.database.reading() as db:
            return {Sample(*sample): bool(was) for *sample, was in db.execute(query, (name_key(name),))}

    def showing(self, face: Template, vectors: Mapping[Key, np.ndarray], own: Sequence[np.ndarray] = ()) -> list[Key]:
        """Those that are clearly likelier to be this face than a stranger's, or than the one in `own`."""
        if not vectors:
            return []
        rivals = [face, Template.of(own)] if own else [face]
        ratios = self.roster.matcher().calibration.between(singly(vectors.values()), rivals).log_ratio()
        margins = ratios[:, 0] - ratios[:, 1:].max(1, initial=0)
        return [key for key, margin in zip(vectors, margins) if margin > CLEARLY]

    def misfiled(self, name: str, face: Template) -> dict[Sample, bool]:
        """The person's photos that seem to show this face rather than their own, and whether each plainly does."""
        photos = self.roster.vectors(name)
        alike = {sample: photos.pop(sample) for sample in self.showing(face, photos)}
        own, calibration = list(photos.values()), self.roster.matcher().calibration
        if not (found := self.showing(face, alike, own)):
            return {}
        vectors = [alike[sample] for sample in found]
        plainly = plainly_one(calibration, vectors, face)
        if own:  # or it is not even like the others
            plainly |= calibration.between(singly(vectors), [Template.of(own)]).log_ratio()[:, 0] < 0
        return dict(zip(found, plainly.tolist()))

    def reclaimed(self, name: str, vectors: Sequence[np.ndarray]) -> list[int]:
        """The person's marks that are plainly of the face in these, which are about to be their photos."""
        if not vectors or not (marks := self.roster.vectors(name, marked=True)):
            return []
        plainly = plainly_one(self.roster.matcher().calibration, marks.values(), Template.of(vectors))
        return [mark.id for mark in compress(marks, plainly)]

    def add(
        self, name: str, crop: np.ndarray, vector: np.ndarray, photos: Sequence[Sample], visits: Iterable[str] = ()
    ) -> Sample:
        """Mark a face, and with it these of the person's photos. The caller takes the name off the `visits`."""
        with self.gallery.changing(reshaping=bool(photos)) as (db, _):
            db.executemany("UPDATE OR REPLACE samples SET impostor = 1 WHERE id = ? AND digest = ?", photos)
            self.gallery.add(name, [(crop, vector)], self.roster.embedder, impostor=True)
            query = "SELECT id, digest FROM samples WHERE person = ? AND impostor = 1 AND digest = ?"
            mark = Sample(*db.execute(query, (find_person(db, name), digest(encode_picture(crop, ".png")))).fetchone())
            query = "INSERT INTO taken SELECT ?, id, NULL FROM samples WHERE id = ?"
            db.executemany(query, ((mark.id, photo.id) for photo in photos))
            db.executemany("INSERT INTO taken VALUES (?, NULL, ?)", ((mark.id, visit) for visit in visits))
        return mark

    def undo(self, sample: Sample) -> tuple[str, list[str]]:
        """Given a mark or a photo that it took. Returns its person, and the visits that lost their name by it."""
        with self.gallery.changing(reshaping=True) as (db, _):
            if (name := self.gallery.owner(sample)) is None or sample not in self.listed(name):
                raise PyrafaceError("that has been undone already")
            (mark,) = db.execute("SELECT mark FROM taken WHERE photo = ?", sample[:1]).fetchone() or sample[:1]
            taken = db.execute("SELECT photo, visit FROM taken WHERE mark = ?", (mark,)).fetchall()
            db.execute("DELETE FROM taken WHERE mark = ?", (mark,))
            db.executemany("UPDATE OR REPLACE samples SET impostor = 0 WHERE id = ?", (row[:1] for row in taken))
            db.execute("DELETE FROM samples WHERE id = ? AND impostor", (mark,))
        return name, [visit for _, visit in taken if visit]
