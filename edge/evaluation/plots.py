"""`eval`'s two plots, drawn with OpenCV so that a device needs no plotting library."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.evaluation.metrics import Roc
from pyraface.edge.files import write_whole
from pyraface.edge.media.pictures import encode_picture

LEFT, TOP, WIDTH, HEIGHT = 70, 44, 480, 380
GRID, GUIDE, CURVE = (220, 220, 220), (130, 130, 130), (95, 110, 11)
ACROSS = np.linspace(0, 1, WIDTH + 1)


def draw_plots(curve: Roc, strangers: Sequence[float], path: Path) -> None:
    """The ROC, and the rate measured against the rate asked for. A true dial lies on the grey diagonal or below it."""
    last = np.searchsorted(curve.false_accepts, 10.0 ** (4 * ACROSS - 4), side="right")
    tenths = [f"{10 * tenth}%" for tenth in range(11)]
    accuracy = _axes("Pairs of different people accepted", _decades(-4, 0), "Pairs of one person accepted", tenths)
    _trace(accuracy, np.append(0, curve.true_accepts)[last], CURVE)
    measured = np.searchsorted(np.sort(strangers), 10.0 ** (3 * ACROSS - 4), side="right") / max(len(strangers), 1)
    dial = _axes("False-accept rate asked for", _decades(-4, -1), f"Named, of {len(strangers):,}", _decades(-4, 0))
    _trace(dial, 0.75 * ACROSS, GUIDE)
    _trace(dial, np.log10(measured.clip(1e-4)) / 4 + 1, CURVE)
    suffix = ".jpg" if path.suffix.lower() in (".jpg", ".jpeg") else ".png"
    write_whole(path, encode_picture(np.hstack([accuracy, dial]), suffix))


def _decades(first: int, last: int) -> list[str]:
    return [f"{100 * 10.0**power:g}%" for power in range(first, last + 1)]


def _axes(across: str, columns: list[str], up: str, rows: list[str]) -> np.ndarray:
    picture = np.full((TOP + HEIGHT + 62, LEFT + WIDTH + 40, 3), 255, np.uint8)

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (40, 40, 40), 1, cv2.LINE_AA)

    for number, label in enumerate(columns):
        x = LEFT + WIDTH * number // (len(columns) - 1)
        cv2.line(picture, (x, TOP), (x, TOP + HEIGHT), GRID)
        write(label, x - 18, TOP + HEIGHT + 22)
    for number, label in enumerate(rows):
        y = TOP + HEIGHT - HEIGHT * number // (len(rows) - 1)
        cv2.line(picture, (LEFT, y), (LEFT + WIDTH, y), GRID)
        write(label, LEFT - 54, y + 5)
    write(up, 20, 24)
    write(across, LEFT + 120, TOP + HEIGHT + 50)
    return picture


def _trace(picture: np.ndarray, heights: np.ndarray, colour: tuple[int, int, int]) -> None:
    points = np.stack([LEFT + WIDTH * ACROSS, TOP + HEIGHT * (1 - heights)], 1)
    cv2.polylines(picture, [points.round().astype(np.int32)], False, colour, 2, cv2.LINE_AA)
