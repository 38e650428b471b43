"""The visits in a store. Each points to its person, and so follows their renames and goes when they do."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyraface.edge.files import STRANGER_FILES
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.edge.results import Event
from pyraface.edge.store import retention
from pyraface.edge.store.database import Database
from pyraface.edge.store.gallery import ENROLLED, ensure_person

THUMBNAILS = 48  # the newest are kept
BATCH = 2000  # rows read at a time, so that a slow reader neither fills the memory nor keeps writers out
SELECT = """SELECT began, v.id, v.key, kind, name, ended, camera, score, live, corrected, problem FROM visits v
            LEFT JOIN people p ON person = p.id LEFT JOIN thumbnails ON visit = v.id"""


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
    problem: str | None  # why its thumbnail is unusable


class Visits:
    def __init__(self, database: Database) -> None:
        self.database = database

    def begin(self, event: Event, thumbnail: bool = False) -> None:
        """Record the event that reports a visit."""
        jpeg = encode_picture(event.crop) if thumbnail and event.crop is not None else None
        began = (event.began or event.time).timestamp()
        with self.database.writing() as db:
            person = event.name and ensure_person(db, event.name)
            row = (event.visit or os.urandom(16).hex(), event.kind, person, began, event.camera, round(event.score, 3))
            query = "INSERT INTO visits (key, kind, person, began, camera, score, born) VALUES (?, ?, ?, ?, ?, ?, ?)"
            visit = db.execute(query, (*row, retention.birth(db, began))).lastrowid
            if jpeg:
                db.execute(
                    "INSERT INTO thumbnails (visit, problem, jpeg) VALUES (?, ?, ?)", (visit, event.problem, jpeg)
                )
                older = "SELECT visit FROM thumbnails ORDER BY visit DESC LIMIT -1 OFFSET ?"
                db.execute(f"DELETE FROM thumbnails WHERE visit IN ({older})", (THUMBNAILS,))

    def end(self, event: Event) -> None:
        with self.database.writing() as db:
            db.execute("UPDATE visits SET ended = ? WHERE key = ?", (event.time.timestamp(), event.visit))

    def correct(self, key: str, name: str | None) -> None:
        """Say whose visit it was, or that it was a stranger's."""
        with self.database.writing() as db:
            if self.find(key):
                row = (name and ensure_person(db, name), key)
                db.execute("UPDATE visits SET person = ?, corrected = 1 WHERE key = ?", row)

    def erase(self, keys: list[str]) -> None:
        with self.database.writing() as db:
            db.executemany("DELETE FROM visits WHERE key = ?", zip(keys))

    def __iter__(self) -> Iterator[Record]:
        """Every visit, the earliest first."""
        last: tuple[float, int] = (-np.inf, 0)
        while batch := self._records("WHERE (began, v.id) > (?, ?) ORDER BY began, v.id LIMIT ?", *last, BATCH):
            yield from batch
            last = batch[-1][:2]

    def find(self, key: str) -> Record | None:
        return next(iter(self._records("WHERE v.key = ?", key)), None)

    def pictured(self) -> list[Record]:
        """The visits that have a thumbnail, the last recorded first."""
        return self._records("WHERE v.id IN (SELECT visit FROM thumbnails) ORDER BY v.id DESC")

    def thumbnail(self, key: str) -> np.ndarray | None:
        with self.database.reading() as db:
            rows = db.execute("SELECT jpeg FROM thumbnails JOIN visits ON visit = id WHERE key = ?", (key,)).fetchall()
        return decode_picture(*rows[0]) if rows else None

    def keep_for(self, days: float | None) -> float:
        """Store how long visits are kept, if `days` is given, and return the period that holds."""
        with self.database.writing() as db:
            if days is not None:
                retention.choose(db, days)
            return retention.days(db)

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
            visited = "SELECT 1 FROM visits WHERE person = people.id OR resembles = people.id"
            db.execute(f"DELETE FROM people WHERE NOT {ENROLLED} AND NOT EXISTS ({visited})")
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
            db.execute(
                f"""INSERT OR IGNORE INTO main.visits SELECT NULL, key, kind, {own("person")}, {own("resembles")},
                    began, ended, camera, score, live, corrected,
                    born + (SELECT m.age - o.age FROM main.retention m, other.retention o) FROM other.visits v"""
            )
            db.execute("UPDATE main.retention SET days = COALESCE(days, (SELECT days FROM other.retention))")
            db.execute("DELETE FROM other.visits")
            db.execute("DELETE FROM other.people")
        log.unlink()

    def _records(self, clauses: str, *values: object) -> list[Record]:
        with self.database.reading() as db:
            return list(map(Record._make, db.execute(f"{SELECT} {clauses}", values)))
