"""What a door does to an aligned face: distance, night, backlight, motion, compression, and things in front of it."""

from collections.abc import Callable

import cv2
import numpy as np

from pyraface.edge.models.preprocess import CROP
from pyraface.edge.vision.align import TEMPLATE, align
from pyraface.edge.vision.boxes import Box, Detection, Detector
from pyraface.train.covers import COVERS, mask
from pyraface.train.degrade import add_noise, compress, degrade, jitter

BLURRED, DARK, COVERED = range(3)  # in the order of the quality output's causes
Fault = Callable[[np.ndarray, np.random.Generator], np.ndarray]
_ALIGNED = Detection(Box(17, 13, 79, 105), TEMPLATE, 1.0)


def far(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = int(np.exp(rng.uniform(np.log(26), np.log(72))))
    soft = cv2.GaussianBlur(face, (0, 0), rng.uniform(0.05, 0.6) * CROP / side)
    small = cv2.resize(soft, (side, side), interpolation=cv2.INTER_AREA)
    small = compress(add_noise(small, rng, rng.uniform(0, 5)), rng, 30, 95)
    return cv2.resize(small, (CROP, CROP))


def unfocused(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return add_noise(cv2.GaussianBlur(face, (0, 0), 1.2 + rng.exponential(1.3)), rng, rng.uniform(0, 4))


def moving(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    angle = rng.normal(0, 0.4) if rng.random() < 0.5 else rng.uniform(0, np.pi)
    reach = np.array((np.cos(angle), np.sin(angle))) * rng.uniform(1.5, 8)
    kernel = np.zeros((19, 19), np.uint8)
    start, end = (((9 + sign * reach) * 16).astype(int).tolist() for sign in (-1, 1))
    cv2.line(kernel, start, end, 255, 1, cv2.LINE_AA if rng.random() < 0.5 else cv2.LINE_8, 4)
    return add_noise(cv2.filter2D(face, -1, kernel / np.float32(kernel.sum())), rng, rng.uniform(0, 4))


def compressed(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blocks do not lie square to an aligned face, or have one size."""
    side = int(rng.integers(56, 128))
    there = cv2.getRotationMatrix2D((56, 56), rng.normal(0, 5), 1) * side / CROP
    there[:, 2] += rng.uniform(4, 12, 2)
    picture = cv2.warpAffine(face, there, (side + 16, side + 16), borderMode=cv2.BORDER_REPLICATE)
    back = cv2.invertAffineTransform(there)
    return cv2.warpAffine(compress(picture, rng, 6, 35), back, (CROP, CROP), borderMode=cv2.BORDER_REPLICATE)


def night(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey, dim and grainy. An infrared lamp shows skin much as the red channel does."""
    red = rng.uniform(0.3, 1) if rng.random() < 0.5 else 0.3
    grey = cv2.transform(face, np.array([[0.16 * (1 - red), 0.84 * (1 - red), red]]))
    grey = _exposed(255 * (grey / np.float32(255)) ** rng.uniform(0.7, 1.3), np.exp(rng.uniform(3.3, 5)))
    grey = cv2.GaussianBlur(grey.clip(0, 255).astype(np.uint8), (0, 0), rng.uniform(0.3, 1.3))
    return _sensed(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), rng, rng.uniform(1, 8), grey=rng.random() < 0.8)


def backlit(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A dark face, veiled by the glare of what is behind it."""
    rows, columns = np.ogrid[:CROP, :CROP]
    distance = np.hypot((columns - rng.normal(56, 3)) / rng.uniform(42, 60), (rows - 60) / rng.uniform(58, 80))
    behind = ((distance - 0.9) / rng.uniform(0.1, 0.6)).clip(0, 1)[..., None] * rng.uniform(0, 220)
    lit = _exposed(face * np.exp(rng.normal(0, 0.06, 3)), rng.uniform(22, 70)) + rng.uniform(0, 60)
    return _sensed((lit + behind * (rng.random() < 0.5)).clip(0, 255).astype(np.uint8), rng, rng.uniform(0.5, 4))


def _exposed(face: np.ndarray, level: float) -> np.ndarray:
    return face * (level / (face[40:100, 30:82].mean() + 1))


def _sensed(face: np.ndarray, rng: np.random.Generator, noise: float, grey: bool = False) -> np.ndarray:
    side = int(rng.integers(64, CROP + 1))
    small = add_noise(cv2.resize(face, (side, side), interpolation=cv2.INTER_AREA), rng, noise, grey)
    return cv2.resize(compress(small, rng, 40, 95), (CROP, CROP))


def cropped(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From a photo cut close around the face, past whose edges alignment finds only padding."""
    top, bottom, left, right = (int(rng.uniform(0, most)) for most in (32, 6, 16, 16))
    border = cv2.BORDER_REPLICATE if rng.random() < 0.7 else cv2.BORDER_CONSTANT
    kept = face[top : CROP - bottom, left : CROP - right]
    return cv2.copyMakeBorder(kept, top, bottom, left, right, border, value=rng.uniform(0, 255, 3).tolist())


def covered(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return COVERS[rng.integers(len(COVERS))](face, rng)


# Each with its cause and its share, in the order in which they happen to the light.
FAULTS: tuple[tuple[Fault, int, float], ...] = (
    (covered, COVERED, 0.17),
    (unfocused, BLURRED, 0.06),
    (moving, BLURRED, 0.2),
    (backlit, DARK, 0.13),
    (night, DARK, 0.16),
    (far, BLURRED, 0.2),
    (compressed, BLURRED, 0.08),
)


def at_the_door(
    face: np.ndarray, rng: np.random.Generator, detector: Detector | None, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """The face with a fault or two, for this `share` of faces, and aligned again by the detector; and the causes."""
    causes, face = np.zeros(3, np.float32), cropped(face, rng) if rng.random() < 0.2 else face
    if rng.random() >= share:
        return jitter(degrade(face, rng) if rng.random() < 0.3 else face, rng, 0.5), causes
    chosen = rng.choice(len(FAULTS), 1 + (rng.random() < 0.25), False, [chance for *_, chance in FAULTS])
    for fault, cause, _ in (FAULTS[index] for index in sorted(chosen)):
        face, causes[cause] = fault(face, rng), 1
    found = detector.follow(face, _ALIGNED) if detector and rng.random() < 0.6 else None
    return align(face, found.landmarks) if found else jitter(face, rng), causes


def ruined(face: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """With a fault that is too bad to learn faces from, but that the quality must know; and the causes."""
    cause = rng.integers(3)
    if cause == BLURRED:
        face = add_noise(cv2.GaussianBlur(face, (0, 0), rng.uniform(2, 9)), rng, rng.exponential(0.7))
    elif cause == DARK:
        dim = _exposed(face, rng.uniform(3, 25)).clip(0, 255).astype(np.uint8)
        face = add_noise(dim, rng, rng.uniform(1, 8), grey=rng.random() < 0.5)
    else:
        face = covered(mask(face, rng), rng) if rng.random() < 0.4 else jitter(mask(face, rng), rng, 2)
    return jitter(face, rng), np.eye(3, dtype=np.float32)[cause]
