"""ONNX graphs as the device wants them: uint8 NHWC pixels in, and channels last out."""

import copy
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

PIXELS = "pixels"


def dimensions(value: onnx.ValueInfoProto) -> list[int | str]:
    return [side.dim_param or side.dim_value for side in value.type.tensor_type.shape.dim]


def fold_scale(model: onnx.ModelProto, scale: float) -> None:
    """Multiply the input by `scale` for nothing, in the weights of the first convolution."""
    (first,) = (node for node in model.graph.node if model.graph.input[0].name in node.input)
    (weight,) = (tensor for tensor in model.graph.initializer if tensor.name == first.input[1])
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(scale), weight.name))


def for_device(model: onnx.ModelProto, any_size: bool = False) -> onnx.ModelProto:
    """Wrap a float or quantised NCHW graph that takes pixel values of 0 to 255."""
    model = copy.deepcopy(model)
    graph = model.graph
    source, (_, channels, height, width) = graph.input[0].name, dimensions(graph.input[0])
    nodes = list(graph.node)
    first = next(node for node in nodes if source in node.input)
    if first.op_type == "QuantizeLinear":  # with a scale of 1 its output is the pixels themselves
        nodes.remove(first)
        front = [helper.make_node("Transpose", [PIXELS], list(first.output), perm=[0, 3, 1, 2])]
    else:
        front = [
            helper.make_node("Cast", [PIXELS], ["pixels_float"], to=TensorProto.FLOAT),
            helper.make_node("Transpose", ["pixels_float"], [source], perm=[0, 3, 1, 2]),
        ]
    size = ["height", "width"] if any_size else [height, width]
    graph.input[0].CopyFrom(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [1, *size, channels]))
    output, shape = graph.output[0].name, dimensions(graph.output[0])
    if len(shape) == 4:
        nodes.append(helper.make_node("Transpose", [output], ["cells"], perm=[0, 2, 3, 1]))
        size = ["rows", "columns"] if any_size else shape[2:]
        graph.output[0].CopyFrom(helper.make_tensor_value_info("cells", TensorProto.FLOAT, [1, *size, shape[1]]))
    del graph.node[:], graph.value_info[:]
    graph.node.extend(front + nodes)
    return without_unused_opsets(model)


def without_unused_opsets(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime lists every domain that it knows in what it saves, and an older one refuses those it does not."""
    used = {"", *_domains(model.graph), *(node.domain for function in model.functions for node in function.node)}
    kept = [opset for opset in model.opset_import if opset.domain in used]
    del model.opset_import[:]
    model.opset_import.extend(kept)
    return model


def _domains(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.domain
        for attribute in node.attribute:
            yield from _domains(attribute.g)
