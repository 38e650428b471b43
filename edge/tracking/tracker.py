"""One stream, from frames to faces and events. It embeds a face only as often as the decision needs."""

import math
import time
from collections.abc import Callable
from copy import copy
from datetime import datetime, timezone
from typing import NamedTuple

import numpy as np

from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.identity.matching import Matcher
from pyraface.edge.media.pictures import Picture, as_photo
from pyraface.edge.media.rasters import Raster
from pyraface.edge.media.zones import Zone
from pyraface.edge.results import Event, Face
from pyraface.edge.tracking.tracks import SWEEP, Track, Tracks
from pyraface.edge.tracking.visits import PATIENCE, Report, Visits
from pyraface.edge.vectors import unit
from pyraface.edge.vision.cutouts import Observation, cut_out
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.quality import problem_with
from pyraface.edge.vision.textures import SAME, texture
from pyraface.edge.vision.zoned import Zoned

LEAST_RATE = 20  # ticks a second. A frame is one tick, or in a slower stream several
# In ticks.
RETRY, RECHECK = 4, 5  # between observations of a face without a name, and of one with
GLANCE, REGARD = 2, 15  # between looks for signs of life, while those are in doubt and afterwards
STALE = 30  # between embeddings of a face whose picture stays the same


class Latest(NamedTuple):
    """A track's last observation, and when it needs another."""

    observation: Observation
    embedding: np.ndarray
    texture: np.ndarray
    due: int
    stale: int  # until this tick, the same texture stands for the same vector

    def stands_for(self, view: np.ndarray, tick: int) -> bool:
        return tick < self.stale and float(view @ self.texture) > SAME

    def renewed(self, view: np.ndarray, tick: int) -> "Latest":
        """A named face need only stay the same face, so each view is compared with the one before it."""
        return self._replace(texture=view, due=tick + RECHECK)


