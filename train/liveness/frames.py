"""Training frames. Live and held-up faces pass through the same frame and the same camera."""

import cmath

import cv2
import numpy as np

from pyraface.edge.vision.align import similarity, warp
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.liveness import CANVAS, FACE
from pyraface.train.degrade import add_noise, compress
from pyraface.train.liveness.attacks import Card, fingers, held, printed, screen
from pyraface.train.liveness.canvas import MIDDLE, field, saturated, toned, write
from pyraface.train.liveness.subjects import Stage


def staged(stage: Stage, live: bool, rng: np.random.Generator) -> tuple[np.ndarray, Box]:
    """A frame, and the box of its face."""
    wider = rng.random() < 0.35  # the box is then larger than the face, as it is for the second look
    picture, reach = stage.person(rng, wider)
    if not live:  # the person is now whoever holds it, or is out of sight
        shift = cmath.rect(rng.uniform(0, 1.6) * FACE, rng.uniform(0, 2 * np.pi))
        zoom = complex(rng.uniform(0.4, 1))
        holder = warp(picture, similarity(zoom, (1 - zoom) * complex(MIDDLE, MIDDLE) + shift), CANVAS)
        behind = holder if rng.random() < 0.35 else stage.room(rng)
        picture = held(_card(stage, wider, rng), toned(behind, 1, np.exp(rng.normal(-0.4, 0.4)), 0), rng)
    if rng.random() < 0.08:  # a picture beside the face says nothing about the face
        scale = rng.uniform(0.25, 0.6)
        picture = held(
            _card(stage, False, rng), picture, rng, cmath.rect(FACE * (0.8 + 2 * scale), rng.uniform(0, 7)), scale
        )
    if rng.random() < 0.08:
        outward = cmath.rect(FACE * rng.uniform(0.4, 1.3), rng.normal(np.pi / 2, 1.2))
        picture = fingers(picture, complex(MIDDLE, MIDDLE) + outward, outward, rng)
    return _framed(_filmed(picture, rng), reach, rng)


def _card(stage: Stage, wider: bool, rng: np.random.Generator) -> Card:
    return (screen if rng.random() < 0.55 else printed)(stage.person(rng, wider, plain=0.55), rng)


def _filmed(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chance = rng.random(8)
    if chance[0] < 0.4:
        picture = cv2.multiply(picture, field(rng, 3, 128, 0.25), scale=1 / 128)
    exposure = (120 / (np.mean(cv2.mean(picture)[:3]) + 1)) ** rng.uniform(0.2, 0.9) * np.exp(rng.normal(-0.05, 0.2))
    exposure *= rng.uniform(0.25, 0.7) if chance[1] < 0.08 else 1
    black = rng.exponential(0.06) * np.exp(rng.normal(0, 0.2, 3)) * (chance[2] < 0.6)
    picture = saturated(picture, np.exp(rng.normal(-0.25, 0.27)) * (chance[3] > 0.1))
    cast = np.exp(rng.normal(0, 0.06, 3) * (chance[3] > 0.1))
    picture = toned(picture, np.exp(rng.normal(0, 0.2)), exposure * cast, black if chance[3] > 0.1 else black[0])
    if chance[4] < 0.3:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.4 + rng.exponential(0.45))
    elif chance[4] < 0.4:
        picture = cv2.blur(picture, rng.permutation((1, int(rng.integers(2, 7)))).tolist())
    elif chance[4] < 0.7:  # cameras sharpen
        amount = rng.uniform(0, 1)
        picture = cv2.addWeighted(picture, 1 + amount, cv2.blur(picture, (3, 3)), -amount, 0)
    if chance[5] < 0.15:
        picture = add_noise(picture, rng, rng.uniform(1, 9), grey=True)
    return compress(picture, rng, 8, 70) if chance[6] < 0.2 else picture


def _framed(picture: np.ndarray, reach: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Box]:
    """Some frames end near the face, and some have black bars, or a clock written on them."""
    near = MIDDLE + FACE * (0.5 + rng.gamma(2, (1.8, 0.8, 1.8, 0.8))) * (-1, -1, 1, 1)
    edges = np.concatenate([np.maximum(reach, near)[:2], np.minimum(reach, near)[2:]])
    left, top, right, bottom = (
        edges.clip((0, 0, MIDDLE + 1, MIDDLE + 1), (MIDDLE - 1, MIDDLE - 1, CANVAS, CANVAS)).astype(int).tolist()
    )
    if rng.random() < 0.05:
        write(picture, left + rng.uniform(0, 60), rng.choice((top + 9, bottom - 3)), 255, rng)
    frame = picture[top:bottom, left:right]
    if rng.random() < 0.05:
        frame = cv2.copyMakeBorder(frame, top, CANVAS - bottom, left, CANVAS - right, cv2.BORDER_CONSTANT)
        left = top = 0
    size = FACE * np.exp(rng.normal(-0.02, 0.06))
    return frame, Box.around(complex(*rng.normal((MIDDLE - left, MIDDLE - top), 1.5)), 0.88 * size, size / 0.88)
