"""Training crops and targets for the detector's two networks, in the geometry that `edge.cascade` decodes."""

import cmath
import math
from collections import Counter

import cv2
import numpy as np

from pyraface.edge import cascade
from pyraface.edge.align import similarity, warp
from pyraface.edge.boxes import Box, Detection
from pyraface.train.degrade import degrade
from pyraface.train.scenes import MIRRORED, SURE, Scene

PATCH = 96
CELLS = PATCH // cascade.STRIDE
_CENTRES = (np.arange(CELLS) + 0.5) * cascade.STRIDE
_GRID = _CENTRES[None] + 1j * _CENTRES[:, None]


class Sampler:
    def __init__(self, scenes: list[Scene]) -> None:
        self.scenes = scenes
        self.faces = [(scene, face) for scene in scenes for face in scene.sure if face.box.size >= 18]
        # A set counts by the square root of its size, so that one of portraits does not drown the others.
        sizes = Counter(scene.group for scene, _ in self.faces)
        shares = [sizes[scene.group] ** -0.5 * (1 + scene.published) for scene, _ in self.faces]
        self._faces = np.cumsum(np.multiply(shares, [min(face.box.size, 34) ** 2 for _, face in self.faces]))
        sizes = Counter(scene.group for scene in scenes)
        self._scenes = np.cumsum([(1 + scene.published) / sizes[scene.group] for scene in scenes])

    def face(self, rng: np.random.Generator) -> tuple[Scene, Detection]:
        return self.faces[np.searchsorted(self._faces, rng.random() * self._faces[-1])]

    def scene(self, rng: np.random.Generator) -> Scene:
        return self.scenes[np.searchsorted(self._scenes, rng.random() * self._scenes[-1])]

    def patch(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A crop for the proposer, and for each cell: is a face, counts in the loss, and the three box outputs."""
        roll = rng.uniform(-0.6, 0.6) if rng.random() < 0.3 else 0.0
        face = None
        if rng.random() < 0.65:
            scene, face = self.face(rng)
            zoom = face.box.size / min(12.5 * 5.5 ** (rng.random() ** 1.4), 1.5 * face.box.size)
            centre = face.box.centre + complex(*rng.uniform(-36, 36, 2)) * zoom
        else:
            scene, zoom = self.scene(rng), 0.7 * 5 ** rng.random()
            centre = complex(*(rng.uniform(0.15, 0.85, 2) * scene.picture.shape[1::-1]))
        turn = cmath.rect(zoom, roll)
        origin = centre - turn * complex(PATCH, PATCH) / 2
        picture, corner = scene.picture, 0j
        if face and rng.random() < 0.08:  # a selfie or a tight crop
            side = face.box.size * rng.uniform(0.85, 1.5)
            x, y, width, height = Box.around(face.box.centre, side, side * 1.15).clipped(*picture.shape[1::-1])
            if width and height:
                picture, corner = picture[y : y + height, x : x + width], complex(x, y)
        matrix = similarity(turn / 2, origin - corner - turn * (0.25 + 0.25j))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        if zoom > 2.5 or (zoom > 1.3 and rng.random() < 0.5):  # the pyramid's levels alias more or less
            crop = cv2.resize(cv2.warpAffine(picture, matrix, (2 * PATCH, 2 * PATCH), flags=flags), (PATCH, PATCH))
        else:
            crop = cv2.warpAffine(picture, similarity(turn, origin - corner), (PATCH, PATCH), flags=flags)
        target = _cell_targets(scene.faces if picture is scene.picture or not face else [face], origin, turn)
        if rng.random() < 0.5:
            crop, target = cv2.flip(crop, 1), target[:, :, ::-1] * np.array((1, 1, -1, 1, 1), np.float32)[:, None, None]
        return degrade(crop, rng, grey=0.2, smallest=0.7), target

    def positive(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A face as the refiner meets it, roughly or well placed, and its 14 box and landmark outputs."""
        scene, face = self.face(rng)
        rough = rng.random() < 0.45
        right, down, growth, tilt = rng.normal(0, 1, 4).clip(-2.3, 2.3) * ((0.12, 0.12, 0.17, 0.3) if rough else 0.05)
        upright = 0.0 if np.isnan(face.landmarks).any() else face.roll
        roll = tilt + (upright / 2 if rough else upright)
        centre, size = face.box.centre + complex(right, down) * face.box.size, face.box.size * math.exp(growth)
        picture, corner = scene.picture, 0j
        if rng.random() < 0.15:  # cut by the picture's edge
            reach = rng.uniform(0.4, 0.9, 4) * face.box.size
            edges = Box(face.box.centre.real - reach[0], face.box.centre.imag - reach[1], *(reach[:2] + reach[2:]))
            x, y, width, height = edges.clipped(*picture.shape[1::-1])
            if width and height:
                picture, corner = picture[y : y + height, x : x + width], complex(x, y)
        crop = warp(picture, cascade.view_matrix(centre - corner, size, roll), cascade.VIEW)
        points = np.append(face.box.centre, face.landmarks[:, 0] + 1j * face.landmarks[:, 1]) - centre
        points /= cmath.rect(size * cascade.CONTEXT * cascade.REACH, roll)
        if rng.random() < 0.5:
            crop, points = cv2.flip(crop, 1), -points[[0, *(1 + index for index in MIRRORED)]].conj()
        target = np.append(np.log((face.box.width / size, face.box.height / size)), points.view(np.float64))
        return self._spoil(crop, size, rng), target.astype(np.float32)

    def negative(self, picture: np.ndarray, box: Box, rng: np.random.Generator) -> np.ndarray:
        right, down, growth, roll = rng.normal(0, (0.07, 0.07, 0.12, 0.25)) * rng.random()
        matrix = cascade.view_matrix(box.centre + complex(right, down) * box.size, box.size * math.exp(growth), roll)
        crop = warp(picture, matrix, cascade.VIEW)
        return self._spoil(cv2.flip(crop, 1) if rng.random() < 0.5 else crop, box.size, rng)

    def _spoil(self, crop: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < 0.12:  # a hand or a cup in the way
            cover = cv2.resize(self.scene(rng).picture[:64, :64], crop.shape[1::-1])
            mask = np.zeros(crop.shape[:2], np.uint8)
            x, y, long, short, angle = map(int, rng.uniform((0, 12, 8, 3, 0), (48, 52, 18, 8, 180)))
            cv2.copyTo(cover, cv2.ellipse(mask, (x, y), (long, short), angle, 0, 360, (1,), -1), crop)
        return degrade(crop, rng, grey=0.2, smallest=0.6 if size > 34 else 0.88)  # a small face is blurred already


def _cell_targets(faces: list[Detection], origin: complex, turn: complex) -> np.ndarray:
    target = np.zeros((5, CELLS, CELLS), np.float32)
    target[1] = 1
    for face in faces:
        centre, size = (face.box.centre - origin) / turn, face.box.size / abs(turn)
        if size < 7 or max(abs(centre.real - PATCH / 2), abs(centre.imag - PATCH / 2)) > (PATCH + size) / 2:
            continue
        offset = centre - _GRID
        distance = np.abs(offset)
        target[1][(distance < max(0.45 * size, 9)) & (target[0] == 0)] = 0  # near a face: neither
        if face.confidence >= SURE and 12 <= size <= 72:
            near = distance < max(0.2 * size, 5.7)
            offset = offset[near] / (2 * cascade.STRIDE)
            target[:2, near], target[4, near] = 1, math.log(size / cascade.ANCHOR)
            target[2, near], target[3, near] = offset.real, offset.imag
    return target
