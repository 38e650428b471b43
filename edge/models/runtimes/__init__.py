"""Runtimes turn a bundle's files into callables. A new one is a file with a class that follows `Runtime`."""

from importlib.util import find_spec
from pathlib import Path

from pyraface.edge.defaults import RUNTIMES
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.runtimes.interface import Network, Runtime
from pyraface.edge.models.runtimes.litert import PACKAGES, LiteRT

__all__ = ["JETSON_RELEASE", "Network", "Runtime", "open_runtime"]

JETSON_RELEASE = Path("/etc/nv_tegra_release")


def open_runtime(choice: str, threads: int, has_tflite: bool = True) -> Runtime:
    """`auto` is ONNX Runtime for a network with no TFLite file, and where installed on a Jetson or without LiteRT."""
    if choice not in RUNTIMES:
        raise PyrafaceError(f"there is no runtime {choice!r}; choose from {', '.join(RUNTIMES)}")
    has_litert = any(map(find_spec, PACKAGES))
    onnx_first = (JETSON_RELEASE.exists() or not has_litert) and find_spec("onnxruntime") is not None
    if choice == "onnx" or (choice == "auto" and (onnx_first or not has_tflite)):
        from pyraface.edge.models.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(threads)
    return LiteRT(threads)
