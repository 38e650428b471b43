"""People as they stand in front of a camera. A held-up picture shows the same people, so only its holding tells."""

import cmath
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.vision.align import similarity, warp
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.liveness import CANVAS, FACE, WIDER
from pyraface.train.covers import laid
from pyraface.train.liveness.canvas import MIDDLE, SIZE, blank, field, fill, rounded, toned

LEAST_FACE = 19  # pixels; the network sees a face at 18
_BUST = np.array((-0.3 + 0.3j, 0.3 + 0.3j, 0.35 + 0.7j, 1.1 + 1.05j, 1.35 + 2j, -1.35 + 2j, -1.1 + 1.05j, -0.35 + 0.7j))


class Subject(NamedTuple):
    picture: np.ndarray
    box: Box
    figure: np.ndarray  # on the canvas: which pixels are the person's


class View(NamedTuple):
    picture: np.ndarray
    reach: np.ndarray  # left, top, right and bottom: how far it goes on the canvas


def subject_of(picture: np.ndarray, box: Box) -> Subject:
    """GrabCut finds the person, starting from the outline of a head and shoulders."""
    middle, usual = complex(MIDDLE, MIDDLE), blank()
    fill(usual, middle + FACE * _BUST, 1)
    cv2.ellipse(usual, ((MIDDLE, MIDDLE - 0.12 * FACE), (1.1 * FACE, 1.45 * FACE), 0), 1, -1)
    usual, around = cv2.resize(usual, None, fx=0.375, fy=0.375), np.ones((7, 7), np.uint8)
    labels = np.where(usual, cv2.GC_PR_FGD, cv2.dilate(usual, around) * cv2.GC_PR_BGD).astype(np.uint8)
    labels[cv2.erode(usual, around[2:, 2:]) > 0] = cv2.GC_FGD
    small = cv2.resize(warp(picture, _onto(box, 0), CANVAS), labels.shape, interpolation=cv2.INTER_AREA)
    cv2.grabCut(small, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    figure = cv2.GaussianBlur(cv2.resize(labels % 2 * 255, SIZE), (0, 0), 2)
    return Subject(picture, box, cv2.addWeighted(figure, 3.5, figure, 0, -400))


def _onto(box: Box, roll: float, mirror: bool = False) -> np.ndarray:
    turn = cmath.rect(box.size / FACE, roll)
    matrix = similarity(turn, box.centre - turn * complex(MIDDLE, MIDDLE))
    return matrix @ ((-1, 0, CANVAS), (0, 1, 0), (0, 0, 1)) if mirror else matrix


class Stage:
    """`rooms` are scenes with no face in them."""

    def __init__(self, subjects: list[Subject], rooms: list[np.ndarray]) -> None:
        self.subjects, self.rooms = subjects, rooms
        self._roomy = [one for one in subjects if min(one.picture.shape[:2]) > 4 * one.box.size] or subjects

    def person(self, rng: np.random.Generator, wider: bool, plain: float = 0.3) -> View:
        """In their own scene, or cut out and put in a room; in a `plain` share of those, before a bare wall."""
        subjects = self._roomy if wider else self.subjects
        picture, box, figure = subjects[rng.integers(len(subjects))]
        box = box.enlarged(WIDER) if wider else box
        roll, mirror = rng.normal(0, 0.07), rng.random() < 0.5
        seen = warp(picture, _onto(box, roll, mirror), CANVAS)
        corners = np.array((0, complex(*picture.shape[1::-1]))) - box.centre
        reach = MIDDLE + corners.view(float) * FACE / box.size
        if mirror:
            reach[::2] = CANVAS - reach[2::-2]
        if not wider and rng.random() < (0.75 if reach[2] - reach[0] < 0.8 * CANVAS else 0.3):
            figure = warp(figure, _onto(Box.around(complex(MIDDLE, MIDDLE), FACE, FACE), roll, mirror), CANVAS)
            seen = laid(seen, self.wall(rng) if rng.random() < plain else self.room(rng), figure)
            reach[:3] = (0, 0, CANVAS)
        return View(seen, reach)

    def room(self, rng: np.random.Generator) -> np.ndarray:
        """Often with a door, a window or a frame, since those stand behind live people too."""
        scene = self.rooms[rng.integers(len(self.rooms))]
        side = min(scene.shape[:2]) * rng.uniform(0.25, 0.9)
        centre = complex(*rng.uniform(side / 2, np.subtract(scene.shape[1::-1], side / 2)))
        box = Box.around(centre, side * FACE / CANVAS, side * FACE / CANVAS)
        room = (
            warp(scene, _onto(box, rng.normal(0, 0.1), rng.random() < 0.5), CANVAS)
            if rng.random() < 0.8
            else self.wall(rng)
        )
        if rng.random() < 0.04:  # posts, or the joints of panels
            room = self.wall(rng) if rng.random() < 0.6 else room
            colour, turn = field(rng, 2, rng.uniform(10, 90), 0.2), cmath.rect(1, rng.normal(0, 0.02))
            for x in (-1, 1) * rng.uniform(0.6, 2.2, 2) * FACE:
                post = rounded(np.array((x, -CANVAS, x + np.sign(x) * rng.uniform(2, 25), CANVAS)), 0)
                room = laid(colour, room, fill(blank(), complex(MIDDLE, MIDDLE) + turn * post, 255))
        elif rng.random() < 0.25:
            middle, turn = complex(*rng.normal(MIDDLE, 22, 2)), cmath.rect(1, rng.normal(0, 0.08))
            rectangle = np.tile(rng.uniform(0.5, 1.8, 2) * FACE, 2) * (-1, -1, 1, 1)
            inside = room.copy() if rng.random() < 0.4 else self.wall(rng)
            fill(room, middle + turn * rounded(rectangle, 0), rng.choice((20, 110, 230)) + rng.normal(0, 12, 3))
            pane = rectangle + rng.uniform(0, 7) * np.array((1, 1, -1, -1))
            room = laid(inside, room, fill(blank(), middle + turn * rounded(pane, 0), 255))
        return toned(room, 1, np.exp(rng.normal(-0.15, 0.3) + rng.normal(0, 0.04, 3)), 0)

    def wall(self, rng: np.random.Generator) -> np.ndarray:
        return field(
            rng, 2, rng.uniform(60, 270) * np.exp(rng.normal(0, rng.exponential(0.12), 3)), rng.uniform(0, 0.2)
        )
