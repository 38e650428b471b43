"""The last step of distillation: spread the student's vectors out, and drop the directions that carry least.

A student predicts coarse traits (age, sex, colour) best, so they swell in its vectors, and strangers who share them
look alike. Evening out the variance, and damping what a poor camera changes, gives the finer traits their weight back.
"""

from dataclasses import replace

import numpy as np
import torch

from pyraface.edge.preprocess import Preprocess
from pyraface.train.degrade import degrade, jitter
from pyraface.train.layers import in_batches
from pyraface.train.pcnn import PCNN
from pyraface.train.trainer import Trainer

DIMENSIONS = 128


def whitening(clean: np.ndarray, spoilt: np.ndarray, spread: float = 0.25, damp: float = 1.0) -> np.ndarray:
    """The (DIMENSIONS, N) matrix, from the vectors of faces and of their degraded mirror images."""
    noise = np.cov((clean - spoilt).T)
    values, axes = np.linalg.eigh(np.eye(len(noise)) + damp * noise / np.trace(noise) * len(noise))
    damping = axes / np.sqrt(values)
    values, axes = np.linalg.eigh(np.cov((clean @ damping).T))
    return (damping @ (axes[:, -DIMENSIONS:] * values[-DIMENSIONS:].clip(1e-9) ** (-spread / 2))).T


def whiten(model: PCNN, faces: np.ndarray, trainer: Trainer) -> None:
    """Fold the whitening into the heads' output layers."""
    rng, preprocess, some = np.random.default_rng(0), Preprocess(), faces[-6000:]
    clean = np.stack([preprocess(face) for face in some])
    spoilt = np.stack([degrade(preprocess(jitter(face[:, ::-1], rng)), rng) for face in some])
    vectors, others = (in_batches(model, trainer.tensor(pixels)) for pixels in (clean, spoilt))
    matrix = trainer.tensor(whitening(vectors, others)).to(torch.float32)
    weight, bias = model.output_layer()
    model.set_output_layer(matrix @ weight, matrix @ (bias - trainer.tensor(vectors.mean(0))))
    model.config = replace(model.config, dimensions=len(matrix))
