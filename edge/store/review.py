"""What recent visits have to offer: strangers to name, near misses, and faces that would make good photos."""

import math
from typing import NamedTuple

import numpy as np

from pyraface.edge.identity.grouping import Group, group
from pyraface.edge.identity.matching import CLEARLY
from pyraface.edge.identity.template import singly
from pyraface.edge.store.faces import RECENT, Faces
from pyraface.edge.store.history import Filter, History
from pyraface.edge.store.roster import Roster
from pyraface.edge.store.visits import Record, Visits

OFFERED_PEOPLE, THEIR_VISITS = 24, 20  # new photos are sought for those seen last, in their last visits


class Offer(NamedTuple):
    visits: list[Record]  # of one face, the newest first
    name: str | None  # whose it seems to be


class Review:
    """It changes nothing in the gallery."""

    def __init__(self, roster: Roster, visits: Visits) -> None:
        self.roster, self._faces, self._history = roster, Faces(roster, visits), History(visits)
        self._grouped: tuple[list[tuple[str, int | None]], list[Group]] = ([], [])

    def strangers(self) -> list[Offer]:
        """The visits without a name, by face, the most frequent first."""
        faces, matcher = self._faces.recent(None), self.roster.matcher()
        visits, pictures = list(faces), [(visit.key, visit.picture) for visit in faces]
        if pictures != self._grouped[0]:
            prior = -math.log(max(len(visits), 1)) - CLEARLY  # a group is named at once, so it must be clearly one face
            cameras = [visit.camera for visit in visits]  # at one camera, different people share its light
            self._grouped = pictures, group(singly(faces.values()), cameras, matcher.calibration, prior)
        offers = []
        for one in self._grouped[1]:
            members = [visits[index] for index in one.members]
            answered = any(visit.corrected or visit.declined for visit in members)
            offers.append(Offer(members, None if answered else matcher.likeliest(one.template)))
        return sorted(offers, key=lambda offer: -len(offer.visits))

    def new_photos(self) -> list[Offer]:
        """For each person, the clearest recent visit that is no view of the same kind as a photo of theirs."""
        named = self._history.page(Filter(kind="recognized"), RECENT)
        names = list(dict.fromkeys(visit.name for visit in named if visit.name))[:OFFERED_PEOPLE]
        return [Offer([visit], name) for name in names if (visit := self._new_photo(name))]

    def _new_photo(self, name: str) -> Record | None:
        faces, photos = self._faces.recent(name, THEIR_VISITS), list(self.roster.vectors(name).values())
        if not (faces and photos):
            return None
        matcher = self.roster.matcher()
        known = photos + [vector for visit, vector in faces.items() if visit.declined]
        compared = matcher.calibration.between(singly(faces.values()), singly(known))
        novel = (compared.log_ratio() - compared.log_ratio(one_visit=True)).min(1) > 0
        offered = (v for v, new in zip(faces, novel) if new and not v.declined and matcher.match(faces[v]).name == name)
        return max(offered, key=lambda visit: float(np.linalg.norm(faces[visit])), default=None)
