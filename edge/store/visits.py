"""The visits in a store. Each points to its person, and so follows their renames and goes when they do."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyraface.edge.defaults import STRANGER_DAYS
from pyraface.edge.files import STRANGER_FILES
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.edge.results import Event
from pyraface.edge.store import retention
from pyraface.edge.store.database import Database
from pyraface.edge.store.gallery import ensure_person, forget_unused

MANUAL = "manual"  # the kind of a row that is no visit, but a day's times as a user has set them
BATCH = 2000  # rows read at a time, so that a slow reader neither fills the memory nor keeps writers out
FIELDS = "began, v.id, v.key, kind, name, ended, camera, score, live, corrected, "
FIELDS += "(SELECT name FROM people WHERE id = resembles)"
TABLES = "visits v LEFT JOIN people p ON person = p.id"
BY_KEY = "visit = (SELECT id FROM visits WHERE key = ?)"  # picks a thumbnail


class Record(NamedTuple):
    began: float  # in Unix seconds
    row: int
    key: str  # the events' `visit`
    kind: str  # of the event that reported it
    name: str | None
    ended: float | None
    camera: str | None
    score: float | None
    live: int | None
    corrected: int  # whether a user has said whose it is
    resembles: str | None = None  # whom a picture shows
    picture: int | None = None  # its thumbnail's size in bytes. `between` leaves out this field and those below
    problem: str | None = None  # why its thumbnail is unusable
    declined: int | None = None  # whether a user has turned down the offer of its thumbnail as a photo

    @property
    def enrollable(self) -> bool:
        return bool(self.picture) and not self.problem and self.live != 0 and self.kind != "spoof"


class Visits:
    def __init__(self, database: Database) -> None:
        self.database = database

    def begin(self, event: Event, thumbnail: bool = False) -> None:
        """Record the event that reports a visit."""
        jpeg = encode_picture(event.crop) if thumbnail and event.crop is not None else None
        began = (event.began or event.time).timestamp()
        with self.database.writing() as db:
            people = (name and ensure_person(db, name) for name in (event.name, event.resembles))
            row = (event.visit or os.urandom(16).hex(), event.kind, *people, began, event.camera, round(event.score, 3))
            query = """INSERT INTO visits (key, kind, person, resembles, began, camera, score, live, born)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
            visit = db.execute(query, (*row, event.live, retention.birth(db, began))).lastrowid
            if jpeg:
                db.execute(
                    "INSERT INTO thumbnails (visit, problem, jpeg) VALUES (?, ?, ?)", (visit, event.problem, jpeg)
                )

    def update(self, event: Event) -> None:
        """A better view, if the visit has brought one, takes its thumbnail's place, unless a user has acted on that."""
        with self.database.writing() as db:
            ended = event.time.timestamp() if event.kind == "left" else None
            db.execute("UPDATE visits SET ended = ? WHERE key = ?", (ended, event.visit))
            shown = event.live, event.resembles and ensure_person(db, event.resembles), event.visit
            db.execute("UPDATE visits SET live = ?, resembles = ? WHERE key = ? AND NOT corrected", shown)
            visit = self.find(str(event.visit))
            if visit and visit.picture and not (visit.corrected or visit.declined) and event.crop is not None:
                query = """UPDATE thumbnails SET problem = ?1, jpeg = ?2, embedder = NULL, vector = NULL
                           WHERE visit = ?3 AND jpeg != ?2"""
                db.execute(query, (event.problem, encode_picture(event.crop), visit.row))

    def correct(self, keys: Iterable[str], name: str | None) -> list[str]:
        """Say whose visits these were, or that they were a stranger's. Returns those that are kept here."""
        with self.database.writing() as db:
            for key in (kept := list(filter(self.find, keys))):
                row = (name and ensure_person(db, name), key)
                db.execute("UPDATE visits SET person = ?, corrected = 1 WHERE key = ?", row)
                if name:  # so it was no picture
                    db.execute("UPDATE visits SET resembles = NULL, live = NULLIF(live, 0) WHERE key = ?", (key,))
        return kept

    def erase(self, keys: Iterable[str], thumbnails: Iterable[str] = ()) -> None:
        """These visits, and of some others only the `thumbnails`."""
        with self.database.writing() as db:
            db.executemany(f"DELETE FROM thumbnails WHERE {BY_KEY}", zip(thumbnails))
            db.executemany("DELETE FROM visits WHERE key = ?", zip(keys))

    def decline(self, keys: Iterable[str]) -> None:
        """These visits' thumbnails are not to be offered as photos again."""
        with self.database.writing() as db:
            db.executemany(f"UPDATE thumbnails SET declined = 1 WHERE {BY_KEY}", zip(keys))

    def __iter__(self) -> Iterator[Record]:
        return (visit for visit in self.between(-math.inf, math.inf) if visit.kind != MANUAL)

    def between(self, start: float, end: float) -> Iterator[Record]:
        """The rows that began from `start` and before `end`, the earliest first."""
        query = f"SELECT {FIELDS} FROM {TABLES} WHERE (began, v.id) > (?, ?) AND began < ? ORDER BY began, v.id LIMIT ?"
        last = start, 0
        while batch := self._records(query, *last, end, BATCH):
            yield from batch
            last = batch[-1][:2]

    def select(self, clauses: str, *values: object) -> list[Record]:
        """The visits, as `v`, that the end of a query picks."""
        pictured = f"length(jpeg), problem, declined FROM {TABLES} LEFT JOIN thumbnails ON visit = v.id"
        return self._records(f"SELECT {FIELDS}, {pictured} {clauses}", *values)

    def find(self, key: str) -> Record | None:
        return next(iter(self.select("WHERE v.key = ? AND kind != ?", key, MANUAL)), None)

    def oldest(self) -> float | None:
        with self.database.reading() as db:
            return db.execute("SELECT MIN(began) FROM visits").fetchall()[0][0]

    def nameless(self) -> list[Record]:
        """The visits that have a thumbnail and no name."""
        return self.select("WHERE person IS NULL AND visit IS NOT NULL")

    def jpeg(self, key: str) -> bytes | None:
        with self.database.reading() as db:
            rows = db.execute("SELECT jpeg FROM thumbnails JOIN visits ON visit = id WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None

    def thumbnail(self, key: str) -> np.ndarray | None:
        return decode_picture(jpeg) if (jpeg := self.jpeg(key)) else None

    def period(self) -> float:
        """For how many days visits are kept."""
        with self.database.reading() as db:
            return retention.days(db)

    def keep_for(self, days: float) -> None:
        with self.database.writing() as db:
            retention.choose(db, days)

    def track_files(self, files: dict[Path, float]) -> None:
        """Let these files, each with the time when it was written, expire with the visits."""
        with self.database.writing() as db:
            known = {path for (path,) in db.execute("SELECT path FROM files")}
            if new := {bytes(path): began for path, began in files.items() if bytes(path) not in known}:
                shift = retention.inherit(db, min(new.values()), max(new.values()))
                db.executemany("INSERT INTO files VALUES (?, ?, ?)", ((p, t, t + shift) for p, t in new.items()))

    def expire(self) -> None:
        with self.database.writing() as db, retention.ageing(db) as limits:
            db.execute(f"DELETE FROM visits WHERE {retention.EXPIRED}", limits)
            forget_unused(db)
            nameless = f"SELECT id FROM visits WHERE person IS NULL AND {retention.EXPIRED}"
            sooner = limits | {"period": STRANGER_DAYS * retention.DAY}
            db.execute(f"DELETE FROM thumbnails WHERE visit IN ({nameless})", sooner)
            old = db.execute(f"SELECT path FROM files WHERE {retention.EXPIRED}", limits).fetchall()
            db.execute(f"DELETE FROM files WHERE {retention.EXPIRED}", limits)
        for file in (Path(os.fsdecode(path)) for (path,) in old):
            if file.match(STRANGER_FILES):  # a gallery from elsewhere could list any file
                file.unlink(missing_ok=True)

    def absorb(self, log: Path) -> None:
        """Move a log's visits here, in one transaction over both files, and delete it."""
        with closing(Database(log, log=True)) as other, other.writing():
            pass  # it is in today's format now, and can be emptied
        with self.database.writing(attached=log) as db:
            db.execute("INSERT OR IGNORE INTO main.people SELECT NULL, key, name, crc, 0 FROM other.people")
            own = "(SELECT m.id FROM main.people m JOIN other.people o USING (key) WHERE o.id = v.{})".format
            born = "born + (SELECT m.age - o.age FROM main.retention m, other.retention o)"
            db.execute(
                f"""INSERT OR IGNORE INTO main.visits SELECT NULL, key, kind, {own("person")}, {own("resembles")},
                    began, ended, camera, score, live, corrected, {born} FROM other.visits v"""
            )
            db.execute(
                """INSERT OR IGNORE INTO main.thumbnails SELECT m.id, problem, declined, embedder, vector, jpeg
                   FROM other.thumbnails t JOIN other.visits o ON o.id = t.visit JOIN main.visits m USING (key)"""
            )
            db.execute(f"INSERT OR IGNORE INTO main.files SELECT path, began, {born} FROM other.files")
            db.execute("UPDATE main.retention SET days = COALESCE(days, (SELECT days FROM other.retention))")
            db.execute("DELETE FROM other.visits")
            db.execute("DELETE FROM other.people")
        log.unlink()

    def _records(self, query: str, *values: object) -> list[Record]:
        with self.database.reading() as db:
            return [Record(*row) for row in db.execute(query, values)]
