"""Static int8 quantisation. One QDQ graph serves both formats."""

import contextlib
import io
import logging
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx

from pyraface.edge.models.runtimes.onnx import import_onnxruntime
from pyraface.export.rounding import refine_rounding

CALIBRATIONS: dict[str, tuple[str, dict[str, float]]] = {
    "bias-corrected min-max": ("MinMax", {}),
    "min-max": ("MinMax", {}),
    "99.999th percentile": ("Percentile", {"CalibPercentile": 99.999}),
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
    bounded = {"Tanh": _range(1 / 128, 128), "Sigmoid": _range(1 / 256, 0)}
    fixed |= {node.output[0]: bounded[node.op_type] for node in model.graph.node if node.op_type in bounded}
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
        refine_rounding(model, quantised, _Pictures(source, pictures).feeds)
    return quantised


def _range(scale: float, zero: int) -> list[dict[str, np.ndarray]]:
    return [{"scale": np.array(scale, np.float32), "zero_point": np.array(zero, np.uint8)}]
