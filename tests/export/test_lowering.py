"""Random small graphs: the TFLite file must compute what ONNX Runtime computes."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from pyraface import PyrafaceError
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.runtimes import open_runtime
from pyraface.export.graph import for_device
from pyraface.export.quantise import quantise
from pyraface.export.to_tflite import to_tflite

LAYERS = ("conv", "depthwise", "residual", "Relu", "Tanh", "pool", "slice")
OPSETS = [helper.make_opsetid("", 18)]


def random_graph(layers, flatten, rng):
    nodes, constants, start = [], [], (int(rng.choice((1, 3))), *rng.integers(9, 20, 2).tolist())

    def add(kind, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weights(*shape, gain=1.0):
        return (rng.standard_normal(shape) * gain / np.prod(shape[1:]) ** 0.5).astype(np.float32)

    x, (channels, *size) = "input", start
    for layer in ("conv", *layers):
        if layer in ("conv", "depthwise"):
            kernel, stride = int(rng.integers(1, min(*size, 5) + 1)), int(rng.integers(1, 3))
            pads, groups = rng.integers(0, kernel // 2 + 1, 4).tolist(), channels if layer == "depthwise" else 1
            maps = channels if layer == "depthwise" else int(rng.integers(2, 9))
            weight = weights(maps, channels // groups, kernel, kernel, gain=1 / 128 if x == "input" else 1)
            x = add("Conv", x, weight, weights(maps, gain=0.2), strides=[stride] * 2, pads=pads, group=groups)
            channels, size = maps, [(n + pads[i] + pads[i + 2] - kernel) // stride + 1 for i, n in enumerate(size)]
        elif layer == "residual":
            x = add("Add", x, add("Conv", x, weights(channels, channels, 3, 3), pads=[1] * 4))
        elif layer in ("Relu", "Tanh"):
            x = add(layer, x)
        elif layer == "leaky":
            x = add("LeakyRelu", x, alpha=float(rng.choice((-0.8, 0.3))))
        elif layer == "gate":
            x = add(
                "Mul", x, add("Sigmoid", add("Conv", add("GlobalAveragePool", x), weights(channels, channels, 1, 1)))
            )
        elif layer == "weighted pool":
            x, size = add("Conv", x, weights(channels, 1, *size), group=channels), [1, 1]
        elif layer == "join":
            x, channels = add("Concat", x, add("Conv", x, weights(2, channels, 1, 1, gain=3)), axis=1), channels + 2
        elif min(size) > 3 and layer == "pool":
            x, size = add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), [n // 2 for n in size]
        elif min(size) > 3:
            x, size = add("Slice", x, *map(np.array, ([1, 2], size, [2, 3]))), [size[0] - 1, size[1] - 2]
    shape = [1, channels, *size]
    if flatten:
        x, shape = add("Gemm", add("Flatten", x), weights(7, np.prod(shape)), weights(7), transB=1), [1, 7]
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, s)] for n, s in (("input", [1, *start]), (x, shape))]
    graph = helper.make_graph(nodes, "random", *ends, constants)
    return helper.make_model(graph, opset_imports=OPSETS, ir_version=8), start


def outputs(graph, picture):
    onnx.checker.check_model(graph)
    files = {"onnx": graph.SerializeToString(), "litert": to_tflite(graph)}
    return [open_runtime(name, 1).load(file)(picture).ravel() for name, file in files.items()]


@settings(max_examples=80)
@given(st.lists(st.sampled_from(LAYERS), max_size=6), st.booleans(), st.integers(0, 2**32))
def test_float_and_int8_agree_with_onnx_runtime(layers, flatten, seed):
    check_agreement(layers, flatten, seed)


@given(st.sampled_from(("leaky", "gate", "join", "weighted pool")), st.integers(0, 2**32))
def test_the_gated_pyramids_operators_agree_too(layer, seed):
    """Each alone: LiteRT's leaky ReLU may be a step off, which the layers after it would multiply."""
    check_agreement([layer], False, seed)


def check_agreement(layers, flatten, seed):
    rng = np.random.default_rng(seed)
    graph, (channels, *size) = random_graph(layers, flatten, rng)
    pictures = list(rng.integers(0, 256, (8, *size, channels), np.uint8))
    np.testing.assert_allclose(*outputs(for_device(graph), pictures[0]), atol=1e-4)
    quantised = quantise(graph, pictures)
    (step,) = (
        numpy_helper.to_array(t) for t in quantised.graph.initializer if t.name == quantised.graph.node[-1].input[1]
    )
    steps = np.abs(np.subtract(*outputs(for_device(quantised), pictures[0]))) / step
    assert steps.max() < 3.01 and steps.mean() < 0.5


@pytest.mark.parametrize(
    ("kernel", "left", "right"), [(2, 0, 0), (3, 0, 0), (3, 1, 1), (4, 1, 1), (5, 2, 2), (5, 1, 2)]
)
def test_a_stem_and_a_wide_pool_take_their_quick_forms_and_give_the_same_values(kernel, left, right, monkeypatch):
    rng, side = np.random.default_rng(0), (16 + left + right - kernel) // 2 + 1
    shapes = {"stem": (6, 3, kernel, kernel), "pool": (6, 1, side, side)}
    nodes = [
        helper.make_node("Conv", ["input", "stem"], ["maps"], strides=[2, 2], pads=[left, left, right, right]),
        helper.make_node("Conv", ["maps", "pool"], ["out"], group=6),
    ]
    sizes = {"input": [1, 3, 16, 16], "out": [1, 6, 1, 1]}
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, size)] for name, size in sizes.items()]
    constants = [numpy_helper.from_array(rng.standard_normal(s, np.float32), name) for name, s in shapes.items()]
    graph = helper.make_graph(nodes, "ends", *ends, constants)
    pictures = list(rng.integers(0, 256, (8, 16, 16, 3), np.uint8))
    model = for_device(quantise(helper.make_model(graph, opset_imports=OPSETS, ir_version=8), pictures))
    quick = to_tflite(model)
    monkeypatch.setattr("pyraface.export.to_tflite.LANES", 1)
    monkeypatch.setattr("pyraface.export.to_tflite.MOST_TAPS", side**2)
    plain, runtime = to_tflite(model), open_runtime("litert", 1)
    np.testing.assert_array_equal(*(list(map(runtime.load(file), pictures)) for file in (quick, plain)))
    held = {tuple(tensor["shape"]) for tensor in runtime.interpreter(model_content=quick).get_tensor_details()}
    assert {(1, 16, 8, 6), (6, 1, 1, side**2)} <= held


def test_no_weight_can_saturate_avx2():
    """ONNX Runtime adds two products of a byte and a weight in 16 bits there."""
    rng, builtin = np.random.default_rng(0), Bundle.open()
    graph, (channels, *size) = random_graph(["depthwise", "residual"], True, rng)
    models = [onnx.load_from_string(builtin.read(name)) for name in builtin.names if name.endswith("int8.onnx")]
    for model in (*models, quantise(graph, list(rng.integers(0, 256, (8, *size, channels), np.uint8)))):
        weights = [numpy_helper.to_array(t) for t in model.graph.initializer if t.data_type == TensorProto.INT8]
        assert 2 * 255 * max(np.abs(weight.astype(int)).max() for weight in weights) < 2**15


def test_an_unknown_operator_is_refused_by_name():
    graph, _ = random_graph(["Relu"], False, np.random.default_rng(0))
    graph.graph.node[-1].op_type = "Softplus"
    with pytest.raises(PyrafaceError, match="Softplus"):
        to_tflite(for_device(graph))
