"""A door's conditions, put on whole photos, so that the detector meets them too. Training draws its own, otherwise."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from pyraface.edge.models.preprocess import CROP
from pyraface.edge.vision.align import crop_to_picture
from pyraface.edge.vision.boxes import Detection
from pyraface.train import covers
from pyraface.train.degrade import add_noise, compress

Condition = Callable[[np.ndarray, Detection, np.random.Generator], np.ndarray]
AT_DOOR = 96  # pixels, as the square root of the box's area


def _sized(photo: np.ndarray, face: Detection, size: int) -> np.ndarray:
    scale = size / face.box.size
    return cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def _filmed(photo: np.ndarray, rng: np.random.Generator, noise: float, grey: bool = False) -> np.ndarray:
    """With room around it, a sensor's noise and a camera's compression."""
    room = max(photo.shape[:2]) // 3
    framed = cv2.copyMakeBorder(photo, room, room, room, room, cv2.BORDER_CONSTANT, value=cv2.mean(photo[:4]))
    return compress(add_noise(framed, rng, noise, grey), rng, 60, 61)


def far(photo: np.ndarray, face: Detection, rng: np.random.Generator) -> np.ndarray:
    return _filmed(cv2.GaussianBlur(_sized(photo, face, 48), (0, 0), 0.7), rng, 3)


def night(photo: np.ndarray, face: Detection, rng: np.random.Generator) -> np.ndarray:
    grey = cv2.cvtColor(cv2.cvtColor(_sized(photo, face, AT_DOOR), cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return _filmed(cv2.convertScaleAbs(cv2.GaussianBlur(grey, (0, 0), 0.8), alpha=0.4), rng, 5, grey=True)


def backlit(photo: np.ndarray, face: Detection, rng: np.random.Generator) -> np.ndarray:
    return _filmed(cv2.convertScaleAbs(_sized(photo, face, AT_DOOR), alpha=0.25, beta=35), rng, 2.5)


def walking(photo: np.ndarray, face: Detection, rng: np.random.Generator) -> np.ndarray:
    """Smeared over a tenth of the face's size, in any direction."""
    line = np.zeros((9, 9), np.float32)
    line[4] = 1
    line = cv2.warpAffine(line, cv2.getRotationMatrix2D((4, 4), rng.uniform(0, 180), 1), (9, 9))
    return _filmed(cv2.filter2D(_sized(photo, face, AT_DOOR), -1, line / line.sum()), rng, 2)


def _covered(cover: Callable[[np.ndarray, np.random.Generator], np.ndarray]) -> Condition:
    """Everyone wears the very same one, which is the worst case for telling them apart."""

    def condition(photo: np.ndarray, face: Detection, rng: np.random.Generator) -> np.ndarray:
        dark, light = (cover(np.full((CROP, CROP, 3), level, np.uint8), np.random.default_rng(3)) for level in (0, 255))
        matrix, size = crop_to_picture(face.landmarks), photo.shape[1::-1]
        paint, hidden = (cv2.warpAffine(part, matrix, size) for part in (dark, 255 - cv2.subtract(light, dark)))
        worn = cv2.add(cv2.multiply(photo, 255 - hidden, scale=1 / 255), paint)
        return _filmed(_sized(worn, face, AT_DOOR), rng, 2)

    return condition


DOOR: dict[str, Condition] = {"far": far, "night": night, "backlit": backlit, "walking": walking}
COVERED: dict[str, Condition] = {"masks": _covered(covers.mask), "dark glasses": _covered(covers.dark_glasses)}


def under(condition: str, photo: np.ndarray, face: Detection, name: str) -> np.ndarray:
    return (DOOR | COVERED)[condition](photo, face, np.random.default_rng(zlib.crc32(name.encode())))
