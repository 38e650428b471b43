"""The gallery's photos one by one, for programs that keep track of them by an id."""

from typing import NamedTuple
from uuid import UUID

from pyraface.edge.names import name_key
from pyraface.edge.store.gallery import Gallery, Sample, ensure_person

PHOTOS = "FROM people p JOIN samples s ON person = p.id WHERE impostor = 0"
OF_NAME = "AND (?1 IS NULL OR key = ?1)"


class Example(NamedTuple):
    name: str
    sample: Sample

    @property
    def id(self) -> UUID:
        """It stays through renames and merges, and is never another photo's."""
        return UUID(bytes=self.sample.digest[:10] + self.sample.id.to_bytes(6, "big"))


class Examples:
    def __init__(self, gallery: Gallery) -> None:
        self.gallery = gallery

    def count(self, name: str | None = None) -> int:
        with self.gallery.database.reading() as db:
            return db.execute(f"SELECT COUNT(*) {PHOTOS} {OF_NAME}", (name and name_key(name),)).fetchall()[0][0]

    def listed(self, name: str | None = None, skip: int = 0, most: int = -1) -> list[Example]:
        """One person's or everyone's, the earliest first."""
        return self._select(f"{OF_NAME} ORDER BY s.id LIMIT ?2 OFFSET ?3", name and name_key(name), most, skip)

    def find(self, wanted: UUID) -> Example | None:
        found = self._select("AND s.id = ?", int.from_bytes(wanted.bytes[10:], "big"))
        return next((example for example in found if example.id == wanted), None)

    def add_name(self, name: str) -> None:
        """A person who has no photo yet."""
        with self.gallery.changing() as (db, _):
            ensure_person(db, name)

    def erase(self, examples: list[Example]) -> None:
        """Their people stay, with their visits."""
        if examples:
            self.gallery.drop_samples(example.sample.id for example in examples)
            self.gallery.database.scrub()

    def _select(self, clauses: str, *values: object) -> list[Example]:
        with self.gallery.database.reading() as db:
            rows = db.execute(f"SELECT name, s.id, digest {PHOTOS} {clauses}", values).fetchall()
        return [Example(name, Sample(*sample)) for name, *sample in rows]
