"""Enrolling at a camera: gather a few different views of one face, and say what would help."""

import logging
import time
from contextlib import closing

import numpy as np

from pyraface.edge.identity.shots import NO_FACE, Shot, shoot
from pyraface.edge.sources import SourceError, SourceSpec
from pyraface.edge.sources.feeds import open_feeds
from pyraface.edge.vision.model import Model

VIEWS = 6
SECONDS = 10.0  # after which it settles for the views it has
PAUSE = 0.15  # between frames worth offering
NEW_VIEW = 0.97  # a view is kept when its cosine with every kept one is below this

log = logging.getLogger(__name__)


class Guide:
    def __init__(self, model: Model, source: str) -> None:
        self.model, self.source = model, source
        self.shots: list[Shot] = []
        self.advice = "Look at the camera"

    @property
    def done(self) -> bool:
        return len(self.shots) >= VIEWS

    def offer(self, picture: np.ndarray) -> None:
        shot = shoot(self.model, picture, self.source, len(self.shots))
        if shot.problem == NO_FACE:
            self.advice = "Look at the camera, and come closer"
        elif shot.crowded:
            self.advice = "Only one person in view, please"
        elif shot.problem:
            self.advice = shot.problem.partition("; ")[2].partition(",")[0].capitalize()
        elif all(float(kept.vectors[0] @ shot.vectors[0]) < NEW_VIEW for kept in self.shots):
            self.shots.append(shot)
            self.advice = "Good. Now turn your head a little"
        else:
            self.advice = "Turn your head a little"

    def result(self) -> list[Shot]:
        return self.shots or [Shot(self.source, problem=f"no usable face was seen; {self.advice.lower()}")]


def guide_at_camera(model: Model, spec: SourceSpec) -> list[Shot]:
    """Watch a camera until there are enough views, logging each new piece of advice."""
    (feed,) = open_feeds([spec])
    guide, said = Guide(model, feed.name), ""
    with closing(feed):
        feed.start()
        deadline = time.monotonic() + SECONDS
        while not guide.done and time.monotonic() < deadline:
            time.sleep(PAUSE)
            if feed.failure:
                raise SourceError(f"{feed.name}: {feed.failure}")
            if frame := feed.take():
                guide.offer(frame.picture)
                if guide.advice != said and not guide.done:
                    log.info(said := guide.advice)
    return guide.result()
