"""A view of a person turned into a print or a screen, and that held up in front of something else."""

import cmath
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.vision.liveness import CANVAS, FACE
from pyraface.train.covers import laid
from pyraface.train.liveness.canvas import MIDDLE, SIZE, blank, field, fill, rounded, saturated, toned, write
from pyraface.train.liveness.subjects import View

_OUT = np.array((-1, -1, 1, 1))
_ROWS, _COLUMNS = np.ogrid[:CANVAS, :CANVAS]


class Card(NamedTuple):
    picture: np.ndarray
    outline: np.ndarray


def screen(view: View, rng: np.random.Generator) -> Card:
    photo = _cropped(view, rng)
    bars = rng.exponential(0.9 * FACE, 2) * (rng.random() < 0.55), rng.exponential(0.5 * FACE) * (rng.random() < 0.15)
    display = photo + _OUT * (bars[1], bars[0][0], bars[1], bars[0][1])
    shown = _on_a_page(view.picture, photo, rng.choice((0, 0, 25, 245)), rng)
    tint = np.exp(rng.normal((0.15, -0.04, 0.03), (0.09, 0.04, 0.07)))
    shown = toned(
        saturated(shown, np.exp(rng.normal(0.25, 0.3))),
        np.exp(rng.normal(-0.05, 0.25)),
        tint * np.exp(rng.normal(0.15, 0.25)),
        rng.exponential(0.07) * tint,
    )
    if rng.random() < 0.2:  # moire, or the bands of a rolling shutter
        across, down = rng.normal(0, rng.choice((0.15, 0.9)), 2)
        wave = np.sin(across * _COLUMNS + down * _ROWS + rng.normal(0, 0.001) * _ROWS * _COLUMNS) * rng.uniform(
            0.02, 0.1
        )
        shown = (shown * (1 + wave)[..., None]).clip(0, 255).astype(np.uint8)
    radius, rim = rng.uniform(0, 9) * (rng.random() < 0.7), rng.uniform(1, 3.5) + rng.exponential(1.5)
    body = display + _OUT * (rim + np.array((0, 1, 0, 1)) * rng.exponential(4) * (rng.random() < 0.4))
    bezel = field(rng, 3, rng.exponential(22) + 8 if rng.random() < 0.9 else rng.uniform(120, 240), 0.25)
    if rng.random() < 0.4:  # a case
        edge = fill(blank(), rounded(body + _OUT * -0.5, radius + rim), 255)
        bezel = laid(bezel, field(rng, 4, rng.uniform(10, 200) * np.exp(rng.normal(0, 0.25, 3)), 0.4), edge)
        body = body + _OUT * rng.uniform(0.5, 3)
    shown = laid(shown, bezel, fill(blank(), rounded(display, radius), 255))
    bloom = cv2.resize(cv2.blur(cv2.resize(shown, (32, 32)), (5, 5)), SIZE)
    share = rng.uniform(0, 0.35)
    if rng.random() < 0.5:  # it is too near to be in focus
        shown = cv2.GaussianBlur(shown, (0, 0), rng.uniform(0.5, 1.3))
    return Card(_glaring(cv2.addWeighted(shown, 1 - share / 2, bloom, share, 0), rng, 0.6), rounded(body, radius + rim))


def printed(view: View, rng: np.random.Generator) -> Card:
    """Cut to the photo's edge, with a border, or on a page or a pass."""
    photo, kind = _cropped(view, rng), rng.random()
    margins = (
        np.zeros(4) if kind < 0.35 else np.full(4, rng.uniform(1, 7)) if kind < 0.65 else rng.exponential(0.7 * FACE, 4)
    )
    paper = 250 if rng.random() < 0.8 else rng.uniform(10, 250) * np.exp(rng.normal(0, 0.2, 3))
    shown = _on_a_page(view.picture, photo, paper, rng)
    shown = saturated(shown, np.exp(rng.normal(-0.15, 0.3)) * (rng.random() < 0.88))
    shown = toned(
        shown,
        np.exp(rng.normal(-0.05, 0.25)),
        np.exp(rng.normal(-0.15, 0.2) + rng.normal(0, 0.05, 3)),
        rng.uniform(0.02, 0.22),
    )
    shown = cv2.multiply(shown, field(rng, 3, 128, rng.uniform(0, 0.18)), scale=1 / 128)
    return Card(_glaring(shown, rng, 0.25), rounded(photo + _OUT * margins, rng.uniform(0, 5) * (rng.random() < 0.3)))


