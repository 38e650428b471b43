"""The people in a gallery and their photos, as lists to show. It needs no model."""

from collections.abc import Mapping
from typing import NamedTuple

from pyraface.edge.identity.matching import Person
from pyraface.edge.names import name_key
from pyraface.edge.store.gallery import Gallery, Sample


class Entry(NamedTuple):
    name: str
    photos: int  # none for a name that only visits, or faces marked "that is not me", still point to
    portrait: Sample | None


class Directory:
    def __init__(self, gallery: Gallery, carried: Mapping[str, Person] = {}) -> None:
        """`carried` has the people of a bundle, by their names' keys."""
        self.gallery, self._carried = gallery, {key: (one.name, one.photos) for key, one in carried.items()}

    def names(self, enrolled: bool = False) -> list[str]:
        """In order. With `enrolled`, only those who can be named."""
        query = "SELECT key, name FROM people p WHERE NOT ? OR EXISTS (SELECT 1 FROM samples WHERE {})"
        with self.gallery.database.reading() as db:
            stored = dict(db.execute(query.format("person = p.id AND impostor = 0"), (enrolled,)))
        names = {key: name for key, (name, _) in self._carried.items()} | stored
        return [names[key] for key in sorted(names)]

    def entry(self, name: str) -> Entry | None:
        query = """SELECT name, COUNT(s.id), MIN(s.id), digest FROM people p
                   LEFT JOIN samples s ON person = p.id AND impostor = 0 WHERE key = ? GROUP BY p.id"""
        carried_name, carried = self._carried.get(name_key(name), ("", 0))
        with self.gallery.database.reading() as db:
            for shown, photos, *first in db.execute(query, (name_key(name),)).fetchall():
                return Entry(shown, photos + carried, Sample(*first) if photos else None)
        return Entry(carried_name, carried, None) if carried_name else None

    def existing(self, name: str) -> Entry:
        if (entry := self.entry(name)) is None:
            raise self.gallery.nobody_called(name)
        return entry

    def is_carried(self, name: str) -> bool:
        return name_key(name) in self._carried
