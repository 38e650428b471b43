"""The ROC curve as a picture, drawn with OpenCV so that a device needs no plotting library."""

from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.evaluation.metrics import Roc
from pyraface.edge.files import write_whole
from pyraface.edge.media.pictures import encode_picture

LEFT, TOP, WIDTH, HEIGHT, DECADES = 70, 44, 560, 380, 4


def draw_roc(curve: Roc, path: Path) -> None:
    picture = np.full((TOP + HEIGHT + 62, LEFT + WIDTH + 40, 3), 255, np.uint8)

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (40, 40, 40), 1, cv2.LINE_AA)

    for decade in range(DECADES + 1):
        x = LEFT + WIDTH * decade // DECADES
        cv2.line(picture, (x, TOP), (x, TOP + HEIGHT), (220, 220, 220))
        write(f"{100 * 10.0 ** (decade - DECADES):g}%", x - 18, TOP + HEIGHT + 22)
    for tenth in range(11):
        y = TOP + HEIGHT - HEIGHT * tenth // 10
        cv2.line(picture, (LEFT, y), (LEFT + WIDTH, y), (220, 220, 220))
        write(f"{10 * tenth}%", LEFT - 48, y + 5)
    write("Pairs of one person accepted", 20, 24)
    write("Pairs of different people accepted", LEFT + 140, TOP + HEIGHT + 50)
    columns = np.arange(WIDTH + 1)
    last = np.searchsorted(curve.false_accepts, 10.0 ** (DECADES * (columns / WIDTH - 1)), side="right")
    rows = TOP + HEIGHT * (1 - np.append(0, curve.true_accepts)[last])
    cv2.polylines(picture, [np.stack([LEFT + columns, rows], 1).astype(np.int32)], False, (95, 110, 11), 2, cv2.LINE_AA)
    write_whole(path, encode_picture(picture, ".jpg" if path.suffix.lower() in (".jpg", ".jpeg") else ".png"))
