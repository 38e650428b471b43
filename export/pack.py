"""Put ready-made networks into a bundle. That needs no PyTorch."""

import hashlib
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.bundled import read_calibration
from pyraface.edge.models.bundle import Bundle, Manifest
from pyraface.edge.models.input_styles import STYLES, InputStyle
from pyraface.edge.models.preprocess import Preprocess
from pyraface.edge.models.runtimes.onnx import CPU, import_onnxruntime
from pyraface.edge.vision.cascade import DETECTOR_NETS
from pyraface.edge.vision.liveness import LIVENESS
from pyraface.edge.vision.model import YUNET, Model
from pyraface.edge.vision.yunet import YuNet
from pyraface.export.graph import PIXELS, dimensions, without_unused_opsets
from pyraface.export.strangers import calibrate_bundle, load_strangers
from pyraface.export.to_tflite import to_tflite
from pyraface.export.zoo import ZOO, obtain

if TYPE_CHECKING:
    from pyraface.export.gate import Row

SFACE_TABLE = Path(__file__).with_name("sface.npz")  # written by scripts/calibrate_sface.py


def add_detector(bundle: Bundle, given: str | None, int8: bool = True) -> "list[Row]":
    """The built-in detector, YuNet, or a run's. Only the last needs PyTorch, and has rows from the gate."""
    if given and not Path(given).is_dir():
        content = obtain(given, "yunet")
        bundle.manifest.detector, bundle.manifest.detector_threshold = "yunet", YuNet(content).threshold
        bundle.add(YUNET, content)
        return []
    source, rows = Bundle.open(), []
    if given:
        from pyraface.export.convert import replace_detector

        rows = replace_detector(source, Path(given), int8)
    bundle.manifest.detector_threshold = source.manifest.detector_threshold
    for net in DETECTOR_NETS:
        for kind in ("float.onnx", "int8.onnx", "int8.tflite") if int8 else ("float.onnx",):
            bundle.add(f"{net}.{kind}", source.read(f"{net}.{kind}"))
        if not int8:
            bundle.add(f"{net}.float.tflite", to_tflite(onnx.load_from_string(source.read(f"{net}.float.onnx"))))
    return rows


def add_liveness(bundle: Bundle, folder: Path | None, int8: bool = True) -> "list[Row]":
    """A run's network. A bundle without one uses the built-in one of whichever release opens it."""
    if folder is None:
        return []
    from pyraface.export.convert import convert_liveness

    return convert_liveness(bundle, folder, int8)


def builtin_embedder() -> Bundle:
    builtin = Bundle.open()
    files = {name: builtin.read(name) for name in builtin.names if not name.startswith((*DETECTOR_NETS, LIVENESS))}
    return Bundle(replace(builtin.manifest, checksums={}, accuracy={}), files)


def ready_made_embedder(given: str, style: str | None, strangers: Path | None, closed_set: bool = False) -> Bundle:
    """A bundle, as yet without a detector, around a ready-made ONNX embedder."""
    content = obtain(given, "sface")
    checksum = hashlib.sha256(content).hexdigest()
    named = checksum == ZOO["sface"][2]
    if not (named or strangers or closed_set):
        raise PyrafaceError(f"{given}: no threshold is known for it; add --strangers with photos of other people")
    if not (style := "sface" if named else style):
        raise PyrafaceError(f"{given}: say how it wants its input, with --input-style {'|'.join(STYLES)}")
    graph, size = _wrapped(content, STYLES[style], given)
    manifest = Manifest(
        "sface" if named else Path(given).stem, Preprocess(size, STYLES[style].window), f"{checksum[:16]}-{style}"
    )
    try:
        bundle = Bundle(manifest, {"embedder.float.onnx": _folded(graph)})
        Model(bundle, "onnx").embed(np.zeros((112, 112, 3), np.uint8))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise PyrafaceError(f"{given}: ONNX Runtime cannot run it ({error}); export it with a newer opset") from None
    if strangers:
        calibrate_ready_made(bundle, *load_strangers(strangers))
    elif named:
        with np.load(SFACE_TABLE) as measured:
            manifest.calibration = json.loads(str(measured["calibration"]))
            bundle.add_array("centre", measured["centre"])
            bundle.add_array("cohort", measured["cohort"])
        manifest.embedder += "-centred"
    else:
        calibrate_bundle(bundle, None)
    return bundle


