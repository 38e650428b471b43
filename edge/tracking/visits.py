"""The decision over time: from tracks' observations to visits, each with one verdict and one `left`.

A sighting ends when an observation disagrees with its sum.
A visit is what is reported, and takes in every sighting of its person until they have been out of sight for a while.
A person and a picture of them are never one visit, and each sighting must show for itself which it is.
"""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from pyraface.edge.identity.calibration import Calibration, Profiles
from pyraface.edge.identity.matching import CLEARLY, Matcher
from pyraface.edge.identity.template import Template
from pyraface.edge.tracking.fixtures import Fixtures
from pyraface.edge.tracking.life import Life
from pyraface.edge.tracking.sequential import Sum
from pyraface.edge.tracking.sightings import Sighting, Visit
from pyraface.edge.tracking.tracks import Track
from pyraface.edge.vision.cutouts import Observation

# In seconds.
PATIENCE = 2.0  # out of sight before a visit ends
WAIT, LONG_WAIT = 1.0, 3.0  # before `unknown`: for any face, and for one that may yet get a name
HOLD = 0.32  # from a face's first frame, for which a name waits though no sign of life is likely
MOMENT = 0.2  # for which a track may go on under its last person's sighting before it is observed again


class Report(NamedTuple):
    kind: str
    visit: Visit


