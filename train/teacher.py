"""An ONNX embedder that labels faces for distillation: its vector, and some of its inner maps."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.input_styles import InputStyle
from pyraface.edge.models.preprocess import Preprocess


def import_openvino() -> Any:
    """OpenVINO runs a teacher several times faster on a CPU than ONNX Runtime does. Its telemetry is kept out."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


class Teacher:
    """`hints` maps a level of the student to the name of a teacher's tensor that the level learns to predict."""

    def __init__(self, file: Path, style: InputStyle, hints: dict[int, str], student: Preprocess, threads: int) -> None:
        core = import_openvino().Core()
        try:
            model = core.read_model(file)
            height, width = (side.get_length() for side in list(model.input().partial_shape)[2:])
            model.reshape([1, 3, height, width])
            model.add_outputs(list(hints.values()))
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise PyrafaceError(f"{file}: not an ONNX embedder with one NCHW input and those hints ({cause})") from None
        self.network = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})
        self.style, self.hints, self.student = style, hints, student
        self.preprocess = Preprocess((width, height), style.window)
        self.dimensions = int(np.prod(self.network.output(0).shape))

    def label(self, faces: np.ndarray) -> list[Tensor]:
        """(N, 112, 112, 3) -> the vectors, then each hint resampled onto its level's cells."""
        pixels = np.stack([self.preprocess(face) for face in faces])[..., :: -1 if self.style.rgb else 1]
        inputs = (pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") - self.style.mean) / self.style.scale
        results = [self.network(one[None]) for one in inputs]
        vectors, *maps = (
            torch.from_numpy(np.concatenate([result[key] for result in results])) for key in (0, *self.hints.values())
        )
        return [vectors.flatten(1), *map(self._resample, self.hints, maps)]

    def _resample(self, level: int, maps: Tensor) -> Tensor:
        axes = []
        for axis in (0, 1):
            cells, theirs = self.student.size[axis] >> level, maps.shape[3 - axis]
            start, extent = self.student.window[axis::2]
            their_start, their_extent = self.style.window[axis::2]
            centres = start + (torch.arange(cells) + 0.5) * extent / cells  # in the aligned crop
            # Behind 3x3 convolutions of stride 2, a cell is centred on its first pixel and not on its middle.
            axes.append(2 * ((centres - their_start) / their_extent + 0.5 / theirs) - 1)
        grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1).expand(len(maps), -1, -1, -1)
        return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
