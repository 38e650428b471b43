"""Distil the built-in embedder from a teacher, on aligned faces that need no names.

1. Levels: each block learns alone, from the teacher's input to the teacher's output. This is the Pyramid CNN's greedy
   training, with a teacher for each level, and needs a teacher whose maps are `REID_TAPS`.
2. Chain: the whole network learns the teacher's vector, and the maps given as hints.
3. Door: the student sees a degraded face, and learns the teacher's vector for the clean one. Part of the way
   through, it is narrowed.
4. Quality: a head on the finished network learns how near it comes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge.models.input_styles import InputStyle
from pyraface.edge.vision.boxes import Detector
from pyraface.train.degrade import degrade, jitter
from pyraface.train.door import at_the_door, ruined
from pyraface.train.gated import INPUT, GatedPyramid
from pyraface.train.layers import standardise, to_input
from pyraface.train.morph import Morpher
from pyraface.train.optimizers import soap
from pyraface.train.prune import pruned
from pyraface.train.replay import Replay
from pyraface.train.teacher import REID_TAPS, Teacher
from pyraface.train.trainer import Phase, Trainer

# For each phase, its steps as a share of the door's, and its learning rate.
PHASES = {
    "levels": (0.85, 1.2e-2),
    "head": (0.25, 1e-2),
    "chain": (0.24, 1e-3),
    "chain from nothing": (1.3, 3e-3),
    "wide door": (0.2, 7e-4),
    "door": (1.0, 6e-4),
    "quality": (0.25, 3e-3),
}
DECAY = 0.05
VIEWS = 2  # of each face at the door
FAULTY = 0.45  # the share of faces at the door that get a fault
NARROWED = 0.7  # the share of the hidden layers' work that is kept
REID_HINTS = {3: "add_538", 4: "add_666"}


@dataclass(frozen=True)
class DistilConfig:
    steps: int = 10_000  # at the door; the other phases scale with it
    batch: int = 24
    fresh: int = 12  # new faces in a batch at the door; what their views leave of it is filled with earlier ones
    memory: int = 20_000  # labelled faces that the head and the quality each learn from


def _batch(pictures: Sequence[np.ndarray] | np.ndarray) -> Tensor:
    return torch.from_numpy(np.stack(list(pictures)))


class Distiller:
    """Trains `model`, and replaces it with a narrower one on the way. The last faces are held out."""

    def __init__(
        self,
        model: GatedPyramid,
        faces: np.ndarray,
        teacher: tuple[Path, InputStyle],
        detector: Detector,
        config: DistilConfig,
        trainer: Trainer,
    ) -> None:
        self.model, self.detector, self.config, self.trainer, self._teacher = model, detector, config, trainer, teacher
        held = min(400, len(faces) // 10)
        self.faces, self.plain = faces[:-held], self.teacher(())
        vectors = self.plain.label(self._ordinary(min(config.memory, 512), np.random.default_rng(0)))[0]
        self.mean, self.spread = vectors.mean(0), (vectors - vectors.mean(0)).std()
        self.unseen, self.answers = self._seen(faces[-held:]), self._steady(_batch(faces[-held:]))
        trainer.place(model)

    def teacher(self, taps: Sequence[str]) -> Teacher:
        return Teacher(*self._teacher, taps, self.trainer.device)

    @cached_property
    def morpher(self) -> Morpher:
        return Morpher(self.faces)

    def run(self, hints: dict[int, str], afresh: bool) -> None:
        if afresh:
            if self.plain.names.issuperset(REID_TAPS):
                self.head(self.levels())
                self.chain("chain", hints or REID_HINTS)
            else:
                standardise(self.model, self.trainer.pixels(self._with_views(32, np.random.default_rng(0))[1]))
                self.chain("chain from nothing", hints)
            self.door("wide door")
            self.narrow()
        self.door()
        self.quality()

    def levels(self) -> Tensor:
        """Returns the scale of the last map. A stage's maps share one for each channel, since skips join them."""
        teacher, model = self.teacher(REID_TAPS), self.model
        spreads = self._spreads(teacher)
        scales = [spreads[model.ends[stage]] for stage in model.stages]
        weights = [1 / float((spread / scale).square().mean()) for spread, scale in zip(spreads, scales)]

        def loss(batch: tuple[Tensor, Tensor]) -> Tensor:
            """The stem sees only the student's part of the face, and the blocks all of the teacher's."""
            taps = [(tap / scale).float() for tap, scale in zip(teacher.label(batch[0])[1:], scales)]
            answers = [teacher.resampled(taps[0], INPUT.size[0] // 2), *taps[1:]]
            lessons = zip(model.levels, [self.trainer.pixels(batch[1]), *taps], answers, weights)
            return torch.stack([functional.mse_loss(level(x), y) * weight for level, x, y, weight in lessons]).mean()

        self._fit("levels", model.levels, loss, partial(self._with_views, max(self.config.batch // 3, 1)))
        return scales[-1]

    def head(self, scale: Tensor) -> None:
        """The last layers get one vector a face where a block gets a map, so they need larger batches."""
        teacher = self.teacher(REID_TAPS[-1:])

        def label(count: int, rng: np.random.Generator) -> list[Tensor]:
            vectors, last = teacher.label(self._ordinary(count, rng))
            return [teacher.resampled(last / scale, INPUT.size[0] // 8), self._standard(vectors)]

        def loss(last: Tensor, vectors: Tensor) -> Tensor:
            return functional.mse_loss(self.model.vector(last), vectors)

        self._fit_from_memory("head", nn.ModuleList([self.model.pool, self.model.out]), loss, label, self.config.memory)

    def chain(self, name: str, hints: dict[int, str]) -> None:
        """A hint's level is 1 for the stem, and 2 to 4 for the ends of the stages. Throw-away layers predict it."""
        teacher, model = self.teacher(list(hints.values())), self.model
        places, scales = [[0, *model.ends][level - 1] for level in hints], self._spreads(teacher)
        probes = nn.ModuleList()
        for place, scale in zip(places, scales):
            probes.append(probe := nn.Conv2d(model.config.widths[model.stages[place]], scale.shape[1], 1, bias=False))
            nn.init.dirac_(probe.weight)

        def loss(batch: tuple[Tensor, Tensor]) -> Tensor:
            maps, (vectors, *taps) = model.maps(self.trainer.pixels(batch[1])), teacher.label(batch[0])
            total = functional.mse_loss(model.vector(maps[-1]), self._standard(vectors))
            for place, probe, tap, scale in zip(places, probes, taps, scales):
                hint = teacher.resampled(tap / scale, maps[place].shape[2])
                total = total + functional.mse_loss(probe(maps[place]), hint) / 2
            return total

        self._fit(name, nn.ModuleList([model, probes]), loss, partial(self._with_views, self.config.batch))

    def narrow(self) -> None:
        rng = np.random.default_rng(self.trainer.seed)
        faces = (at_the_door(self.morpher.draw(rng), rng, None, FAULTY)[0] for _ in range(min(self.config.memory, 256)))
        self.model = pruned(self.model, self.trainer.pixels(self._seen(list(faces))).split(8), NARROWED)
        self.trainer.place(self.model)

    def door(self, name: str = "door") -> None:
        replay = Replay(self.config.batch)

        def loss(batch: tuple[Tensor, Tensor]) -> Tensor:
            views, answers = replay.filled(self.trainer.tensor(batch[1]), self._steady(batch[0]).repeat(VIEWS, 1))
            mirrored = torch.rand(len(views), 1, 1, 1, device=views.device) < 0.5
            maps = self.model.maps(to_input(torch.where(mirrored, views.flip(2), views)))
            miss = 1 - functional.cosine_similarity(self.model.vector(maps[-1]).float(), answers)
            return (miss + 0.1).log().mean()  # a face that cannot be made out must not drown those that can

        self._fit(name, self.model, loss, self._with_door_views)

    def quality(self) -> None:
        """It learns from sharp faces only: the teacher's vector for a blurred original would pass for the truth."""

        @torch.no_grad()
        def label(count: int, rng: np.random.Generator) -> list[Tensor]:
            faces = [self.morpher.draw(rng, sharp=True) for _ in range(count)]
            faulty = (ruined(f, rng) if rng.random() < 0.3 else at_the_door(f, rng, self.detector, 0.7) for f in faces)
            views, causes = zip(*faulty)
            with self.trainer.autocast(cpu_too=True):
                *maps, vectors = self.model.sensed(self.trainer.pixels(self._seen(views)))
            near = functional.cosine_similarity(vectors.flatten(1).float(), self._steady(_batch(faces)))
            return [*maps, vectors, near, torch.from_numpy(np.stack(causes))]

        def loss(*batch: Tensor) -> Tensor:
            *sensed, near, causes = batch
            outputs = self.model.quality(sensed).flatten(1).float()
            error = functional.binary_cross_entropy_with_logits(outputs[:, 0], near.clamp(0, 1))
            return error + 0.05 * functional.mse_loss(outputs[:, 1:], causes)

        self.model.eval()
        self._fit_from_memory("quality", self.model.quality, loss, label, self.config.memory)

    @torch.no_grad()
    def cosine(self) -> float:
        """With the teacher, on the held-out faces."""
        with self.trainer.autocast(cpu_too=True):
            vectors = [self.model.sensed(part)[-1].flatten(1) for part in self.trainer.pixels(self.unseen).split(16)]
        return float(functional.cosine_similarity(torch.cat(vectors).float(), self.answers).mean())

    def _ordinary(self, count: int, rng: np.random.Generator) -> Tensor:
        faces = (jitter(self.morpher.draw(rng), rng, 0.8) for _ in range(count))
        return _batch([degrade(face, rng) if rng.random() < 0.4 else face for face in faces])

    def _with_views(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        faces = self._ordinary(count, rng)
        return faces, self._seen(faces.numpy())

    def _with_door_views(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        faces = [self.morpher.draw(rng) for _ in range(min(self.config.fresh, self.config.batch // VIEWS))]
        return _batch(faces), self._seen([at_the_door(face, rng, self.detector, FAULTY)[0] for face in faces * VIEWS])

    def _seen(self, faces: Sequence[np.ndarray] | np.ndarray) -> Tensor:
        return _batch([INPUT(face) for face in faces])

    def _standard(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) / self.spread

    def _steady(self, faces: Tensor) -> Tensor:
        """The mean of the teacher's vectors for each face and its mirror image, which is truer than either."""
        faces = self.trainer.tensor(faces)
        both = self._standard(self.plain.label(torch.cat([faces, faces.flip(2)]))[0])
        return functional.normalize(both).unflatten(0, (2, -1)).mean(0)

    def _spreads(self, teacher: Teacher) -> list[Tensor]:
        taps = teacher.label(self._ordinary(min(self.config.memory, 256), np.random.default_rng(0)))[1:]
        return [tap.float().std((0, 2, 3), keepdim=True).clamp_min(1e-3).half() for tap in taps]

    def _fit(self, name: str, trained: nn.Module, loss: Callable[[Any], Tensor], draw: Any = None) -> None:
        share, rate = PHASES[name]
        self.trainer.place(trained)

        def mixed(step: int, batch: Any) -> Tensor:
            with self.trainer.autocast(cpu_too=True):
                return loss(batch)

        def validate() -> float:
            return 1 - self.cosine()

        steps = max(round(share * self.config.steps), 1)
        self.trainer.fit(Phase(name, trained, mixed, soap(trained, rate, DECAY), steps, validate, every=500, draw=draw))

    def _fit_from_memory(
        self,
        name: str,
        trained: nn.Module,
        loss: Callable[..., Tensor],
        label: Callable[[int, np.random.Generator], list[Tensor]],
        faces: int,
    ) -> None:
        """For a small part, which learns far faster than its inputs can be made."""
        rng = np.random.default_rng(self.trainer.seed)
        parts = [[tensor.to("cpu", torch.float16) for tensor in label(16, rng)] for _ in range(-(-faces // 16))]

        def recalled(rng: np.random.Generator) -> Tensor:
            kinds, device = zip(*(parts[index] for index in rng.integers(len(parts), size=4))), self.trainer.device
            return loss(*(torch.cat([part.to(device, torch.float32) for part in kind]) for kind in kinds))

        self._fit(name, trained, recalled)
