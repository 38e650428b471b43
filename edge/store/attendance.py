"""Visits as rows for a spreadsheet, in local time. Nothing here holds more than a day's names in memory."""

import csv
import heapq
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import groupby
from typing import Any, NamedTuple, TextIO

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.names import name_key
from pyraface.edge.store import retention
from pyraface.edge.store.gallery import ensure_person
from pyraface.edge.store.visits import MANUAL, Record, Visits

COLUMNS = ("name", "arrived", "left", "camera", "score", "live", "resembles")
ABSENT, RECORDED = "absent", "recorded"  # corrections that give no times
ONE_DAY = timedelta(1)


class Day(NamedTuple):
    """One person on one day."""

    name: str
    date: str
    first_seen: str | None = None
    last_seen: str | None = None
    visits: int = 0
    hours: float = 0.0  # from the first sighting to the last
    status: str = ABSENT
    corrected: str | None = None  # what a user has set: the day's `times`, or the `name` of one of its visits


def parse_date(text: str) -> date:
    with suppress(ValueError):
        if 1971 <= (day := datetime.strptime(text, "%Y-%m-%d").date()).year < 3000:
            return day
    raise PyrafaceError(f"{text[:20]!r} is not a usable date; write it as 2027-01-31")


def midnight(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


def local(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(" ", "seconds")


class Attendance:
    """The visits that began from the `first` day to the `last`, in one store or several."""

    def __init__(self, stores: Sequence[Visits], first: date | None = None, last: date | None = None) -> None:
        if first and last and last < first:
            raise PyrafaceError(f"the range ends on {last}, before it begins on {first}; swap the two")
        self.stores, self.first, self.last = stores, first, last

    def each_visit(self) -> Iterator[tuple[Any, ...]]:
        for visit in self._records():
            if visit.kind != MANUAL:
                times = local(visit.began), visit.ended and local(visit.ended)
                live = None if visit.live is None else bool(visit.live)
                yield visit.name, *times, visit.camera, visit.score, live, visit.resembles

    def each_day(self, expected: Collection[str] = ()) -> Iterator[Day]:
        """A row for each person and day that they were seen, and for each day that one of the `expected` was not."""
        keys = {name_key(name): name for name in expected}
        known_from, known_to = self._known()
        seen = groupby(self._records(), lambda visit: date.fromtimestamp(visit.began))
        days = ((day, list(_present(day, visits))) for day, visits in seen)
        calendar: Iterator[tuple[date, list[Day]]] = (
            (known_from + ONE_DAY * number, []) for number in range((known_to - known_from).days + 1)
        )
        for day, parts in groupby(heapq.merge(days, calendar, key=lambda part: part[0]), lambda part: part[0]):
            rows = [row for _, some in parts for row in some]
            if keys and known_from <= day <= known_to:
                rows += [Day(keys[key], day.isoformat()) for key in keys.keys() - {name_key(r.name) for r in rows}]
            yield from sorted(rows, key=lambda row: row.name)

    def _records(self) -> Iterator[Record]:
        start = midnight(self.first) if self.first else -math.inf
        end = midnight(self.last + ONE_DAY) if self.last else math.inf
        return heapq.merge(*(store.between(start, end) for store in self.stores))

    def _known(self) -> tuple[date, date]:
        """The days on which no visit means absence: not those to come, nor those whose visits have expired."""
        today, starts = date.today(), []
        for store in self.stores:
            oldest, days = store.oldest(), store.period()
            whole_from = today - ONE_DAY * (math.floor(days) - 1) if days < math.inf else None
            start = today if oldest is None else date.fromtimestamp(oldest)
            if whole_from and start < whole_from:  # its morning may have expired
                start += ONE_DAY
            starts.append(start)
            if self.first and whole_from:
                starts.append(whole_from)
        return max(min(starts), self.first or date.min), min(today, self.last or today)


def _present(day: date, visits: Iterable[Record]) -> Iterator[Day]:
    people: dict[str, tuple[float, float, int, str | None]] = {}
    manual: dict[str, Record] = {}
    for visit in visits:
        if visit.name and visit.kind == MANUAL:
            manual[visit.name] = visit
        elif visit.name and visit.live != 0:
            first, last, number, corrected = people.get(visit.name, (visit.began, visit.began, 0, None))
            corrected = "name" if visit.corrected else corrected
            people[visit.name] = first, max(last, visit.ended or visit.began), number + 1, corrected
    for name in people.keys() | manual.keys():
        first, last, number, corrected = people.get(name, (0, 0, 0, None))
        if given := manual.get(name):
            if given.ended is None:
                yield Day(name, day.isoformat(), visits=number, corrected="times")
                continue
            first, last, corrected = given.began, given.ended, "times"
        hours = round((last - first) / 3600, 2)
        yield Day(name, day.isoformat(), local(first), local(last), number, hours, "present", corrected)


def correct_day(visits: Visits, name: str, day: date, times: str) -> None:
    """Set a person's day to times such as `09:00-17:30`, to `absent`, or back to what was `recorded`.

    The visits stay as they are. An end before the beginning is on the next day.
    """
    if day > date.today():
        raise PyrafaceError(f"{day} is still to come; correct today or an earlier day")
    if day < date.today() - ONE_DAY * min(visits.period(), 10**5) and times != RECORDED:
        raise PyrafaceError(f"{day} is longer ago than visits are kept; correct a later day")
    began, ended = (midnight(day), None) if times in (ABSENT, RECORDED) else _span(day, times)
    with visits.database.writing() as db:
        person, whole_day = ensure_person(db, name), (midnight(day), midnight(day + ONE_DAY))
        earlier = "DELETE FROM visits WHERE kind = ? AND person = ? AND began >= ? AND began < ?"
        db.execute(earlier, (MANUAL, person, *whole_day))
        if times != RECORDED:
            query = "INSERT INTO visits (key, kind, person, began, ended, corrected, born) VALUES (?, ?, ?, ?, ?, 1, ?)"
            db.execute(query, (os.urandom(16).hex(), MANUAL, person, began, ended, retention.birth(db, began)))


def _span(day: date, times: str) -> tuple[float, float]:
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)-([01]?\d|2[0-3]):([0-5]\d)", times)):
        raise PyrafaceError(f"{times[:20]!r} is not a day's times; write 09:00-17:30, {ABSENT} or {RECORDED}")
    began, ended = (datetime.combine(day, time(int(match[at]), int(match[at + 1]))) for at in (1, 3))
    return began.timestamp(), (ended + ONE_DAY * (ended < began)).timestamp()


def write_csv(rows: Iterable[tuple[Any, ...]], columns: tuple[str, ...], file: TextIO) -> None:
    writer, formula = csv.writer(file), tuple("=+-@\t\r")
    writer.writerow(columns)
    for row in rows:  # a spreadsheet would run a name such as "=1+1"
        writer.writerow(["'" + cell if isinstance(cell, str) and cell.startswith(formula) else cell for cell in row])
