"""Photos that lie on their side or upside down, with no tag to say so, as scanners and messengers leave them."""

import math

import numpy as np

from pyraface.edge.media.rasters import Bgr, Pixels, Raster, as_raster, turned
from pyraface.edge.vision.boxes import Box, Detection
from pyraface.edge.vision.cascade import PLAIN, Cascade
from pyraface.edge.vision.cutouts import Cutout
from pyraface.edge.vision.model import Model

PREVIEW = 480  # pixels on the shorter side of the copy that is searched each way, so that any photo costs the same


def any_way_up(model: Model, picture: Pixels, found: list[Cutout], min_face: float) -> list[Cutout]:
    """`found`, the faces in the picture as it lies, unless turning it shows them better.

    The crops are upright; boxes and landmarks are the picture's own.
    """
    picture = as_raster(picture)
    faces = [face.detection for face in found]
    if isinstance(model.detector, Cascade) and all(face.confidence < PLAIN for face in faces):
        faces = [_either_way_up(model.detector, picture, face) for face in faces]
    leanings = {round(-math.degrees(face.roll) / 90) % 4 * 90 for face in faces}
    degrees = _turn_with_faces(model, picture) if not found else leanings.pop() if len(leanings) == 1 else 0
    if not degrees:
        return found
    upright = turned(picture, degrees)
    if len(again := model.find(upright, min_face)) < len(found):
        return found
    return [face._replace(detection=_turned_back(face.detection, degrees, upright, picture)) for face in again]


def _either_way_up(detector: Cascade, picture: Raster, face: Detection) -> Detection:
    """An inverted face can pass for a doubtful upright one. Only the cascade can be asked for another roll."""
    centre = face.box.centre
    inverted = detector.follow(picture, face._replace(landmarks=(2 * centre.real, 2 * centre.imag) - face.landmarks))
    return inverted if inverted and inverted.confidence > PLAIN else face


def _turn_with_faces(model: Model, picture: Raster) -> int:
    height, width = picture.shape[:2]
    scale = min(PREVIEW / min(height, width), 1)
    preview = Bgr(picture.resized((round(width * scale), round(height * scale))))
    best, degrees = max(
        (sum(face.detection.confidence for face in model.find(turned(preview, degrees))), degrees)
        for degrees in (90, 180, 270)
    )
    return degrees if best else 0


def _turned_back(face: Detection, degrees: int, upright: Raster, picture: Raster) -> Detection:
    before, after = (complex(*one.shape[1::-1]) / 2 for one in (upright, picture))
    points = np.append(face.landmarks @ (1, 1j), face.box.centre)
    points = (points - before) * (-1j) ** (degrees // 90) + after
    width, height = (face.box.width, face.box.height)[:: 1 if degrees == 180 else -1]
    landmarks = np.column_stack([points[:-1].real, points[:-1].imag])
    return face._replace(box=Box.around(complex(points[-1]), width, height), landmarks=landmarks)
