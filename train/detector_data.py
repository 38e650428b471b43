"""Training crops and targets for the detector's two networks, in the geometry that `edge.cascade` decodes."""

import cmath
import math
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.vision import cascade
from pyraface.edge.vision.align import similarity, warp
from pyraface.edge.vision.boxes import Box, Detection
from pyraface.train.degrade import degrade
from pyraface.train.scenes import MIRRORED, SURE, Scene

PATCH = 96
COVERED = 0.25  # the share of crops with something in the way
CELLS = PATCH // cascade.STRIDE
_CENTRES = (np.arange(CELLS) + 0.5) * cascade.STRIDE
_GRID = _CENTRES[None] + 1j * _CENTRES[:, None]
_MIRROR = np.array((1, 1, 1, -1, 1, 1), np.float32)[:, None, None]


class Spot(NamedTuple):
    """A square in a scene."""

    scene: Scene
    centre: complex
    size: float
    roll: float


class Sampler:
    def __init__(self, scenes: list[Scene]) -> None:
        self.scenes = scenes
        self._faceless = [scene.picture for scene in scenes if not scene.faces]
        self.faces = [(scene, face) for scene in scenes for face in scene.sure if face.box.size >= 18]
        # A set counts by the square root of its size, so that one of portraits does not drown the others.
        sizes = Counter(scene.group for scene, _ in self.faces)
        shares = [sizes[scene.group] ** -0.5 * (1 + scene.published) for scene, _ in self.faces]
        worth = [min(face.box.size, 34) ** 2 * (2 if _hard(face) else 1) for _, face in self.faces]
        self._faces = np.cumsum(np.multiply(shares, worth))
        sizes = Counter(scene.group for scene in scenes)
        self._scenes = np.cumsum([(1 + scene.published) / sizes[scene.group] for scene in scenes])

    def face(self, rng: np.random.Generator) -> tuple[Scene, Detection]:
        return self.faces[np.searchsorted(self._faces, rng.random() * self._faces[-1])]

    def scene(self, rng: np.random.Generator) -> Scene:
        return self.scenes[np.searchsorted(self._scenes, rng.random() * self._scenes[-1])]

    def patch(self, rng: np.random.Generator, spot: Spot | None = None) -> tuple[np.ndarray, np.ndarray]:
        """A crop for the proposer, and for each cell: is a face, the two losses' weights, and the box outputs.

        With a `spot`, the crop shows that as it would a face.
        """
        roll = _tilt(rng) if rng.random() < 0.35 else 0.0
        face = None
        if spot is None and rng.random() < 0.65:
            scene, face = self.face(rng)
            spot = Spot(scene, face.box.centre, face.box.size, 0.0)
        if spot:
            scene, roll = spot.scene, roll + spot.roll
            zoom = spot.size / min(12.5 * 5.5 ** (rng.random() ** 1.4), 1.5 * spot.size)
            centre = spot.centre + complex(*rng.uniform(-36, 36, 2)) * zoom
        else:
            scene, zoom = self.scene(rng), 0.7 * 5 ** rng.random()
            centre = complex(*(rng.uniform(0.15, 0.85, 2) * scene.picture.shape[1::-1]))
        turn = cmath.rect(zoom, roll)
        origin = centre - turn * complex(PATCH, PATCH) / 2
        picture, corner = scene.picture, 0j
        if face and rng.random() < 0.08:  # a selfie or a tight crop
            side = face.box.size * rng.uniform(0.85, 1.5)
            picture, corner = _cut(picture, Box.around(face.box.centre, side, side * 1.15))
        crop = self._backdrop(rng)
        _paste(picture, turn, origin - corner, crop, smooth=zoom > 2.5 or (zoom > 1.3 and rng.random() < 0.5))
        target = _cell_targets(scene.faces if picture is scene.picture or not face else [face], origin, turn)
        if rng.random() < COVERED:
            where = (face.box.centre - origin) / turn if face else complex(*rng.uniform(0, PATCH, 2))
            self._cover(crop, where, face.box.size / zoom if face else rng.uniform(14, 50), rng)
        if rng.random() < 0.5:
            crop, target = cv2.flip(crop, 1), target[:, :, ::-1] * _MIRROR
        return degrade(_recolour(crop, rng), rng, grey=0.15, smallest=0.7), target

    def positive(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A face as the refiner meets it, roughly or well placed, and its 14 box and landmark outputs."""
        scene, face = self.face(rng)
        loose = rng.random() < 0.6
        right, down, growth, tilt = rng.normal(0, 1, 4).clip(-2.3, 2.3) * ((0.1, 0.1, 0.15, 0) if loose else 0.05)
        roll = _tilt(rng) if loose else tilt + (0.0 if np.isnan(face.landmarks).any() else face.roll)
        centre, size = face.box.centre + complex(right, down) * face.box.size, face.box.size * math.exp(growth)
        crop = self._crop(Spot(scene, centre, size, roll), rng)
        points = np.append(face.box.centre, face.landmarks[:, 0] + 1j * face.landmarks[:, 1]) - centre
        points /= cmath.rect(size * cascade.CONTEXT * cascade.REACH, roll)
        if rng.random() < 0.5:
            crop, points = cv2.flip(crop, 1), -points[[0, *(1 + index for index in MIRRORED)]].conj()
        target = np.append(np.log((face.box.width / size, face.box.height / size)), points.view(np.float64))
        return crop, target.astype(np.float32)

    def negative(self, spot: Spot, rng: np.random.Generator) -> np.ndarray:
        right, down, growth, tilt = rng.normal(0, (0.07, 0.07, 0.12, 0.25)) * rng.random()
        centre = spot.centre + complex(right, down) * spot.size
        crop = self._crop(Spot(spot.scene, centre, spot.size * math.exp(growth), spot.roll + tilt), rng)
        return cv2.flip(crop, 1) if rng.random() < 0.5 else crop

    def _backdrop(self, rng: np.random.Generator) -> np.ndarray:
        """What lies beyond a small scene. Were it always black, the black would show where the faces are."""
        crop = np.zeros((PATCH, PATCH, 3), np.uint8)
        if self._faceless and rng.random() < 0.8:
            picture = self._faceless[rng.integers(len(self._faceless))]
            zoom = min(picture.shape[:2]) / PATCH * rng.uniform(0.3, 1)
            spare = np.subtract(picture.shape[1::-1], PATCH * zoom)
            _paste(picture, zoom, complex(*(rng.random(2) * spare)), crop, smooth=False)
        return crop

    def _crop(self, spot: Spot, rng: np.random.Generator) -> np.ndarray:
        """Faces and other things are spoilt alike, so that the spoiling does not tell them apart."""
        scene, centre, size, roll = spot
        picture = scene.picture
        if rng.random() < 0.15:  # cut by the picture's edge
            reach = rng.uniform(0.3, 1.2, 4) * size
            edges = Box(centre.real - reach[0], centre.imag - reach[1], *(reach[:2] + reach[2:]))
            picture, corner = _cut(picture, edges)
            centre -= corner
        crop = warp(picture, cascade.view_matrix(centre, size, roll), cascade.VIEW)
        if rng.random() < COVERED:
            self._cover(crop, cascade.VIEW * (0.5 + 0.5j), cascade.VIEW / cascade.CONTEXT, rng)
        # A small face is blurred already.
        return degrade(_recolour(crop, rng), rng, grey=0.15, smallest=0.45 if size > 34 else 0.8)

    def _cover(self, crop: np.ndarray, centre: complex, size: float, rng: np.random.Generator) -> None:
        """Hide up to about half of a face behind a cup, a mask, a hat or someone's hair."""
        side, kind = len(crop), rng.random()
        if kind < 0.3:
            scene, face = self.face(rng)
            picture, source, zoom = scene.picture, face.box.centre - 0.75j * face.box.size, face.box.size / size
        else:
            picture, zoom = self.scene(rng).picture, rng.uniform(0.05, 1)
            source = complex(*(rng.uniform(0.1, 0.9, 2) * picture.shape[1::-1]))
        radii = rng.uniform((0.25, 0.12), (0.9, 0.6)) * size
        way = rng.uniform(-math.pi, math.pi) if rng.random() < 0.6 else math.pi / 2
        place = centre + cmath.rect(radii[1] + rng.uniform(0, 0.25) * size, way)
        cover = warp(picture, similarity(zoom, source - zoom * place), side, ())
        mask = np.zeros((side, side), np.uint8)
        cv2.ellipse(mask, ((place.real, place.imag), (2 * radii).tolist(), math.degrees(way) + 90), (1,), -1)
        cv2.copyTo(cover, mask, crop)


def _cut(picture: np.ndarray, box: Box) -> tuple[np.ndarray, complex]:
    """The part of a picture inside a box, and its corner; the whole picture if the box misses it."""
    x, y, width, height = box.clipped(*picture.shape[1::-1])
    return (picture[y : y + height, x : x + width], complex(x, y)) if width and height else (picture, 0j)


def _paste(picture: np.ndarray, turn: complex, origin: complex, crop: np.ndarray, smooth: bool) -> None:
    """Draw over `crop` what the picture has there. The pyramid's levels alias more or less, and so does this."""
    if smooth:
        finer = cv2.resize(crop, None, fx=2, fy=2)
        _paste(picture, turn / 2, origin - turn * (0.25 + 0.25j), finer, smooth=False)
        cv2.resize(finer, crop.shape[:2], crop)
    else:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(picture, similarity(turn, origin), crop.shape[:2], crop, flags, cv2.BORDER_TRANSPARENT)


def _hard(face: Detection) -> bool:
    """Whether the teacher was unsure of a face, or missed it."""
    return face.confidence < 0.85 or bool(np.isnan(face.landmarks).any())


def _tilt(rng: np.random.Generator) -> float:
    return rng.normal(0, 0.25 if rng.random() < 0.75 else 0.8)


def _recolour(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stage light, faded prints and deep shade, now and then."""
    if rng.random() > 0.2:
        return crop
    vivid = rng.uniform(0.2, 1.5)
    mix = np.eye(3) * vivid + (1 - vivid) / 3
    return cv2.transform(crop, mix * np.exp(rng.normal(0, 0.25, (3, 1)) - rng.uniform(0, 0.9) * rng.random()))


def _cell_targets(faces: list[Detection], origin: complex, turn: complex) -> np.ndarray:
    """A peak may fall on any cell near a face, so all of those learn its box. Only the nearest learn to score."""
    target, nearest = np.zeros((6, CELLS, CELLS), np.float32), np.ones((CELLS, CELLS))
    target[1] = 1
    for face in faces:
        centre, size = (face.box.centre - origin) / turn, face.box.size / abs(turn)
        if size < 7 or max(abs(centre.real - PATCH / 2), abs(centre.imag - PATCH / 2)) > (PATCH + size) / 2:
            continue
        offset = centre - _GRID
        distance = np.abs(offset)
        remoteness = distance / max(0.45 * size, 10)
        near = remoteness < nearest
        nearest[near] = remoteness[near]
        core = (distance[near] < max(0.2 * size, 5.7)) & (face.confidence >= SURE and 12 <= size <= 72)
        target[0, near], target[1, near] = core, np.maximum(core, 0.1 * core.any())
        target[2, near] = np.maximum(core, 0.4 * (size >= 10))
        offset = offset[near] / (2 * cascade.STRIDE)
        target[3, near], target[4, near], target[5, near] = offset.real, offset.imag, math.log(size / cascade.ANCHOR)
    return target
