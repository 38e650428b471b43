"""An ONNX embedder that labels faces for distillation: its vector, and some of its inner maps."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.input_styles import InputStyle
from pyraface.edge.models.preprocess import Preprocess
from pyraface.train.gated import INPUT

# What each level of the student stands for in face-reidentification-retail-0095.
REID_TAPS = (
    *("multiply_66", "add_109", "add_152", "add_195", "add_238"),
    *("multiply_280", "add_323", "add_366", "add_409", "add_452", "add_495", "add_538"),
    *("multiply_580", "add_623", "add_666"),
)


def import_openvino() -> Any:
    """OpenVINO runs a teacher several times faster on a CPU than ONNX Runtime does. Its telemetry is kept out."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


class Teacher:
    """`taps` name the tensors that it gives beside its vector."""

    def __init__(self, file: Path, style: InputStyle, taps: Sequence[str], threads: int) -> None:
        openvino = import_openvino()
        core = openvino.Core()
        try:
            model = core.read_model(file)
            height, width = (side.get_length() for side in list(model.input().partial_shape)[2:])
            model.reshape([1, 3, height, width])
            self.names = {name for node in model.get_ops() for output in node.outputs() for name in output.get_names()}
            model.add_outputs(list(taps))
            steps = openvino.preprocess.PrePostProcessor(model)
            for tap in taps:  # channels last, as both it and the student hold them
                steps.output(tap).postprocess().convert_layout([0, 2, 3, 1])
            model = steps.build()
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise PyrafaceError(f"{file}: not an ONNX embedder with one NCHW input and those hints ({cause})") from None
        self.network = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})
        self.style, self.taps = style, taps
        self.preprocess = Preprocess((width, height), style.window)
        self.dimensions = int(np.prod(self.network.output(0).shape))

    def label(self, faces: Iterable[np.ndarray]) -> list[Tensor]:
        """Aligned crops, or what the student sees of them -> the vectors, then each tap's maps."""
        labels: list[list[Tensor]] = [[] for _ in range(1 + len(self.taps))]
        for face in faces:
            pixels = self.preprocess(face)
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if self.style.rgb else pixels
            inputs = (
                pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C") - self.style.mean
            ) / self.style.scale
            result = self.network(inputs, share_inputs=True, share_outputs=True)
            for kind, key in zip(labels, (0, *self.taps)):
                kind.append(torch.from_numpy(result[key]).half())
        vectors, *maps = map(torch.cat, labels)
        return [vectors.flatten(1), *(tap.permute(0, 3, 1, 2) for tap in maps)]

    def resampled(self, maps: Tensor, cells: int) -> Tensor:
        """Its maps on the student's grid of so many cells a side."""
        if maps.shape[2:] == (cells, cells) and self.style.window == INPUT.window:
            return maps
        axes = []
        for axis in (0, 1):
            (start, extent), (their_start, their_extent) = INPUT.window[axis::2], self.style.window[axis::2]
            places = start + torch.arange(cells, device=maps.device) * extent / cells  # in the aligned crop
            # Behind odd kernels of stride 2, a cell is centred on its first pixel and not on its middle.
            axes.append(2 * ((places - their_start) / their_extent + 0.5 / maps.shape[3 - axis]) - 1)
        grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1).expand(len(maps), -1, -1, -1)
        return functional.grid_sample(maps.float(), grid, padding_mode="border", align_corners=False)
