"""Visits as rows for a spreadsheet, in local time. Nothing here holds more than a day's names in memory."""

import csv
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import groupby
from typing import Any, TextIO

from pyraface.edge.store.visits import Record

COLUMNS = ("name", "arrived", "left", "camera", "score")
DAILY_COLUMNS = ("name", "date", "first_seen", "last_seen", "visits")


def each_visit(visits: Iterable[Record]) -> Iterator[tuple[Any, ...]]:
    for visit in visits:
        yield visit.name, _local(visit.began), visit.ended and _local(visit.ended), visit.camera, visit.score


def each_day(visits: Iterable[Record]) -> Iterator[tuple[Any, ...]]:
    """Each named person's first and last sighting of each day, from visits in the order of their beginning."""
    for day, of_day in groupby(visits, lambda visit: date.fromtimestamp(visit.began)):
        people: dict[str, tuple[float, float, int]] = {}
        for visit in of_day:
            if visit.name:
                first, last, number = people.get(visit.name, (visit.began, visit.began, 0))
                people[visit.name] = first, max(last, visit.ended or visit.began), number + 1
        for name, (first, last, number) in sorted(people.items()):
            yield name, day.isoformat(), _local(first), _local(last), number


def write_csv(rows: Iterable[tuple[Any, ...]], columns: tuple[str, ...], file: TextIO) -> None:
    writer, formula = csv.writer(file), tuple("=+-@\t\r")
    writer.writerow(columns)
    for row in rows:  # a spreadsheet would run a name such as "=1+1"
        writer.writerow(["'" + cell if isinstance(cell, str) and cell.startswith(formula) else cell for cell in row])


def _local(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(" ", "seconds")
