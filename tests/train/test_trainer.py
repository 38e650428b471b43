import multiprocessing
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from pyraface import PyrafaceError
from pyraface.train import loader
from pyraface.train.trainer import CHECKPOINT, Phase, Trainer, choose_device
from scripts.servers import free_port
from tests.helpers import execute, pyraface

TWO_PHASES = """
import torch
from pyraface.train.optimizers import constant
from pyraface.train.trainer import Phase, Trainer

trainer = Trainer(device="cpu")
model = torch.nn.ModuleList(torch.nn.Linear(1, 1, bias=False) for _ in range(3))
for part in model:
    torch.nn.init.ones_(part.weight)
x = torch.tensor([1.0 + 2 * trainer.rank])
for name, loss in (("first", lambda *_: model[0](x).sum()), ("two", lambda *_: (model[0](x) + model[1](3 * x)).sum())):
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    trainer.fit(Phase(name, model, loss, [optimizer], 2, schedule=constant))
torch.save([(part.weight.item(), part.weight.grad is None) for part in model], f"{trainer.rank}.pt")
trainer.finish()
"""


def test_processes_step_by_the_mean_gradient_of_the_parts_that_a_phase_uses():
    Path("phases.py").write_text(TWO_PHASES)
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    assert execute("torchrun", *launch, "phases.py").status == 0
    assert torch.load("0.pt") == torch.load("1.pt") == [(1 - 4 * 2, False), (1 - 2 * 6, False), (1, True)]


def fit(trainer, steps=3):
    model = torch.nn.Linear(1, 1)
    trainer.fit(Phase("any", model, lambda *_: model.weight.sum(), [torch.optim.SGD(model.parameters())], steps))


@pytest.mark.parametrize("other", [{"job": "other"}, {"seed": 1}])
def test_a_checkpoint_with_other_settings_is_left_alone(other):
    settings = {"folder": Path("run"), "job": "mine", "seed": 0}
    fit(Trainer(**settings))
    saved = Path("run", CHECKPOINT).read_bytes()
    with pytest.raises(PyrafaceError, match=r"other settings.*--out"):
        fit(Trainer(**settings | other))
    assert Path("run", CHECKPOINT).read_bytes() == saved


@pytest.fixture
def one_gpu(monkeypatch):
    """A card as `torch.cuda` sees it: bfloat16 tensors can be made on any, and are native from capability 8."""
    card = SimpleNamespace(major=7)
    for name, answer in {"is_available": True, "device_count": 1, "current_device": 0, "set_device": None}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "_check_bf16_tensor_supported", lambda _: True)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    return card


@pytest.mark.parametrize(("capability", "used"), [(7, False), (8, True)])
def test_bfloat16_is_used_only_where_it_is_native(one_gpu, capability, used):
    one_gpu.major = capability
    with Trainer(loaders=0).autocast():
        assert torch.is_autocast_enabled("cuda") == used


def test_the_device_is_the_one_asked_for_and_must_exist(one_gpu, monkeypatch):
    assert [str(choose_device(asked)) for asked in (None, "cuda", "cpu")] == ["cuda:0", "cuda:0", "cpu"]
    monkeypatch.setitem(os.environ, "LOCAL_RANK", "1")
    with pytest.raises(PyrafaceError, match=r"no cuda:1.*--device cpu"):
        choose_device(None)


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_where_processes_are_spawned_batches_are_made_in_place(one_gpu, monkeypatch, system):
    """A phase's closures cannot be pickled, so no loader may start there."""
    monkeypatch.setattr(loader, "sys", SimpleNamespace(platform=system))
    assert Trainer().loaders == 0
    with pytest.raises(PyrafaceError, match="leave --loaders out"):
        Trainer(loaders=2)


def test_loaders_fork_whatever_pythons_default_is():
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("spawn", force=True)
    try:
        assert list(loader.ahead(lambda step: step * 2, range(3), 1)) == [0, 2, 4]
    finally:
        multiprocessing.set_start_method(before, force=True)


def test_the_command_passes_its_device_on(data):
    assert "no cuda:99" in pyraface("train", "lenet", data / "olivettifaces.gif", "--device", "cuda:99").err
    assert "expected cpu" in pyraface("train", "lenet", "people", "--device", "gpu").err
