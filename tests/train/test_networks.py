import json
import math
import os
import subprocess
from pathlib import Path

import onnx
import pytest
import safetensors.torch
import torch

from pyraface import PyrafaceError, read_picture
from pyraface.edge.media.albums import list_items
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vectors import unit
from pyraface.edge.vision.quality import QUALITY_OUTPUTS
from pyraface.train.equalise import equalise
from pyraface.train.gated import INPUT, GatedConfig
from pyraface.train.layers import as_network
from pyraface.train.lenet import LeNet, LeNetConfig
from pyraface.train.pcnn import PCNN, SMALL, PairLoss
from pyraface.train.prune import pruned
from pyraface.train.runs import PRETRAINED, Run
from pyraface.train.siamese import Siamese
from pyraface.train.trainer import CHECKPOINT, Phase, Trainer
from scripts import faces_against_scenery
from scripts.data import REID, YUNET
from scripts.servers import free_port
from tests.helpers import ANN, BIN, QUICK, disk_with_room_for, execute, portrait, pyraface, until


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def weights(folder):
    return safetensors.torch.load_file(Path(folder, "weights.safetensors"))


def test_the_classic_lenet_has_its_published_shape_and_start():
    model = LeNet(LeNetConfig(40))
    shapes = [tuple(p.shape) for p in model.parameters() if p.ndim > 1]
    assert (
        shapes == [(5, 1, 5, 5), (10, 5, 5, 5), (2000, 880), (40, 2000), (128, 2000)]
        and not model.classify.weight.any()
    )
    assert model.layers[7].weight.abs().max().item() == pytest.approx(math.sqrt(6 / 2880), rel=0.01)


def test_the_pair_loss_is_the_papers():
    vectors, loss = torch.tensor([[1.0, 0], [0, 1], [-1, 0]]), PairLoss()
    a, b = loss.a.item(), loss.b.item()
    same, near, far = (math.log1p(math.exp(d * (a * gap - b))) for d, gap in ((1, 2**0.5), (-1, 2**0.5), (-1, 2)))
    value = loss(vectors, torch.tensor([0, 0, 1]))
    assert value.item() == pytest.approx((same + (near + far) / 2) / 2, rel=1e-5)
    value.backward()
    assert loss.a.grad and loss.b.grad


def test_the_shared_stages_run_once_for_all_heads():
    model, calls, x = PCNN(SMALL).eval(), [], torch.rand(2, 1, 80, 80)
    for stage in model.stages:
        stage.register_forward_hook(lambda *_: calls.append(1))
    vectors = model(x)
    assert len(calls) == 4 < len(model.heads)
    weight, bias = model.output_layer()
    torch.testing.assert_close(model.features(x) @ weight.T + bias, vectors)


def test_greedy_training_moves_one_stage_at_a_time():
    model, moved = PCNN(SMALL), []
    data = (torch.randint(256, (1000, 80, 80, 1), dtype=torch.uint8), torch.arange(1000) % 3)

    class Watched(Trainer):
        def fit(self, phase):
            before = [torch.cat([t.flatten().float() for t in stage.state_dict().values()]) for stage in model.stages]
            super().fit(phase)
            after = [torch.cat([t.flatten().float() for t in stage.state_dict().values()]) for stage in model.stages]
            moved.append([level for level, pair in enumerate(zip(before, after), 1) if not torch.equal(*pair)])

    Siamese(model, data, data, Watched(), effort=0.01).greedy()
    assert moved == [[1], [2], [3], [4], []]


@pytest.mark.parametrize(
    ("options", "most"),
    [
        (("lenet", *QUICK), 0.1),
        (("lenet", "--classic", *QUICK), 0.2),
        (("pcnn", "--scratch", *QUICK), 0.2),
        (("pcnn", "--joint", "--effort", "0.3"), 0.2),
        (("pcnn",), 0.025),
    ],
)
def test_each_recipe_learns_olivetti(trained, options, most):
    folder = trained(*options)
    assert metrics(folder)["test_error"] <= most and metrics(folder)["photos"]["test"] == 40
    assert read_picture(folder / "report.png").std() > 10 and not (folder / CHECKPOINT).exists()
    assert "twin" in Run.load(folder).calibration["impostors"][-1]["source"]


