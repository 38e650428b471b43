"""LeNet, and its two recipes: the classic one, and a default with augmentation, weight decay and a schedule."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge.evaluation.metrics import error_rate
from pyraface.train.augment import augment
from pyraface.train.layers import in_batches, to_input
from pyraface.train.optimizers import adamw, constant, trapezoid
from pyraface.train.trainer import Phase, Trainer


@dataclass(frozen=True)
class LeNetConfig:
    classes: int
    size: tuple[int, int] = (47, 57)  # width, height
    maps: tuple[int, int] = (5, 10)
    hidden: int = 2000
    channels: int = 1


DIGITS = LeNetConfig(10, size=(32, 32), maps=(6, 16), hidden=120)


class LeNet(nn.Module):
    """(N, C, H, W) -> (N, dimensions). A softmax over `classify` trains the layers; `project` gives the vector."""

    def __init__(self, config: LeNetConfig) -> None:
        super().__init__()
        self.config = config
        first, second = config.maps
        width, height = (((side - 4) // 2 - 4) // 2 for side in config.size)
        self.layers = nn.Sequential(
            *(nn.Conv2d(config.channels, first, 5), nn.MaxPool2d(2), nn.Tanh()),
            *(nn.Conv2d(first, second, 5), nn.MaxPool2d(2), nn.Tanh()),
            *(nn.Flatten(), nn.Linear(second * width * height, config.hidden), nn.Tanh()),
        )
        self.classify = nn.Linear(config.hidden, config.classes)
        self.project = nn.utils.skip_init(nn.Linear, config.hidden, min(config.hidden, 128))
        for name, parameter in self.named_parameters():
            if name.startswith("layers") and parameter.ndim > 1:
                nn.init.xavier_uniform_(parameter)
            else:
                nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(self.layers(x))

    def logits(self, x: Tensor) -> Tensor:
        return self.classify(self.layers(x))

    def predict(self, pixels: Tensor) -> np.ndarray:
        return in_batches(self.logits, pixels).argmax(1)


def train_lenet(
    model: LeNet,
    train: tuple[Tensor, Tensor],
    validation: tuple[Tensor, Tensor],
    trainer: Trainer,
    name: str = "lenet",
    classic: bool = False,
    faces: bool = True,
    effort: float = 1.0,
) -> None:
    pixels, labels = train
    batch = 40 if classic or faces else 128
    per_epoch = max(len(pixels) // batch, 1)
    steps = 200 * per_epoch if classic else max(1500, 25 * per_epoch)
    orders: dict[int, Tensor] = {}

    def loss(step: int, rng: np.random.Generator) -> Tensor:
        epoch, index = divmod(step, per_epoch)
        if epoch not in orders:
            orders.clear()
            shuffler = np.random.default_rng([trainer.seed, epoch, trainer.rank])
            orders[epoch] = trainer.tensor(shuffler.permutation(len(pixels)))
        chosen = orders[epoch][index * batch : (index + 1) * batch]
        x = to_input(pixels[chosen])
        if classic:
            return functional.cross_entropy(model.logits(x), labels[chosen])
        x = augment(x, faces)
        with trainer.autocast():
            logits = model.classify(functional.dropout(model.layers(x), 0.3 if faces else 0))
        return functional.cross_entropy(logits.float(), labels[chosen], label_smoothing=0.1 if faces else 0)

    def validate() -> float:
        return error_rate(model.predict(validation[0]), validation[1].cpu().numpy())

    parameters = list(model.parameters())
    optimizer = torch.optim.SGD(parameters, 0.05) if classic else adamw(parameters, 7e-4 if faces else 3e-3, 0.05)
    steps, every = max(round(steps * effort), 1), per_epoch if classic else max(per_epoch, 50)
    schedule = constant if classic else trapezoid
    trainer.fit(Phase(name, model, loss, [optimizer], steps, validate, every, keep_best=classic, schedule=schedule))
    _fit_projection(model, pixels[:5000], labels[:5000].cpu().numpy(), faces, trainer.seed)


def _fit_projection(model: LeNet, pixels: Tensor, labels: np.ndarray, faces: bool, seed: int) -> None:
    """The hidden layer also holds pose and light. Shrink what varies within a person, for the sake of cosines."""
    torch.manual_seed(seed)
    views = [in_batches(model.layers, pixels)]
    views += [in_batches(lambda x: model.layers(augment(x, faces)), pixels) for _ in range(-(-2500 // len(pixels)))]
    hidden, labels = torch.from_numpy(np.concatenate(views)), np.tile(labels, len(views))
    mean = hidden.mean(0)
    axes = torch.pca_lowrank(hidden, q=min(256, hidden.shape[1]))[2]
    points = ((hidden - mean) @ axes).double()
    within = torch.cat([points[labels == label] - points[labels == label].mean(0) for label in np.unique(labels)])
    variances, turn = torch.linalg.eigh(within.T.cov())
    turn = turn / (variances + 0.5 * variances.mean()).sqrt()
    kept = torch.linalg.eigh((points @ turn).T.cov())[1][:, -model.project.out_features :]
    weight = (axes @ (turn @ kept).float()).T
    model.project.load_state_dict({"weight": weight, "bias": -weight @ mean})
