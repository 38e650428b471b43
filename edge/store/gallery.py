"""The people in a store, and their samples.

Crops are the record. Vectors are a cache for each embedder, made from the crops when a model first needs them. A person
with no samples is a name that visits point to: one whom a bundle carries, or who is known from a log.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import default_gallery
from pyraface.edge.identity.matching import Person
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.store.checks import checked_crop, checked_name, checked_vector, digest, name_crc
from pyraface.edge.store.database import Database

ENROLLED = "id IN (SELECT person FROM samples)"

Revision = tuple[int, bytes]


class Sample(NamedTuple):
    """It is the same sample in every copy of the gallery, and never another in a gallery that takes its place."""

    id: int
    digest: bytes


class Changes(NamedTuple):
    revision: Revision
    afresh: bool  # `people` is everyone, and not only those who changed
    people: list[tuple[Person, Sample]]  # each with one of their samples
    unembedded: list[Sample]  # whose people are left out until these have vectors


def find_person(db: sqlite3.Connection, name: str) -> int | None:
    rows = db.execute("SELECT id FROM people WHERE key = ?", (name_key(name),)).fetchall()
    return rows[0][0] if rows else None


def ensure_person(db: sqlite3.Connection, name: str) -> int | None:
    row = (name_key(name), clean_name(name), name_crc(clean_name(name)))
    return find_person(db, name) or db.execute("INSERT INTO people VALUES (NULL, ?, ?, ?, 0)", row).lastrowid


def forget_unused(db: sqlite3.Connection) -> None:
    """Erase the names that neither a sample nor a visit points to."""
    visited = "SELECT 1 FROM visits WHERE person = people.id OR resembles = people.id"
    db.execute(f"DELETE FROM people WHERE NOT {ENROLLED} AND NOT EXISTS ({visited})")


class Gallery:
    """`None` is the user's default. The arguments are otherwise those of `Database`."""

    def __init__(self, path: str | Path | None = None, log: bool = False) -> None:
        self.database = Database(default_gallery() if path is None else path, log)
        self.path = self.database.path

    def close(self) -> None:
        self.database.close()

    def size(self) -> int:
        with self.database.reading() as db:
            return db.execute(f"SELECT COUNT(*) FROM people WHERE {ENROLLED}").fetchall()[0][0]

    def has(self, name: str) -> bool:
        with self.database.reading() as db:
            return find_person(db, name) is not None

    def with_marks(self) -> list[str]:
        """The names that have a face marked "that is not me", whether or not they have a photo."""
        query = "SELECT name FROM people WHERE id IN (SELECT person FROM samples WHERE impostor)"
        with self.database.reading() as db:
            return [name for (name,) in db.execute(query)]

    def owner(self, sample: Sample) -> str | None:
        query = "SELECT name FROM people p JOIN samples s ON person = p.id WHERE s.id = ? AND digest = ?"
        with self.database.reading() as db:
            return next((name for (name,) in db.execute(query, sample).fetchall()), None)

    def vectors(self, name: str, embedder: str, marked: bool = False) -> dict[Sample, np.ndarray | None]:
        """Of a person's photos, or of the faces marked "that is not me", the earliest first. None where not stored."""
        query = """SELECT s.id, digest, vector FROM people p JOIN samples s ON person = p.id LEFT JOIN vectors
                   ON sample = s.id AND embedder = ? WHERE key = ? AND impostor = ? ORDER BY s.id"""
        with self.database.reading() as db:
            rows = db.execute(query, (embedder, name_key(name), marked))
            return {Sample(*sample): blob and np.frombuffer(blob, "<f4") for *sample, blob in rows}

    def samples(self, name: str, embedder: str) -> list[tuple[np.ndarray, Callable[[], np.ndarray]]]:
        """Each of a person's vectors, with a function that reads its crop."""
        stored = self.vectors(name, embedder).items()
        return [(vector, partial(self.crop, sample)) for sample, vector in stored if vector is not None]

    def crop(self, sample: Sample) -> np.ndarray:
        with self.database.reading() as db:
            rows = db.execute("SELECT crop, digest FROM samples WHERE id = ? AND digest = ?", sample).fetchall()
            if not rows:
                raise PyrafaceError(f"{self.path}: a photo was removed while it was in use; try again")
            png = checked_crop(*rows[0])
        return decode_picture(png)

    def changes(
        self, embedder: str, since: Revision | None = None, spare: Mapping[Sample, np.ndarray] = {}, wait: bool = True
    ) -> Changes | None:
        """What has happened to the people since a revision, if anything. `spare` has vectors that are not stored."""
        query = """SELECT name, p.crc, s.id, digest, impostor, vector, v.crc FROM people p JOIN samples s
                   ON person = p.id LEFT JOIN vectors v ON sample = s.id AND embedder = ?
                   WHERE revision > ? ORDER BY revision, p.id"""
        with self.database.reading(wait) as db:
            revision = db.execute("SELECT * FROM revisions ORDER BY number DESC LIMIT 1").fetchall()[0]
            if revision == since:
                return None
            known = (
                since and db.execute("SELECT number FROM revisions WHERE (number, token) = (?, ?)", since).fetchall()
            )
            changes = Changes(revision, not known, [], [])
            for named, rows in groupby(db.execute(query, (embedder, known[0][0] if known else -1)), lambda r: r[:2]):
                kinds: tuple[dict[int, np.ndarray], ...] = ({}, {})
                lacking = []
                for _, _, number, crop_digest, impostor, blob, crc in rows:
                    sample = Sample(number, crop_digest)
                    vector = spare.get(sample) if blob is None else np.frombuffer(checked_vector(blob, crc), "<f4")
                    if vector is None:
                        lacking.append(sample)
                    elif blob is not None or _usable(vector):
                        kinds[bool(impostor)][number] = vector
                person = Person.of(checked_name(*named), list(kinds[0].values()))
                person.impostors = kinds[1]
                changes.unembedded.extend(lacking)
                if not lacking:
                    changes.people.append((person, sample))
            return changes

    def cache(self, embedder: str, vectors: Mapping[Sample, np.ndarray]) -> list[Sample]:
        """Keep the usable ones of these vectors, and say which they were."""
        usable = [sample for sample, vector in vectors.items() if _usable(vector)]
        with self.database.writing() as db:
            for sample in usable:
                _store_vector(db, sample, embedder, vectors[sample])
        return usable

    def add(
        self, name: str, samples: Iterable[tuple[np.ndarray, np.ndarray]], embedder: str, impostor: bool = False
    ) -> int:
        """Store (crop, vector) pairs, all or none, and return how many were new."""
        encoded = [(encode_picture(crop, ".png"), vector) for crop, vector in samples]
        if not all(_usable(vector) for _, vector in encoded):
            raise PyrafaceError("the model gave this face a zero or NaN vector; try another photo or model")
        if not encoded:
            return 0
        added = 0
        with self.changing() as (db, revision):
            person = ensure_person(db, name)
            db.execute("UPDATE people SET revision = ? WHERE id = ?", (revision, person))
            for png, vector in encoded:
                row = (person, impostor, digest(png), png)
                cursor = db.execute("INSERT OR IGNORE INTO samples VALUES (NULL, ?, ?, ?, ?)", row)
                if cursor.rowcount and cursor.lastrowid:
                    _store_vector(db, Sample(cursor.lastrowid, row[2]), embedder, vector)
                    added += 1
        return added

    def rename(self, old: str, new: str) -> None:
        new = clean_name(new)
        with self.changing(reshaping=True) as (db, _):
            person = self._person(db, old)
            if find_person(db, new) not in (None, person):
                raise PyrafaceError(f"{new} is someone else already; merge the two, or choose another name")
            row = (name_key(new), new, name_crc(new), person)
            db.execute("UPDATE people SET key = ?, name = ?, crc = ? WHERE id = ?", row)

    def merge(self, keep: str, other: str, samples: Iterable[int] = ()) -> None:
        """Give `other`'s samples and visits to `keep`, who need not be here yet, and drop these samples."""
        with self.changing(reshaping=True) as (db, _):
            pair = ensure_person(db, keep), self._person(db, other)
            if pair[0] == pair[1]:
                raise PyrafaceError(f"{clean_name(keep)} is given twice; name two people to merge")
            self.drop_samples(samples)
            for table, column in (("samples", "person"), ("visits", "person"), ("visits", "resembles")):
                db.execute(f"UPDATE OR IGNORE {table} SET {column} = ? WHERE {column} = ?", pair)
            db.execute("DELETE FROM people WHERE id = ?", pair[1:])

    def remove(self, name: str, samples: Iterable[int] = ()) -> None:
        """Erase a person's name, crops, vectors and visits from the file's bytes, and with them these other samples."""
        with self.changing(reshaping=True) as (db, _):
            db.execute("DELETE FROM people WHERE id = ?", (self._person(db, name),))
            self.drop_samples(samples)
        self.database.scrub()

    def drop_samples(self, samples: Iterable[int]) -> None:
        with self.changing(reshaping=True) as (db, _):
            db.executemany("DELETE FROM samples WHERE id = ?", zip(samples))

    def nobody_called(self, name: str) -> PyrafaceError:
        return PyrafaceError(f"nobody in {self.path} is called {clean_name(name)}; `pyraface people` lists them")

    def _person(self, db: sqlite3.Connection, name: str) -> int:
        if (person := find_person(db, name)) is None:
            raise self.nobody_called(name)
        return person

    @contextmanager
    def changing(self, reshaping: bool = False) -> Iterator[tuple[sqlite3.Connection, int | None]]:
        """A change that running programs must notice. After one that takes something away, they start afresh."""
        with self.database.writing() as db:
            revision = db.execute("INSERT INTO revisions VALUES (NULL, randomblob(8))").lastrowid
            if reshaping:
                db.execute("DELETE FROM revisions WHERE number < ?", (revision,))
            yield db, revision


def _usable(vector: np.ndarray) -> bool:
    return bool(np.isfinite(vector).all() and vector.any())


def _store_vector(db: sqlite3.Connection, sample: Sample, embedder: str, vector: np.ndarray) -> None:
    blob = vector.astype("<f4").tobytes()
    query = "INSERT OR REPLACE INTO vectors SELECT id, ?, ?, ? FROM samples WHERE id = ? AND digest = ?"
    db.execute(query, (embedder, blob, zlib.crc32(blob), *sample))
