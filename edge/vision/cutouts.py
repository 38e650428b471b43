"""The faces in one picture, and how they are cut out."""

from typing import NamedTuple

import numpy as np

from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.media.rasters import Pixels, as_raster
from pyraface.edge.models.preprocess import CROP, TIGHT, Preprocess
from pyraface.edge.vision.align import TEMPLATE, align
from pyraface.edge.vision.boxes import Box, Detection, Detector
from pyraface.edge.vision.quality import problem_with


class Cutout(NamedTuple):
    detection: Detection
    crop: np.ndarray
    problem: str | None


class Observation(NamedTuple):
    detection: Detection
    crop: np.ndarray
    vector: np.ndarray  # its length is its quality
    problem: str | None  # why it tells too little to be named or enrolled, with the remedy


def cut_out(picture: Pixels, detection: Detection) -> Cutout:
    crop = align(picture, detection.landmarks)
    return Cutout(detection, crop, problem_with(detection, picture))


def find_faces(picture: Pixels, detector: Detector, min_face: float = MIN_FACE) -> list[Cutout]:
    """Every face, aligned, the largest first. Training cuts its photos with this too."""
    # A picture that is barely larger than the smallest face is cheap to search closely.
    min_face = min(min_face, max(min(picture.shape[:2]) / 4, 16))
    detections = sorted(detector.detect(picture, min_face), key=lambda face: -face.box.area)
    return [cut_out(picture, detection) for detection in detections]


def as_ready_crop(picture: Pixels, preprocess: Preprocess) -> Cutout | None:
    """The picture itself as the face, if it has the size of the ready-cropped set that the model was trained on."""
    height, width = picture.shape[:2]
    if (width, height) != preprocess.ready_size:
        return None
    x, y, across, down = (0, 0, CROP, CROP) if width == height == CROP else TIGHT
    landmarks = (TEMPLATE - (x, y)) * (width / across, height / down)
    return Cutout(Detection(Box(0, 0, width, height), landmarks, 1.0), as_raster(picture).whole(), None)


def central(cutouts: list[Cutout], picture: Pixels) -> Cutout | None:
    """The face nearest the middle, which is the one that a labelled photo is of."""
    middle = Box(0, 0, *picture.shape[1::-1]).centre
    return min(cutouts, key=lambda cutout: abs(cutout.detection.box.centre - middle), default=None)
