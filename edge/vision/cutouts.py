"""The faces in one picture, and how they are cut out."""

import math
from typing import NamedTuple

import numpy as np

from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.media.rasters import ENLARGEMENT, Pixels, Raster, as_raster
from pyraface.edge.models.preprocess import CROP, TIGHT, Preprocess
from pyraface.edge.vision.align import TEMPLATE, align, crop_to_picture
from pyraface.edge.vision.boxes import Box, Detection, Detector
from pyraface.edge.vision.cascade import CONTEXT, SMALLEST, VIEW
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
    detections = sorted(_detected(as_raster(picture), detector, min_face), key=lambda face: -face.box.area)
    return [cut_out(picture, detection) for detection in detections]


def _detected(picture: Raster, detector: Detector, min_face: float) -> list[Detection]:
    """A large JPEG is searched in a reduced copy. A face that is small in that is placed again in the picture."""
    draft = picture.reduced(min_face / SMALLEST)
    scale = picture.size[0] / draft.size[0]
    found = detector.detect(draft, min_face / scale)
    if scale == 1 or not found:
        return found
    faces = [face.scaled(scale) for face in found]
    finest = min(math.hypot(*crop_to_picture(face.landmarks)[:, 0]) for face in faces)
    if picture.reduced(ENLARGEMENT * finest).size == draft.size:  # or else this one decoding serves every crop
        return faces
    return [(face.box.size < VIEW / CONTEXT * scale and detector.follow(picture, face)) or face for face in faces]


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
