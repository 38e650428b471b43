"""Runtimes turn a bundle's files into callables. A new one is a file with a class that follows `Runtime`."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from pyraface.edge.defaults import RUNTIMES
from pyraface.edge.errors import PyrafaceError

Network = Callable[[np.ndarray], np.ndarray]
"""One (height, width, channels) uint8 picture in; float32 out, channels last, without a batch axis."""

JETSON_RELEASE = Path("/etc/nv_tegra_release")


class Runtime(Protocol):
    name: str
    suffix: str  # of the files that it opens
    accelerated: bool  # whether it has a GPU, which takes float files

    def load(self, model: bytes, on_gpu: bool = False) -> Network: ...


def open_runtime(choice: str, threads: int, has_tflite: bool = True) -> Runtime:
    """`auto` is ONNX Runtime on a Jetson that has it, or for a network with no TFLite file; otherwise LiteRT."""
    if choice not in RUNTIMES:
        raise PyrafaceError(f"there is no runtime {choice!r}; choose from {', '.join(RUNTIMES)}")
    on_jetson = JETSON_RELEASE.exists() and find_spec("onnxruntime") is not None
    if choice == "onnx" or (choice == "auto" and (on_jetson or not has_tflite)):
        from pyraface.edge.models.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(threads)
    from pyraface.edge.models.runtimes.litert import LiteRT

    return LiteRT(threads)
