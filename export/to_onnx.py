"""A PyTorch module to a float ONNX graph."""

import logging
import warnings
from typing import Any

import onnx
import torch
from torch import nn

from pyraface.export.graph import fold_scale


def to_onnx(module: nn.Module, shape: tuple[int, ...]) -> onnx.ModelProto:
    """The module's graph for one (height, width, channels) picture, in NCHW, taking pixel values of 0 to 255."""
    height, width, channels = shape
    module = module.cpu().eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        example = (torch.zeros(1, channels, height, width),)
        program = torch.onnx.export(module, example, input_names=["input"], opset_version=18, verbose=False)
    assert program is not None
    model = program.model_proto
    model.ir_version = 8  # what the ONNX Runtime of JetPack 6 reads
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *graph.value_info, *graph.input, *graph.output]
    for part in parts:
        del part.metadata_props[:]  # stack traces, with the paths of the user's machine
    fold_scale(model, 1 / 256)
    return model