def calibrate_ready_made(bundle: Bundle, crops: list[np.ndarray], labels: np.ndarray) -> None:
    """Ready-made embedders give all faces a common part, so the strangers' mean is taken off first."""
    model = Model(bundle)
    centre = np.mean([model.embedder(model.preprocess(crop)).ravel() for crop in crops], 0)
    bundle.add_array("centre", centre)
    bundle.manifest.embedder += "-" + hashlib.sha256(centre.tobytes()).hexdigest()[:8]
    calibrate_bundle(bundle, None, (crops, labels))


def _wrapped(content: bytes, style: InputStyle, name: str) -> tuple[bytes, tuple[int, int]]:
    """The network behind the steps that turn the device's BGR pixels into its input, and that input's size."""
    try:
        model = onnx.load_from_string(content)
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        used = {source for node in graph.node for source in node.input}
        made = {output for node in graph.node for output in node.output}
        # Old exporters list weights among the inputs too, and newer runtimes refuse those that have gone stale.
        (source,) = (value for value in graph.input if value.name in used - constants - made)
        _, channels, height, width = dimensions(source)
        if channels != 3 or not isinstance(height, int) or not isinstance(width, int):
            raise ValueError
    except (DecodeError, ValueError):
        raise PyrafaceError(f"{name}: not an ONNX embedder with one (N, 3, height, width) input") from None
    values = {"order": np.array([2, 1, 0] if style.rgb else [0, 1, 2]), "mean": np.float32(style.mean)}
    values["scale"] = np.float32(style.scale)
    graph.initializer.extend(numpy_helper.from_array(np.asarray(v), f"pixels_{key}") for key, v in values.items())
    nodes = [
        helper.make_node("Cast", [PIXELS], ["pixels_1"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["pixels_1"], ["pixels_2"], perm=[0, 3, 1, 2]),
        helper.make_node("Gather", ["pixels_2", "pixels_order"], ["pixels_3"], axis=1),
        helper.make_node("Sub", ["pixels_3", "pixels_mean"], ["pixels_4"]),
        helper.make_node("Div", ["pixels_4", "pixels_scale"], [source.name]),
        *graph.node,
    ]
    del graph.node[:], graph.input[:]
    graph.node.extend(nodes)
    graph.input.append(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [1, height, width, 3]))
    model.ir_version = max(model.ir_version, 4)
    return model.SerializeToString(), (width, height)


def _folded(graph: bytes) -> bytes:
    """With its constant parts worked out. A file with compressed weights would otherwise unpack them at every face."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC, 3
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        ort.InferenceSession(graph, options, providers=[CPU])
        return without_unused_opsets(onnx.load(options.optimized_model_filepath)).SerializeToString()


def pack(
    out: Path,
    embedder: str | None,
    detector: str | None,
    style: str | None,
    strangers: Path | None,
    closed_set: bool,
    liveness: Path | None = None,
) -> Bundle:
    """Write a bundle from ready-made parts. What is not given is built in."""
    bundle = ready_made_embedder(embedder, style, strangers, closed_set) if embedder else builtin_embedder()
    add_detector(bundle, detector)
    add_liveness(bundle, liveness)
    bundle.manifest.closed_set = closed_set
    if strangers and not embedder:
        calibration = read_calibration(bundle.manifest.calibration, bundle.array("cohort"))
        calibrate_bundle(bundle, calibration, load_strangers(strangers))
    bundle.save(out)
    return bundle
