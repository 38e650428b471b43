import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pyraface import Recognizer, read_picture
from pyraface.edge.models import runtimes
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.runtimes.onnx import CPU, CUDA, TENSORRT, import_onnxruntime
from pyraface.edge.vectors import unit
from pyraface.edge.vision.model import Model
from scripts.data import REID
from tests.helpers import ANN, BEA, BIN, PORTRAITS, arrivals, execute, portrait, pyraface, save, scene


@pytest.mark.parametrize("precision", ["int8", "float"])
def test_onnx_runtime_agrees_with_litert(recognizer, precision):
    with Recognizer(runtime="onnx", precision=precision) as other, Recognizer(runtime="litert") as lite:
        (theirs,), (ours,) = other.identify(portrait(ANN)), lite.identify(portrait(ANN))
        crop = lite.model.find(portrait(ANN))[0].crop
    assert f"{precision}.onnx" in other.model.description and "int8.tflite" in lite.model.description
    assert theirs.name == "Ann" and unit(other.model.embed(crop)) @ ours.embedding > 0.98
    assert np.abs(theirs.landmarks - ours.landmarks).max() < 0.03 * ours.box[2]


def test_a_jetson_gets_tensorrt_with_a_cached_engine(recognizer, monkeypatch, home):
    ort, asked = import_onnxruntime(), []

    class Session(ort.InferenceSession):
        def __init__(self, model, options, providers):
            asked.append(providers)
            super().__init__(model, options, providers=[CPU])

        def get_providers(self):
            return [TENSORRT, CUDA, CPU]

    monkeypatch.setattr(runtimes, "JETSON_RELEASE", Path(__file__))
    monkeypatch.setattr(ort, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(ort, "InferenceSession", Session)
    with Recognizer() as jetson:
        assert jetson.identify(portrait(ANN))[0].name == "Ann"
    assert jetson.model.description == "ONNX Runtime (Tensorrt), embedder.float.onnx"
    ((first, options), (second, _), third), *detector = asked
    assert (first, second, third) == (TENSORRT, CUDA, CPU) and detector == [[CPU], [CPU]]
    assert options["trt_fp16_enable"] and options["trt_engine_cache_enable"]
    assert home in Path(options["trt_engine_cache_path"]).parents


@pytest.mark.parametrize("runtime", ["litert", "onnx"])
def test_edge_run_opens_no_network_connection(recognizer, program, visit_video, runtime):
    """Watched at the system calls, so that compiled dependencies count too."""
    tracer = [program("strace"), "-f", "-e", "trace=socket,connect,openat", "-o", "calls"]
    command = [BIN / "edge-run", "--source", visit_video, *PORTRAITS, "--runtime", runtime]
    plain = {key: value for key, value in os.environ.items() if key not in ("ORT_DISABLE_TELEMETRY", "CI")}
    assert b"Ann recognized" in subprocess.run(tracer + command, capture_output=True, env=plain, check=True).stdout
    calls = Path("calls").read_text()
    assert "builtin.pyraface" in calls and "AF_INET" not in calls


def other_install(variable):
    return os.environ.get(variable) or pytest.skip(f"needs {variable}, which .ci/run sets up")


@pytest.mark.parametrize(
    ("variable", "runtime"),
    [("PYRAFACE_OLD_NUMPY", "LiteRT"), ("PYRAFACE_TFLITE_RUNTIME", "tflite-runtime"), ("PYRAFACE_BASE", "LiteRT")],
)
def test_a_device_install_names_people(variable, runtime, visit_video):
    folder = Path(other_install(variable), "bin")
    assert execute(folder / "pyraface", "enroll", "--name", "Ann", save("ann.jpg", portrait(ANN))).status == 0
    result = execute(folder / "edge-run", "--source", visit_video, *PORTRAITS, "--json")
    assert arrivals(result.lines) == [("recognized", "Ann"), ("unknown", None)] and f"runtime: {runtime}," in result.err
    assert 'pip install ".[train]"' in execute(folder / "pyraface", "train", "pcnn", ".").err


def test_jetpacks_libraries_run_the_built_in_model_and_a_packed_one(recognizer, data, visit_video):
    """ONNX Runtime 1.17, and an OpenCV 4.5."""
    edge_run = Path(other_install("PYRAFACE_JETPACK"), "bin/edge-run")
    assert pyraface("export", "--embedder", REID, "--input-style", "reid-0095", "--closed-set").status == 0
    for model in ((), ("--model", "model.pyraface")):
        result = execute(edge_run, "--source", visit_video, *PORTRAITS, "--runtime", "onnx", "--json", *model)
        assert result.status == 0 and ("recognized", "Ann") in arrivals(result.lines)


def test_emulated_arm_gives_the_same_names(recognizer, program):
    root = Path(other_install("PYRAFACE_ARM_ROOT"))
    photos = [save(f"{n}.png", scene((ANN, 150, 200), (BEA, 480, 260), size=size)) for n, size in enumerate((50, 110))]
    emulator = [program("qemu-aarch64-static"), "-L", root, "-cpu", "cortex-a72", root / "usr/bin/python3.11"]
    environment = {"PYTHONPATH": str(root / "packages"), "PYRAFACE_HOME": os.environ["PYRAFACE_HOME"]}
    command = [*emulator, "-m", "pyraface", "identify", *photos, "--json"]
    output = subprocess.run(command, capture_output=True, env=environment, check=True).stdout
    arm, native = [json.loads(line) for line in output.splitlines()], pyraface("identify", *photos, "--json").lines
    assert len(arm) == 2
    for theirs, ours in zip(arm, native):
        theirs, ours = ({face["name"]: face["score"] for face in line["faces"]} for line in (theirs, ours))
        assert theirs.keys() == {"Ann", None} and theirs["Ann"] == pytest.approx(ours["Ann"], abs=0.03)
    # OpenCV resizes a little differently there, which moves the landmarks. On the same pixels the network is exact.
    faces = recognizer.model.find(read_picture(photos[0]))
    pixels = np.stack([recognizer.model.preprocess(face.crop) for face in faces])
    np.save("in.npy", pixels)
    code = "import numpy as n, pyraface as p; n.save('arm', [*map(p.Recognizer().model.embedder, n.load('in.npy'))])"
    subprocess.run([*emulator, "-c", code], env=environment, check=True)
    np.testing.assert_array_equal(np.load("arm.npy"), list(map(Model(Bundle.open(), "litert").embedder, pixels)))
