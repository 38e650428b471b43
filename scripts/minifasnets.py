"""The liveness peer: Minivision's two MiniFASNets, in OpenVINO."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.evaluation.bench import cpu_milliseconds
from pyraface.edge.vision.boxes import Box
from pyraface.train.teacher import import_openvino

CONTEXTS, INPUT, LIVE = (2.7, 4.0), 80, 1


class MiniFASNets:
    """`files` are the one that sees 2.7 times the face's box, and the one that sees 4 times."""

    def __init__(self, files: Sequence[Path]) -> None:
        core = import_openvino().Core()
        self.networks = [core.compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": 1}) for file in files]

    def chance(self, picture: np.ndarray, box: Box) -> float:
        """That the face is live."""
        chances = []
        for network, context in zip(self.networks, CONTEXTS):
            pixels = cv2.resize(_within(picture, box, context), (INPUT, INPUT)).transpose(2, 0, 1)[None]
            odds = np.exp(network(pixels.astype(np.float32, order="C"), share_inputs=True)[0][0])
            chances.append(odds[LIVE] / odds.sum())
        return float(np.mean(chances))

    def milliseconds(self) -> float:
        """Of both networks, without cutting their inputs."""
        pixels = [np.zeros((1, 3, INPUT, INPUT), np.float32)] * 50
        return cpu_milliseconds(lambda one: [network(one, share_inputs=True) for network in self.networks], pixels)


def _within(picture: np.ndarray, box: Box, context: float) -> np.ndarray:
    """The enlarged box, shrunk and moved until it is inside the picture."""
    frame, size = np.array(picture.shape[1::-1]), np.array(box[2:])
    size = size * min(context, *(frame / size))
    corner = np.clip((box.centre.real, box.centre.imag) - size / 2, 0, frame - size)
    x, y, width, height = Box(*corner, *size).clipped(*frame)
    return picture[y : y + height, x : x + width]
