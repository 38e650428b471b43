"""Runtimes turn a bundle's files into callables. A new one is a file with a class that follows `Runtime`."""

from importlib.util import find_spec
from pathlib import Path

from pyraface.edge.defaults import RUNTIMES
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.runtimes.interface import Network, Runtime

__all__ = ["JETSON_RELEASE", "Network", "Runtime", "open_runtime"]

JETSON_RELEASE = Path("/etc/nv_tegra_release")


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
