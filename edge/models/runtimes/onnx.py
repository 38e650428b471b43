"""ONNX files through ONNX Runtime: on the CPU, or with TensorRT or CUDA where it has them."""

import hashlib
import os
from typing import Any

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import data_folder
from pyraface.edge.models.runtimes.interface import Network

TENSORRT, CUDA, CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and is read at import
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise PyrafaceError('ONNX Runtime is not installed; run `pip install ".[onnx]"` in the checkout') from None
    return onnxruntime


class OnnxRuntime:
    suffix = "onnx"

    def __init__(self, threads: int, gpu: bool = True) -> None:
        self.ort, self.threads = import_onnxruntime(), threads
        self.gpus = [name for name in (TENSORRT, CUDA) if gpu and name in self.ort.get_available_providers()]
        self.accelerated = bool(self.gpus)
        self.name = "ONNX Runtime (CPU)"

    def load(self, model: bytes, on_gpu: bool = False) -> Network:
        options = self.ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers: list[Any] = [(gpu, _gpu_options(gpu, model)) for gpu in self.gpus if on_gpu]
        session = self.ort.InferenceSession(model, options, providers=[*providers, CPU])
        if on_gpu:  # a provider whose libraries are missing is dropped, so ask which one is left
            self.name = f"ONNX Runtime ({session.get_providers()[0].removesuffix('ExecutionProvider')})"
        source, outputs = session.get_inputs()[0].name, [session.get_outputs()[0].name]
        return lambda pixels: session.run(outputs, {source: pixels[None]})[0][0]


def _gpu_options(provider: str, model: bytes) -> dict[str, Any]:
    if provider != TENSORRT:
        return {}
    # TensorRT's cache does not notice new weights in the same graph, so each model has its own folder.
    cache = data_folder() / "engines" / hashlib.sha256(model).hexdigest()[:16]
    cache.mkdir(parents=True, exist_ok=True)
    return {"trt_fp16_enable": True, "trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
