"""The vectors of visits' thumbnails. Each is made when it is first needed, and kept beside its thumbnail."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.names import name_key
from pyraface.edge.store.roster import Roster
from pyraface.edge.store.visits import BY_KEY, Record, Visits

RECENT = 1000  # visits


class Faces:
    def __init__(self, roster: Roster, visits: Visits) -> None:
        self.roster, self.visits = roster, visits

    def of(self, visits: Iterable[Record]) -> dict[Record, np.ndarray]:
        """Without the visits that have no thumbnail, or one that the model has no vector for."""
        query, embedder = "SELECT vector FROM thumbnails WHERE visit = ? AND embedder = ?", self.roster.embedder
        with self.visits.database.reading() as db:
            stored = {visit: db.execute(query, (visit.row, embedder)).fetchall() for visit in visits}
        vectors, made = {}, []
        for visit, rows in stored.items():
            if rows:
                vectors[visit] = np.frombuffer(rows[0][0], "<f4")
            elif (crop := self.visits.thumbnail(visit.key)) is not None:
                vectors[visit] = self.roster.model.embed_steadily(crop).astype("<f4")
                made.append((embedder, vectors[visit].tobytes(), visit.key, visit.picture))
        if made:
            update = f"UPDATE thumbnails SET embedder = ?, vector = ? WHERE {BY_KEY} AND length(jpeg) = ?"
            with suppress(PyrafaceError), self.visits.database.writing() as db:  # read-only, full or busy
                db.executemany(update, made)
        return {visit: vector for visit, vector in vectors.items() if vector.any()}

    def recent(self, name: str | None, most: int = RECENT) -> dict[Record, np.ndarray]:
        """The last visits of a person, or with None of strangers, whose faces are fit to enrol. The newest first."""
        clauses = """WHERE person IS (SELECT id FROM people WHERE key = ?1) AND (person IS NULL) = (?1 IS NULL)
                     AND visit IS NOT NULL AND problem IS NULL ORDER BY began DESC LIMIT ?2"""
        visits = self.visits.select(clauses, name and name_key(name), most)
        return self.of(visit for visit in visits if visit.enrollable)
