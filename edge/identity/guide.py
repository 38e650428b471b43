"""Enrolling at a camera: gather a few different views of one face, and say what would help."""

import logging
import time
from collections.abc import Callable
from contextlib import closing

from pyraface.edge.identity.enrolment import unrepeated
from pyraface.edge.identity.likeness import plainly_one
from pyraface.edge.identity.matching import Matcher
from pyraface.edge.identity.shots import Shot, shoot
from pyraface.edge.identity.template import Template
from pyraface.edge.media.rasters import Raster
from pyraface.edge.sources import SourceError, SourceSpec
from pyraface.edge.sources.feeds import open_feeds
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.quality import NO_FACE

VIEWS = 6
SECONDS = 10.0  # after which it settles for the views it has
PAUSE = 0.15  # between frames worth offering

log = logging.getLogger(__name__)


class Guide:
    def __init__(self, model: Model, matcher: Matcher, source: str) -> None:
        self.model, self.matcher, self.source = model, matcher, source
        self.shots: list[Shot] = []
        self.advice = "Look at the camera"

    @property
    def progress(self) -> float:
        return len(self.shots) / VIEWS

    def capture(
        self, newest: Callable[[], Raster | None], advise: Callable[[str], None] = lambda advice: None
    ) -> list[Shot]:
        """Ask for the `newest` frame until there are enough views, passing on each new piece of advice."""
        deadline, said = time.monotonic() + SECONDS, ""
        while self.progress < 1 and time.monotonic() < deadline:
            time.sleep(PAUSE)
            if (picture := newest()) is not None:
                self._offer(picture)
                if self.advice != said and self.progress < 1:
                    advise(said := self.advice)
        return self.shots or [Shot(self.source, problem=f"no usable face was seen; {self.advice.lower()}")]

    def _offer(self, picture: Raster) -> None:
        shot = shoot(self.model, picture, self.source, len(self.shots))
        if shot.problem == NO_FACE:
            self.advice = "Look at the camera, and come closer"
        elif shot.crowded:
            self.advice = "Only one person in view, please"
        elif shot.problem:
            self.advice = shot.problem.partition("; ")[2].partition(",")[0].capitalize()
        elif not self._is_the_first_person(shot):
            self.advice = "Only the first person is added. Let them face the camera"
        elif len(unrepeated([*self.shots, shot], self.matcher)) > len(self.shots):
            self.shots.append(shot)
            self.advice = "Good. Now turn your head a little"
        else:
            self.advice = "Turn your head a little"

    def _is_the_first_person(self, shot: Shot) -> bool:
        kept = [earlier.vectors[0] for earlier in self.shots]
        return not kept or plainly_one(self.matcher.calibration, shot.vectors, Template.of(kept))[0]


def guide_at_camera(model: Model, matcher: Matcher, spec: SourceSpec) -> list[Shot]:
    """Watch a camera until there are enough views, logging each new piece of advice."""
    (feed,) = open_feeds([spec])

    def newest() -> Raster | None:
        if feed.failure:
            raise SourceError(f"{feed.name}: {feed.failure}")
        return frame.picture if (frame := feed.take()) else None

    with closing(feed):
        feed.start()
        return Guide(model, matcher, feed.name).capture(newest, log.info)
