"""The visit log: who came and when, in SQLite, kept for a limited time, and exported as CSV."""

import csv
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TextIO

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.results import Event
from pyraface.edge.sinks import SlowSink

APPLICATION = 0x5079524C  # "PyRL"
SCHEMA = f"""BEGIN; PRAGMA application_id = {APPLICATION};
CREATE TABLE IF NOT EXISTS visits (arrived REAL NOT NULL, left REAL, name TEXT, score REAL, camera TEXT);
CREATE INDEX IF NOT EXISTS by_time ON visits (arrived); COMMIT;"""
COLUMNS = ("name", "arrived", "left", "camera", "score")
DAILY_COLUMNS = ("name", "date", "first_seen", "last_seen", "visits")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=10)) as db, db:
            if not db.execute("PRAGMA page_count").fetchone()[0]:
                db.executescript(SCHEMA)
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
                raise sqlite3.DatabaseError("it is another kind of database")
            db.execute("PRAGMA secure_delete = ON")
            yield db
    except sqlite3.Error as error:
        raise PyrafaceError(f"{path}: cannot be used as a visit log ({error}); choose another --log") from None


class VisitLog(SlowSink):
    def __init__(self, path: Path, days: float) -> None:
        self.path, self.days = path, days
        self._open_rows: dict[tuple[str | None, int | None], int | None] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(0o600)
        self.tidy()
        super().__init__("visit log", 10_000)

    def deliver(self, event: Event) -> None:
        key, when = (event.camera, event.track), event.time.timestamp()
        with _opened(self.path) as db:
            if event.kind in ("recognized", "unknown"):
                row = (when, event.name, round(event.score, 3), event.camera)
                self._open_rows[key] = db.execute("INSERT INTO visits VALUES (?, NULL, ?, ?, ?)", row).lastrowid
            elif event.kind == "left":
                db.execute("UPDATE visits SET left = ? WHERE rowid = ?", (when, self._open_rows.pop(key, None)))

    def tidy(self) -> None:
        with _opened(self.path) as db:
            db.execute("DELETE FROM visits WHERE arrived < ?", (time.time() - self.days * 86400,))


def read_visits(path: Path, daily: bool = False) -> list[dict[str, Any]]:
    """Every visit, or with `daily`, each named person's first and last sighting of each day. Times are local."""
    if not path.is_file():
        raise PyrafaceError(f"{path}: no visit log there; `edge-run --log` keeps one")
    with _opened(path) as db:
        if not daily:
            rows = db.execute("SELECT name, arrived, left, camera, score FROM visits ORDER BY arrived")
            return [dict(zip(COLUMNS, (name, _local(a), b and _local(b), *rest))) for name, a, b, *rest in rows]
        rows = db.execute(
            """SELECT name, date(arrived, 'unixepoch', 'localtime') AS day, MIN(arrived), MAX(COALESCE(left, arrived)),
               COUNT(*) FROM visits WHERE name IS NOT NULL GROUP BY day, name ORDER BY day, name"""
        )
        return [dict(zip(DAILY_COLUMNS, (name, day, _local(a), _local(b), n))) for name, day, a, b, n in rows]


def write_csv(rows: list[dict[str, Any]], columns: tuple[str, ...], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    for row in rows:  # a spreadsheet would run a name such as "=1+1" as a formula
        writer.writerow("'" + v if isinstance(v, str) and v.startswith(tuple("=+-@\t\r")) else v for v in row.values())


def _local(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(" ", "seconds")
