"""Visits as someone browses them: the newest first, filtered, a page at a time. Every query runs along an index."""

from typing import NamedTuple

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.names import name_key
from pyraface.edge.store.visits import MANUAL, Record, Visits

KINDS = {  # as a visit stands now, after any correction
    "recognized": "person IS NOT NULL",
    "unknown": "person IS NULL AND kind != 'spoof'",
    "spoof": "+person IS NULL AND kind = 'spoof'",
}


class Filter(NamedTuple):
    """An empty field lets every visit through."""

    person: str = ""
    camera: str = ""
    kind: str = ""


class History:
    def __init__(self, visits: Visits) -> None:
        self.visits = visits

    def page(self, only: Filter, size: int, before: tuple[float, int] | None = None) -> list[Record]:
        """`before` is the `began` and `row` of the last visit of the page before."""
        if only.kind and only.kind not in KINDS:
            raise PyrafaceError(f"there is no kind of visit {only.kind[:20]!r}; choose from {', '.join(KINDS)}")
        conditions: dict[str, tuple[object, ...]] = {"kind != ?": (MANUAL,)}
        if only.person:
            shown = "resembles" if only.kind == "spoof" else "person"
            conditions[f"{shown} = (SELECT id FROM people WHERE key = ?)"] = (name_key(only.person),)
        if only.camera:
            conditions["camera = ?"] = (only.camera,)
        if only.kind:
            conditions[KINDS[only.kind]] = ()
        if before:
            conditions["(began, v.id) < (?, ?)"] = before
        clauses = f"WHERE {' AND '.join(conditions)} ORDER BY began DESC, v.id DESC LIMIT ?"
        return self.visits.select(clauses, *(value for some in conditions.values() for value in some), size)

    def cameras(self) -> list[str]:
        """Every camera that has a visit, found by stepping from one name to the next."""
        query = """WITH RECURSIVE seen(name) AS (SELECT MIN(camera) FROM visits UNION ALL
                   SELECT (SELECT MIN(camera) FROM visits WHERE camera > name) FROM seen WHERE name IS NOT NULL)
                   SELECT name FROM seen WHERE name IS NOT NULL"""
        with self.visits.database.reading() as db:
            return [name for (name,) in db.execute(query)]

    def kinds(self) -> list[str]:
        """Those of which there is a visit."""
        return [kind for kind in KINDS if self.page(Filter(kind=kind), 1)]

    def erase(self, pictures_only: bool = False) -> None:
        with self.visits.database.writing() as db:
            db.execute("DELETE FROM thumbnails" if pictures_only else "DELETE FROM visits")
        self.visits.database.scrub()
