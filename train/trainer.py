"""The one training loop: devices, mixed precision, several processes, seeds, progress and resuming."""

import copy
import io
import os
import sys
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import write_whole
from pyraface.train.layers import to_input
from pyraface.train.loader import ahead, count_loaders
from pyraface.train.optimizers import trapezoid

CHECKPOINT = "checkpoint.pt"


@dataclass
class Phase:
    """One stretch of training. Each step has a generator of its own, so resuming repeats nothing."""

    name: str
    model: nn.Module  # all that is checkpointed
    loss: Callable[[int, Any], Tensor]  # of the step, and of what `draw` made or else the generator
    optimizers: list[torch.optim.Optimizer]
    steps: int
    validate: Callable[[], float] | None = None  # an error: lower is better
    every: int = 100
    keep_best: bool = False
    schedule: Callable[[float], float] = trapezoid
    frozen: tuple[nn.Module, ...] = ()  # parts whose batch-norm statistics must not move
    draw: Callable[[np.random.Generator], Any] | None = None  # makes a batch on the CPU, perhaps in another process


class _Objective(nn.Module):
    """A phase's loss as a module's forward pass, which is the only call that `DistributedDataParallel` watches."""

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.model, self.loss = phase.model, phase.loss

    def forward(self, step: int, batch: Any) -> Tensor:
        return self.loss(step, batch)


def choose_device(asked: str | None) -> torch.device:
    """`cpu`, `cuda` or `cuda:N`; by default a GPU if there is one. Under torchrun, `cuda` is this process's own."""
    count = torch.cuda.device_count()
    kind, _, number = (asked or ("cuda" if torch.cuda.is_available() else "cpu")).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= count:
        remedy = "start no more processes than there are GPUs, or use --device cpu"
        raise PyrafaceError(f"there is no cuda:{index}, as PyTorch finds {count} GPUs here; {remedy}")
    return torch.device("cuda", index)


