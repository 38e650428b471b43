"""An ONNX embedder that labels faces for distillation: its vector, and some of its inner maps."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor
from torch.nn import functional

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.input_styles import InputStyle
from pyraface.edge.models.preprocess import CROP
from pyraface.train.gated import INPUT
from pyraface.train.onnx_graph import TorchGraph, runs_in_torch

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


def _on_openvino(file: Path, shape: list[int], taps: Sequence[str]) -> Callable[[Tensor], list[Tensor]]:
    openvino = import_openvino()
    core = openvino.Core()
    model = core.read_model(file)
    model.reshape([1, *shape])
    model.add_outputs(list(taps))
    steps = openvino.preprocess.PrePostProcessor(model)
    for tap in taps:  # channels last, as both it and the student hold them
        steps.output(tap).postprocess().convert_layout([0, 2, 3, 1])
    network = core.compile_model(steps.build(), "CPU", {"INFERENCE_NUM_THREADS": torch.get_num_threads()})

    def run(batch: Tensor) -> list[Tensor]:
        results = (network(x, share_inputs=True, share_outputs=True) for x in batch.cpu().contiguous()[:, None].numpy())
        labels = [[torch.from_numpy(result[key]).half() for key in (0, *taps)] for result in results]
        vectors, *maps = (torch.cat(kind).to(batch.device) for kind in zip(*labels))
        return [vectors, *(tap.permute(0, 3, 1, 2) for tap in maps)]

    return run


class Teacher:
    """`taps` name the tensors that it gives beside its vector. It runs on a GPU if PyTorch knows its operators."""

    def __init__(self, file: Path, style: InputStyle, taps: Sequence[str], device: torch.device) -> None:
        self.style, self.device = style, device
        try:
            graph = onnx.load(file).graph
            weights = {tensor.name for tensor in graph.initializer}
            (source,) = (value for value in graph.input if value.name not in weights)
            _, _, height, width = (side.dim_value or CROP for side in source.type.tensor_type.shape.dim)
            self.size, self.names = (height, width), {name for node in graph.node for name in node.output}
            if missing := set(taps) - self.names:
                raise ValueError(f"it has no {min(missing)}")
            self.network: Callable[[Tensor], list[Tensor]]
            if device.type == "cuda" and runs_in_torch(graph):
                self.network = TorchGraph(graph, [graph.output[0].name, *taps], device)
            else:
                self.network = _on_openvino(file, [3, height, width], taps)
            self.dimensions = self.label(torch.zeros(1, CROP, CROP, 3))[0].shape[1]
        except (DecodeError, RuntimeError, ValueError) as error:
            cause = str(error).strip().splitlines()[-1]
            raise PyrafaceError(f"{file}: not an ONNX embedder with one NCHW input and those hints ({cause})") from None

    def label(self, faces: Tensor) -> list[Tensor]:
        """(N, 112, 112, 3) aligned faces -> the vectors, then each tap's maps, on its device."""
        x, y, width, height = self.style.window
        pixels = faces.to(self.device, non_blocking=True)[:, y : y + height, x : x + width].permute(0, 3, 1, 2).float()
        pixels = functional.interpolate(pixels.flip(1) if self.style.rgb else pixels, self.size, mode="bilinear")
        with torch.autocast(self.device.type, enabled=False):
            vectors, *maps = self.network((pixels - self.style.mean) / self.style.scale)
        return [vectors.flatten(1).float(), *maps]

    def resampled(self, maps: Tensor, cells: int) -> Tensor:
        """Its maps on the student's grid of so many cells a side."""
        axes = []
        for axis in (0, 1):
            (start, extent), (their_start, their_extent) = INPUT.window[axis::2], self.style.window[axis::2]
            places = start + torch.arange(cells, device=maps.device) * extent / cells  # in the aligned crop
            # Behind odd kernels of stride 2, a cell is centred on its first pixel and not on its middle.
            axes.append(2 * ((places - their_start) / their_extent + 0.5 / maps.shape[3 - axis]) - 1)
        grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1).expand(len(maps), -1, -1, -1)
        return functional.grid_sample(maps.float(), grid, padding_mode="border", align_corners=False)