class Visits:
    """Give it each frame's tracks, then their observations, and then let it decide."""

    def __init__(self, liveness: bool = False) -> None:
        """With `liveness`, each sighting's `life` is given views too, and a name waits for it."""
        self._liveness = liveness
        self.sightings: dict[int, Sighting] = {}  # by track
        self.open: list[Visit] = []
        self.reports: list[Report] = []
        self._over: list[Sighting] = []  # those that a later one has followed on their track
        self._numbers, self._fixtures = count(1), Fixtures()
        self._now, self._people = 0.0, -1

    @property
    def visited(self) -> bool:
        """Whether a face other than a fixture's is in view, or a visit has yet to end."""
        return bool(self.open) or not all(map(self._is_fixed, self.sightings.values()))

    def see(self, tracks: Iterable[Track], now: float) -> None:
        last, self._now = self._now, now
        for track in tracks:
            if sighting := self.sightings.get(track.id):
                if self._is_over(sighting, missed=sighting.seen < last):
                    self._over.append(self.sightings.pop(track.id))
                    continue
                for exact, seems in ((True, sighting.life.motionless), (False, sighting.life.odds < 0)):
                    if seems and sighting.seen == last:
                        self._fixtures.note(track.detection.box, exact, now - last, now)
                sighting.track, sighting.seen = track, now
                if sighting.visit:
                    sighting.visit.last = sighting

    def observe(self, track: Track, observation: Observation, matcher: Matcher) -> bool:
        """Returns whether the next frame is wanted too, since it may settle a name."""
        probe = matcher.calibration.profiles([Template.of([observation.vector])])
        alone, sighting = matcher.weigh(probe), self.sightings.get(track.id)
        if sighting and sighting.name and alone.name == sighting.name and not observation.problem:
            sighting.add(observation)
            sighting.evidence = alone
            return False
        # A name stays only on clear evidence that the face is the same; a nameless sum goes on without any against.
        if sighting and sighting.name and not alone.name and _same(probe, sighting, matcher) > CLEARLY:
            return False
        needed = CLEARLY if alone.name else -CLEARLY  # a view that earns a name must not lend it to another's sum
        if not sighting or sighting.name or (not observation.problem and _same(probe, sighting, matcher) < needed):
            sighting = self._begin(track, observation, probe, matcher.calibration)
        sighting.add(observation)
        if not (share := sighting.sum.share):  # its first view, which is never tested alone
            sighting.profile = probe
        sighting.evidence = evidence = matcher.weigh(sighting.profile, share) if share else alone._replace(name=None)
        if evidence.name and evidence.name == alone.nearest and not observation.problem:
            self._name(sighting, observation)
        elif sighting.visit and sighting.visit.name:
            self._place(sighting, matcher)
        return not sighting.name and (sighting.sum.observations < 3 or bool(alone.name and not observation.problem))

    def decide(self, matcher: Matcher, ending: bool = False) -> None:
        """Report the faces that have had their time, and end the visits that are over; with `ending`, all."""
        for sighting in sorted(self._all(), key=lambda one: bool(one.best.problem)):  # a poor view may join a good one
            if (visit := sighting.visit) and sighting.life.live and visit.live is None and sighting.name == visit.name:
                visit.live = True
                self.reports += [Report("live", visit)] if visit.name else []
            elif not visit and self._is_news(sighting) and (ending or self._has_had_its_time(sighting, matcher)):
                self._place(sighting, matcher)
        self._drop([s for s in self._all() if ending or self._now - s.seen > PATIENCE])
        for visit in list(self.open):
            if ending or (self._now - visit.last.seen > PATIENCE and not self._awaited(visit, matcher)):
                self._end(visit)

    def _is_over(self, sighting: Sighting, missed: bool) -> bool:
        """After a gap, a name and life must be earned again. A fixture's visit ends, and so does one that was wrong."""
        if (visit := sighting.visit) and not visit.suits(sighting.life):
            visit.exposed = visit.live is None
            return True
        fixture = visit and not visit.live and self._is_fixed(sighting)
        return bool(fixture or (missed and (sighting.name or sighting.life.alive)))

    def _is_news(self, sighting: Sighting) -> bool:
        """Not a glimpse of no one, or a picture that is always there."""
        someone = sighting.name or (sighting.track.real and sighting.seconds > MOMENT / 2)
        return bool(someone) and not self._is_fixed(sighting)

    def _is_fixed(self, sighting: Sighting) -> bool:
        life, places = sighting.life, (sighting.entry, sighting.track.detection.box)
        return not life.alive and self._fixtures.hold(places, self._now, screens=life.odds < 0)

    def _has_had_its_time(self, sighting: Sighting, matcher: Matcher) -> bool:
        """Longer where the face may be a picture, is unusable, or comes halfway to a name on the scale of log rates."""
        life, promising = sighting.life, sighting.best.problem or sighting.evidence.chance < matcher.rate**0.5
        if sighting.name and life.odds >= 0:
            wait = 0 if life.live or not self._liveness else WAIT if life.promising else HOLD
        else:
            wait = LONG_WAIT if (promising and not sighting.name) or (life.odds < 0 and life.live is None) else WAIT
        if sighting.seconds >= wait and (life.views > 1 or not self._liveness):
            return True
        return self._now - sighting.seen > PATIENCE or bool(self.sightings.get(sighting.track.id, sighting).visit)

    def _begin(self, track: Track, view: Observation, profile: Profiles, calibration: Calibration) -> Sighting:
        sighting = Sighting(next(self._numbers), track, self._now, self._now, view, track.detection.box, calibration)
        sighting.profile = profile
        if last := self.sightings.get(track.id):
            sighting.entry = last.entry
            if not last.name:  # starting again must not give a stranger the whole rate again
                sighting.sum = Sum(trials=last.sum.trials + 1)
            if last.visit or last.name or last.seconds > 2 * MOMENT:
                self._over.append(last)
            else:  # too short to be anyone
                sighting.began = last.began
        self.sightings[track.id] = sighting
        return sighting

    def _all(self) -> list[Sighting]:
        return [*self._over, *self.sightings.values()]

    def _drop(self, gone: list[Sighting]) -> None:
        if gone:
            self._over = [sighting for sighting in self._over if sighting not in gone]
            self.sightings = {track: sighting for track, sighting in self.sightings.items() if sighting not in gone}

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
        sighting.name, sighting.best, earlier = sighting.evidence.name, proof, sighting.visit
        if earlier and earlier.spoof:
            earlier.name = earlier.name or sighting.name
        elif earlier and earlier.name != sighting.name:
            sighting.visit = None
            if not earlier.name and earlier.last is sighting:  # reported as a stranger before this view
                self._end(earlier)
                sighting.life = Life()
        elif earlier:
            self._enter(sighting, earlier)

    def _place(self, sighting: Sighting, matcher: Matcher) -> None:
        """A face without a name is a poor view of someone who is reported already, or else a new stranger."""
        glimpse = sighting.seconds < HOLD and not sighting.life.alive  # too short to tell which it is
        suited = sorted((v for v in self.open if glimpse or v.suits(sighting.life)), key=lambda v: not v.spoof)
        beside = self._beside(sighting)
        if sighting.name:  # a reflection is of the same visit, but nobody is the picture that hangs beside them
            own = (v for v in suited if v.name == sighting.name and not (v.spoof and v in beside))
            return self._enter(sighting, next(own, None))
        ratios = {v: _same(sighting.profile, v.sighting, matcher) for v in suited if v not in beside}
        for visit in ratios:  # it takes clear evidence to leave a visit, or to make a stranger of an unusable glimpse
            brief = sighting.best.problem and sighting.seconds < LONG_WAIT
            ratios[visit] += CLEARLY if brief or visit is sighting.visit else 0
        self._enter(
            sighting, max((visit for visit in ratios if ratios[visit] > 0), key=ratios.__getitem__, default=None)
        )

    def _enter(self, sighting: Sighting, visit: Visit | None) -> None:
        if visit is None:
            visit = Visit(sighting.number, sighting.name, sighting.life.live, sighting.began, sighting, sighting)
            self.open.append(visit)
            self.reports.append(Report(visit.verdict, visit))
        if sighting.visit and sighting.visit.last is sighting:
            sighting.visit.last = sighting.visit.sighting
        sighting.visit, visit.last = visit, max(sighting, visit.last, key=lambda one: one.seen)
        if sighting.name == visit.name:
            visit.sighting, visit.exposed = sighting, False

    def _end(self, visit: Visit) -> None:
        self.open.remove(visit)
        for sighting in list(self.sightings.values()):
            if sighting.visit is visit and sighting.seen == self._now:  # the face is still there, and starts again
                self._begin(sighting.track, sighting.best, sighting.profile, sighting.calibration)
        self._drop([sighting for sighting in self._all() if sighting.visit is visit])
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
