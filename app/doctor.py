"""`pyraface doctor`. It imports nothing heavy at the top, since a broken import is among the things it looks for."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pyraface.edge.errors import PyrafaceError

HOLD_NUMPY = "hold numpy at the system's version, as in docs/raspberry-pi.md and docs/jetson.md"
LIBRARIES = {
    "numpy": "pip install numpy",
    "cv2": "pip install opencv-python-headless; with numpy 1, pip install 'opencv-python-headless<4.12'",
    "av": "pip install av",
    "pillow_heif": "pip install pillow-heif",
    "ai_edge_litert.interpreter": "pip install --force-reinstall --no-deps ai-edge-litert",
    "tflite_runtime.interpreter": "pip install 'numpy<2', or replace it with ai-edge-litert",
    "onnxruntime": f"a Jetson's onnxruntime-gpu needs numpy 1; {HOLD_NUMPY}",
    "picamera2": f"apt's picamera2 is built for apt's numpy; {HOLD_NUMPY}",
}
REQUIRED = ("numpy", "cv2", "av", "pillow_heif")


class Finding(NamedTuple):
    state: str  # ok, note or FAIL
    check: str
    detail: str
    remedy: str = ""


def examine(model: Path | None, gallery: Path | None) -> Iterator[Finding]:
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "library": _libraries,
        "jetson": _jetson,
        "runtime": lambda: _runtimes(model),
        "gallery": lambda: _gallery(gallery),
        "decoder": _decoders,
        "camera": _cameras,
    }
    for name, check in checks.items():
        try:
            yield from check()
        except PyrafaceError as error:
            yield _failure(name, error)
        except OSError as error:
            yield Finding("FAIL", name, str(error), "check the permissions, or run this as the user who owns it")
        except Exception as error:  # a library that the first check reported
            yield Finding("FAIL", name, f"cannot be checked ({error})", "mend the libraries above first")


def _failure(check: str, error: Exception, subject: str = "") -> Finding:
    cause, _, remedy = str(error).partition("; ")
    return Finding("FAIL", check, subject + cause, remedy)


def _libraries() -> Iterator[Finding]:
    for module, remedy in LIBRARIES.items():
        package = module.partition(".")[0]
        if package not in REQUIRED and not find_spec(package):
            continue
        # In a process of its own, because a clash of numpy versions can crash the interpreter.
        code = f"import os; os.environ['ORT_DISABLE_TELEMETRY'] = '1'; import {module}"
        code += f"; print(getattr({package}, '__version__', ''))"
        result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        if result.returncode:
            cause = (result.stderr.strip().splitlines() or ["it crashes"])[-1]
            yield Finding("FAIL", "library", f"{package} does not load ({cause})", remedy)
        else:
            yield Finding("ok", "library", f"{package} {result.stdout.strip()}".strip())
    installed = {(package.metadata["Name"] or "").lower().replace("_", "-") for package in metadata.distributions()}
    if "tflite-runtime" in installed and not metadata.version("numpy").startswith("1."):
        state = "note" if "ai-edge-litert" in installed else "FAIL"
        yield Finding(state, "library", "tflite-runtime fails under numpy 2", LIBRARIES["tflite_runtime.interpreter"])
    if len(opencvs := sorted(name for name in installed if name.startswith("opencv-"))) > 1:
        yield Finding("note", "library", f"{' and '.join(opencvs)} overwrite each other", "uninstall all; install one")


def _jetson() -> Iterator[Finding]:
    from pyraface.edge.models.runtimes import JETSON_RELEASE
    from pyraface.edge.models.runtimes.onnx import OnnxRuntime
    from pyraface.edge.sources.jetson import NO_GSTREAMER, has_gstreamer

    if not JETSON_RELEASE.exists():
        return
    if has_gstreamer():
        yield Finding("ok", "jetson", "OpenCV has GStreamer")
    else:
        yield _failure("jetson", PyrafaceError(NO_GSTREAMER))
    if not (find_spec("onnxruntime") and OnnxRuntime(1).accelerated):
        yield Finding("note", "jetson", "the GPU is not used", "install onnxruntime-gpu, as in docs/jetson.md")


def _runtimes(path: Path | None) -> Iterator[Finding]:
    import numpy as np

    from pyraface.edge.models.bundle import Bundle
    from pyraface.edge.vision.model import Model

    bundle = Bundle.open(path)
    size = sum(len(bundle.read(name)) for name in bundle.names)
    yield Finding(
        "ok", "bundle", f"{path or 'built-in'}: {bundle.manifest.network}, {size / 1e6:.1f} MB, checksums match"
    )
    if bundle.manifest.closed_set:
        yield Finding("note", "bundle", "closed-set: it names every stranger", "export it with --strangers")
    for runtime in ("auto", "onnx") if find_spec("onnxruntime") else ("auto",):
        model, blank = Model(bundle, runtime), np.zeros((112, 112, 3), np.uint8)
        model.detector.detect(blank, 40)
        model.embed(blank)
        yield Finding("ok", "runtime", f"--runtime {runtime}: {model.description}")


def _gallery(path: Path | None) -> Iterator[Finding]:
    from pyraface.edge.files import default_gallery
    from pyraface.edge.store.gallery import Gallery

    path = path or default_gallery()
    if not path.exists():
        yield Finding("note", "gallery", f"{path}: nobody is enrolled yet", "pyraface enroll --name You --camera 0")
        return
    with closing(Gallery(path)) as gallery:
        yield Finding("ok", "gallery", f"{path}: {gallery.size()} enrolled")
    if path.stat().st_mode & 0o077 and sys.platform != "win32":
        yield Finding("note", "gallery", "other users can read it", f"chmod 600 {path}")


def _decoders() -> Iterator[Finding]:
    from pyraface.edge.sources.decoders import decoders_in_use

    for codec, decoder in decoders_in_use():
        yield Finding("ok", "decoder", f"{codec} streams are decoded in {decoder}")


def _cameras() -> Iterator[Finding]:
    from pyraface.edge.sources import SourceSpec
    from pyraface.edge.sources.cameras import list_cameras

    cameras = list_cameras()
    if not cameras:
        yield Finding("note", "camera", "none listed by Linux", "check the cable; files and streams work with --source")
    for number, found in enumerate(cameras):
        try:
            with closing(found.open(SourceSpec())) as camera:
                height, width = camera.read().shape[:2]
                yield Finding("ok", "camera", f"--camera {number}: {camera.description}, {width}x{height}")
        except PyrafaceError as error:
            yield _failure("camera", error, f"--camera {number}: {found.title}: ")
