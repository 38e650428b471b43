"""The enrolled people, in one SQLite file that its owner alone can read. See docs/formats.md.

Crops are the record. Vectors are a cache for each embedder, made from the crops when a model first needs them.
"""

import hashlib
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import default_gallery, replacing
from pyraface.edge.identity.matching import Person
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.edge.names import clean_name, name_key

APPLICATION = 0x50795246  # "PyRF"
FORMAT = 1
PATIENCE = 30_000  # milliseconds to wait for another process
CHECKED_WHOLE = 64 * 2**20  # a larger file is checked piece by piece as it is read, to start quickly
SCHEMA = (
    """CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
       crc INTEGER NOT NULL, revision INTEGER NOT NULL)""",
    """CREATE TABLE samples (id INTEGER PRIMARY KEY AUTOINCREMENT,
       person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, impostor INTEGER NOT NULL,
       digest BLOB NOT NULL, crop BLOB NOT NULL, UNIQUE (person, impostor, digest))""",
    """CREATE TABLE vectors (sample INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE, embedder TEXT NOT NULL,
       vector BLOB NOT NULL, crc INTEGER NOT NULL, PRIMARY KEY (sample, embedder))""",
    "CREATE INDEX people_by_revision ON people (revision)",
    # `revision` counts changes. `reshaped` is the last one that took a name away, after which readers start afresh.
    "CREATE TABLE state (revision INTEGER NOT NULL, reshaped INTEGER NOT NULL)",
    "INSERT INTO state VALUES (0, 0)",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class Gallery:
    """Several processes may use one file at once. `None` is the user's default; `":memory:"` keeps nothing."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = default_gallery() if path is None else Path(path)
        self._lock = threading.RLock()
        if str(self.path) != ":memory:":
            self._prepare_file()
        with self._explained():
            self._db = sqlite3.connect(
                self.path, timeout=PATIENCE / 1000, isolation_level=None, check_same_thread=False
            )
        try:
            self._open()
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def state(self, wait: bool = True) -> tuple[int, int] | None:
        """The revision, and the last that took something away. Without `wait`, None while another process writes."""
        query = "SELECT revision, reshaped FROM state"
        with self._explained():
            if wait:
                return self._db.execute(query).fetchall()[0]
            self._db.execute("PRAGMA busy_timeout = 0")
            try:
                return self._db.execute(query).fetchall()[0]
            except sqlite3.OperationalError as error:
                if "locked" not in str(error):
                    raise
                return None
            finally:
                self._db.execute(f"PRAGMA busy_timeout = {PATIENCE}")

    def size(self) -> int:
        with self._explained():
            return self._db.execute("SELECT COUNT(*) FROM people").fetchall()[0][0]

    def samples(self, name: str, embedder: str) -> list[tuple[np.ndarray, Callable[[], np.ndarray]]]:
        """Each of a person's vectors, with a function that reads its crop."""
        query = """SELECT vector, s.id FROM people p JOIN samples s ON person = p.id JOIN vectors ON sample = s.id
                   WHERE key = ? AND impostor = 0 AND embedder = ?"""
        with self._explained():
            rows = self._db.execute(query, (name_key(name), embedder))
            return [(np.frombuffer(blob, "<f4"), partial(self._crop, sample)) for blob, sample in rows]

    def portrait(self, name: str) -> np.ndarray | None:
        query = """SELECT s.id FROM people p JOIN samples s ON person = p.id
                   WHERE key = ? AND impostor = 0 ORDER BY s.id LIMIT 1"""
        with self._explained():
            rows = self._db.execute(query, (name_key(name),)).fetchall()
        return self._crop(*rows[0]) if rows else None

    def add(
        self, name: str, samples: Iterable[tuple[np.ndarray, np.ndarray]], embedder: str, impostor: bool = False
    ) -> int:
        """Store (crop, vector) pairs, all or none, and return how many were new."""
        encoded = ((encode_picture(crop, ".png"), vector) for crop, vector in samples)
        rows = [(_digest(png), png, vector) for png, vector in encoded]
        if not all(np.isfinite(vector).all() and vector.any() for *_, vector in rows):
            raise PyrafaceError("the model gave this face a zero or NaN vector; try another photo or model")
        if not rows:
            return 0
        added, name = 0, clean_name(name)
        with self._changing() as revision:
            upsert = "INSERT INTO people VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET revision = ?"
            self._db.execute(upsert, (name_key(name), name, _crc(name), revision, revision))
            person = self._id(name)
            for digest, png, vector in rows:
                row = (person, impostor, digest, png)
                cursor = self._db.execute("INSERT OR IGNORE INTO samples VALUES (NULL, ?, ?, ?, ?)", row)
                if cursor.rowcount and cursor.lastrowid:
                    self._store_vector(cursor.lastrowid, embedder, vector)
                    added += 1
        return added

    def rename(self, old: str, new: str) -> None:
        new = clean_name(new)
        with self._changing(reshaping=True) as revision:
            row = (name_key(new), new, _crc(new), revision, self._id(old))
            try:
                self._db.execute("UPDATE people SET key = ?, name = ?, crc = ?, revision = ? WHERE id = ?", row)
            except sqlite3.IntegrityError:
                raise PyrafaceError(f"{new} is someone else already; remove them or choose another name") from None

    def remove(self, name: str, samples: Iterable[int] = ()) -> None:
        """Erase a person's name, crops and vectors from the file's bytes, and with them these other samples."""
        with self._changing(reshaping=True):
            self._db.execute("DELETE FROM people WHERE id = ?", (self._id(name),))
            self._db.executemany("DELETE FROM samples WHERE id = ?", zip(samples))
        # Those rows are zeros now. This also clears any copy that rebalancing a page left behind, if there is room.
        with self._lock, suppress(sqlite3.OperationalError):
            self._db.execute("VACUUM")

    def drop_samples(self, samples: Iterable[int]) -> None:
        with self._changing(reshaping=True):
            self._db.executemany("DELETE FROM samples WHERE id = ?", zip(samples))

    def backup(self, target: Path) -> None:
        """A whole copy, even while another process writes."""
        if target.exists():
            raise PyrafaceError(f"{target} exists already; choose another name, or delete it first")
        with self._explained(), replacing(target) as scratch, closing(sqlite3.connect(scratch)) as copy:
            self._db.backup(copy)

    def people(self, embedder: str, embed: Callable[[np.ndarray], np.ndarray], since: int = 0) -> list[Person]:
        """Those changed after revision `since`. Crops that this embedder has not seen are embedded first."""
        query = """SELECT name, p.crc, s.id, impostor, vector, v.crc FROM people p JOIN samples s ON person = p.id
                   LEFT JOIN vectors v ON sample = s.id AND embedder = ? WHERE revision > ? ORDER BY revision, p.id"""
        people, made = [], {}
        with self._explained():
            for (name, crc), rows in groupby(self._db.execute(query, (embedder, since)), lambda row: row[:2]):
                kinds: tuple[dict[int, np.ndarray], ...] = ({}, {})
                for _, _, sample, impostor, blob, blob_crc in rows:
                    if crc != _crc(name) or (blob is not None and blob_crc != zlib.crc32(blob)):
                        raise self._damaged("a name or vector does not match its checksum")
                    if blob is None:
                        vector = embed(self._crop(sample))
                        if not vector.any():
                            continue
                        made[sample] = vector
                    else:
                        vector = np.frombuffer(blob, "<f4")
                    kinds[bool(impostor)][sample] = vector
                people.append(Person.of(name, list(kinds[0].values())))
                people[-1].impostors = kinds[1]
        if made and os.access(self.path, os.W_OK):
            with self._transaction():
                for sample, vector in made.items():
                    self._store_vector(sample, embedder, vector)
        return people

    def _prepare_file(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.path.exists():
                self.path.touch(0o600)
            elif self.path.is_file() and not self.path.stat().st_size:
                self.path.chmod(0o600)
        except OSError as error:
            raise PyrafaceError(f"{self.path}: {error.strerror}; check its folder, or use --gallery") from None

    def _open(self) -> None:
        with self._explained():
            self._db.execute("PRAGMA foreign_keys = ON")
            self._db.execute("PRAGMA secure_delete = ON")
            if not self._pragma("page_count"):
                if self.path.is_file() and self.path.stat().st_size == 1:  # SQLite takes one byte for none
                    raise self._damaged("its end is missing")
                with self._transaction():
                    if not self._pragma("application_id"):  # unless another process came first
                        for statement in SCHEMA:
                            self._db.execute(statement)
            if self._pragma("application_id") != APPLICATION or self._pragma("user_version") < 1:
                raise self._damaged("it is another program's database")
            if (version := self._pragma("user_version")) > FORMAT:
                raise PyrafaceError(f"{self.path}: has format {version}, newer than {FORMAT}; upgrade Pyraface")
            with self._transaction("DEFERRED"):
                self._check()

    def _check(self) -> None:
        size = self._pragma("page_count") * self._pragma("page_size")
        if self.path.is_file() and self.path.stat().st_size < size:
            raise self._damaged("its end is missing")
        if size <= CHECKED_WHOLE:
            if self._db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                raise self._damaged("it fails SQLite's integrity check")
            for row in self._db.execute("SELECT digest, crop FROM samples"):
                self._checked(*row)

    def _pragma(self, name: str) -> int:
        return self._db.execute(f"PRAGMA {name}").fetchall()[0][0]

    def _id(self, name: str) -> int:
        rows = self._db.execute("SELECT id FROM people WHERE key = ?", (name_key(name),)).fetchall()
        if not rows:
            raise PyrafaceError(f"nobody in {self.path} is called {clean_name(name)}; `pyraface people` lists them")
        return rows[0][0]

    def _checked(self, digest: bytes, png: bytes) -> bytes:
        if _digest(png) != digest:
            raise self._damaged("a crop does not match its checksum")
        return png

    def _crop(self, sample: int) -> np.ndarray:
        with self._explained():
            row = self._db.execute("SELECT digest, crop FROM samples WHERE id = ?", (sample,)).fetchall()[0]
            return decode_picture(self._checked(*row))

    def _store_vector(self, sample: int, embedder: str, vector: np.ndarray) -> None:
        blob = vector.astype("<f4").tobytes()
        query = "INSERT OR REPLACE INTO vectors SELECT id, ?, ?, ? FROM samples WHERE id = ?"
        self._db.execute(query, (embedder, blob, zlib.crc32(blob), sample))

    @contextmanager
    def _changing(self, reshaping: bool = False) -> Iterator[int]:
        with self._transaction():
            self._db.execute("UPDATE state SET revision = revision + 1")
            if reshaping:
                self._db.execute("UPDATE state SET reshaped = revision")
            yield self._db.execute("SELECT revision FROM state").fetchall()[0][0]

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute(f"BEGIN {kind}")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.ProgrammingError:
            raise PyrafaceError("the gallery is closed; use the recognizer inside its `with` block") from None
        except sqlite3.DatabaseError as error:
            if any(word in str(error) for word in ("full", "I/O", "locked", "readonly", "unable to open")):
                remedy = "check the disk's free space and the file's permissions"
                raise PyrafaceError(f"{self.path}: {error}, and nothing was changed; {remedy}") from None
            raise self._damaged(error) from None
        except (TypeError, UnicodeError, IndexError) as error:  # a row that is not of the schema's types
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> PyrafaceError:
        remedy = "restore a backup, or choose another --gallery"
        return PyrafaceError(f"{self.path}: truncated, altered or not a Pyraface gallery ({cause}); {remedy}")


def _digest(png: bytes) -> bytes:
    return hashlib.sha256(png).digest()[:16]


def _crc(name: str) -> int:
    return zlib.crc32(bytes(name, "utf-8"))