def held(card: Card, behind: np.ndarray, rng: np.random.Generator, at: complex = 0, scale: float = 1) -> np.ndarray:
    """The card tilted, with its face `at` so far from the middle, and often with the fingers that hold it."""
    turn, lean = cmath.rect(scale, rng.normal(0, 0.1 if rng.random() < 0.8 else 0.4)), rng.normal(0, 0.0012, 2)
    centred = np.array(((1, 0, -MIDDLE), (0, 1, -MIDDLE), (0, 0, 1)))
    placed = np.array(((turn.real, -turn.imag, MIDDLE + at.real), (turn.imag, turn.real, MIDDLE + at.imag), (0, 0, 1)))
    matrix = placed @ np.array(((np.exp(rng.normal(-0.02, 0.05)), 0, 0), (0, 1, 0), (*lean, 1))) @ centred
    bounded = card.outline.view(float).clip(-CANVAS / 2, 1.5 * CANVAS).reshape(1, -1, 2)
    outline = cv2.perspectiveTransform(bounded, matrix).ravel().view(complex)
    shown = cv2.warpPerspective(card.picture, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE)
    sides = [(outline[4 * side + 3] + outline[(4 * side + 4) % 16]) / 2 for side in range(4)]
    bottom, left, _, right = sides
    for grip in (left, right):
        if rng.random() < 0.35:
            behind = fingers(behind, grip + 1j * rng.normal(10, 20), grip - complex(MIDDLE, MIDDLE) - at, rng)
    seen = laid(shown, behind, fill(blank(), outline, 255))
    if rng.random() < 0.4:
        grip = (bottom, left, right)[rng.integers(3)]
        outward = grip - complex(MIDDLE, MIDDLE) - at
        seen = fingers(seen, grip + outward / abs(outward) * complex(rng.normal(3, 3), rng.normal(0, 18)), outward, rng)
    return seen


def fingers(picture: np.ndarray, tip: complex, outward: complex, rng: np.random.Generator) -> np.ndarray:
    """One to four, side by side, reaching in to `tip`."""
    shape, light = blank(), blank()
    along, width = (
        cmath.rect(1, cmath.phase(outward + 0.4j * abs(outward)) + rng.normal(0, 0.4)),
        FACE * rng.uniform(0.18, 0.7),
    )
    for finger in range(rng.integers(1, 5)):
        start = tip + along * complex(rng.normal(0, 0.3), finger * rng.uniform(1, 1.2) * np.sign(along.real)) * width
        ends = [(int(point.real), int(point.imag)) for point in (start, start + along * CANVAS)]
        cv2.line(shape, ends[0], ends[1], 255, int(width), cv2.LINE_AA)
        cv2.line(light, ends[0], ends[1], 255, int(width * 0.6))
    skin = field(rng, 6, rng.uniform(45, 210) * np.array((0.62, 0.73, 1)) ** rng.uniform(0.5, 1.6), 0.15)
    skin = laid(
        skin, cv2.convertScaleAbs(skin, alpha=rng.uniform(0.3, 0.8)), cv2.blur(light, (int(width / 2) + 1,) * 2)
    )
    return laid(skin, picture, cv2.GaussianBlur(shape, (3, 3), 0))


def _cropped(view: View, rng: np.random.Generator) -> np.ndarray:
    """The part of a view that is shown."""
    half = 0.55 + rng.gamma(2.2, 0.3)
    margins = FACE * np.maximum((half * rng.uniform(0.55, 1.45, 4) * (1, 1.25, 1, 1.5)), (0.5, 0.65, 0.5, 0.6))
    reach = np.abs(view.reach - MIDDLE)
    return MIDDLE + _OUT * np.where(reach < MIDDLE, np.minimum(margins, reach), margins)


def _on_a_page(
    picture: np.ndarray, photo: np.ndarray, colour: float | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    page, ink = field(rng, 1, colour, 0), 30 if np.mean(colour) > 128 else 220
    for _ in range(rng.integers(6) * (rng.random() < 0.6)):
        y = photo[3] + rng.uniform(5, 30) if rng.random() < 0.5 else photo[1] - rng.uniform(2, 25)
        write(page, photo[0] + rng.normal(5, 12), y, ink if rng.random() < 0.7 else rng.uniform(0, 255, 3), rng)
    return laid(picture, page, fill(blank(), rounded(photo, 0), 255))


def _glaring(picture: np.ndarray, rng: np.random.Generator, chance: float) -> np.ndarray:
    if rng.random() >= chance:
        return picture
    glare = field(rng, int(rng.integers(2, 6)), rng.uniform(4, 30) * np.exp(rng.normal(0, 0.15, 3)), 0.9)
    if rng.random() < 0.35:  # a lamp or a window
        spot = complex(*rng.uniform(10, CANVAS - 10, 2)) + cmath.rect(1, rng.normal(0, 0.4)) * rounded(
            np.tile(rng.uniform(1, 20, 2), 2) * _OUT, 0
        )
        glare = cv2.blur(fill(glare, spot, rng.uniform(30, 180)), (int(rng.integers(1, 12)),) * 2)
    elif rng.random() < 0.5:  # the laptop's own screen
        top = rng.uniform(20, CANVAS - 10)
        band = rounded(np.array((-20, top, CANVAS + 20, top + rng.uniform(8, 90))), 0)
        glare = cv2.blur(fill(glare, band, rng.uniform(15, 70) * np.exp(rng.normal((0.15, 0.05, -0.1), 0.1))), (3, 3))
    return cv2.add(picture, glare)
