"""TFLite files through LiteRT, or through `tflite-runtime` where that is the one installed."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from operator import itemgetter
from typing import Any

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.runtimes.interface import Network

PACKAGES = {"ai_edge_litert": "LiteRT", "tflite_runtime": "tflite-runtime"}
PLANNED_PIXELS = 2_000_000  # the input sizes that one network keeps memory for add up to about this
PLANS = 6  # a new one costs about a quarter of a millisecond
_PLANNING, _ANNOUNCED = threading.Lock(), threading.Event()


class LiteRT:
    suffix = "tflite"
    accelerated = False

    def __init__(self, threads: int) -> None:
        self.threads = threads
        for package, self.name in PACKAGES.items():
            if find_spec(package):
                self.interpreter = import_module(f"{package}.interpreter").Interpreter
                return
        raise PyrafaceError("LiteRT is not installed; run `pip install ai-edge-litert`, or use --runtime onnx")

    def load(self, model: bytes, on_gpu: bool = False) -> Network:
        plans: dict[tuple[int, ...], Network] = {}  # the most recently used last

        def network(pixels: np.ndarray) -> np.ndarray:
            plan = plans.pop(pixels.shape, None)
            if plan is None:
                while len(plans) >= PLANS or sum(shape[0] * shape[1] for shape in plans) > PLANNED_PIXELS:
                    del plans[next(iter(plans))]
                plan = _plan(self.interpreter(model_content=model, num_threads=self.threads), pixels.shape)
            plans[pixels.shape] = plan
            return plan(pixels)

        return network


@contextmanager
def _without_banner() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, once a process, and has no setting to stop it."""
    if sys.stderr is None or _ANNOUNCED.is_set():
        yield
        return
    _ANNOUNCED.set()
    kept = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _plan(interpreter: Any, shape: tuple[int, ...]) -> Network:
    """Lay an interpreter's memory out for one input shape."""
    source, source_type = itemgetter("index", "dtype")(interpreter.get_input_details()[0])
    interpreter.resize_tensor_input(source, (1, *shape))
    with _PLANNING, _without_banner():
        interpreter.allocate_tensors()
    details = interpreter.get_output_details()[0]
    feed, result = interpreter.tensor(source), interpreter.tensor(details["index"])
    scale, zero = details["quantization"]
    values = (np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32) - zero) * np.float32(scale)

    def run(pixels: np.ndarray) -> np.ndarray:
        np.bitwise_xor(pixels, 128, out=feed()[0].view(np.uint8))  # as int8, that is each pixel less 128
        interpreter.invoke()
        return values.take(result()[0].view(np.uint8))

    def run_float(pixels: np.ndarray) -> np.ndarray:
        feed()[0] = pixels
        interpreter.invoke()
        return result()[0].copy()

    return run if source_type == np.int8 else run_float
