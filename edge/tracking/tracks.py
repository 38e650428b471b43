"""Association: search where something moved, and follow each face that was found. No names are known here."""

from itertools import count
from typing import NamedTuple

from pyraface.edge.media.rasters import Raster
from pyraface.edge.vision.boxes import Box, Detection, Detector
from pyraface.edge.vision.motion import FAINT, Motion, Patch
from pyraface.edge.vision.quality import CUT, problem_with

# In ticks: a frame is one, or in a slow stream several.
SEARCH, SWEEP = 4, 32  # between checks for motion, and between searches of the whole frame
BUSY, BODY = 8, 16  # between searches of a part that keeps moving, and of a known face's own body
QUIET = 256  # between searches of the whole frame while it has not changed even faintly
PASSING = 5  # a face seen for fewer is a glimpse
HIDDEN, MEMORY = 16, 60  # for which a lost face is taken to be where it was, and may be found again


class Track(NamedTuple):
    id: int
    detection: Detection
    patch: Patch | None = None  # its pixels when it was last followed
    jumped: bool = True  # in this frame it may have passed to another face
    tick: int = 0  # when it was last in view
    inside: int = 0  # the ticks in which the whole face was in the picture, and large enough
    trust: int = 0  # up by two in a frame in which the detector would take it for a new face, and down by one in others

    @property
    def real(self) -> bool:
        """Not a glimpse, a speck, half a face at the edge, or a pattern that passed for a face in one noisy frame."""
        return self.inside >= PASSING and self.trust >= 0


def _person(face: Box) -> tuple[Box, Box]:
    """The head, and all from the chin down. Over the shoulders is where someone else's face would come."""
    return face.enlarged(1.6), Box(face.centre.real - 2 * face.size, face.y + face.height, 4 * face.size, 9 * face.size)


class Tracks:
    def __init__(self, detector: Detector, min_face: float) -> None:
        self.detector, self.min_face, self.motion = detector, min_face, Motion(min_face)
        self.in_view: list[Track] = []
        self.size, self._region = (0, 0), Box(0, 0, 0, 0)
        self._lost: list[Track] = []
        self._fruitless: Box | None = None  # what moved before the last search, if that found no one
        self._ids = count(1)
        self._tick = self._searched = self._search_at = self._sweep_at = self._quiet_until = -1
        self._since_sweep = Motion(min_face, FAINT)

    def update(self, picture: Raster, tick: int, due: set[int]) -> list[Track]:
        """The tracks in the next frame. Those that are `due` are placed anew even if their pixels are still."""
        ticks, self._tick = tick - self._tick, tick
        if self.size != picture.size:
            self.size, self._search_at, self._sweep_at = picture.size, tick, tick
            self.in_view, self._lost, self._quiet_until, self._region = [], [], tick, Box(0, 0, 0, 0)
        tracks = self._follow(picture, due) if self.in_view else []
        if tick >= self._search_at:
            tracks += self._search(picture, tracks)
        self.in_view = [self._counted(track, picture, ticks) for track in tracks]
        return self.in_view

    def _follow(self, picture: Raster, due: set[int]) -> list[Track]:
        followed: list[Track] = []
        boxes = [track.detection.box for track in self.in_view]
        for track in self.in_view:
            if track.id not in due and track.patch and track.patch.is_still(picture):
                followed.append(track._replace(jumped=False) if track.jumped else track)
                continue
            found = self.detector.follow(picture, track.detection, boxes)
            rivals = [n for n, other in enumerate(followed) if found and other.detection.box.iou(found.box) > 0.4]
            if found and not rivals:
                jumped = found.box.iou(track.detection.box) < 0.5
                followed.append(track._replace(detection=found, patch=Patch(picture, found.box), jumped=jumped))
                continue
            self._lost.append(track)
            self._sweep_at = self._quiet_until = self._tick
            for rival in rivals:  # two paths crossed, and it is not known whose face is left
                followed[rival] = followed[rival]._replace(jumped=True)
        return followed

    def _search(self, picture: Raster, followed: list[Track]) -> list[Track]:
        self._search_at = self._tick + SEARCH
        known = [track.detection.box for track in followed]
        sweeping = self._tick >= self._sweep_at and self._needs_sweep(picture)
        region = self.motion.changed(picture, known, () if sweeping else self._busy(known))
        if region and not sweeping:
            self._region = region = self._steadied(region)
            if region[2:] == self.size and self._tick >= self._sweep_at - BODY:  # it may as well be the next sweep
                sweeping = self._needs_sweep(picture)
        if sweeping:
            self._quiet_until, region = self._tick + QUIET, None
        elif region is None:
            return []
        self._lost = [track for track in self._lost if self._tick - track.tick <= MEMORY]
        found = self.detector.detect(picture, self.min_face, region, known)
        if hidden := [track.detection.box for track in self._lost if self._tick - track.tick <= HIDDEN]:
            # A print on a shirt is no likelier a face while its wearer's is covered for a moment.
            found = [face for face in found if self.detector.follow(picture, face, hidden)]
        self._fruitless, self._searched = None if found else self.motion.stirred, self._tick
        return list(map(self._resumed, found))

    def _busy(self, faces: list[Box]) -> list[Box]:
        """Beside a known face, a part that has just moved and held no one waits; longest where it is their own body."""
        since = self._tick - self._searched
        if not (faces and self._fruitless) or since >= BODY:
            return []
        if since < BUSY:
            return [self._fruitless]
        return [part.within(self._fruitless) for face in faces for part in _person(face)]

    def _needs_sweep(self, picture: Raster) -> bool:
        self._sweep_at = self._tick + SWEEP
        return self._since_sweep.changed(picture, ()) is not None or self._tick >= self._quiet_until

    def _steadied(self, region: Box) -> Box:
        """At the last region's size, unless that is too small or far too large: a new size costs the runtime a plan."""
        _, _, width, height = self._region
        if region.width > width or region.height > height or 3 * region.area < self._region.area:
            return region
        x, y, *_ = Box.around(region.centre, width, height)
        return Box(min(max(x, 0), self.size[0] - width) // 1, min(max(y, 0), self.size[1] - height) // 1, width, height)

    def _resumed(self, found: Detection) -> Track:
        """The track last lost at this place, or a new one."""
        near = [
            n for n, t in enumerate(self._lost) if abs(t.detection.box.centre - found.box.centre) < 2 * found.box.size
        ]
        if not near:
            return Track(next(self._ids), found)
        return self._lost.pop(near[-1])._replace(detection=found, patch=None, jumped=True)

    def _counted(self, track: Track, picture: Raster, ticks: int) -> Track:
        face, inside = track.detection, track.inside
        if inside < PASSING and face.box.size >= 0.75 * self.min_face and problem_with(face, picture) != CUT:
            inside += min(ticks, PASSING - 1)  # one frame is never enough
        trust = max(track.trust + (2 if face.confidence >= self.detector.threshold else -1), -MEMORY)
        return Track(track.id, face, track.patch, track.jumped, self._tick, inside, trust)
