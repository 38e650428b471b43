"""Train the detector: first the proposer, then the refiner on the proposer's mistakes, and again on its own."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge import cascade
from pyraface.train.detector_data import Sampler
from pyraface.train.layers import Block, stage
from pyraface.train.mining import Mistake, proposer_mistakes, refiner_mistakes
from pyraface.train.optimizers import muon
from pyraface.train.scenes import Scene
from pyraface.train.trainer import Phase, Trainer


@dataclass(frozen=True)
class DetectorConfig:
    proposer_steps: int = 16_000
    refiner_steps: int = 30_000
    batch: int = 64
    rate: float = 4e-3
    decay: float = 0.05


class DetectorNets(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(3, 16, 6, stride=4, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU())
        self.proposer = nn.Sequential(stem, stage(16, 32, 2), nn.Conv2d(32, 4, 1))
        top = nn.Sequential(nn.Conv2d(64, 128, 3, bias=False), nn.BatchNorm2d(128), nn.ReLU())
        self.refiner = nn.Sequential(
            stage(3, 16, 0), stage(16, 32, 1), stage(32, 48, 1), stage(48, 64, 0), Block(64), top, nn.Conv2d(128, 15, 1)
        )
        for network in (self.proposer, self.refiner):
            for parameter in network[-1].parameters():
                nn.init.zeros_(parameter)


def train_detector(nets: DetectorNets, scenes: list[Scene], config: DetectorConfig, trainer: Trainer) -> None:
    sampler = Sampler([scene for scene in scenes if scene.split == "train"])
    trainer.place(nets)
    _train_proposer(nets.proposer, sampler, config, trainer)
    mistakes = proposer_mistakes(nets.proposer, sampler.scenes)
    _train_refiner("refiner", nets.refiner, sampler, mistakes, config, trainer)
    harder = refiner_mistakes(nets.proposer, nets.refiner, sampler, views=config.refiner_steps)
    again = replace(config, refiner_steps=max(config.refiner_steps * 2 // 5, 1), rate=config.rate / 3)
    _train_refiner("refiner again", nets.refiner, sampler, mistakes[::4] + harder, again, trainer)


def _train_proposer(model: nn.Module, sampler: Sampler, config: DetectorConfig, trainer: Trainer) -> None:
    def loss(step: int, rng: np.random.Generator) -> Tensor:
        crops, targets = map(np.stack, zip(*(sampler.patch(rng) for _ in range(config.batch))))
        with trainer.autocast(cpu_too=True):
            output = model(trainer.pixels(crops)).float()
        target = trainer.tensor(targets)
        face, counts = target[:, 0], target[:, 1]
        wrong = functional.binary_cross_entropy_with_logits(output[:, 0] * cascade.LOGIT, face, reduction="none")
        placing = (output[:, 1:] - target[:, 2:]).abs().sum(1)
        return ((wrong * counts * (1 + face)).sum() + 2 * (placing * face).sum()) / face.sum().clamp_min(1)

    trainer.fit(
        Phase("proposer", model, loss, muon(model, config.rate, config.decay), config.proposer_steps, every=500)
    )


def _train_refiner(
    name: str, model: nn.Module, sampler: Sampler, mistakes: list[Mistake], config: DetectorConfig, trainer: Trainer
) -> None:
    hardness = np.full(len(mistakes), 0.3)  # a mistake is drawn by how much it fooled the refiner of late
    count = config.batch

    def loss(step: int, rng: np.random.Generator) -> Tensor:
        crops, targets = zip(*(sampler.positive(rng) for _ in range(count)))
        running = np.cumsum(hardness + 0.02)
        chosen = np.searchsorted(running, rng.random(count * 3 // 4) * running[-1])
        others = [sampler.negative(picture, box, rng) for picture, box in (mistakes[index] for index in chosen)]
        with trainer.autocast(cpu_too=True):
            features = model[:-1](trainer.pixels(np.stack([*crops, *others])))  # type: ignore[index]
        output = model[-1](features.float()).flatten(1)  # type: ignore[index]
        logits = output[:, 0] * cascade.LOGIT
        hardness[chosen] = (hardness[chosen] + logits[count:].detach().sigmoid().cpu().numpy()) / 2
        face = (torch.arange(len(logits), device=logits.device) < count).float()
        target = trainer.tensor(np.stack(targets))
        error = (output[:count, 1:] - target.nan_to_num()).abs() * target.isfinite()
        judging = functional.binary_cross_entropy_with_logits(logits, face * 0.998 + 0.001)
        return judging + 2 * error[:, :4].mean() + 8 * error[:, 4:].mean()

    trainer.fit(Phase(name, model, loss, muon(model, config.rate, config.decay), config.refiner_steps, every=500))
