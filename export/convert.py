"""Trained networks into a bundle's files, by the first calibration that passes the gate."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vision.cascade import DETECTOR_NETS
from pyraface.edge.vision.liveness import LIVENESS
from pyraface.export import gate
from pyraface.export.graph import for_device
from pyraface.export.quantise import CALIBRATIONS, quantise
from pyraface.export.to_onnx import to_onnx
from pyraface.export.to_tflite import to_tflite
from pyraface.train.runs import Run

log = logging.getLogger(__name__)


def convert(
    bundle: Bundle,
    networks: dict[str, tuple[onnx.ModelProto, list[np.ndarray]]],
    int8: bool,
    measure: Callable[[Bundle], list[gate.Row]],
    methods: Sequence[str] = tuple(CALIBRATIONS),
) -> list[gate.Row]:
    """Add the networks' files to the bundle, trying each way of calibrating until one passes the gate."""
    for calibration in methods if int8 else ("float",):
        for name, (graph, pictures) in networks.items():
            plain = for_device(graph, any_size=name == "proposer")
            final = for_device(quantise(graph, pictures, calibration), name == "proposer") if int8 else plain
            precision = "int8" if int8 else "float"
            bundle.add(f"{name}.float.onnx", plain.SerializeToString())
            bundle.add(f"{name}.{precision}.onnx", final.SerializeToString())
            bundle.add(f"{name}.{precision}.tflite", to_tflite(final))
        with tempfile.TemporaryDirectory() as folder:
            bundle.save(Path(folder, "trial"))
            rows = measure(Bundle.open(Path(folder, "trial")))
        try:
            gate.check(rows)
        except gate.GateError as error:
            log.warning("%s\nwith %s ranges, %s", gate.table(rows), calibration, error)
        else:
            return rows
    raise gate.GateError("no conversion kept the accuracy, so no bundle was written; train longer, or leave out --int8")


def replace_detector(bundle: Bundle, folder: Path, int8: bool) -> list[gate.Row]:
    run = Run.load(folder)
    if run.network != "detector":
        raise PyrafaceError(f"{folder}: not a detector; give a run of `pyraface train detector`")
    bundle.manifest.detector_threshold = run.settings["threshold"]
    networks = {
        net: (to_onnx(run.model.get_submodule(net), run.arrays[net].shape[1:]), list(run.arrays[net]))
        for net in DETECTOR_NETS
    }
    held = (run.arrays["scenes"], run.arrays["boxes"], "int8" if int8 else "float")
    return convert(bundle, networks, int8, lambda written: gate.measure_detector(written, *held))


def convert_liveness(bundle: Bundle, folder: Path, int8: bool) -> list[gate.Row]:
    run = Run.load(folder)
    if run.network != LIVENESS:
        raise PyrafaceError(f"{folder}: not a liveness network; give a run of `pyraface train liveness`")
    views, live = run.arrays["views"], run.arrays["live"]
    networks = {LIVENESS: (to_onnx(run.model, views.shape[1:]), list(views[:200]))}
    precision = "int8" if int8 else "float"
    return convert(bundle, networks, int8, lambda written: gate.measure_liveness(written, views, live, precision))