class Trainer:
    """Runs phases in order. Started again with the same `job` and folder, it goes on from the last checkpoint."""

    def __init__(
        self,
        folder: Path | None = None,
        seed: int = 0,
        job: str = "",
        save_seconds: float = 5,
        loaders: int | None = None,
        device: str | None = None,
    ) -> None:
        self.folder, self.seed, self.job, self.save_seconds = folder, seed, f"{job} {seed}", save_seconds
        self.rank, self.world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.device = choose_device(device)
        if cuda := self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            torch.backends.cudnn.benchmark = True
        if self.world > 1 and not distributed.is_initialized():
            distributed.init_process_group("nccl" if cuda else "gloo")
        self.loaders = count_loaders(loaders, self.device)
        torch.manual_seed(seed)
        self.history: dict[str, list[list[float]]] = {}  # phase -> rows of step, loss, validation error
        self._saved = self._load()

    def place(self, model: nn.Module) -> None:
        model.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def tensor(self, array: np.ndarray | Tensor) -> Tensor:
        return torch.as_tensor(array).to(self.device, non_blocking=True)

    def pixels(self, pictures: np.ndarray | Tensor) -> Tensor:
        return to_input(self.tensor(pictures))

    def autocast(self, cpu_too: bool = False) -> torch.autocast:
        """bfloat16 on a GPU that has it; with `cpu_too`, also on a processor that has it."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)  # a T4 emulates it, slowly
            return torch.autocast("cuda", torch.bfloat16, enabled=native)
        return torch.autocast("cpu", torch.bfloat16, enabled=cpu_too and torch.cpu._is_avx512_bf16_supported())

    def fit(self, phase: Phase) -> None:
        rates = [(group, group["lr"]) for optimizer in phase.optimizers for group in optimizer.param_groups]
        state = self._restore(phase)
        self.history[phase.name] = state["history"]
        groups = [group for optimizer in phase.optimizers for group in optimizer.param_groups]
        saved_at, losses = time.monotonic(), []
        steps = range(state["step"], phase.steps)
        bar = tqdm(steps, phase.name, phase.steps, initial=steps.start, disable=True if self.rank else None)
        objective = phase.loss
        if self.world > 1:
            objective = DistributedDataParallel(_Objective(phase), find_unused_parameters=True)

        def prepare(step: int) -> tuple[int, Any]:
            generator = np.random.default_rng([self.seed, zlib.crc32(phase.name.encode()), step, self.rank])
            return int(generator.integers(2**62)), phase.draw(generator) if phase.draw else generator

        batches = ahead(prepare, steps, self.loaders if phase.draw else 0, self.device.type == "cuda")
        for step, (seed, batch) in zip(bar, batches):
            phase.model.train()
            for part in phase.frozen:
                part.eval()
            for group, (_, rate) in zip(groups, rates):
                group["lr"] = rate * phase.schedule(step / phase.steps)
            torch.manual_seed(seed)
            phase.model.zero_grad()
            loss = objective(step, batch)
            loss.backward()
            for optimizer in phase.optimizers:
                optimizer.step()
            losses.append(loss.detach())
            state["step"] = step + 1
            if state["step"] % phase.every == 0 or state["step"] == phase.steps:
                bar.set_postfix_str(self._review(phase, state, float(torch.stack(losses).mean())))
                losses = []
                if time.monotonic() - saved_at > self.save_seconds:
                    self._save(phase, state)
                    saved_at = time.monotonic()
        if state["best"]:
            phase.model.load_state_dict(state["best"])
        phase.model.eval()
        self._save(phase, state)

    def finish(self) -> None:
        """Drop the checkpoint, once the run is written."""
        if self.folder and not self.rank:
            (self.folder / CHECKPOINT).unlink(missing_ok=True)
        if distributed.is_initialized():
            distributed.destroy_process_group()

    def _review(self, phase: Phase, state: dict[str, Any], loss: float) -> str:
        row = [state["step"], loss]
        if phase.validate:
            phase.model.eval()
            with torch.no_grad():
                row.append(phase.validate())
            if phase.keep_best and all(row[2] <= earlier[2] for earlier in state["history"]):
                state["best"] = copy.deepcopy(phase.model.state_dict())
        state["history"].append(row)
        return ", ".join(f"{label} {value:.4f}" for label, value in zip(("loss", "validation"), row[1:]))

    def _load(self) -> dict[str, Any]:
        if self.folder is None:
            return {}
        file = self.folder / CHECKPOINT
        found: list[tuple[str, dict[str, Any]]] = [(self.job, {})]
        if not self.rank and file.exists():
            try:
                checkpoint = torch.load(file, map_location="cpu", weights_only=True)
                found = [(checkpoint["job"], checkpoint["phases"])]
            except Exception:  # PyTorch raises half a dozen kinds
                raise PyrafaceError(f"{file}: damaged; delete it to start again") from None
        if self.world > 1:  # other machines cannot see the first one's folder
            distributed.broadcast_object_list(found)
        job, phases = found[0]
        if job != self.job:
            remedy = "repeat that command to resume it, give another --out, or delete the file"
            raise PyrafaceError(f"{file}: holds unfinished training with other settings or data; {remedy}")
        return phases

    def _restore(self, phase: Phase) -> dict[str, Any]:
        state = self._saved.get(phase.name)
        if state is None:
            return {"step": 0, "history": [], "best": None}
        phase.model.load_state_dict(state["model"])
        for optimizer, saved in zip(phase.optimizers, state["optimizers"]):
            optimizer.load_state_dict(saved)
        if not self.rank:
            tqdm.write(f"{phase.name}: resuming at step {state['step']} of {phase.steps}", file=sys.stderr)
        return dict(state)

    def _save(self, phase: Phase, state: dict[str, Any]) -> None:
        if self.folder is None or self.rank:
            return
        optimizers = [optimizer.state_dict() for optimizer in phase.optimizers if state["step"] < phase.steps]
        self._saved[phase.name] = {**state, "model": copy.deepcopy(phase.model.state_dict()), "optimizers": optimizers}
        content = io.BytesIO()  # PyTorch's own writer would hide a full disk behind an error of its own
        torch.save({"job": self.job, "phases": self._saved}, content)
        write_whole(self.folder / CHECKPOINT, content.getvalue())
