"""Train the detector: the proposer, the proposer again on its own mistakes, and the refiner on those that are left."""

import multiprocessing
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge.vision import cascade
from pyraface.train.detector_data import Sampler, Spot
from pyraface.train.detector_hints import Hints, YuNetMaps
from pyraface.train.layers import stage
from pyraface.train.mining import mistakes
from pyraface.train.optimizers import muon, soap
from pyraface.train.scenes import Scene
from pyraface.train.trainer import Phase, Trainer

Arrays = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class DetectorConfig:
    proposer_steps: int = 32_000
    refiner_steps: int = 36_000
    batch: int = 64  # a multiple of four
    proposer_rate: float = 1.5e-3
    hint: float = 2.0  # the weight of the teacher's maps in the proposer's loss
    mistaken: float = 0.3  # the share of its crops, in the second half, that show a mistake of the first
    rate: float = 4e-3
    decay: float = 0.05


class DetectorNets(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(3, 16, 6, stride=4, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU())
        self.proposer = nn.Sequential(stem, stage(16, 32, 1), stage(32, 64, 2), nn.Conv2d(64, 16, 1))
        top = nn.Sequential(nn.Conv2d(80, 96, 4, bias=False), nn.BatchNorm2d(96), nn.ReLU())
        self.refiner = nn.Sequential(
            stage(3, 16, 0), stage(16, 32, 1), stage(32, 64, 1), stage(64, 80, 1), top, nn.Conv2d(96, 15, 1)
        )
        for network in (self.proposer, self.refiner):
            for parameter in network[-1].parameters():
                nn.init.zeros_(parameter)


def train_detector(
    nets: DetectorNets, scenes: list[Scene], config: DetectorConfig, trainer: Trainer, yunet: bytes
) -> None:
    """`yunet` is the content of its file. The proposer learns that network's inner maps too."""
    sampler = Sampler([scene for scene in scenes if scene.split == "train"])
    teacher, hints = YuNetMaps(yunet), Hints(nets.proposer[-1].get_parameter("weight").shape[1])
    trainer.place(nn.ModuleList([nets, hints]))
    _train_proposer(nets.proposer, hints, teacher, sampler, [], np.empty(0), config, trainer)
    spots, odds = mistakes(nets.proposer, sampler, views=config.proposer_steps)
    _train_proposer(nets.proposer, hints, teacher, sampler, spots, odds, config, trainer)
    spots, odds = mistakes(nets.proposer, sampler, views=3 * config.refiner_steps)
    _train_refiner(nets.refiner, sampler, spots, odds, config, trainer)


def _tiled(crops: np.ndarray) -> np.ndarray:
    """Each four crops as one picture. The proposer sees farther than a crop, and must not lean on the padding."""
    _, side, _, channels = crops.shape
    return crops.reshape(-1, 2, 2, side, side, channels).swapaxes(2, 3).reshape(-1, 2 * side, 2 * side, channels)


def _train_proposer(
    model: nn.Sequential,
    hints: Hints,
    teacher: YuNetMaps,
    sampler: Sampler,
    spots: Sequence[Spot],
    odds: np.ndarray,
    config: DetectorConfig,
    trainer: Trainer,
) -> None:
    """Half of its steps. Each of the `spots` is drawn by how much it fooled the proposer."""
    running = np.cumsum(1 / (1 + np.exp(-odds)))

    def patch(rng: np.random.Generator) -> Arrays:
        if spots and rng.random() < config.mistaken:
            return sampler.patch(rng, spots[np.searchsorted(running, rng.random() * running[-1])])
        return sampler.patch(rng)

    def draw(rng: np.random.Generator) -> Arrays:
        crops, targets = map(np.stack, zip(*(patch(rng) for _ in range(config.batch))))
        pictures, cells = _tiled(crops), _tiled(targets.transpose(0, 2, 3, 1))
        return pictures, cells, teacher(pictures)

    def loss(step: int, batch: Arrays) -> Tensor:
        with trainer.autocast(cpu_too=True):
            features = model[:-1](trainer.pixels(batch[0]))
            blocks, unlike = model[-1](features).float(), hints(features, trainer.tensor(batch[2]))
        output, target = functional.pixel_shuffle(blocks, 2), trainer.tensor(batch[1]).permute(0, 3, 1, 2)
        face, counts, placed = target[:, :3].unbind(1)
        wrong = functional.binary_cross_entropy_with_logits(output[:, 0] * cascade.LOGIT, face, reduction="none")
        placing = (output[:, 1:] - target[:, 3:]).abs().sum(1)
        errors = (wrong * counts * (1 + face)).sum() + 1.5 * (placing * placed).sum()
        return errors / face.sum().clamp_min(1) + config.hint * unlike

    name, both = "proposer, on its mistakes" if spots else "proposer", nn.ModuleList([model, hints])
    steps = -(-config.proposer_steps // 2)
    trainer.fit(Phase(name, both, loss, soap(both, config.proposer_rate), steps, every=500, draw=draw))


def _train_refiner(
    model: nn.Sequential,
    sampler: Sampler,
    spots: list[Spot],
    odds: np.ndarray,
    config: DetectorConfig,
    trainer: Trainer,
) -> None:
    # A mistake is drawn by how much it fooled a network of late. The loaders share this array.
    hardness = np.ctypeslib.as_array(multiprocessing.RawArray("d", len(spots)))
    hardness[:] = 1 / (1 + np.exp(-odds))
    count = config.batch

    def draw(rng: np.random.Generator) -> Arrays:
        crops, targets = zip(*(sampler.positive(rng) for _ in range(count)))
        running = np.cumsum(hardness + 0.02)
        chosen = np.searchsorted(running, rng.random(count) * running[-1])
        others = [sampler.negative(spots[index], rng) for index in chosen]
        return np.stack([*crops, *others]), np.stack(targets), chosen

    def loss(step: int, batch: Arrays) -> Tensor:
        crops, targets, chosen = batch
        with trainer.autocast(cpu_too=True):
            features = model[:-1](trainer.pixels(crops))
        output = model[-1](features.float()).flatten(1)
        logits = output[:, 0] * cascade.LOGIT
        hardness[chosen] = (hardness[chosen] + logits[count:].detach().sigmoid().cpu().numpy()) / 2
        face = (torch.arange(len(logits), device=logits.device) < count).float()
        target = trainer.tensor(targets)
        error = (output[:count, 1:] - target.nan_to_num()).abs() * target.isfinite()
        judging = functional.binary_cross_entropy_with_logits(logits, face * 0.998 + 0.001)
        return judging + 2 * error[:, :4].mean() + 8 * error[:, 4:].mean()

    optimizers = muon(model, config.rate, config.decay)
    trainer.fit(Phase("refiner", model, loss, optimizers, config.refiner_steps, every=500, draw=draw))
