"""Portraits of nobody, drawn from the Gaussian model of faces, so that a demo needs no one's photo."""

import logging
from pathlib import Path

import cv2
import numpy as np

from pyraface.demo.clip import HEIGHT, WIDTH, show
from pyraface.edge.identity.world import draw_faces
from pyraface.edge.recognizer import Recognizer

MEMBER, SKIN = "Member", (0.72, 0.88, 1.15)
FACE = 140  # the aligned crop's side in the portrait

log = logging.getLogger(__name__)


def portrait_of(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    face = cv2.resize(grey, (FACE, FACE), interpolation=cv2.INTER_CUBIC)[..., None] * SKIN
    face = (face * 135 / face[FACE // 2].mean()).clip(0, 255).astype(np.uint8)
    portrait, middle = np.full((HEIGHT, WIDTH, 3), rng.uniform(170, 230, 3), np.uint8), WIDTH // 2
    cv2.rectangle(portrait, (middle - 30, 160), (middle + 30, 230), (0.8 * face[-25].mean(0)).tolist(), -1)
    cv2.ellipse(portrait, (middle, HEIGHT + 5), (110, 70), 0, 0, 360, rng.uniform(30, 140, 3).tolist(), -1, cv2.LINE_AA)
    cv2.ellipse(portrait, (middle, 92), (62, 66), 0, 0, 360, (35, 40, 55), -1, cv2.LINE_AA)
    oval = cv2.ellipse(np.zeros((FACE, FACE), np.float32), (FACE // 2, 78), (52, 62), 0, 0, 360, (1,), -1)
    oval, place = cv2.GaussianBlur(oval, (0, 0), 3), portrait[42 : 42 + FACE, middle - FACE // 2 : middle + FACE // 2]
    place[:] = cv2.blendLinear(face, place, oval, 1 - oval)
    return portrait


def run_demo(folder: Path, as_json: bool = False) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    log.info("Drawing two faces, and enrolling one as %s in %s", MEMBER, gallery := folder / "gallery.db")
    rng = np.random.default_rng(0)
    with Recognizer(gallery=gallery) as recognizer:

        def quality(portrait: np.ndarray) -> float:
            return max((float(face.vector @ face.vector) for face in recognizer.observe(portrait)), default=0)

        photos = sorted((portrait_of(grey, rng) for grey in draw_faces(40)), key=quality, reverse=True)[:2]
        recognizer.enroll(MEMBER, photos[0], trust=True)
    show(photos, folder, None, gallery, as_json)
