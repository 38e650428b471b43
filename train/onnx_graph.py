"""An ONNX network run by PyTorch, in batches, so that a teacher can share the student's GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional


def _conv(
    *tensors: Tensor, strides: Any = 1, pads: Any = (0, 0), dilations: Any = 1, group: int = 1, **_: Any
) -> Tensor:
    x, weight, *bias = tensors
    return functional.conv2d(x, weight, bias[0] if bias else None, strides, pads[:2], dilations, group)


def _gemm(x: Tensor, weight: Tensor, bias: Any = 0, alpha: float = 1, beta: float = 1, **turned: int) -> Tensor:
    return alpha * x @ (weight.T if turned.get("transB") else weight) + beta * bias


def _normalised(
    x: Tensor, gain: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float = 1e-5, **_: Any
) -> Tensor:
    return functional.batch_norm(x, mean, variance, gain, bias, eps=epsilon)


# Each takes a node's inputs, and its attributes by name.
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "BatchNormalization": _normalised,
    "Conv": _conv,
    "Dropout": lambda x, *_, **__: x,
    "Flatten": lambda x, axis=1: x.flatten(axis),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "PRelu": lambda x, slopes: functional.prelu(x, slopes.flatten()),
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Sub": torch.sub,
}


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def runs_in_torch(graph: onnx.GraphProto) -> bool:
    """Whether it has only those operators, and pads each side as it does the opposite one."""
    paddings = [(own.get("pads", []), own.get("auto_pad", b"NOTSET")) for own in map(_attributes, graph.node)]
    even = all(pads[:2] == pads[2:] and rule == b"NOTSET" for pads, rule in paddings)
    return even and all(node.op_type in OPERATORS for node in graph.node)


class TorchGraph:
    """A batch for its one input -> the tensors that `outputs` names. On a GPU it works in half precision."""

    def __init__(self, graph: onnx.GraphProto, outputs: Sequence[str], device: torch.device) -> None:
        self.outputs, self.dtype = outputs, torch.float16 if device.type == "cuda" else torch.float32
        self.constants = {
            tensor.name: torch.tensor(numpy_helper.to_array(tensor)).to(device, self.dtype)
            for tensor in graph.initializer
        }
        self.source = next(value.name for value in graph.input if value.name not in self.constants)
        self.nodes = [(OPERATORS[n.op_type], list(n.input), n.output[0], _attributes(n)) for n in graph.node]
        self.last_uses = {name: made for _, inputs, made, _ in self.nodes for name in inputs if name not in outputs}

    def __call__(self, x: Tensor) -> list[Tensor]:
        tensors = self.constants | {self.source: x.to(self.dtype, memory_format=torch.channels_last)}
        for operator, inputs, made, attributes in self.nodes:
            tensors[made] = operator(*(tensors[name] for name in inputs), **attributes)
            for name in inputs:
                if self.last_uses.get(name) == made:
                    tensors.pop(name, None)
        return [tensors[name] for name in self.outputs]
