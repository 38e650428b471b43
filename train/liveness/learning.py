"""Stage live and held-up faces from scenes, and learn to tell them apart."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.albums import Item, list_items
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vision.liveness import SIDE, rough_view
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores
from pyraface.train.layers import in_batches
from pyraface.train.liveness.frames import staged
from pyraface.train.liveness.network import LivenessNet
from pyraface.train.liveness.subjects import LEAST_FACE, Stage, Subject, subject_of
from pyraface.train.loader import ahead
from pyraface.train.optimizers import muon
from pyraface.train.runs import Run
from pyraface.train.trainer import Phase, Trainer

HELD = 1000  # views of the last twentieth of the people, which validate and gate
PART = 200  # views that a loader makes at once
DOUBT = 0.01  # in every label, which keeps the odds within what int8 holds finely


@dataclass(frozen=True)
class LivenessConfig:
    steps: int = 14_000
    memory: int = 150_000  # views, which are made first and then learned from several times
    batch: int = 64


def load_stage(sources: Sequence[Path]) -> Stage:
    def read(model: Model, item: Item) -> tuple[np.ndarray, list[Subject] | None]:
        try:
            picture = item.picture()
        except PyrafaceError as error:
            raise PyrafaceError(f"{item.source}: {error}") from None
        boxes = [face.box for face in model.detector.detect(picture, LEAST_FACE + 1)]
        return picture, [subject_of(picture, box) for box in boxes if box.size >= LEAST_FACE] if boxes else None

    scenes = list(on_all_cores(Model(Bundle.open()), read, (item for one in sources for item in list_items(one))))
    subjects = [subject for _, found in scenes for subject in found or ()]
    rooms = [picture for picture, found in scenes if found is None]
    if len(subjects) < 20 or not rooms:
        found = f"found {len(subjects)} faces and {len(rooms)} scenes without one"
        raise PyrafaceError(f"{found}; give thousands of people, and hundreds of empty rooms")
    return Stage(subjects, rooms)


def views_of(stage: Stage, count: int, trainer: Trainer) -> np.ndarray:
    """The even ones are live."""

    def part(start: int) -> np.ndarray:
        rng = np.random.default_rng([trainer.seed, count, start])
        return np.stack([rough_view(*staged(stage, n % 2 == 0, rng)) for n in range(start, min(start + PART, count))])

    views, starts = np.empty((count, SIDE, SIDE, 3), np.uint8), range(0, count, PART)
    for start, made in zip(tqdm(starts, "staging", disable=None), ahead(part, starts, trainer.loaders)):
        views[start : start + PART] = made
    return views


def train_liveness(stage: Stage, config: LivenessConfig, trainer: Trainer) -> Run:
    cut = len(stage.subjects) * 19 // 20
    held = views_of(Stage(stage.subjects[cut:], stage.rooms), min(HELD, config.memory), trainer)
    views, model = views_of(Stage(stage.subjects[:cut], stage.rooms), config.memory, trainer), LivenessNet()
    live = np.arange(len(held)) % 2 == 0
    trainer.place(model)

    def loss(step: int, rng: np.random.Generator) -> Tensor:
        chosen = rng.integers(len(views), size=config.batch)
        gains = np.exp(rng.normal(0, 0.12, (config.batch, 1, 1, 1)) + rng.normal(0, 0.03, (config.batch, 3, 1, 1)))
        pixels = (trainer.pixels(views[chosen]) * trainer.tensor(gains.astype(np.float32))).clamp(max=1)
        with trainer.autocast(cpu_too=True):
            odds = model(pixels.flip(3) if step % 2 else pixels)
        truth = trainer.tensor(np.where(chosen % 2, DOUBT, 1 - DOUBT).astype(np.float32))
        return functional.binary_cross_entropy_with_logits(odds.flatten().float(), truth)

    def error() -> float:
        return float(np.mean((in_batches(model, torch.from_numpy(held).to(trainer.device))[:, 0] > 0) != live))

    trainer.fit(Phase("liveness", model, loss, muon(model, 4e-3, 0.05), config.steps, error, every=500))
    metrics = {"test_error": error(), "history": trainer.history}
    return Run("liveness", model, settings=asdict(config), metrics=metrics, arrays={"views": held, "live": live})
