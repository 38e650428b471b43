"""A face's fine detail, which tells for a small part of an embedding's cost that it is still the same face."""

import cv2
import numpy as np

from pyraface.edge.media.rasters import Pixels
from pyraface.edge.vectors import unit
from pyraface.edge.vision.align import crop_to_picture, warp
from pyraface.edge.vision.boxes import Detection

SAME = 0.9  # the cosine of two textures that are one picture; docs/model-card.md has how near different people come

SIDE = 36
_TO_CROP = np.array(((2, 0, 20.5), (0, 2, 36.5), (0, 0, 1)))  # the aligned crop from brows to chin, at half its size


def texture(picture: Pixels, face: Detection) -> np.ndarray:
    """A unit vector, whatever the face's brightness and contrast."""
    middle = warp(picture, crop_to_picture(face.landmarks) @ _TO_CROP, SIDE, (0, 3.5, 7))
    grey = cv2.cvtColor(middle[:, 2:-2], cv2.COLOR_BGR2GRAY).astype(np.float32)
    detail = (grey - cv2.blur(grey, (7, 7))).ravel()
    sizes = np.abs(detail)
    sizes.partition(half := len(sizes) // 2)
    cap = 2 * sizes.item(half) + 1e-3  # or one bright edge in front of two faces would make them the same
    return unit(np.minimum(np.maximum(detail, -cap), cap))
