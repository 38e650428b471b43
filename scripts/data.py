"""The data sets that scripts and tests use, found through `PYRAFACE_DATA`. docs/model-card.md lists them."""

import csv
import io
import os
import zipfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.media.albums import list_people
from pyraface.edge.sources.sampling import spread_frames

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("PYRAFACE_DATA") or ROOT.parent / "shared").resolve()
DATA, MODELS = SHARED / "data", SHARED / "models"
CLIP = DATA / "clips/c/book.mkv"
YUNET = MODELS / "face_detection_yunet_2023mar.onnx"
REID = MODELS / "face-reidentification-retail-0095.onnx"
MINIFASNETS = MODELS / "minifasnet-v2-2.7.onnx", MODELS / "minifasnet-v1se-4.0.onnx"


def table(archive: str, name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(zipfile.Path(DATA / archive, name).read_text())))


def lfw_pairs() -> str:
    return zipfile.Path(DATA / "lfw.zip", "pairs.txt").read_text()


@cache
def clips() -> dict[str, list[list[np.ndarray]]]:
    """For each person, the frames of each of their clips."""
    people = list_people(DATA / "clips")[0]
    return {name: [[frame for _, frame in spread_frames(i.source, 10**6)] for i in own] for name, own in people.items()}


def write_visits(path: Path) -> Path:
    """A video of each person's last clip, one after another."""
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for own in clips().values():
        for frame in own[-1]:
            video.write(frame)
    video.release()
    return path