def test_the_pretrained_pcnn_keeps_its_levels_and_the_better_heads(trained):
    folder = trained("pcnn")
    comparison, builtin = metrics(folder)["comparison"], weights(PRETRAINED / "pcnn")
    errors = {title: comparison[title]["validation_error"] for title in ("built-in", "trained")}
    assert errors[comparison["kept"]] == min(errors.values())
    changed = {name for name, tensor in weights(folder).items() if not torch.equal(tensor, builtin[name].to(tensor))}
    assert all(name.startswith("out.") for name in changed) and bool(changed) == (comparison["kept"] == "trained")


def test_faces_against_scenery(data):
    assert faces_against_scenery.measure() <= 0.01


def test_a_killed_run_resumes_to_the_same_weights(data, trained):
    command = ["train", "lenet", data / "olivettifaces.gif", "--out", "run", *QUICK]
    with subprocess.Popen([BIN / "pyraface", *command]) as process:
        until(Path("run", CHECKPOINT).exists, 200)
        process.kill()
    with pytest.raises(PyrafaceError, match="not a finished run"):
        Run.load(Path("run"))
    saved = Path("run", CHECKPOINT).read_bytes()
    result = execute("pyraface", *command, preexec_fn=disk_with_room_for(10**6))
    assert result.status == 1 and "free space" in result.err and Path("run", CHECKPOINT).read_bytes() == saved
    assert "resuming at step" in pyraface(*command).err
    torch.testing.assert_close(weights("run"), weights(trained("lenet", *QUICK)), rtol=0, atol=0)


def test_loaders_make_the_same_batches_in_other_processes():
    def batches(loaders):
        model, seen = torch.nn.Linear(1, 1), []

        def loss(step, batch):
            seen.append(batch)
            return model.weight.sum()

        optimizers = [torch.optim.SGD(model.parameters())]
        phase = Phase("any", model, loss, optimizers, 9, draw=lambda rng: (rng.random(), os.getpid()))
        Trainer(loaders=loaders).fit(phase)
        return zip(*seen)

    (alone, _), (helped, makers) = batches(0), batches(2)
    assert alone == helped and len(set(alone)) == 9 and len(set(makers) - {os.getpid()}) == 2


def test_two_processes_train_one_model(data):
    """Each process runs the command, and then saves the weights that it holds itself."""
    Path("both.py").write_text(
        "import torch\n"
        "from pyraface.commands.main import pyraface\n"
        "from pyraface.train.trainer import Trainer\n"
        "fit = Trainer.fit\n"
        "def fit_and_save(self, phase):\n"
        "    fit(self, phase)\n"
        "    torch.save(phase.model.state_dict(), f'{phase.name}-{self.rank}.pt')\n"
        "Trainer.fit = fit_and_save\n"
        "raise SystemExit(pyraface())\n"
    )
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port(), "both.py"]
    command = ["train", "lenet", data / "olivettifaces.gif", "--effort", 0.2, "--json"]
    result = execute("torchrun", *launch, *command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    (line,) = result.lines
    assert result.status == 0 and line["test_error"] == metrics("runs/lenet")["test_error"] < 0.3
    for phase in ("lenet", "twin"):
        torch.testing.assert_close(torch.load(f"{phase}-0.pt"), torch.load(f"{phase}-1.pt"), rtol=0, atol=0)


@pytest.mark.parametrize("network", ["lenet", "liveness"])
def test_a_file_is_refused_as_the_runs_folder_before_any_work(network):
    Path("taken").write_text("mine")
    assert "is a file" in pyraface("train", network, "missing", "--out", "taken").err


@pytest.mark.parametrize("file", ["weights.safetensors", "run.json", "arrays.npz"])
def test_a_damaged_run_is_refused(file):
    Run("lenet", LeNet(LeNetConfig(2, hidden=4))).save(Path("run"))
    Path("run", file).write_bytes(Path("run", file).read_bytes()[:-9])
    assert "incomplete or altered" in pyraface("export", "run").err


def some_of(archive, count, folder):
    for number, item in enumerate(list_items(archive)[-count:]):
        with item.open() as file:
            Path(folder).mkdir(exist_ok=True)
            Path(folder, f"{number}.webp").write_bytes(file.read())
    return folder


def write_simple_teacher(path):
    """Its vector is the student's window at 7x12 in grey, less its brightness, which can be learned in seconds."""
    x, y, width, height = INPUT.window
    nodes = [
        onnx.helper.make_node("Slice", ["face"], ["seen"], starts=[y, x], ends=[y + height, x + width], axes=[2, 3]),
        onnx.helper.make_node("AveragePool", ["seen"], ["small"], kernel_shape=[14, 7], strides=[14, 7]),
        onnx.helper.make_node("ReduceMean", ["small"], ["grey"], axes=[1]),
        onnx.helper.make_node("ReduceMean", ["grey"], ["level"]),
        onnx.helper.make_node("Sub", ["grey", "level"], ["shape"]),
        onnx.helper.make_node("Flatten", ["shape"], ["vector"]),
    ]
    shapes = {"face": [1, 3, 112, 112], "vector": [1, 84]}
    ends = ([onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shapes[name])] for name in shapes)
    graph = onnx.helper.make_graph(nodes, "simple", *ends)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 9)], ir_version=6), path)
    return path


