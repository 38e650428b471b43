"""The faces in one picture: what the API returns, and how they are cut out."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pyraface.edge.align import CROP, TEMPLATE, align
from pyraface.edge.boxes import Box, Detection, Detector
from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.preprocess import Preprocess
from pyraface.edge.quality import problem_with


@dataclass(frozen=True, eq=False)
class Face:
    box: tuple[int, int, int, int]  # x, y, width, height
    landmarks: np.ndarray = field(repr=False)  # (5, 2): eyes, nose, mouth corners, the picture's left first
    name: str | None  # None for a stranger, and for a face that cannot be judged
    score: float  # the cosine with the nearest enrolled person
    embedding: np.ndarray = field(repr=False)  # unit length
    problem: str | None = None  # why it cannot be judged, with the remedy
    track: int | None = None  # the visit, in a stream

    def to_json(self) -> dict[str, Any]:
        fields = {"box": list(self.box), "name": self.name, "score": round(self.score, 3)}
        return fields | ({"problem": self.problem} if self.problem else {})


class Cutout(NamedTuple):
    detection: Detection
    crop: np.ndarray
    problem: str | None


def cut_out(picture: np.ndarray, detection: Detection) -> Cutout:
    crop = align(picture, detection.landmarks)
    return Cutout(detection, crop, problem_with(detection, crop, picture))


def find_faces(picture: np.ndarray, detector: Detector, min_face: float = MIN_FACE) -> list[Cutout]:
    """Every face, aligned, the largest first. Training cuts its photos with this too."""
    # A picture that is barely larger than the smallest face is cheap to search closely.
    min_face = min(min_face, max(min(picture.shape[:2]) / 4, 16))
    detections = sorted(detector.detect(picture, min_face), key=lambda face: -face.box.area)
    return [cut_out(picture, detection) for detection in detections]


def as_ready_crop(picture: np.ndarray, preprocess: Preprocess) -> Cutout | None:
    """The picture itself as the face, if it has the size of the ready-cropped set that the model was trained on."""
    height, width = picture.shape[:2]
    if (width, height) != preprocess.ready_size:
        return None
    x, y, across, down = (0, 0, CROP, CROP) if width == height == CROP else preprocess.window
    landmarks = (TEMPLATE - (x, y)) * (width / across, height / down)
    return Cutout(Detection(Box(0, 0, width, height), landmarks, 1.0), picture, None)
