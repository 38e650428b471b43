import numpy as np
import onnx
import pytest
import torch
from torch import nn

from pyraface.edge.media.albums import list_items
from pyraface.edge.models.input_styles import STYLES
from pyraface.export.to_onnx import to_onnx
from pyraface.train import replay
from pyraface.train.onnx_graph import TorchGraph, runs_in_torch
from pyraface.train.teacher import Teacher
from scripts.data import REID

CPU = torch.device("cpu")


def test_the_teacher_of_a_gpu_gives_the_vectors_and_maps_of_a_cpus(data):
    faces = torch.from_numpy(np.stack([item.picture() for item in list_items(data / "fairface-aligned-val.zip")[:3]]))
    teacher, graph = Teacher(REID, STYLES["reid-0095"], ["add_538"], CPU), onnx.load(REID).graph
    expected = teacher.label(faces)
    assert runs_in_torch(graph)
    teacher.network = TorchGraph(graph, ["embedding", "add_538"], CPU)
    for found, wanted in zip(teacher.label(faces), expected):
        assert torch.cosine_similarity(found.flatten(1), wanted.flatten(1).float()).min() > 0.998


def test_a_graph_with_batch_norm_and_a_linear_layer_runs_in_batches():
    torch.manual_seed(0)
    convolution = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.PReLU(4), nn.BatchNorm2d(4))
    model, pixels = nn.Sequential(convolution, nn.Flatten(), nn.Linear(64, 5)), torch.rand(6, 3, 8, 8) * 255
    model(pixels / 256)
    graph = to_onnx(model, (8, 8, 3)).graph
    (reshape,) = (node for node in graph.node if node.op_type == "Reshape")
    assert not runs_in_torch(graph)
    reshape.CopyFrom(onnx.helper.make_node("Flatten", reshape.input[:1], reshape.output))
    (found,) = TorchGraph(graph, [graph.output[0].name], CPU)(pixels)
    torch.testing.assert_close(found, model(pixels / 256), rtol=0, atol=1e-4)


@pytest.mark.parametrize("new", [1, 3, 8])
def test_a_batch_holds_the_new_examples_and_recent_ones_with_their_own_answers(new, monkeypatch):
    monkeypatch.setattr(replay, "BATCHES", 2)
    torch.manual_seed(0)
    kept, repeated = replay.Replay(8), set()
    for fresh in torch.arange(30 * new).split(new):
        examples, answers = kept.filled(fresh, -fresh[:, None])
        assert len(examples) == 8 and examples[:new].equal(fresh) and answers.equal(-examples[:, None])
        assert fresh[-1] - 16 < examples.min() and examples.max() == fresh[-1]
        repeated |= set(examples[new:].tolist())
    assert len(repeated) > 15 * new or new == 8
