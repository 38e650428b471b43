"""The decision over time: from tracks' observations to visits, each with one verdict and one `left`.

A sighting is a run of a track's observations that are of one person. It ends when one of them disagrees with its sum.
A visit is what is reported, and takes in every sighting of its person until they have been out of sight for a while.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from pyraface.edge.identity.calibration import Profiles
from pyraface.edge.identity.matching import CLEARLY, Evidence, Matcher
from pyraface.edge.identity.template import Template
from pyraface.edge.tracking.sequential import Sum
from pyraface.edge.tracking.tracks import Track
from pyraface.edge.vision.cutouts import Observation
from pyraface.edge.vision.quality import turn

# In seconds.
PATIENCE = 2.0  # out of sight before a visit ends
WAIT, LONG_WAIT = 1.0, 3.0  # before `unknown`: for any face, and for one that may yet get a name
MOMENT = 0.2  # for which a track may go on under its last person's sighting before it is observed again


@dataclass(eq=False)
class Visit:
    number: int
    name: str | None
    began: float
    sighting: "Sighting"  # the last that was surely of its person
    last: "Sighting"  # the last that it took in
    id: str = field(default_factory=lambda: os.urandom(16).hex())


@dataclass(eq=False)
class Sighting:
    number: int
    track: Track
    began: float
    seen: float
    best: Observation
    profile: Profiles  # of the sum, which once it is named takes only views that prove the name
    sum: Sum
    evidence: Evidence = Evidence()  # noqa: RUF009
    name: str | None = None
    visit: Visit | None = None

    @property
    def real(self) -> bool:
        return self.track.real and self.seen - self.began > MOMENT / 2


class Report(NamedTuple):
    kind: str
    visit: Visit


class Visits:
    """Give it each frame's tracks, then their observations, and then let it decide."""

    def __init__(self) -> None:
        self.sightings: dict[int, Sighting] = {}  # by track
        self.open: list[Visit] = []
        self.reports: list[Report] = []
        self._over: list[Sighting] = []  # those that a later one has followed on their track
        self._numbers = count(1)
        self._now, self._people = 0.0, -1

    def see(self, tracks: Iterable[Track], now: float) -> None:
        last, self._now = self._now, now
        for track in tracks:
            if sighting := self.sightings.get(track.id):
                if sighting.name and sighting.seen < last:  # after a gap, a name must be earned again
                    self._over.append(self.sightings.pop(track.id))
                    continue
                sighting.track, sighting.seen = track, now
                if sighting.visit:
                    sighting.visit.last = sighting

    def observe(self, track: Track, observation: Observation, matcher: Matcher) -> bool:
        """Returns whether the next frame is wanted too, since it may settle a name."""
        probe = matcher.calibration.profiles([Template.of([observation.vector])])
        alone, sighting = matcher.weigh(probe), self.sightings.get(track.id)
        if sighting and sighting.name and alone.name == sighting.name and not observation.problem:
            sighting.sum, sighting.evidence = sighting.sum.added(observation.vector, kept=1), alone
            sighting.profile = matcher.calibration.profiles([sighting.sum.template])
            sighting.best = max(sighting.best, observation, key=_merit)
            return False
        # A name stays only on clear evidence that the face is the same; a nameless sum goes on without any against.
        if sighting and sighting.name and not alone.name and _same(probe, sighting, matcher) > CLEARLY:
            return False
        needed = CLEARLY if alone.name else -CLEARLY  # a view that earns a name must not lend it to another's sum
        if not sighting or sighting.name or (not observation.problem and _same(probe, sighting, matcher) < needed):
            sighting = self._begin(track, observation, probe)
        sighting.sum = sighting.sum.added(observation.vector)
        sighting.best = max(sighting.best, observation, key=_merit)
        sighting.profile = matcher.calibration.profiles([sighting.sum.template])
        sighting.evidence = evidence = matcher.weigh(sighting.profile, sighting.sum.share)
        if evidence.name and evidence.name == alone.nearest and not observation.problem and sighting.sum.share:
            self._name(sighting, observation)
        elif sighting.visit and sighting.visit.name:
            self._place(sighting, matcher)
        return not sighting.name and (sighting.sum.observations < 3 or bool(alone.name and not observation.problem))

    def decide(self, matcher: Matcher, ending: bool = False) -> None:
        """Report the faces that have had their time, and end the visits that are over; with `ending`, all."""
        for sighting in self._all():
            if not sighting.visit and sighting.real and (ending or self._has_had_its_time(sighting, matcher)):
                self._place(sighting, matcher)
        self._keep([] if ending else [s for s in self._all() if self._now - s.seen <= PATIENCE])
        for visit in list(self.open):
            if ending or (self._now - visit.last.seen > PATIENCE and not self._awaited(visit, matcher)):
                self._end(visit)

    def _has_had_its_time(self, sighting: Sighting, matcher: Matcher) -> bool:
        """Longer where the face is unusable, or comes halfway to a name on the scale of log rates."""
        promising = sighting.best.problem or sighting.evidence.chance < matcher.rate**0.5
        if sighting.seen - sighting.began >= (LONG_WAIT if promising else WAIT):
            return True
        return self._now - sighting.seen > PATIENCE or bool(self.sightings.get(sighting.track.id, sighting).visit)

    def _begin(self, track: Track, view: Observation, profile: Profiles) -> Sighting:
        sighting = Sighting(next(self._numbers), track, self._now, self._now, view, profile, Sum())
        if last := self.sightings.get(track.id):
            if not last.name:  # starting again must not give a stranger the whole rate again
                sighting.sum = Sum(trials=last.sum.trials + 1)
            if last.visit or last.seen - last.began > 2 * MOMENT:
                self._over.append(last)
            else:  # too short to be anyone
                sighting.began = last.began
        self.sightings[track.id] = sighting
        return sighting

    def _all(self) -> list[Sighting]:
        return [*self._over, *self.sightings.values()]

    def _keep(self, kept: list[Sighting]) -> None:
        self._over = [sighting for sighting in self._over if sighting in kept]
        self.sightings = {track: sighting for track, sighting in self.sightings.items() if sighting in kept}

    def _awaited(self, visit: Visit, matcher: Matcher) -> bool:
        """Whether a face that came in time, and is still undecided, may turn out to be this visit's."""
        undecided = (s for s in self._all() if not s.visit and self._now - s.began < LONG_WAIT + PATIENCE)
        undecided = (s for s in undecided if s.began - visit.last.seen <= PATIENCE)
        return any(
            visit not in self._beside(s) and _same(s.profile, visit.sighting, matcher) > -CLEARLY for s in undecided
        )

    def _beside(self, sighting: Sighting) -> list[Visit | None]:
        """The visits that were in view at the same time, and so are of other people."""
        others = (other for other in self._all() if other is not sighting)
        return [o.visit for o in others if min(o.seen, sighting.seen) - max(o.began, sighting.began) > MOMENT]

    def _name(self, sighting: Sighting, proof: Observation) -> None:
        earlier, sighting.visit = sighting.visit, None
        if earlier and not earlier.name and earlier.last is sighting:  # reported as a stranger before this view
            self._end(earlier)
        sighting.name, sighting.best = sighting.evidence.name, proof
        self._enter(sighting, next((visit for visit in self.open if visit.name == sighting.name), None))

    def _place(self, sighting: Sighting, matcher: Matcher) -> None:
        """A face without a name is a poor view of someone who is reported already, or else a new stranger."""
        beside = self._beside(sighting)
        ratios = {v: _same(sighting.profile, v.sighting, matcher) for v in self.open if v not in beside}
        for visit in ratios:  # it takes clear evidence to leave a visit, or to make a stranger of an unusable glimpse
            brief = sighting.best.problem and sighting.seen - sighting.began < LONG_WAIT
            ratios[visit] += CLEARLY if brief or visit is sighting.visit else 0
        self._enter(
            sighting, max((visit for visit in ratios if ratios[visit] > 0), key=ratios.__getitem__, default=None)
        )

    def _enter(self, sighting: Sighting, visit: Visit | None) -> None:
        if visit is None:
            visit = Visit(sighting.number, sighting.name, sighting.began, sighting, sighting)
            self.open.append(visit)
            self.reports.append(Report("recognized" if sighting.name else "unknown", visit))
        if sighting.visit and sighting.visit.last is sighting:
            sighting.visit.last = sighting.visit.sighting
        sighting.visit, visit.last = visit, max(sighting, visit.last, key=lambda one: one.seen)
        if sighting.name == visit.name:
            visit.sighting = sighting

    def _end(self, visit: Visit) -> None:
        self.open.remove(visit)
        for sighting in list(self.sightings.values()):
            if sighting.visit is visit and sighting.seen == self._now:  # the face is still there, and starts again
                self._begin(sighting.track, sighting.best, sighting.profile)
        self._keep([sighting for sighting in self._all() if sighting.visit is not visit])
        self.reports.append(Report("left", visit))

    def follow_changes(self, matcher: Matcher) -> bool:
        """A visit ends if its person was renamed, removed or disowned. A threshold that has only risen ends none."""
        if changed := self._people != matcher.version:
            self._people = matcher.version
            for visit in list(self.open):
                if visit.name and matcher.weigh(visit.sighting.profile, share=100).name != visit.name:
                    self._end(visit)
        return changed


def _same(probe: Profiles, sighting: Sighting, matcher: Matcher) -> float:
    """The log ratio of the probe being the sighting's person. Being unlike their enrolled photos counts against."""
    ratio = matcher.calibration.compare(probe, sighting.profile).log_ratio(one_visit=True).item()
    return ratio + (min(matcher.log_ratio(probe, sighting.name), 0) if sighting.name else 0)


def _merit(view: Observation) -> tuple[bool, float]:
    return not view.problem, float(view.vector @ view.vector) * view.detection.box.size * (1 - turn(view.detection))
