"""The Python API."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

from pyraface.edge.defaults import FALSE_ACCEPT_RATE, MIN_FACE
from pyraface.edge.errors import PyrafaceError, UnusableFaceError
from pyraface.edge.identity.enrolment import Enrolment, select
from pyraface.edge.identity.shots import Shot, shoot, shots_of
from pyraface.edge.identity.template import Template
from pyraface.edge.identity.verification import Verification, verify
from pyraface.edge.media.albums import Item
from pyraface.edge.media.pictures import Picture, as_bgr, as_photo
from pyraface.edge.media.rasters import Raster
from pyraface.edge.media.zones import Zone
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.results import Event, Face
from pyraface.edge.store.database import Database
from pyraface.edge.store.gallery import Gallery
from pyraface.edge.store.marks import Marks
from pyraface.edge.store.reach import Reach, history_path
from pyraface.edge.store.roster import Roster
from pyraface.edge.store.visits import Visits
from pyraface.edge.tracking.tracker import Tracker
from pyraface.edge.vectors import unit
from pyraface.edge.vision.cutouts import Observation
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores
from pyraface.edge.vision.sideways import any_way_up
from pyraface.edge.watching import events_of


class Recognizer:
    """Names the faces in OpenCV's BGR `uint8` pictures. Use each recognizer from one thread at a time.

    >>> with Recognizer(gallery="people.db") as recognizer:
    ...     recognizer.enroll("Ann", read_picture("ann.jpg"))
    ...     [face.name for face in recognizer.identify(read_picture("door.jpg"))]
    ['Ann', None]
    """

    def __init__(
        self,
        model: str | Path | None = None,
        gallery: str | Path | None = None,
        threads: int = 1,
        *,
        false_accept_rate: float = FALSE_ACCEPT_RATE,
        min_face: float = MIN_FACE,
        runtime: str = "auto",
        precision: str = "auto",
        liveness: bool = True,
    ) -> None:
        if not 16 <= min_face <= 2000:
            raise PyrafaceError(f"the smallest face must be from 16 to 2000 pixels, not {min_face}")
        if not isinstance(liveness, bool):
            raise PyrafaceError(f"liveness must be True or False, not {liveness!r}")
        self.model = Model(Bundle.open(model), runtime, threads, precision)
        self.min_face, self.liveness = min_face, liveness
        with ExitStack() as opened:
            self.gallery = opened.enter_context(closing(Gallery(gallery)))
            self._start(false_accept_rate, opened)

    def _start(self, rate: float, opened: ExitStack) -> None:
        self.roster = opened.enter_context(closing(Roster(self.model, self.gallery, rate)))
        self._listed: tuple[int, dict[str, int]] = (-1, {})
        self.tracker = self.new_tracker()
        self._opened = opened.pop_all()

    def copy(self) -> "Recognizer":
        """The same model, settings and gallery, for another thread. Close it before this one."""
        other = copy.copy(self)
        other.model = self.model.copy()
        other._start(self.roster.rate, ExitStack())
        return other

    def __enter__(self) -> "Recognizer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    @cached_property
    def visits(self) -> Visits:
        """The visits that are kept with this gallery."""
        if (path := history_path(self.gallery)) == self.gallery.path:
            return Visits(self.gallery.database)
        return Visits(self._opened.enter_context(closing(Database(path, log=True))))

    def identify(self, photo: Picture) -> list[Face]:
        """The faces in one picture, the largest first, with no memory of the last."""
        raster = as_photo(photo)
        return self._named(self._observed(self.model, raster), raster.shape)

    def observe(self, photo: Picture) -> list[Observation]:
        """The faces in one picture, the largest first, before they are compared with anyone."""
        return self._observed(self.model, as_photo(photo))

    def verify(self, first: Picture, second: Picture) -> Verification:
        """Whether the largest faces in two pictures are one person's. Raises `UnusableFaceError` if it cannot tell."""
        return verify(self.observe(first), self.observe(second), self.roster.matcher())

    def watch(self, source: int | str | Path, **options: Any) -> Iterator[Event]:
        """The events of a camera's number, a video or a URL. The options are `edge-run`'s for one camera."""
        return events_of(source, self.new_tracker, **options)

    def identify_files(self, items: Iterable[Item]) -> Iterator[tuple[Item, list[Face] | PyrafaceError]]:
        """`identify` for many files, in order, decoded on all cores. A bad file gives its error."""

        def work(model: Model, item: Item) -> tuple[Item, tuple[list[Observation], tuple[int, ...]] | PyrafaceError]:
            try:
                if item.is_video:
                    raise PyrafaceError("is a video; use `edge-run --source` for it")
                photo = item.raster()
                return item, (self._observed(model, photo), photo.shape)
            except PyrafaceError as error:
                return item, error

        for item, result in on_all_cores(self.model, work, items):
            yield item, result if isinstance(result, PyrafaceError) else self._named(*result)

    def track(self, frame: Picture, time: float | None = None) -> list[Face]:
        """The faces in the next frame of a stream. Give `time`, in seconds, unless it has 30 frames a second."""
        return self.tracker.update(frame, time)

    @property
    def events(self) -> list[Event]:
        """What the last call of `track` raised."""
        return self.tracker.events

    def new_tracker(self, zone: Zone | None = None) -> Tracker:
        """A tracker for one more stream, which shares this model and these people."""
        return Tracker(self.model, lambda: self.roster.matcher(wait=False), self.min_face, zone, self.liveness)

    def enroll(self, name: str, photo: Picture, trust: bool = False) -> Enrolment:
        """Add one photo of a person. Raises `UnusableFaceError`, a `ValueError`, where it has no one usable face."""
        result = self.enroll_shots(clean_name(name), [shoot(self.model, as_photo(photo))], trust)
        for problem in result.skipped.values():
            raise UnusableFaceError(problem)
        return result

    def enroll_files(self, people: dict[str, list[Item]], trust: bool = False) -> Iterator[Enrolment]:
        """Enrol each person from their photos and videos, decoded on all cores. Each is stored whole or not at all."""
        shots = on_all_cores(self.model, shots_of, (item for items in people.values() for item in items))
        for name, items in people.items():
            yield self.enroll_shots(name, [shot for _ in items for shot in next(shots)], trust)

    def enroll_shots(self, name: str, shots: list[Shot], trust: bool = False) -> Enrolment:
        matcher, embedder = self.roster.matcher(), self.roster.embedder
        result, new, reclaimed = select(name, shots, matcher, self.gallery.samples(name, embedder), trust)
        if not matcher.find(name):  # someone who has lost every photo may still have marks
            reclaimed = Marks(self.roster).reclaimed(name, [shot.vectors[0] for shot in new])
        result.added = self.gallery.add(name, [(shot.crops[0], shot.vectors[0]) for shot in new], embedder)
        result.repeated -= result.added
        if reclaimed:
            self.gallery.drop_samples(reclaimed)
        return result

    def disown(self, name: str, crop: Picture) -> None:
        """Record that an event's crop is not this person, so that faces like it are not given their name again.

        Photos of this face that were enrolled as them are taken away, unless they have no others.
        """
        crop = as_bgr(crop)
        if (person := self.roster.matcher().find(name)) is None:
            raise self.gallery.nobody_called(name)
        marks, vector = Marks(self.roster), self.model.embed_steadily(crop)
        misfiled = [photo for photo, plainly in marks.misfiled(name, Template.of([vector])).items() if plainly]
        marks.add(name, crop, vector, misfiled if len(misfiled) < person.photos else [])

    def people(self) -> dict[str, int]:
        """Everyone who can be named, with their number of photos."""
        matcher = self.roster.matcher()
        if self._listed[0] != matcher.version:
            people = sorted(matcher.people, key=lambda person: name_key(person.name))
            self._listed = matcher.version, {person.name: person.photos for person in people}
        return dict(self._listed[1])

    def rename(self, old: str, new: str) -> None:
        self._refuse_if_carried(old)
        self._refuse_if_carried(new)
        Reach(self.roster).rename(old, new)

    def merge(self, keep: str, other: str) -> None:
        """Make two people one: `other`'s photos and visits become `keep`'s."""
        self._refuse_if_carried(other)
        Reach(self.roster).merge(keep, other)

    def correct(self, visit: str, name: str | None) -> None:
        """Say whose a recorded visit was, or with None that it was a stranger's. It is marked as corrected."""
        Reach(self.roster).correct([visit], name)

    def remove(self, name: str) -> None:
        """Erase a person, their visits, and their face wherever Pyraface has kept it under no name or another's."""
        try:
            Reach(self.roster).remove(name)
        finally:
            self._refuse_if_carried(name)

    def _refuse_if_carried(self, name: str) -> None:
        if name_key(name) in self.roster.carried:
            remedy = "export it with --no-people, and enrol those whom you want"
            raise PyrafaceError(f"{clean_name(name)} is carried by the bundle {self.model.bundle.path}; {remedy}")

    def _observed(self, model: Model, photo: Raster) -> list[Observation]:
        found = any_way_up(model, photo, model.find(photo, self.min_face), self.min_face)
        return list(map(model.observe, found))

    def _named(self, observations: list[Observation], shape: tuple[int, ...]) -> list[Face]:
        matcher, faces = self.roster.matcher(), []
        for detection, _, vector, problem in observations:
            evidence = matcher.match(vector)
            box, name = detection.box.clipped(shape[1], shape[0]), None if problem else evidence.name
            faces.append(Face(box, detection.landmarks, name, evidence.score, unit(vector), problem))
        return faces
