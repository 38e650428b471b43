"""Accuracy after quantisation on real faces, the gate, and thresholds."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from onnx import numpy_helper

from pyraface import Recognizer
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.runtimes import open_runtime
from pyraface.export import convert
from pyraface.export.from_run import ExportOptions, export_run
from pyraface.export.graph import for_device
from pyraface.export.quantise import quantise
from pyraface.export.to_onnx import to_onnx
from pyraface.export.to_tflite import to_tflite
from pyraface.train.data import TEST, load_dataset
from pyraface.train.people import Recipe, train_people
from pyraface.train.runs import Run
from scripts.data import ROOT
from tests.helpers import QUICK, arrivals, disk_with_room_for, execute, pyraface, save

LENET = ("lenet", *QUICK)


@pytest.fixture(scope="module")
def olivetti(data):
    return load_dataset(data / "olivettifaces.gif")


def names(bundle, crops, runtime="auto"):
    with Recognizer(bundle, ":memory:", runtime=runtime) as recognizer:
        return [recognizer.identify(crop)[0].name for crop in crops]


@pytest.mark.parametrize("options", [LENET, ("pcnn", "--scratch", *QUICK), ("pcnn",)])
def test_int8_keeps_the_accuracy_in_both_formats(trained, olivetti, options):
    result = pyraface("export", trained(*options), "--int8", "--closed-set", "--out", "door.pyraface", "--json")
    reference, *rows = result.lines[0]["files"]
    assert [row["file"] for row in rows] == ["embedder.int8.onnx", "embedder.int8.tflite"]
    for row in rows:
        assert row["accuracy"] >= reference["accuracy"] - 1 / 80 - 1e-9 and reference["accuracy"] > 0.85
        assert row["cosine"] > 0.98 and row["kilobytes"] < 0.6 * reference["kilobytes"]
    crops, labels = olivetti.part(TEST)
    for runtime in ("onnx", "litert"):
        assert np.mean(np.array(names("door.pyraface", crops, runtime)) == np.array(olivetti.names)[labels]) > 0.85
    with zipfile.ZipFile("door.pyraface") as archive:
        tensors = Interpreter(model_content=archive.read("embedder.int8.tflite")).get_tensor_details()
        assert all(np.issubdtype(tensor["dtype"], np.integer) for tensor in tensors)
        assert not any(str(ROOT).encode() in archive.read(name) for name in archive.namelist())


def test_without_int8_it_writes_float(trained, olivetti):
    assert pyraface("export", trained(*LENET), "--no-people").status == 0
    assert not any("int8" in name or "people" in name for name in Bundle.open("model.pyraface").names)
    with Recognizer("model.pyraface", runtime="litert") as recognizer:
        recognizer.enroll("First", olivetti.crops[0])
        assert (
            "float.tflite" in recognizer.model.description and recognizer.identify(olivetti.crops[0])[0].name == "First"
        )


def damaging(monkeypatch, spared=None):
    def damaged(graph, pictures, calibration):
        model = quantise(graph, pictures, calibration)
        for tensor in model.graph.initializer if calibration != spared else ():
            if len(tensor.dims) == 4:
                tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) & np.int8(0x17), tensor.name))
        return model

    monkeypatch.setattr(convert, "quantise", damaged)


def test_the_gate_fails_on_a_damaged_model(trained, monkeypatch, tmp_path):
    damaging(monkeypatch)
    result = pyraface("export", trained(*LENET), "--int8", "--out", "door.pyraface")
    assert result.status == 1 and "is right on" in result.err and not list(tmp_path.glob("*door*"))


def test_the_gate_recovers_by_another_calibration(trained, monkeypatch):
    damaging(monkeypatch, spared="99.999th percentile")
    result = pyraface("export", trained(*LENET), "--int8")
    assert result.status == 0 and "with bias-corrected min-max ranges" in result.err


def test_a_full_disk_leaves_the_old_bundle(trained):
    Path("model.pyraface").write_bytes(b"old")
    result = execute("pyraface", "export", trained(*LENET), preexec_fn=disk_with_room_for(10**6))
    assert result.status == 1 and "free space" in result.err and Path("model.pyraface").read_bytes() == b"old"


@pytest.mark.parametrize(
    ("recipe", "least"), [(Recipe("lenet", effort=0.3), 12), (Recipe("pcnn"), 21)], ids=["lenet", "pretrained"]
)
def test_no_network_names_strangers_by_default(olivetti, recipe, least):
    members = olivetti.only(np.arange(28))
    export_run(train_people(members, recipe), Path("door.pyraface"), ExportOptions(int8=True))
    assert not any(names("door.pyraface", olivetti.crops[280:]))
    named = [
        (name, f"s{label + 1}") for name, label in zip(names("door.pyraface", members.part(TEST)[0]), range(28)) if name
    ]
    assert len(named) >= least and all(name == truth for name, truth in named)


def test_a_small_set_is_refused_until_strangers_are_given(olivetti):
    for number, (crop, label) in enumerate(zip(olivetti.crops[:300], olivetti.labels)):
        save(f"{'people' if label < 5 else 'others'}/{label}/{number}.png", crop)
    assert pyraface("train", "lenet", "people", "--effort", 0.1).status == 0
    result = pyraface("export", "--int8")
    assert result.status == 1 and all(remedy in result.err for remedy in ("--strangers", "pretrained", "--closed-set"))
    assert "the least" in pyraface("export", "--strangers", "others/9").err and not Path("model.pyraface").exists()
    assert pyraface("export", "--int8", "--strangers", "others").status == 0
    assert not any(names("model.pyraface", olivetti.crops[300:]))
    assert "carried by the bundle" in pyraface("people", "remove", "0", "--model", "model.pyraface").err


def test_the_whole_path_on_real_clips(frames, data):
    for name in "abc":
        for number, frame in enumerate(frames[name][0][::3]):
            save(f"people/{name}/{number}.jpg", frame)
    assert "built-in" in pyraface("train", "pcnn", "people", "--out", "run").out
    assert pyraface("export", "--int8", "--out", "door.pyraface").status == 0
    for name in "abcd":
        clip = sorted((data / "clips" / name).iterdir())[-1]
        for runtime, file in (("litert", "int8.tflite"), ("onnx", "int8.onnx")):
            result = execute("edge-run", "--model", "door.pyraface", "--source", clip, "--runtime", runtime, "--json")
            assert file in result.err
            assert arrivals(result.lines) == [("unknown", None) if name == "d" else ("recognized", name)]


def test_correcting_biases_brings_int8_nearer_to_float(trained, olivetti):
    run = Run.load(trained("pcnn", "--scratch", *QUICK))
    pictures = [run.preprocess(crop) for crop in olivetti.crops[::5]]
    graph = to_onnx(run.model, pictures[0].shape)
    graphs = (graph, *(quantise(graph, pictures, name) for name in ("min-max", "bias-corrected min-max")))
    networks = (open_runtime("litert", 1).load(to_tflite(for_device(one))) for one in graphs)
    exact, plain, corrected = (np.stack([network(picture) for picture in pictures]) for network in networks)
    assert np.abs(corrected - exact).mean() < 0.8 * np.abs(plain - exact).mean()
