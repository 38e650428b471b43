"""Whether a face can be judged. One that cannot is never named or enrolled."""

import cv2
import numpy as np

from pyraface.edge.vision.boxes import Detection

CUT = "partly out of the picture; move to the middle"
SMALL = "too small; come closer, or use a larger photo"
TURNED = "turned too far; face the camera"
DARK = "too dark or flat; add light"
BLURRED = "too blurred; hold still, or use a sharper photo"

MIN_SIZE = 30  # pixels, as the square root of the box's area
MAX_TURN = 0.48
MIN_CONTRAST = 3.5
MIN_SHARPNESS = 0.27


def turn(face: Detection) -> float:
    """How far the nose is to one side, over the distance from eyes to mouth: a third at 45 degrees."""
    left_eye, right_eye, nose, left_lip, right_lip = (complex(x, y) for x, y in face.landmarks.tolist())
    eyes = (left_eye + right_eye) / 2
    return abs(((nose - eyes) / (((left_lip + right_lip) / 2 - eyes) or 1e-6)).imag)


def detail(crop: np.ndarray) -> tuple[float, float]:
    """An aligned crop's contrast in grey levels, and its sharpness at the scale of a 40-pixel face."""
    grey = cv2.resize(cv2.cvtColor(crop[40:104, 28:84], cv2.COLOR_BGR2GRAY), (28, 32))
    contrast = float(cv2.meanStdDev(grey)[1][0, 0])
    edges = float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S)[1:-1, 1:-1])[1][0, 0])
    return contrast, edges / (contrast + 1e-6)


def problem_with(face: Detection, crop: np.ndarray, picture: np.ndarray) -> str | None:
    """Why the face cannot be judged, with the remedy; None if it can."""
    height, width = picture.shape[:2]
    if not all(0 <= x < width and 0 <= y < height for x, y in face.landmarks.tolist()):
        return CUT
    if face.box.size < MIN_SIZE:
        return SMALL
    if turn(face) > MAX_TURN:
        return TURNED
    contrast, sharpness = detail(crop)
    if contrast < MIN_CONTRAST:
        return DARK
    return BLURRED if sharpness < MIN_SHARPNESS else None
