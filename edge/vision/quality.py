"""How much a face can tell, and why one tells too little to be named or enrolled."""

import math

import cv2
import numpy as np

from pyraface.edge.media.rasters import Pixels
from pyraface.edge.vision.boxes import Detection

NO_FACE = "no face found; use a photo that shows the whole face, well lit"
CUT = "partly out of the picture; move to the middle"
SMALL = "too small; come closer, or use a larger photo"
TURNED = "turned too far; face the camera"
BLURRED = "too blurred; hold still, or use a sharper photo"
DARK = "too dark or flat; add light"
COVERED = "covered; show the eyes, nose and mouth"
NO_VECTOR = "one that the model has no vector for"

CAUSES = (BLURRED, DARK, COVERED)
QUALITY_OUTPUTS = 1 + len(CAUSES)  # after an embedder's vector: the quality's logit, and a score for each cause

MIN_SIZE = 30  # pixels, as the square root of the box's area
MAX_TURN = 0.48
MIN_CONTRAST, MIN_SHARPNESS = 3.5, 0.27  # only for an embedder with no quality output


def turn(face: Detection) -> float:
    """How far the nose is to one side, over the distance from eyes to mouth: a third at 45 degrees."""
    left_eye, right_eye, nose, left_lip, right_lip = (complex(x, y) for x, y in face.landmarks.tolist())
    eyes = (left_eye + right_eye) / 2
    return abs(((nose - eyes) / (((left_lip + right_lip) / 2 - eyes) or 1e-6)).imag)


def problem_with(face: Detection, picture: Pixels) -> str | None:
    """What is wrong with where a face is, and the remedy. An aligned crop no longer shows these."""
    height, width = picture.shape[:2]
    if not all(0 <= x < width and 0 <= y < height for x, y in face.landmarks.tolist()):
        return CUT
    if face.box.size < MIN_SIZE:
        return SMALL
    return TURNED if turn(face) > MAX_TURN else None


def predicted(outputs: np.ndarray) -> tuple[float, str]:
    """The cosine that a vector is expected to have with that of a clean picture, and what lowers it most."""
    logit, *causes = outputs.tolist()
    return 0.5 + math.tanh(logit / 2) / 2, CAUSES[causes.index(max(causes))]


def measured(crop: np.ndarray) -> tuple[float, str]:
    """For an embedder that predicts no quality: all, or next to none where contrast or sharpness is very low."""
    grey = cv2.resize(cv2.cvtColor(crop[40:104, 28:84], cv2.COLOR_BGR2GRAY), (28, 32))
    contrast = float(cv2.meanStdDev(grey)[1][0, 0])
    edges = float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S)[1:-1, 1:-1])[1][0, 0])
    good = contrast >= MIN_CONTRAST and edges >= MIN_SHARPNESS * contrast
    return 1.0 if good else 0.3, DARK if contrast < MIN_CONTRAST else BLURRED
