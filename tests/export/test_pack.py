import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from onnx import TensorProto, helper

from pyraface import Recognizer
from pyraface.edge.media.albums import list_items
from pyraface.edge.models.bundle import Bundle
from pyraface.export import pack, zoo
from scripts.data import REID, YUNET
from tests.helpers import ANN, BEA, PORTRAITS, arrivals, execute, portrait, pyraface, save, variant


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local server in place of the model hub, and a function that puts a model on it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "hub"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")

    def publish(name, content):
        path = Path("hub", zoo.ZOO[name][0], "resolve/main", zoo.ZOO[name][1])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    yield publish
    server.shutdown()


def test_a_ready_made_embedder_and_yunet_from_files(data, recognizer, visit_video):
    assert "--strangers" in pyraface("export", "--embedder", REID).err
    for number, item in enumerate(list_items(data / "fairface-aligned-val.zip")[:120]):
        save(f"others/{number}.png", item.picture())
    options = ("--embedder", REID, "--detector", YUNET, "--strangers", "others")
    assert "--input-style" in pyraface("export", *options).err
    assert pyraface("export", *options, "--input-style", "reid-0095").status == 0
    result = execute("edge-run", "--model", "model.pyraface", "--source", visit_video, *PORTRAITS, "--json")
    assert arrivals(result.lines) == [("recognized", "Ann"), ("unknown", None)]


def test_a_download_is_checked_and_cached(data, hub):
    assert "cannot download" in pyraface("export", "--detector", "yunet").err
    hub("yunet", YUNET.read_bytes() + b"!")
    assert "pinned checksum" in pyraface("export", "--detector", "yunet").err and not Path("model.pyraface").exists()
    for content in (YUNET.read_bytes(), b"gone"):
        hub("yunet", content)
        assert pyraface("export", "--detector", "yunet").status == 0
    with Recognizer("model.pyraface") as recognizer:
        recognizer.enroll("Ann", portrait(ANN))
        assert [recognizer.identify(variant(who, 1))[0].name for who in (ANN, BEA)] == ["Ann", None]


def test_the_named_embedder_brings_its_own_calibration(hub, monkeypatch):
    """A network of SFace's shape stands in for it: this checks the packing, and not the accuracy."""
    nodes = [
        helper.make_node("AveragePool", ["data"], ["small"], kernel_shape=[14, 7], strides=[14, 7]),
        helper.make_node("ReduceMean", ["small"], ["grey"], axes=[1]),
        helper.make_node("Flatten", ["grey"], ["fc1"]),
    ]
    shapes = {"data": [1, 3, 112, 112], "stale": [1], "fc1": [1, 128]}
    *inputs, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items())
    graph = helper.make_graph(nodes, "stand-in", inputs, [output])
    content = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6).SerializeToString()
    monkeypatch.setitem(pack.ZOO, "sface", (*zoo.ZOO["sface"][:2], hashlib.sha256(content).hexdigest()))
    hub("sface", content)
    assert pyraface("export", "--embedder", "sface").status == 0
    bundle = Bundle.open("model.pyraface")
    assert bundle.manifest.calibration["impostors"][0]["measured_to"] < 1e-5
    assert bundle.array("cohort").shape == (2048, 128)
    with Recognizer("model.pyraface") as recognizer:
        assert recognizer.identify(portrait(ANN))[0].embedding.shape == (128,)


@pytest.mark.parametrize(("option", "cause"), [("--embedder", "not an ONNX embedder"), ("--detector", "not a YuNet")])
def test_a_file_that_is_no_model(option, cause):
    Path("junk.onnx").write_bytes(b"version https://git-lfs")
    result = pyraface("export", option, "junk.onnx", "--input-style", "sface", "--closed-set")
    assert result.status == 1 and cause in result.err
