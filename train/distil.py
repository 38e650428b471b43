"""Distil a PCNN from a teacher, on aligned faces that need no names.

The teacher stays in the loop: it labels new, clean faces at every step, and the student sees each a few times,
degraded anew. The student learns the teacher's vector, and its levels learn the teacher's inner maps.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge.models.preprocess import CROP
from pyraface.train.degrade import degrade, jitter
from pyraface.train.layers import in_batches
from pyraface.train.morph import Morpher
from pyraface.train.optimizers import muon
from pyraface.train.pcnn import PCNN
from pyraface.train.teacher import Teacher
from pyraface.train.trainer import Phase, Trainer

Batch = tuple[np.ndarray, list[np.ndarray]]  # what the student sees, and each kind of target


@dataclass(frozen=True)
class DistilConfig:
    steps: int = 20_500
    batch: int = 128
    fresh: int = 32  # faces that the teacher labels at each step
    memory: int = 16_000  # labelled faces that batches are drawn from
    rate: float = 3e-3
    decay: float = 0.05
    hint_weight: float = 0.7


class PlainForehead:
    """Puts the average forehead, in the face's own colour, above the student's window.

    The teacher's answer then depends only on what the student can see, and padding above a tight crop misleads no one.
    """

    def __init__(self, faces: np.ndarray, top: int) -> None:
        self.top = top
        self.skin = np.s_[top - 2 : top + 8, 36:76]
        mean = faces[-2000:].mean(0, dtype=np.float32)
        self.share = np.clip((top - np.arange(top, dtype=np.float32)) / 10, 0, 1)[:, None, None]
        self.forehead = mean[:top] / mean[self.skin].mean((0, 1)) * self.share

    def __call__(self, face: np.ndarray) -> np.ndarray:
        face = face.copy()
        colour = np.array(cv2.mean(face[self.skin])[:3], np.float32)
        face[: self.top] = np.minimum(face[: self.top] * (1 - self.share) + self.forehead * colour, 255)
        return face


class Lessons:
    """A ring of faces with their standardised targets."""

    def __init__(self, faces: np.ndarray, teacher: Teacher, size: int, shares: int) -> None:
        """`size` is split between `shares` loaders, each of which fills a copy of its own."""
        self.morpher, self.teacher = Morpher(faces), teacher
        self.forehead = PlainForehead(faces, teacher.student.window[1])
        sample = self._label(min(size, 1024), np.random.default_rng(0))[1]
        self.means = [target.mean(0) for target in sample]
        self.spreads = [(target - mean).std() for target, mean in zip(sample, self.means)]
        self.faces = np.empty((-(-size // shares), CROP, CROP, 3), np.uint8)
        self.targets = [torch.empty((len(self.faces), *mean.shape), dtype=torch.float16) for mean in self.means]
        self.written = 0

    def _label(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Tensor]]:
        faces = np.stack([self.forehead(self.morpher.draw(rng)) for _ in range(count)])
        return faces, self.teacher.label(faces)

    def add(self, count: int, rng: np.random.Generator) -> None:
        count = min(count, len(self.faces))
        slots = (self.written + np.arange(count)) % len(self.faces)
        self.faces[slots], targets = self._label(count, rng)
        for store, target, mean, spread in zip(self.targets, targets, self.means, self.spreads):
            store[slots] = ((target - mean) / spread).half()
        self.written += count

    def seen_once(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, Tensor]:
        """New faces as the student sees them, with their standardised vectors, past the ring."""
        faces, (vectors, *_) = self._label(count, rng)
        return self._views(faces, rng), (vectors - self.means[0]) / self.spreads[0]

    def _views(self, faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.stack([degrade(self.teacher.student(jitter(face, rng, 0.8)), rng) for face in faces])

    def batch(self, count: int, rng: np.random.Generator) -> Batch:
        while self.written < min(len(self.faces), 16 * count):
            self.add(count, rng)
        slots = rng.integers(min(self.written, len(self.faces)), size=count)
        return self._views(self.faces[slots], rng), [store[slots].numpy() for store in self.targets]


class Student(nn.Module):
    """The PCNN with the throw-away layers that predict the teacher's maps."""

    def __init__(self, model: PCNN, hints: dict[int, int]) -> None:
        super().__init__()
        self.model, self.levels = model, list(hints)
        widths = model.config.widths
        self.probes = nn.ModuleList(nn.Conv2d(widths[level - 1], channels, 1) for level, channels in hints.items())

    def forward(self, x: Tensor, targets: list[Tensor]) -> tuple[Tensor, Tensor]:
        maps = self.model.maps(x)
        miss = 1 - functional.cosine_similarity(self.model.join(maps).float(), targets[0].float()).mean()
        hints = miss.new_zeros(())
        for level, probe, target in zip(self.levels, self.probes, targets[1:]):
            hints = hints + functional.mse_loss(probe(maps[level - 1]).float(), target.float())
        return miss, hints


def distil(
    model: PCNN, faces: np.ndarray, teacher: Teacher, config: DistilConfig, trainer: Trainer, refit: bool = False
) -> float:
    """Train `model` in place, and return its mean cosine with the teacher on the last faces, which are held out.

    `refit` first aims a finished model's output layers, which whitening has turned, at the teacher again.
    """
    held = min(500, len(faces) // 10)
    lessons = Lessons(faces[:-held], teacher, config.memory, max(trainer.loaders, 1))
    unseen = trainer.pixels(np.stack([teacher.student(face) for face in faces[-held:]]))
    answers = (teacher.label(faces[-held:])[0] - lessons.means[0]).to(trainer.device)
    if refit:
        trainer.place(model.eval())
        views, targets = lessons.seen_once(min(config.memory, 4096), np.random.default_rng(1))
        features = torch.from_numpy(in_batches(model.features, trainer.tensor(views)))
        features = functional.pad(features, (0, 1), value=1)
        ridge = features.T @ features + 1e-3 * features.square().sum(0).mean() * torch.eye(features.shape[1])
        solution = torch.linalg.solve(ridge, features.T @ targets).to(trainer.device)
        model.set_output_layer(solution[:-1].T, solution[-1])
    student = Student(model, {level: len(mean) for level, mean in zip(teacher.hints, lessons.means[1:])})
    trainer.place(student)

    def draw(rng: np.random.Generator) -> Batch:
        lessons.add(config.fresh, rng)
        return lessons.batch(config.batch, rng)

    def loss(step: int, batch: Batch) -> Tensor:
        views, targets = batch
        with trainer.autocast(cpu_too=True):
            miss, hints = student(trainer.pixels(views), list(map(trainer.tensor, targets)))
        return miss + hints * config.hint_weight * (1 - 0.9 * step / config.steps)

    def validate() -> float:
        vectors = torch.cat([model(part) for part in unseen.split(50)])
        return 1 - float(functional.cosine_similarity(vectors, answers).mean())

    optimizers = muon(student, config.rate, config.decay)
    trainer.fit(Phase("distil", student, loss, optimizers, config.steps, validate, every=250, draw=draw))
    with torch.no_grad():
        return 1 - validate()
