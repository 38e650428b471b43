"""How long visits and thumbnails are kept. The period is stored with them, and no jump of the clock ages them.

The store has an `age` of its own, in seconds, which grows only by time that can be vouched for. Each thing kept notes
the age at which it was `born`, and goes when both that and the wall clock say that it is old.
"""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pyraface.edge.defaults import KEEP_DAYS

DAY = 86400
UNSEEN_SHARE = 1 / 30  # of the period: the most that a spell switched off counts for, since it may be a jump
EXPIRED = "born < :age - :period AND began NOT BETWEEN :now - :period AND :now + :period"
_PROCESS = os.urandom(8).hex()


class Keeping(NamedTuple):
    """What a running program keeps with the gallery."""

    visits: bool = True
    pictures: bool = True
    strangers: bool = False  # a picture of each, in a folder


def uptime() -> tuple[str, float]:
    """A clock that nobody can set: which run of it this is, and its seconds."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text(), float(Path("/proc/uptime").read_text().split()[0])
    except OSError:
        return _PROCESS, time.monotonic()


def days(db: sqlite3.Connection) -> float:
    """Infinite for inherited data whose period nobody has stated yet."""
    return db.execute("SELECT COALESCE(days, ?) FROM retention", (KEEP_DAYS,)).fetchall()[0][0]


def choose(db: sqlite3.Connection, period: float) -> None:
    db.execute("UPDATE retention SET days = ?", (period,))


def birth(db: sqlite3.Connection, began: float) -> float:
    """The `born` of something that began at this time by the clock as it is now."""
    return db.execute("SELECT age FROM retention").fetchall()[0][0] - max(time.time() - began, 0)


def inherit(db: sqlite3.Connection, oldest: float, newest: float) -> float:
    """Take on data that came with no period. Returns what to add to each of its times to get `born`.

    What has outlived the default was kept on purpose, for a period that only the user knows.
    """
    if time.time() - oldest > (KEEP_DAYS + 1) * DAY:
        db.execute("UPDATE retention SET days = ? WHERE days IS NULL", (math.inf,))
    return birth(db, math.inf) - min(newest, time.time())


@contextmanager
def ageing(db: sqlite3.Connection) -> Iterator[dict[str, float]]:
    """Add the time since the last call to the store's age, and yield the values for `EXPIRED`.

    Time that the uptime does not bear out counts only from the next call, so a start with a wrong clock erases nothing.
    """
    now, period, (boot, seconds) = time.time(), days(db) * DAY, uptime()
    query = "SELECT age, ? - COALESCE(clock, ?), CASE boot WHEN ? THEN ? - uptime ELSE 0 END FROM retention"
    age, passed, seen = db.execute(query, (now, now, boot, seconds)).fetchall()[0]
    age += max(seen, 0)
    yield {"age": age, "period": period, "now": now}
    age += min(max(passed - seen, 0), UNSEEN_SHARE * (period if period < math.inf else KEEP_DAYS * DAY))
    db.execute("UPDATE retention SET age = ?, clock = ?, boot = ?, uptime = ?", (age, now, boot, seconds))
