"""One stream, from frames to faces and events. It embeds a face only as often as the decision needs."""

import math
import time
from collections.abc import Callable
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
from pyraface.edge.vision.cutouts import cut_out
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.motion import SAME, texture
from pyraface.edge.vision.zoned import Zoned

LEAST_RATE = 20  # ticks a second. A frame is one tick, or in a slower stream several
# In ticks.
RETRY, RECHECK = 4, 5  # between observations of a face without a name, and of one with
GLANCE, REGARD = 2, 15  # between looks for signs of life, while those are in doubt and afterwards
STALE = 30  # between embeddings of a face whose picture stays the same


class Latest(NamedTuple):
    """A track's last observation, and when it needs another."""

    embedding: np.ndarray
    problem: str | None
    texture: np.ndarray
    due: int
    stale: int  # until this tick, the same texture stands for the same vector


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

    @property
    def visited(self) -> bool:
        return self._visits.visited

    def update(self, picture: "Picture | Raster", now: float | None = None) -> list[Face]:
        """Take the next frame. `now` is its time in seconds; without it, frames are a thirtieth apart."""
        picture = as_photo(picture)
        self.frame += 1
        timed, now = now is not None, self.frame / 30 if now is None else now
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
        cutout, latest, hurried = cut_out(picture, track.detection), self._latest.get(track.id), False
        view, known = texture(cutout.crop), track.id in self._visits.sightings and not cutout.problem
        if not (known and latest and self._tick < latest.stale and view @ latest.texture > SAME):
            observation = self.model.observe(cutout)
            hurried = self._visits.observe(track, observation, self._matcher)
            stale = 0 if hurried or cutout.problem else self._tick + STALE
            latest = Latest(unit(observation.vector), observation.problem, view, 0, stale)
        if self._visits.sightings[track.id].name:  # it need only stay the same face, and a better view gains nothing
            self._latest[track.id] = latest._replace(due=self._tick + RECHECK, texture=view)
        else:
            self._latest[track.id] = latest._replace(due=self._tick + (1 if hurried else RETRY))

    def _look_for_life(self, track: Track, picture: Raster) -> None:
        sighting = self._visits.sightings[track.id]
        life, was_live = sighting.life, sighting.life.live
        if track.jumped or self._tick - life.tick >= (REGARD if life.settled else GLANCE):
            view = self.model.surroundings(picture, track.detection.box, life.wants_wider)
            life.add(view, self._tick, self.now, usable=not self._latest[track.id].problem)
            if life.live and not was_live and sighting.name:  # the life must be that of the face that has the name
                self._observe(track, picture)

    def _report(self, ending: bool = False) -> None:
        self._visits.decide(self._matcher, ending)
        self.events = list(map(self._event, sorted(self._visits.reports, key=lambda report: report.visit.began)))
        self._visits.reports.clear()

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
        return Face(box, track.detection.landmarks, name, score, latest.embedding, latest.problem, number, live)
