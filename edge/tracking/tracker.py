"""Faces through a stream: search where something moved, follow what was found, and name each visit once.

A name is shown only while fresh looks bear it out. When one does not, the face goes on as a new, nameless visit and
the named one waits out of sight. If the face proves to be the same person the two are joined, with no new event.
"""

import time
from collections.abc import Callable
from datetime import datetime, timezone
from itertools import count

import numpy as np

from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.identity.matching import Matcher
from pyraface.edge.results import Event, Face
from pyraface.edge.tracking.visits import Visit
from pyraface.edge.vision.boxes import Detection
from pyraface.edge.vision.cutouts import cut_out
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.motion import SAME, Motion, Patch, texture
from pyraface.edge.vision.quality import CUT, turn

LEAST_RATE = 20  # ticks a second. A frame is one tick, or in a slower stream several
# In ticks.
SEARCH, SWEEP = 4, 32  # between looks for motion, and between searches of the whole frame
RETRY, RECHECK = 4, 5  # between looks at a face without a name, and at one with
STALE = 30  # between embeddings of a reported face whose picture stays the same
PASSING = 5  # a face seen for fewer, and never named, raises no event
# In seconds.
PATIENCE = 2.0  # out of sight before a visit ends
AVERTED = 10.0  # how long a face that cannot be judged may stand in for the one last seen there
DOUBT, LONG_DOUBT = 1.0, 3.0  # of usable looks before `unknown`; the longer for a face that is nearly someone
NEARLY = 0.12
VISIT_CHANCES = 2  # the running mean is judged more than once, so it gets only this share of the rate
UNBROKEN, UNBROKEN_RATE = 0.72, 1e-6  # a cosine, and a rarity, that show a look to be of the face followed so far
ONE_STRANGER = 1e-4  # the rarity of likeness that keeps two views of a stranger in one visit
UNRELATED = 0.05  # looks less alike than this share of different people's are not of one face


