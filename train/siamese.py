"""Train a PCNN on pairs: level by level, all at once, or only the heads on frozen shared levels."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge.evaluation.metrics import error_rate, nearest, templates
from pyraface.train.augment import augment
from pyraface.train.gated import GatedPyramid
from pyraface.train.layers import in_batches, to_input
from pyraface.train.optimizers import adamw
from pyraface.train.pcnn import PCNN, Head, PairLoss
from pyraface.train.trainer import Phase, Trainer

PEOPLE, PHOTOS = 16, 4  # in a batch; all of its pairs are scored


class Siamese:
    """`train` and `validation` are (pixels, labels) on the trainer's device. `name` keeps two models' phases apart."""

    def __init__(
        self,
        model: PCNN | GatedPyramid,
        train: tuple[Tensor, Tensor],
        validation: tuple[Tensor, Tensor],
        trainer: Trainer,
        name: str = "pcnn",
        effort: float = 1.0,
    ) -> None:
        self.model, self.trainer, self.name, self.effort = model, trainer, name, effort
        (self.pixels, self.labels), self.validation = train, validation
        self.known = self.labels.cpu().numpy()
        self.members = [np.flatnonzero(self.known == label) for label in np.unique(self.known)]

    def greedy(self) -> None:
        """Each level's stage and heads learn on their patches; the stage is then frozen and passed up."""
        assert isinstance(self.model, PCNN)
        for level in range(1, len(self.model.stages) + 1):
            self._level(self.model, level, [head for head in self.model.heads if head.level == level])
        self.heads_only(None)

    def joint(self) -> None:
        self._fit("joint", lambda x: [self.model(x)], list(self.model.parameters()), 500, ())

    def heads_only(self, anchors: Tensor | None) -> None:
        """Train the heads' output layers together on the face's vector.

        `anchors` are strangers' features, whose vectors are held in place so that what was learnt before is kept.
        The strangers are not used as negatives: "taken by this camera" would then come to mean "a member".
        """
        self.model.eval()
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(self.trainer.seed)
            copies = min(max(1500 // len(self.pixels), 1), 6) if anchors is not None else -(-8000 // len(self.pixels))
            views = [in_batches(self.model.features, self.pixels)]
            views += [in_batches(lambda x: self.model.features(augment(x)), self.pixels) for _ in range(copies)]
        features = self.trainer.tensor(np.stack(views))  # (views, photos, width): the frozen part runs only once
        held = self.trainer.tensor(in_batches(self.model.features, self.validation[0]))
        weight, bias = self.model.output_layer()
        layer, pairs = nn.Linear(*weight.shape[::-1]), PairLoss()
        layer.load_state_dict({"weight": weight, "bias": bias})
        trained = nn.ModuleList([layer, pairs]).to(self.trainer.device)

        def loss(step: int, rng: np.random.Generator) -> Tensor:
            chosen = self._batch(rng)
            view = self.trainer.tensor(rng.integers(len(features), size=len(chosen)))
            total = pairs(layer(features[view, chosen]), self.labels[chosen])
            if anchors is None:
                return total
            some = anchors[self.trainer.tensor(rng.integers(len(anchors), size=128))]
            return total + 5 * (1 - functional.cosine_similarity(layer(some), some @ weight.T + bias)).mean()

        def validate() -> float:
            return self._error(layer(features[0]).cpu().numpy(), layer(held).cpu().numpy())

        optimizer = adamw(list(trained.parameters()), 0.02 * float(weight.std()), 0.0)
        self.trainer.fit(Phase(f"{self.name} heads", trained, loss, [optimizer], self._steps(400), validate, 50))
        self.model.set_output_layer(layer.weight.detach(), layer.bias.detach())

    def _level(self, model: PCNN, level: int, heads: list[Head]) -> None:
        *lower, stage = list(model.stages)[:level]

        def vectors(x: Tensor) -> list[Tensor]:
            with torch.no_grad():
                maps = model.maps(x, level - 1)
            maps.append(stage(maps[-1] if maps else x))
            return [head(maps) for head in heads]

        parameters = [parameter for part in (stage, *heads) for parameter in part.parameters()]
        self._fit(f"level {level}", vectors, parameters, 100 * level, tuple(lower))

    def _fit(
        self,
        title: str,
        vectors: Callable[[Tensor], list[Tensor]],
        parameters: list[nn.Parameter],
        steps: int,
        frozen: tuple[nn.Module, ...],
    ) -> None:
        pairs = PairLoss().to(self.trainer.device)

        def loss(step: int, rng: np.random.Generator) -> Tensor:
            chosen = self._batch(rng)
            x = augment(to_input(self.pixels[chosen]))
            with self.trainer.autocast():
                outputs = vectors(x)
            return torch.stack([pairs(output, self.labels[chosen]) for output in outputs]).mean()

        def validate() -> float:
            both = (self.pixels, self.validation[0])
            return self._error(*(in_batches(lambda x: torch.cat(vectors(x), 1), pixels) for pixels in both))

        optimizer = adamw([*parameters, *pairs.parameters()], 4e-3, 0.05)
        trained, steps = nn.ModuleList([self.model, pairs]), self._steps(steps)
        self.trainer.fit(Phase(f"{self.name} {title}", trained, loss, [optimizer], steps, validate, 50, frozen=frozen))

    def _batch(self, rng: np.random.Generator) -> Tensor:
        people = rng.choice(len(self.members), min(PEOPLE, len(self.members)), replace=False)
        groups = [self.members[person] for person in people]
        return self.trainer.tensor(np.concatenate([rng.choice(g, PHOTOS, replace=len(g) < PHOTOS) for g in groups]))

    def _error(self, train: np.ndarray, held: np.ndarray) -> float:
        return error_rate(nearest(templates(train, self.known), held), self.validation[1].cpu().numpy())

    def _steps(self, steps: int) -> int:
        return max(round(steps * self.effort * max(len(self.pixels) / 1000, 1) ** 0.5), 1)