def test_distilling_from_an_onnx_teacher(data):
    faces = some_of(data / "fairface-aligned-train-2.zip", 200, "faces")
    simple = ("--teacher", write_simple_teacher("simple.onnx"), "--input-style", "sface")
    options = ("--batch", 8, "--fresh", 4, "--memory", 32, "--json")
    cosine = pyraface("train", "distil", faces, *simple, *options, "--steps", 50, "--loaders", 2).lines[0][
        "teacher_cosine"
    ]
    assert cosine > 0.4 and sum(Run.load(Path("runs/distil")).model.config.hidden) < sum(GatedConfig().hidden)
    teacher, start = ("--teacher", REID, "--input-style", "reid-0095"), ("--start", PRETRAINED / "pcnn")
    result = pyraface("train", "distil", faces, *teacher, *start, *options, "--steps", 1)
    assert result.lines[0]["teacher_cosine"] > 0.7
    assert "those hints" in pyraface("train", "distil", faces, *teacher, "--hint", "4=nothing", *options).err


def test_each_level_learns_from_the_teachers_own_maps(data):
    faces = some_of(data / "fairface-aligned-train-2.zip", 120, "faces")
    options = ("--teacher", REID, "--input-style", "reid-0095", "--steps", 24, "--batch", 6, "--memory", 32)
    assert pyraface("train", "distil", faces, *options).status == 0
    history = metrics("runs/distil")["history"]
    assert list(history) == ["levels", "head", "chain", "wide door", "door", "quality"]
    assert history["levels"][-1][1] < 0.6  # the skips alone leave more than this


def test_narrowing_drops_what_other_channels_predict_and_equalising_changes_nothing():
    torch.manual_seed(0)
    model, x = Run.load(PRETRAINED / "pcnn").model, torch.rand(16, 3, *INPUT.size)  # more cells than any layer has maps
    widen, _, depthwise, *_ = model.levels[2].body
    with torch.no_grad():
        for tensor in (widen.weight, widen.bias, depthwise.weight, depthwise.bias):
            tensor[-16:] = tensor[:16]
        expected = model(x)
    narrow = pruned(model, [x], 0.999).eval()
    assert narrow.config.hidden[2] == model.config.hidden[2] - 16
    equalise(narrow, x)
    torch.testing.assert_close(narrow(x), expected, rtol=0, atol=0.01 * float(expected.std()))


def test_training_and_exporting_a_detector(data, trained):
    scenes = some_of(data / "scenes-fairface.zip", 140, "scenes")
    options = ("--teacher", YUNET, "--proposer-steps", 150, "--refiner-steps", 200, "--loaders", 2, "--json")
    assert pyraface("train", "detector", scenes, *options).lines[0]["recall"] > 0.4
    result = pyraface("export", trained("lenet", *QUICK), "--detector", "runs/detector", "--json")
    rows = {row["file"]: row for row in result.lines[0]["files"]}
    assert rows["detector.float.tflite"]["accuracy"] == rows["detector.float.onnx"]["accuracy"] > 0.4
    assert pyraface("export", "--embedder", "builtin", "--detector", "runs/detector", "--out", "mine").status == 0
    mine, builtin = Bundle.open("mine").manifest, Bundle.open().manifest
    assert mine.embedder == builtin.embedder and mine.checksums["refiner.int8.onnx"] not in builtin.checksums.values()


def test_the_pretrained_weights_are_those_of_the_built_in_bundle(recognizer):
    run, crop = Run.load(PRETRAINED / "pcnn"), recognizer.model.find(portrait(ANN))[0].crop
    vector = as_network(run.model)(run.preprocess(crop))[:-QUALITY_OUTPUTS]
    assert unit(recognizer.model.embed(crop)) @ unit(vector) > 0.99
