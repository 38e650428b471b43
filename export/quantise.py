"""Static int8 quantisation. One QDQ graph serves both formats."""

import contextlib
import copy
import io
import logging
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pyraface.edge.models.runtimes.onnx import CPU, import_onnxruntime

CALIBRATIONS: dict[str, tuple[str, dict[str, float]]] = {
    "bias-corrected min-max": ("MinMax", {}),
    "min-max": ("MinMax", {}),
    "99.99th percentile": ("Percentile", {"percentile": 99.99}),
    "mean min-max": ("MinMax", {"CalibMovingAverage": True}),
}


class _Pictures:
    def __init__(self, name: str, pictures: Sequence[np.ndarray]) -> None:
        self.feeds = ({name: picture.transpose(2, 0, 1)[None].astype(np.float32)} for picture in pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def quantise(model: onnx.ModelProto, pictures: Sequence[np.ndarray], calibration: str = "min-max") -> onnx.ModelProto:
    """Per-channel int8 weights and uint8 activations, with ranges from these (height, width, channels) pictures."""
    import_onnxruntime()
    tools = import_module("onnxruntime.quantization")
    method, options = CALIBRATIONS[calibration]
    source = model.graph.input[0].name
    fixed = {source: _range(1, 0)}
    fixed |= {node.output[0]: _range(1 / 128, 128) for node in model.graph.node if node.op_type == "Tanh"}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        given, written = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, given)
        # It logs advice to preprocess, which the exporter has done, and would set up the root logger to do so.
        logging.root.addHandler(silence := logging.NullHandler())
        try:
            tools.quantize_static(
                given,
                written,
                _Pictures(source, pictures),
                per_channel=True,
                reduce_range=True,  # with full-range weights, AVX2 processors saturate silently
                activation_type=tools.QuantType.QUInt8,
                calibrate_method=tools.CalibrationMethod[method],
                op_types_to_quantize=sorted({node.op_type for node in model.graph.node}),
                extra_options={"TensorQuantOverrides": fixed, **options},
            )
        finally:
            logging.root.removeHandler(silence)
        quantised = onnx.load(written)
    if calibration != "min-max":
        _correct_biases(model, quantised, pictures)
    return quantised


def _correct_biases(model: onnx.ModelProto, quantised: onnx.ModelProto, pictures: Sequence[np.ndarray]) -> None:
    """Rounding a layer's weights shifts its output by their error times its mean input. Take that out of the bias."""
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm") and len(node.input) == 3]
    probed, names = copy.deepcopy(model), sorted({node.input[0] for node in layers})
    del probed.graph.output[:]
    probed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = import_onnxruntime().InferenceSession(probed.SerializeToString(), providers=[CPU])
    means: dict[str, Any] = dict.fromkeys(names, 0.0)  # of each channel
    for feed in _Pictures(model.graph.input[0].name, pictures).feeds:
        for name, value in zip(names, session.run(names, feed)):
            means[name] += value[0].reshape(value.shape[1], -1).mean(1) / len(pictures)
    tensors = {tensor.name: tensor for graph in (model.graph, quantised.graph) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in quantised.graph.node}
    twins = {node.name: node for node in quantised.graph.node}
    for layer in layers:
        (stored, step, *_), (bias, bias_step, *_) = (
            [tensors[name] for name in makers[source].input] for source in twins[layer.name].input[1:]
        )
        exact, count = numpy_helper.to_array(tensors[layer.input[1]]), stored.dims[0]
        rounded = numpy_helper.to_array(stored).reshape(count, -1) * numpy_helper.to_array(step).reshape(-1, 1)
        error = (rounded - exact.reshape(count, -1)).reshape(count, exact.shape[1], -1).sum(2)
        mean = means[layer.input[0]]
        shift = error @ mean if error.shape[1] == len(mean) else error[:, 0] * mean  # the latter is depthwise
        corrected = numpy_helper.to_array(bias) - np.round(shift / numpy_helper.to_array(bias_step))
        bias.CopyFrom(numpy_helper.from_array(corrected.astype(np.int32), bias.name))


def _range(scale: float, zero: int) -> list[dict[str, np.ndarray]]:
    return [{"scale": np.array(scale, np.float32), "zero_point": np.array(zero, np.uint8)}]
