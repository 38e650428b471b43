"""How well a detector does on held-out scenes, at the size that a camera gives them."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.vision.boxes import Box, Detector

SIDE = 640


class Outcome(NamedTuple):
    scenes: int
    faces: np.ndarray  # for each face of 40 pixels or more, the confidence it was found with; 0 if it was not
    false: np.ndarray  # the confidence of each box on no face

    def recall(self, threshold: float = 1e-9) -> float:
        return float((self.faces >= threshold).sum() / max(len(self.faces), 1))

    def false_per_100(self, threshold: float = 0) -> float:
        return float(100 * (self.false >= threshold).sum() / max(self.scenes, 1))


def at_camera_size(picture: np.ndarray, boxes: Iterable[Box], side: int = SIDE) -> tuple[np.ndarray, list[Box]]:
    scale = side / max(picture.shape)
    return cv2.resize(picture, None, fx=scale, fy=scale), [Box(*(value * scale for value in box)) for box in boxes]


def score_detector(
    detector: Detector, scenes: Iterable[tuple[np.ndarray, list[Box]]], min_face: float = MIN_FACE
) -> Outcome:
    """A face is found by a box with an IoU of 0.4 or more. A box is false if it has 0.2 with no face of any size."""
    count, faces, false = 0, [], []
    for picture, truth in scenes:
        found = detector.detect(picture, min_face)
        count += 1
        for box in truth:
            if box.size >= MIN_FACE:
                faces.append(max((face.confidence for face in found if face.box.iou(box) >= 0.4), default=0))
        false += [face.confidence for face in found if all(face.box.iou(box) < 0.2 for box in truth)]
    return Outcome(count, np.array(faces), np.array(false))
