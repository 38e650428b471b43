"""Runtimes turn a bundle's files into callables. A new one is a file with a class that follows `Runtime`."""

from importlib.util import find_spec
from pathlib import Path

from pyraface.edge.defaults import RUNTIMES
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.runtimes.interface import Network, Runtime
from pyraface.edge.models.runtimes.litert import PACKAGES, LiteRT

__all__ = ["JETSON_RELEASE", "Network", "Runtime", "open_runtime"]

JETSON_RELEASE = Path("/etc/nv_tegra_release")
CPU_INFO = Path("/proc/cpuinfo")


def has_avx2_alone() -> bool:
    """Without VNNI, LiteRT widens bytes to 16 bits to multiply them. ONNX Runtime does not, and is quicker."""
    try:
        with CPU_INFO.open() as lines:
            flags = next((line.split() for line in lines if line.startswith("flags")), [])
    except OSError:
        return False
    return "avx2" in flags and not any("vnni" in flag for flag in flags)


def open_runtime(choice: str, threads: int, has_tflite: bool = True) -> Runtime:
    """`auto` is ONNX Runtime for a network with no TFLite file, and where it is installed and is the quicker."""
    if choice not in RUNTIMES:
        raise PyrafaceError(f"there is no runtime {choice!r}; choose from {', '.join(RUNTIMES)}")
    quicker = JETSON_RELEASE.exists() or has_avx2_alone() or not any(map(find_spec, PACKAGES))
    onnx_first = quicker and find_spec("onnxruntime") is not None
    if choice == "onnx" or (choice == "auto" and (onnx_first or not has_tflite)):
        from pyraface.edge.models.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(threads)
    return LiteRT(threads)
