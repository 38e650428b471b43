"""A PyTorch module to a float ONNX graph."""

import logging
import warnings
from typing import Any

import onnx
import torch
from onnx import numpy_helper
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
    _means_as_pools(graph)
    return model


def _means_as_pools(graph: onnx.GraphProto) -> None:
    """PyTorch writes the mean of a map as a reduction, but ONNX Runtime has an int8 kernel only for the pool."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "ReduceMean" and set(numpy_helper.to_array(constants[node.input[1]]) % 4) == {2, 3}:
            node.op_type = "GlobalAveragePool"
            del node.input[1:], node.attribute[:]
    used = {name for node in graph.node for name in node.input}
    for name in constants.keys() - used:
        graph.initializer.remove(constants[name])
