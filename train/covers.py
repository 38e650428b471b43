"""Masks, dark glasses and hands, drawn on an aligned face."""

import cv2
import numpy as np

from pyraface.edge.models.preprocess import CROP
from pyraface.train.degrade import add_noise

_SKIN = np.s_[58:78, 36:76]


def mask(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    top, cheek, half = rng.uniform(57, 74), rng.uniform(0, 12), rng.uniform(34, 50)
    side = np.array(((0.2, top + 1), (1, top + cheek), (0.97, 92), (0.7, 112), (0.25, rng.uniform(112, 126))))
    outline = np.vstack([side * (half, 1), side[::-1] * (-half, 1)]) + rng.normal((rng.normal(56, 3), 0), 1.5, (10, 2))
    shape = np.zeros((CROP, CROP), np.uint8)
    cv2.fillPoly(shape, [outline.astype(np.int32)], 255, cv2.LINE_AA)
    for x, y in outline[[1, 8]].astype(int).tolist():  # the straps
        cv2.line(shape, (x, y), (x + (x - 56) // 2, y - 14), 255, 1, cv2.LINE_AA)
    usual = np.array(((235, 205, 160), (235, 235, 235), (30, 28, 28), rng.uniform(20, 240, 3)))
    pleats = _field(rng, int(rng.integers(3, 18)), 3)[..., None] * rng.uniform(0.02, 0.12)
    cloth = (usual[rng.integers(4)] * rng.uniform(0.65, 1.05) + rng.normal(0, 6, 3)) * (1 + pleats)
    if (pattern := rng.random()) < 0.2:
        cells = int(rng.integers(8, 40))
        cloth = np.where(_field(rng, cells, cells)[..., None] > 0.6, rng.uniform(0, 255, 3), cloth)
    elif pattern < 0.3:  # checks
        cloth = cloth * (1 + 0.25 * (_field(rng, 28, 1) + _field(rng, 1, 28)))[..., None]
    elif pattern < 0.4:  # a print
        cloth = 0.5 * cloth + 0.5 * np.roll(np.rot90(face, int(rng.integers(1, 4))), int(rng.integers(CROP)), 0)
    folds = np.abs(_field(rng, int(rng.integers(5, 14)), 4)) * rng.uniform(0, 0.25)
    rounded = (np.arange(CROP) - rng.normal(56, 12)) ** 2 / 2500 * rng.uniform(0, 0.6)
    light = (1.15 - folds - rounded + 0.1 * _field(rng, 3, 3)).clip(0.2)
    return _laid(
        face, add_noise((cloth * light[..., None]).clip(0, 255).astype(np.uint8), rng, 3, grey=True), shape, rng
    )


def dark_glasses(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shape, level = np.zeros((CROP, CROP), np.uint8), int(rng.integers(51, 57))
    half, deep, roundness = rng.uniform(13, 18), rng.uniform(8, 14), rng.uniform(0.4, 1)
    turn = np.exp(2j * np.pi * np.arange(24) / 24)
    lens = np.stack([np.sign(part) * np.abs(part) ** roundness for part in (turn.real, turn.imag)], 1) * (half, deep)
    for x in (54 - half, 58 + half):
        cv2.fillPoly(shape, [np.add(lens, (x, level)).astype(np.int32)], int(rng.uniform(225, 255)), cv2.LINE_AA)
    cv2.line(shape, (12, level - 5), (100, level - 5), 255, int(rng.integers(1, 3)), cv2.LINE_AA)
    glare = _field(rng, 8, 8).clip(0)[..., None] ** 2 * rng.uniform(0, 25)
    return _laid(face, rng.uniform(5, 45) + rng.normal(0, 5, 3) + glare, shape, rng)


def hand(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A palm and four fingers, in the face's own colour, from below or from one side."""
    shape, creases = np.zeros((2, CROP, CROP), np.uint8)
    along = np.exp(1j * rng.normal(-np.pi / 2, 0.9))
    palm, width = complex(rng.normal(56, 10), rng.normal(80, 10)) - along * rng.uniform(20, 40), rng.uniform(9, 13)
    cv2.circle(shape, (int(palm.real), int(palm.imag)), int(2.2 * width), 255, -1, cv2.LINE_AA)
    for finger in (-1.5, -0.5, 0.5, 1.5):
        root = palm + along * (1j * finger + 1) * width
        tip = root + along * np.exp(1j * finger * rng.uniform(0, 0.1)) * rng.uniform(26, 42)
        ends = [(int(point.real), int(point.imag)) for point in (root, tip)]
        cv2.line(shape, ends[0], ends[1], 255, int(width), cv2.LINE_AA)
        cv2.line(creases, ends[0], ends[1], 255, int(width) - 3)
    relief = 0.75 + 0.25 * cv2.GaussianBlur(creases, (0, 0), 2) / 255 + 0.08 * _field(rng, 5, 5)
    return _laid(face, face[_SKIN].mean((0, 1)) * rng.uniform(0.9, 1.25) * relief[..., None], shape, rng)


def _field(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return cv2.resize(rng.normal(0, 1, (rows, columns)), (CROP, CROP), interpolation=cv2.INTER_CUBIC)


def _laid(face: np.ndarray, paint: np.ndarray, shape: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return laid(paint.clip(0, 255).astype(np.uint8), face, cv2.GaussianBlur(shape, (0, 0), rng.uniform(0.4, 1.2)))


def laid(paint: np.ndarray, under: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """`shape` is 255 where the paint hides what is under it."""
    share = shape / np.float32(255)
    return cv2.blendLinear(paint, under, share, 1 - share)


COVERS = (mask, mask, dark_glasses, hand)
