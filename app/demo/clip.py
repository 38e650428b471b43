"""The demo's clip. It is of two pictures, so it is played twice: with liveness off, and then as by default."""

import logging
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge import runner
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.sinks.console import Console
from pyraface.edge.sinks.video import VideoFile
from pyraface.edge.sources import SourceSpec
from pyraface.edge.sources.feeds import open_feeds

WIDTH, HEIGHT = 232, 272  # of each photo
FRAMES, FPS = 120, 30

log = logging.getLogger(__name__)


def write_clip(photos: list[np.ndarray], path: Path) -> None:
    """The two slide in from either side, one after the other, each on a dark-rimmed screen."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (640, 480))
    cards = [cv2.copyMakeBorder(photo, 14, 14, 12, 12, cv2.BORDER_CONSTANT, value=(24, 24, 24)) for photo in photos]
    for frame in range(FRAMES):
        picture = np.full((480, 640, 3), 170, np.uint8)
        for card, x in zip(cards, (min(12 * frame - 256, 40), max(1000 - 12 * frame, 344))):
            place = np.array(((1, 0, x), (0, 1, 90 + 6 * np.sin(frame / 8))))
            cv2.warpAffine(card, place, (640, 480), picture, borderMode=cv2.BORDER_TRANSPARENT)
        writer.write(picture)
    writer.release()


def show(photos: list[np.ndarray], folder: Path, bundle: Path | None, gallery: Path | str, as_json: bool) -> None:
    write_clip(photos, clip := folder / "clip.mp4")
    for liveness, video, how in (
        (False, folder / "annotated.mp4", "off, since it shows pictures and not people"),
        (True, folder / "refused.mp4", "on, which is the default"),
    ):
        log.info("Running a clip into %s, with liveness %s", video, how)
        (feed,) = open_feeds([SourceSpec(source=str(clip))])
        annotated = VideoFile(video, feed.name, FPS, partial(getattr, feed, "time"))
        with Recognizer(bundle, gallery, liveness=liveness) as recognizer, closing(annotated):
            runner.run(recognizer, [feed], [Console(as_json), annotated], threading.Event())
    log.info("Next: `pyraface enroll --name You --camera 0`, then `edge-run --camera 0`")