class Tracker:
    """`events` holds those of the last call. `people` gives the matcher as it is now, and must not wait."""

    def __init__(
        self,
        model: Model,
        people: Callable[[], Matcher],
        min_face: float = MIN_FACE,
        zone: Zone | None = None,
        liveness: bool = True,
    ) -> None:
        self.model, self._people, self.min_face, self._zone = model, people, min_face, zone
        self.liveness = liveness
        self.events: list[Event] = []
        self.frame, self.now, self._step, self._tick = -1, 0.0, math.inf, -1
        self._tracks: Tracks | None = None  # made at the first frame, so that the detector loads only for a stream
        self._visits, self._matcher = Visits(liveness), people()
        self._latest: dict[int, Latest] = {}
        self._origin: float | None = None  # the stream's time zero, on the monotonic clock
        self._set_back = 0.0  # how far its time has gone back, as when a file is looped

    @property
    def visited(self) -> bool:
        return self._visits.visited

    def update(self, picture: "Picture | Raster", now: float | None = None) -> list[Face]:
        """Take the next frame. `now` is its time in seconds; without it, frames are a thirtieth apart."""
        picture = as_photo(picture)
        self.frame += 1
        timed, now = now is not None, self.frame / 30 if now is None else now
        if self.frame:
            self._set_back = max(self._set_back, self.now - now)
        now += self._set_back
        step = now - self.now if self.frame else math.inf
        if step > max(PATIENCE, 3 * self._step):  # a gap in the stream, and not just a slow one
            self._visits.decide(self._matcher, ending=True)
        self._tick += round(min(max(1, step * LEAST_RATE), SWEEP)) if self.frame else 1
        self.now, self._step = now, step
        if self._origin is None or not timed:
            self._origin = time.monotonic() - now
        if self._tracks is None:
            detector = self.model.detector
            self._tracks = Tracks(Zoned(detector, self._zone) if self._zone else detector, self.min_face)
        due = {track for track, latest in self._latest.items() if self._tick >= latest.due}
        tracks = self._tracks.update(picture, self._tick, due)
        self._visits.see(tracks, now)
        if wanted := [t for t in tracks if t.jumped or t.id in due or t.id not in self._visits.sightings]:
            self._matcher = self._people()
            if self._visits.follow_changes(self._matcher):
                self._latest, wanted = {}, tracks
            for track in wanted:
                self._observe(track, picture)
        self._latest = {track.id: self._latest[track.id] for track in tracks}
        for track in tracks if self.liveness else ():
            self._look_for_life(track, picture)
        self._report()
        return [self._face(track) for track in tracks]

    def finish(self) -> list[Event]:
        """End every visit, as the stream has ended."""
        self._report(ending=True)
        self._tracks = self._origin = None
        return self.events

    def _observe(self, track: Track, picture: Raster) -> None:
        latest, sighting, hurried = self._latest.get(track.id), self._visits.sightings.get(track.id), False
        view, problem = texture(picture, track.detection), problem_with(track.detection, picture)
        if problem or not (sighting and latest and latest.stands_for(view, self._tick)):
            observation = self.model.observe(cut_out(picture, track.detection))
            hurried = self._visits.observe(track, observation, self._matcher)
            again = problem or (hurried and self._visits.sightings[track.id].sum.observations > 1)
            latest = Latest(observation, unit(observation.vector), view, 0, 0 if again else self._tick + STALE)
        elif sighting.sum.observations == 1:  # a second frame bears the first out, and would give the same vector
            hurried = self._visits.observe(track, latest.observation, self._matcher)
            latest = latest._replace(texture=view, stale=0 if hurried else latest.stale)
        if self._visits.sightings[track.id].name:
            self._latest[track.id] = latest.renewed(view, self._tick)
        else:
            self._latest[track.id] = latest._replace(due=self._tick + (1 if hurried else RETRY))

    def _look_for_life(self, track: Track, picture: Raster) -> None:
        sighting = self._visits.sightings[track.id]
        life = sighting.life
        if track.jumped or self._tick - life.tick >= (REGARD if life.settled else GLANCE):
            before, view = copy(life), self.model.surroundings(picture, track.detection.box, life.wants_wider)
            life.add(view, self._tick, self.now, usable=not self._latest[track.id].observation.problem)
            if sighting.name and (before.is_surprised_by(view) or (life.live and not before.live)):
                self._observe(track, picture)
                if self._visits.sightings[track.id] is not sighting:  # the look was of another face
                    sighting.life = before

    def _report(self, ending: bool = False) -> None:
        self._visits.decide(self._matcher, ending)
        self.events = []
        if reports := self._visits.reports:
            self.events += map(self._event, sorted(reports, key=lambda report: report.visit.began))
            reports.clear()

    def _event(self, report: Report) -> Event:
        kind, visit = report
        assert self._tracks and self._origin is not None
        zero = time.time() - time.monotonic() + self._origin  # anew each time, in case the clock has been set
        began, seen = (datetime.fromtimestamp(zero + at, timezone.utc) for at in (visit.began, visit.last.seen))
        box, view = visit.last.track.detection.box.clipped(*self._tracks.size), visit.sighting.best
        name, resembles = (None, visit.name) if visit.spoof else (visit.name, None)
        live = False if visit.exposed and not visit.live else visit.live
        told = (kind, name, visit.sighting.evidence.score, visit.number, self.frame, box, None, view.crop, view.problem)
        return Event(*told, time=seen, visit=visit.id, began=began, live=live, resembles=resembles)

    def _face(self, track: Track) -> Face:
        assert self._tracks
        sighting, latest = self._visits.sightings[track.id], self._latest[track.id]
        box, number = track.detection.box.clipped(*self._tracks.size), (sighting.visit or sighting).number
        name, live, score = sighting.shown_name, sighting.shown_live, sighting.evidence.score
        problem = latest.observation.problem
        return Face(box, track.detection.landmarks, name, score, latest.embedding, problem, number, live)
