"""The whole path on two public-domain portraits that dependencies ship: make photos, train, export, run.

The clip is of two pictures, so it is played twice: once with liveness off, to show the naming, and once as by default.
"""

import logging
import threading
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge import runner
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.sinks.console import Console
from pyraface.edge.sinks.video import VideoFile
from pyraface.edge.sources import SourceSpec
from pyraface.edge.sources.feeds import open_feeds
from pyraface.export.from_run import ExportOptions, export_run
from pyraface.export.gate import table
from pyraface.train.data import load_dataset
from pyraface.train.degrade import degrade, jitter
from pyraface.train.people import Recipe, train_people

MEMBER = "Grace Hopper"  # the stranger is Eileen Collins; the portraits are the US Navy's and NASA's
FRAMES, FPS = 120, 30

log = logging.getLogger(__name__)


def portraits() -> tuple[np.ndarray, np.ndarray]:
    member = files("matplotlib") / "mpl-data/sample_data/grace_hopper.jpg"
    stranger = files("skimage") / "data/astronaut.png"
    return decode_picture(member.read_bytes()), decode_picture(stranger.read_bytes())


def write_photos(portrait: np.ndarray, folder: Path, count: int = 12) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for number in range(count):
        photo = cv2.resize(jitter(portrait, rng, 4), None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
        (folder / f"{number + 1}.jpg").write_bytes(encode_picture(degrade(photo, rng)))


def write_clip(member: np.ndarray, stranger: np.ndarray, path: Path) -> None:
    """The two slide in from either side, one after the other, each on a dark-rimmed screen."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (640, 480))
    photos = cv2.resize(member, (232, 272), interpolation=cv2.INTER_AREA), stranger[:272, 108:340]
    cards = [cv2.copyMakeBorder(photo, 14, 14, 12, 12, cv2.BORDER_CONSTANT, value=(24, 24, 24)) for photo in photos]
    for frame in range(FRAMES):
        picture = np.full((480, 640, 3), 170, np.uint8)
        for card, x in zip(cards, (min(12 * frame - 256, 40), max(1000 - 12 * frame, 344))):
            place = np.array(((1, 0, x), (0, 1, 90 + 6 * np.sin(frame / 8))))
            cv2.warpAffine(card, place, (640, 480), picture, borderMode=cv2.BORDER_TRANSPARENT)
        writer.write(picture)
    writer.release()


def run_demo(folder: Path, as_json: bool = False) -> None:
    bundle, clip = folder / "demo.pyraface", folder / "clip.mp4"
    named, refused = folder / "annotated.mp4", folder / "refused.mp4"
    log.info("1. Making photos of %s, and a clip of her and a stranger, in %s", MEMBER, folder)
    member, stranger = portraits()
    write_photos(member, folder / "people" / MEMBER)
    write_clip(member, stranger, clip)
    log.info("2. Training the PCNN's heads")
    run = train_people(load_dataset(folder / "people"), Recipe("pcnn"), folder / "run")
    log.info("3. Exporting int8 ONNX and TFLite")
    log.info(table(export_run(run, bundle, ExportOptions(int8=True))))
    log.info("4. Running the clip with liveness off, since it shows portraits and not people")
    play(clip, bundle, named, as_json, liveness=False)
    log.info("5. Running it with liveness on, which is the default")
    play(clip, bundle, refused, as_json, liveness=True)
    log.info("Wrote %s and %s", named, refused)
    log.info("Next: `pyraface enroll --name You --camera 0`, then `edge-run --camera 0`")


def play(clip: Path, bundle: Path, video: Path, as_json: bool, liveness: bool) -> None:
    (feed,) = open_feeds([SourceSpec(source=str(clip))])
    annotated = VideoFile(video, feed.name, FPS, lambda: feed.time)
    with Recognizer(bundle, ":memory:", liveness=liveness) as recognizer, closing(annotated):
        runner.run(recognizer, [feed], [Console(as_json), annotated], threading.Event())