class Tracker:
    """One for each stream. `events` holds those of the last call."""

    def __init__(self, model: Model, matcher: Callable[[], Matcher], min_face: float = MIN_FACE) -> None:
        self.model, self._people, self.min_face = model, matcher, min_face
        self.motion = Motion(min_face)
        self.visits: list[Visit] = []
        self.events: list[Event] = []
        self.frame, self.now = -1, 0.0
        self._tick = -1
        self._ids = count(1)
        self._search_at = self._sweep_at = 0
        self._size = (0, 0)
        self._people_version = -1

    def update(self, picture: np.ndarray, now: float | None = None) -> list[Face]:
        """Take the next frame. `now` is its time in seconds; without it, frames are a thirtieth apart."""
        self.frame += 1
        now = self.frame / 30 if now is None else now
        ticks = round(min(max(1, (now - self.now) * LEAST_RATE), SWEEP)) if self.frame else 1
        self.now, self._tick = now, self._tick + ticks
        self.events = []
        if self._size != picture.shape[1::-1]:
            self._size = picture.shape[1::-1]
            self._search_at = self._sweep_at = self._tick
            for visit in self.visits:
                visit.visible = False
        self._follow(picture)
        if self._tick >= self._search_at:
            self._search(picture)
        if not self.visits:
            return []
        for visit in self._in_view():
            visit.seen, visit.frames = self.now, visit.frames + 1
            visit.sure += visit.detection.confidence >= self.model.detector.threshold
            if visit.problem != CUT and visit.detection.box.size >= 0.75 * self.min_face:
                visit.inside += min(ticks, PASSING - 1)  # one frame is never enough
            if visit.parent and self.now - visit.arrived < AVERTED:
                visit.parent.seen = self.now
        if any(self._tick >= visit.due for visit in self._in_view()):
            matcher = self._matcher()
            for visit in self._in_view():
                if self._tick >= visit.due:
                    self._look(visit, picture, matcher)
        for visit in [visit for visit in self.visits if self.now - visit.seen > PATIENCE]:
            self._end(visit)
        return [self._face(visit) for visit in self._in_view()]

    def finish(self) -> list[Event]:
        """End every visit, as the stream has ended."""
        self.events = []
        for visit in sorted(self.visits, key=lambda visit: visit.announced):
            self._end(visit)
        self._size = (0, 0)
        return self.events

    def _in_view(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.visible]

    def _follow(self, picture: np.ndarray) -> None:
        followed: list[Visit] = []
        boxes = [visit.detection.box for visit in self._in_view()]
        for visit in self._in_view():
            if self._tick < visit.due and visit.patch and visit.patch.is_still(picture):
                followed.append(visit)
                continue
            found = self.model.detector.follow(picture, visit.detection, boxes)
            rival = found and next((other for other in followed if other.detection.box.iou(found.box) > 0.4), None)
            if found is None or rival:
                visit.visible = False
                self._sweep_at = min(self._sweep_at, self._tick)
                if rival:  # two paths crossed, and it is not known whose face is left
                    rival.due = self._tick
                continue
            if found.box.iou(visit.detection.box) < 0.5:
                visit.due = self._tick
            visit.detection, visit.patch = found, Patch(picture, found.box)
            followed.append(visit)

    def _search(self, picture: np.ndarray) -> None:
        self._search_at = self._tick + SEARCH
        known = [visit.detection.box for visit in self._in_view()]
        region = self.motion.look(picture, known)
        if self._tick >= self._sweep_at:
            self._sweep_at, region = self._tick + SWEEP, None
        elif region is None:
            return
        for detection in self.model.detector.detect(picture, self.min_face, region, known):
            box = detection.box
            near = [v for v in self.visits if not v.visible and abs(v.detection.box.centre - box.centre) < 2 * box.size]
            last = max(near, key=lambda visit: (visit.seen, not visit.announced), default=None)
            if last and not last.announced:
                last.detection, last.patch, last.visible, last.due = detection, None, True, self._tick
            else:
                self._begin(detection, last)

    def _begin(self, detection: Detection, parent: Visit | None) -> Visit:
        self.visits.append(Visit(next(self._ids), detection, self.now, self.now, parent))
        return self.visits[-1]

    def _hand_over(self, old: Visit, new: Visit) -> Visit:
        """The face in view goes on as another visit."""
        new.detection, new.patch, new.vector, new.problem = old.detection, old.patch, old.vector, old.problem
        new.stale = 0
        new.seen, new.visible, old.visible = self.now, True, False
        return new

    def _matcher(self) -> Matcher:
        """The people as they are now. A visit ends if its person was renamed, removed or disowned."""
        matcher = self._people()
        if matcher.version != self._people_version:
            self._people_version = matcher.version
            for visit in self.visits:
                visit.stale = 0
            for visit in [v for v in self.visits if v.name and matcher.match(v.proof).name != v.name]:
                if visit.visible:
                    self._hand_over(visit, self._begin(visit.detection, None))
                self._end(visit)
        return matcher

    def _look(self, visit: Visit, picture: np.ndarray, matcher: Matcher) -> None:
        _, crop, problem = cut_out(picture, visit.detection)
        view = texture(crop)
        if visit.announced and self._tick < visit.stale and problem == visit.problem and view @ visit.texture > SAME:
            visit.due = self._tick + (RECHECK if visit.name else RETRY)  # the same picture would get the same answer
            return
        visit.problem = problem
        if visit.problem and visit.name is None and visit.vector is not None:
            visit.due = self._tick + 1  # nothing to learn from this view, but the next may be usable
            return
        vector = visit.vector = self.model.embed(crop)
        if not vector.any():
            visit.problem = "one that the model has no vector for"
        if visit.looks and not self._still(visit, vector, matcher):
            tries = 1 if visit.name else visit.tries + 1
            visit = self._hand_over(visit, self._begin(visit.detection, visit if visit.announced else visit.parent))
            visit.tries = tries
        visit.latest = crop
        merit = visit.detection.box.size * (1 - turn(visit.detection)) - 1e4 * bool(visit.problem)
        if merit > visit.crop_merit:
            visit.crop, visit.crop_problem, visit.crop_merit = crop, visit.problem, merit
        if not visit.problem:
            visit.add(vector, self.now)
            if visit.name is None:
                visit = self._decide(visit, vector, matcher)
        pause = RECHECK if visit.name else RETRY if visit.looks > 2 and not matcher.match(vector).name else 1
        visit.due, visit.texture, visit.embedded = self._tick + pause, view, self.frame
        visit.stale = self._tick + STALE if visit.name or pause > 1 else 0  # one about to be named needs its next look

    def _still(self, visit: Visit, vector: np.ndarray, matcher: Matcher) -> bool:
        """Whether this look is of the person that the visit has been about."""
        if visit.name is None:
            rate = ONE_STRANGER if visit.announced else UNRELATED
            return bool(visit.problem or matcher.alike(vector[None], visit.direction[None], rate))
        verdict = matcher.match(vector)
        if verdict.name == visit.name and not visit.problem:
            visit.verdict = verdict
            return True
        return self._unbroken(visit, vector, matcher)

    def _unbroken(self, visit: Visit, vector: np.ndarray, matcher: Matcher) -> bool:
        """Whether a look is of the face that a visit has followed, and is not rather of anyone else enrolled."""
        direction = visit.direction
        if vector @ direction < UNBROKEN:
            return False
        verdict = matcher.match(vector)
        if (verdict.nearest if visit.name else verdict.name) != visit.name:
            return False
        return bool(matcher.alike(vector[None], direction[None], UNBROKEN_RATE))

    def _decide(self, visit: Visit, vector: np.ndarray, matcher: Matcher) -> Visit:
        """Weigh a nameless visit after a usable look, and return the visit that the face goes on as."""
        chances = VISIT_CHANCES * visit.tries**2
        verdict = matcher.match(proof := visit.mean, chances)
        if verdict.name is None and visit.looks > 2:
            # A good view may follow poor ones. Each such try gets a smaller share of the rate, so they sum to a bound.
            lately = matcher.match(proof := np.mean(visit.recent, 0), chances * visit.looks**2)
            verdict = lately if lately.name else verdict
        if not (visit.announced and verdict.name):
            visit.verdict = verdict
        waiting = [other for other in self.visits if other.announced and not other.visible]
        if verdict.name and visit.looks > 1 and matcher.match(vector, 0.1).name == verdict.name:
            if same := next((other for other in waiting if other.name == verdict.name), None):
                return self._join(visit, same)
            if self._name_in_doubt(verdict.name):
                return visit
            fresh = self._hand_over(visit, self._begin(visit.detection, None)) if visit.announced else visit
            if fresh is not visit:  # reported as a stranger before this view, or before they were enrolled
                self._end(visit)
            # The best view so far may be of whoever stood here before. This one is known to match the name.
            fresh.crop, fresh.crop_problem, fresh.crop_merit, fresh.verdict = visit.latest, None, np.inf, verdict
            fresh.total, fresh.looks, fresh.proof = np.sum(visit.recent, 0), len(visit.recent), proof
            self._announce(fresh, verdict.name)
            return fresh
        if visit.announced:
            return visit
        for other in waiting:
            if other.looks and self._unbroken(other, vector, matcher):
                return self._join(visit, other)
        if (
            self._real(visit)
            and visit.looks > 2
            and self.now - visit.began >= (LONG_DOUBT if verdict.shortfall < NEARLY else DOUBT)
        ):
            if same := self._same_stranger(visit, matcher):
                return self._join(visit, same)
            self._announce(visit, None)
        return visit

    def _name_in_doubt(self, name: str) -> bool:
        """Whether another face bears this name from an older look. It is looked at now, as the two may have swapped."""
        bearers = [visit for visit in self._in_view() if visit.name == name and visit.embedded < self.frame - 1]
        for visit in bearers:
            visit.due, visit.stale = self._tick, 0
        return bool(bearers)

    def _same_stranger(self, visit: Visit, matcher: Matcher) -> Visit | None:
        for other in self.visits:
            if other.announced and other.name is None and not other.visible and other.looks:  # noqa: SIM102
                if matcher.alike(visit.direction[None], other.direction[None], ONE_STRANGER).all():
                    return other
        return None

    def _join(self, visit: Visit, earlier: Visit) -> Visit:
        if not visit.announced:  # a reported stranger may only have changed places, and waits out of sight
            self.visits.remove(visit)
        return self._hand_over(visit, earlier)

    def _announce(self, visit: Visit, name: str | None) -> None:
        visit.announced, visit.name, visit.parent = True, name, None
        self._emit("recognized" if name else "unknown", visit)

    def _end(self, visit: Visit) -> None:
        self.visits.remove(visit)
        if not visit.announced and self._real(visit) and not self._accounted_for(visit):
            self._announce(visit, None)
        if visit.announced:
            self._emit("left", visit)
        for child in self.visits:
            if child.parent is visit and child.visible:
                child.parent = None

    def _real(self, visit: Visit) -> bool:
        """Not a glimpse, a speck, half a face at the edge, or a pattern that passed for a face in one noisy frame."""
        return visit.inside >= PASSING and 3 * visit.sure >= visit.frames

    def _accounted_for(self, visit: Visit) -> bool:
        """Whether a visit that ends undecided was likely a poor view of someone who is reported already."""
        others = [other for other in self.visits if other.announced]
        if visit.looks < 3:
            return visit.parent is not None or any(other.arrived > visit.seen for other in others)
        if visit.verdict.shortfall < NEARLY and any(other.name == visit.verdict.nearest for other in others):
            return True
        return self._same_stranger(visit, self._people()) is not None

    def _emit(self, kind: str, visit: Visit) -> None:
        box = visit.detection.box.clipped(*self._size)
        view = (visit.crop, visit.crop_problem, self._dated(visit.seen), visit.key, self._dated(visit.arrived))
        self.events.append(Event(kind, visit.name, visit.verdict.score, visit.id, self.frame, box, None, *view))

    def _dated(self, moment: float) -> datetime:
        return datetime.fromtimestamp(time.time() - self.now + moment, timezone.utc)

    def _face(self, visit: Visit) -> Face:
        assert visit.vector is not None
        box, landmarks = visit.detection.box.clipped(*self._size), visit.detection.landmarks
        return Face(box, landmarks, visit.name, visit.verdict.score, visit.vector, visit.problem, visit.id)
