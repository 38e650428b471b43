"""reid-0095 and SFace, behind the built-in detector, as the measure of what a small network can do."""

import os
from functools import cache

import numpy as np

from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vision.model import Model
from pyraface.export.pack import add_detector, ready_made_embedder
from pyraface.train.teacher import import_openvino
from scripts.data import REID

REFERENCES = {"reid-0095": str(REID), "sface": os.environ.get("PYRAFACE_SFACE", "sface")}


@cache
def reference(name: str) -> Model:
    """It runs on OpenVINO, which is several times faster on these than ONNX Runtime."""
    bundle, builtin = ready_made_embedder(REFERENCES[name], name, None, closed_set=True), Bundle.open()
    add_detector(bundle, None)
    bundle.manifest.checksums = {key: value for key, value in builtin.manifest.checksums.items() if key in bundle.names}
    model = Model(bundle)
    core = import_openvino().Core()
    graph = core.read_model(model.bundle.read("embedder.float.onnx"))
    network = core.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": 1})
    model.embedder = lambda pixels: np.asarray(network(pixels[None])[0])
    return model
