"""The whole path on two public-domain portraits that dependencies ship: make photos, train, export, run."""

import logging
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from pyraface.demo.clip import HEIGHT, WIDTH, show
from pyraface.edge.media.pictures import decode_picture, encode_picture
from pyraface.export.from_run import ExportOptions, export_run
from pyraface.export.gate import table
from pyraface.train.data import load_dataset
from pyraface.train.degrade import degrade, jitter
from pyraface.train.people import Recipe, train_people

MEMBER = "Grace Hopper"  # the stranger is Eileen Collins; the portraits are the US Navy's and NASA's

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


def run_demo(folder: Path, as_json: bool = False) -> None:
    log.info("Making photos of %s in %s", MEMBER, folder)
    member, stranger = portraits()
    write_photos(member, folder / "people" / MEMBER)
    log.info("Training the PCNN's heads")
    run = train_people(load_dataset(folder / "people"), Recipe("pcnn"), folder / "run")
    log.info("Exporting int8 ONNX and TFLite")
    log.info(table(export_run(run, bundle := folder / "demo.pyraface", ExportOptions(int8=True))))
    photos = [cv2.resize(member, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), stranger[:HEIGHT, 108 : 108 + WIDTH]]
    show(photos, folder, bundle, ":memory:", as_json)
