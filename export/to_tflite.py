"""Lower a device ONNX graph, float or QDQ, to TFLite with the same weights and scales.

Every TFLite tensor is NHWC; a vector is (1, 1, 1, N). ONNX's uint8 activations become int8 by moving the zero point.
"""

import copy
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.schema_py_generated import Padding
from onnx import NodeProto, helper, numpy_helper

from pyraface.edge.errors import PyrafaceError
from pyraface.export.flatbuffer import Quantisation, Tensor, Writer, options
from pyraface.export.graph import dimensions

PLACEHOLDER = 64  # the stored height and width of a network that takes any size
LANES = 8  # XNNPACK pads the channels of an int8 convolution to this many, at each tap
MOST_TAPS = 25  # of its depthwise kernels; with more, each tap of each channel is padded so
TANH, SIGMOID = Quantisation((1 / 128,)), Quantisation((1 / 256,), -128)  # TFLite has no other output scales for these


def to_tflite(model: onnx.ModelProto) -> bytes:
    return _Lowering(model).run()


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _refuse(node: NodeProto, reason: str) -> PyrafaceError:
    return PyrafaceError(f"cannot lower the ONNX operator {node.op_type} to TFLite: {reason}")


class _Lowering:
    def __init__(self, model: onnx.ModelProto) -> None:
        model = copy.deepcopy(model)
        self.any_size = any(isinstance(side, str) for side in dimensions(model.graph.input[0]))
        for side in model.graph.input[0].type.tensor_type.shape.dim:
            side.dim_value = side.dim_value or PLACEHOLDER
        self.graph = graph = onnx.shape_inference.infer_shapes(model).graph
        self.shapes = {value.name: dimensions(value) for value in (*graph.value_info, *graph.output)}
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.weight_scales: dict[str, tuple[float, ...]] = {}
        self.scales = {node.input[0]: self._scale(node) for node in graph.node if node.op_type == "QuantizeLinear"}
        self.tensors: dict[str, Tensor] = {}
        self.writer = Writer()

    def run(self) -> bytes:
        source = self.graph.input[0]
        shape = tuple(map(int, dimensions(source)))
        if self.scales:  # LiteRT's own step from uint8 to int8 would take a third of the proposer's time
            pixels = self.tensors[source.name] = self.writer.tensor(shape, np.int8, Quantisation((1.0,), -128))
        else:
            pixels = self.tensors[source.name] = self.writer.tensor(shape, np.float32)
        for node in self.graph.node:
            name = node.input[0] if node.input else ""
            if node.op_type == "DequantizeLinear" and name in self.constants:
                self.constants[node.output[0]] = self.constants[name]
                self.weight_scales[node.output[0]] = tuple(self.constants[node.input[1]].ravel().tolist())
            elif lower := getattr(self, f"_lower_{node.op_type}", None):
                self.tensors[node.output[0]] = lower(node, self.tensors[name])
            else:
                raise _refuse(node, "it is not one that Pyraface knows")
        return self.writer.finish(pixels, self.tensors[self.graph.output[0].name])

    def _scale(self, node: NodeProto) -> Quantisation:
        scale, zero = (self.constants[name] for name in node.input[1:])
        return Quantisation((float(scale),), int(zero) - 128)

    def _shape(self, node: NodeProto) -> tuple[int, ...]:
        batch, channels, *size = map(int, self.shapes[node.output[0]])
        return (batch, *(size or (1, 1)), channels)

    def _emit(self, node: NodeProto, name: str, inputs: list[Tensor], table: Any = None) -> Tensor:
        """An operator whose output has a scale of its own."""
        return self.writer.operator(name, inputs, self._shape(node), self.scales.get(node.output[0]), table)

    def _move(self, node: NodeProto, name: str, inputs: list[Tensor], table: Any = None) -> Tensor:
        """An operator that only picks or moves values, and so keeps its input's scale."""
        return self.writer.operator(name, inputs, self._shape(node), inputs[0].quantisation, table)

    def _lower_QuantizeLinear(self, node: NodeProto, x: Tensor) -> Tensor:
        return self._rescaled(x, self._scale(node))

    def _rescaled(self, x: Tensor, wanted: Quantisation | None) -> Tensor:
        return x if x.quantisation == wanted else self.writer.operator("QUANTIZE", [x], x.shape, wanted)

    def _lower_DequantizeLinear(self, node: NodeProto, x: Tensor) -> Tensor:
        return x

    _lower_Cast = _lower_DequantizeLinear

    def _lower_Transpose(self, node: NodeProto, x: Tensor) -> Tensor:
        if node.output[0] != self.graph.output[0].name and self.writer.graph.operators:
            raise _refuse(node, "only the input and the output may change layout")
        return x

    def _lower_Conv(self, node: NodeProto, x: Tensor) -> Tensor:
        attributes, weight = _attributes(node), self.constants[node.input[1]]
        groups, strides = attributes.get("group", 1), attributes.get("strides", [1, 1])
        pads = attributes.get("pads", [0] * 4)
        if set(attributes.get("dilations", [1])) != {1} or (groups > 1 and not groups == len(weight) == x.shape[3]):
            raise _refuse(node, "dilation and groups other than depthwise are not supported")
        whole = weight.shape[2:] == x.shape[1:3] and not any(pads) and not self.any_size
        if groups > 1 and whole and weight[0].size > MOST_TAPS:  # each map, flattened, is a group of a dense layer
            return self._dense(node, self._flattened(x), weight.reshape(groups, -1))
        paired = groups == 1 and strides[1] == 2 and 2 * x.shape[3] <= LANES and x.shape[2] % 2 == 0
        if paired and x.quantisation and not self.any_size:
            x, weight, pads = self._in_pairs(x, weight, pads, self._shape(node)[2])
            strides = [strides[0], 1]
        top, left, bottom, right = pads
        same = [max((-(-n // s) - 1) * s + k - n, 0) for n, s, k in zip(x.shape[1:3], strides, weight.shape[2:])]
        padding = Padding.VALID
        if pads == [same[0] // 2, same[1] // 2, same[0] - same[0] // 2, same[1] - same[1] // 2]:
            padding = Padding.SAME
        elif any(pads):
            margins = self.writer.integers([(0, 0), (top, bottom), (left, right), (0, 0)])
            shape = (1, x.shape[1] + top + bottom, x.shape[2] + left + right, x.shape[3])
            x = self.writer.operator("PAD", [x, margins], shape, x.quantisation, options("Pad"))
        fields = {"padding": padding, "strideH": strides[0], "strideW": strides[1]}
        if groups > 1:
            inputs = self._weights(node, x, weight.transpose(1, 2, 3, 0), axis=3)
            return self._emit(
                node, "DEPTHWISE_CONV_2D", inputs, options("DepthwiseConv2D", depthMultiplier=1, **fields)
            )
        inputs = self._weights(node, x, weight.transpose(0, 2, 3, 1), axis=0)
        return self._emit(node, "CONV_2D", inputs, options("Conv2D", **fields))

    def _in_pairs(
        self, x: Tensor, weight: np.ndarray, pads: list[int], columns: int
    ) -> tuple[Tensor, np.ndarray, list[int]]:
        """Take each two pixels as one of twice the channels, which halves the stride and fills more of the lanes."""
        (batch, height, width, channels), (top, left, bottom, _) = x.shape, pads
        weight = np.pad(weight, ((0, 0), (0, 0), (0, 0), (left % 2, (left + weight.shape[3]) % 2)))
        weight = np.concatenate([weight[..., ::2], weight[..., 1::2]], 1)
        left, x = (left + 1) // 2, self._reshaped(x, (batch, height, width // 2, 2 * channels))
        return x, weight, [top, left, bottom, columns + weight.shape[3] - 1 - left - width // 2]

    def _lower_Gemm(self, node: NodeProto, x: Tensor) -> Tensor:
        """As a 1x1 convolution, since older runtimes have no per-channel fully connected layer."""
        attributes = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0} | _attributes(node)
        if attributes != {"alpha": 1, "beta": 1, "transA": 0, "transB": 1}:
            raise _refuse(node, "only the form of a linear layer is supported")
        return self._dense(node, x, self.constants[node.input[1]])

    def _dense(self, node: NodeProto, x: Tensor, weight: np.ndarray) -> Tensor:
        inputs = self._weights(node, x, weight[:, None, None], axis=0)
        return self._emit(node, "CONV_2D", inputs, options("Conv2D", padding=Padding.VALID, strideH=1, strideW=1))

    def _weights(self, node: NodeProto, x: Tensor, weight: np.ndarray, axis: int) -> list[Tensor]:
        count = weight.shape[axis]
        bias = self.constants[node.input[2]] if len(node.input) > 2 else np.zeros(count)
        if x.quantisation is None:
            return [x, self.writer.constant(weight), self.writer.constant(bias.astype(np.float32))]
        scales = np.broadcast_to(np.array(self.weight_scales[node.input[1]], np.float32), count)
        products = scales * np.float32(x.quantisation.scales[0])
        return [
            x,
            self.writer.constant(weight, Quantisation(tuple(scales.tolist()), axis=axis)),
            self.writer.constant(bias.astype(np.int32), Quantisation(tuple(products.tolist()))),
        ]

    def _lower_Add(self, node: NodeProto, x: Tensor) -> Tensor:
        if node.input[1] not in self.tensors:
            raise _refuse(node, "adding a constant is not supported")
        return self._emit(node, "ADD", [x, self.tensors[node.input[1]]], options("Add"))

    def _lower_Relu(self, node: NodeProto, x: Tensor) -> Tensor:
        return self._emit(node, "RELU", [x])

    def _lower_LeakyRelu(self, node: NodeProto, x: Tensor) -> Tensor:
        return self._emit(node, "LEAKY_RELU", [x], options("LeakyRelu", alpha=_attributes(node).get("alpha", 0.01)))

    def _lower_Mul(self, node: NodeProto, x: Tensor) -> Tensor:
        if node.input[1] not in self.tensors:
            raise _refuse(node, "multiplying by a constant is not supported")
        return self._emit(node, "MUL", [x, self.tensors[node.input[1]]], options("Mul"))

    def _lower_Sigmoid(self, node: NodeProto, x: Tensor) -> Tensor:
        return self.writer.operator("LOGISTIC", [x], x.shape, x.quantisation and SIGMOID)

    def _lower_GlobalAveragePool(self, node: NodeProto, x: Tensor) -> Tensor:
        return self._emit(node, "MEAN", [x, self.writer.integers((1, 2))], options("Reducer", keepDims=True))

    def _lower_Concat(self, node: NodeProto, x: Tensor) -> Tensor:
        if _attributes(node)["axis"] != 1:
            raise _refuse(node, "only channels can be joined")
        parts = [self._rescaled(self.tensors[name], self.scales.get(node.output[0])) for name in node.input]
        return self._emit(node, "CONCATENATION", parts, options("Concatenation", axis=3))

    def _lower_Tanh(self, node: NodeProto, x: Tensor) -> Tensor:
        return self.writer.operator("TANH", [x], x.shape, x.quantisation and TANH)

    def _lower_MaxPool(self, node: NodeProto, x: Tensor) -> Tensor:
        attributes = _attributes(node)
        if any(attributes.get("pads", ())) or attributes.get("ceil_mode") or max(attributes.get("dilations", [1])) > 1:
            raise _refuse(node, "padding and dilation are not supported")
        (height, width), (down, across) = attributes["kernel_shape"], attributes.get("strides", (1, 1))
        fields = {"filterHeight": height, "filterWidth": width, "strideH": down, "strideW": across}
        return self._move(node, "MAX_POOL_2D", [x], options("Pool2D", padding=Padding.VALID, **fields))

    def _lower_Slice(self, node: NodeProto, x: Tensor) -> Tensor:
        starts, _, axes, *steps = (self.constants[name].tolist() for name in node.input[1:])
        if min(starts) < 0 or (steps and set(steps[0]) != {1}):
            raise _refuse(node, "negative starts and steps are not supported")
        begin = self.writer.integers([dict(zip(axes, starts)).get(axis, 0) for axis in (0, 2, 3, 1)])
        return self._move(node, "SLICE", [x, begin, self.writer.integers(self._shape(node))], options("Slice"))

    def _lower_Reshape(self, node: NodeProto, x: Tensor) -> Tensor:
        if len(self.shapes[node.output[0]]) != 2:
            raise _refuse(node, "only flattening is supported")
        return self._flattened(x)

    def _flattened(self, x: Tensor) -> Tensor:
        batch, height, width, channels = x.shape
        if height * width == 1:
            return x
        order, shape = self.writer.integers((0, 3, 1, 2)), (batch, channels, height, width)  # as ONNX flattens
        x = self.writer.operator("TRANSPOSE", [x, order], shape, x.quantisation, options("Transpose"))
        return self._reshaped(x, (batch, 1, 1, channels * height * width))

    def _reshaped(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        return self.writer.operator("RESHAPE", [x, self.writer.integers(shape)], shape, x.quantisation)

    _lower_Flatten = _lower_Reshape
