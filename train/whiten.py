"""The last step of distillation: spread the student's vectors out, and drop the directions that carry least.

A student predicts coarse traits (age, sex, colour) best, so they swell in its vectors, and strangers who share them
look alike. Partly evening out the variance gives the finer traits their weight back.
"""

import numpy as np
import torch

from pyraface.edge.models.preprocess import Preprocess
from pyraface.train.layers import in_batches
from pyraface.train.pcnn import PCNN
from pyraface.train.trainer import Trainer

DIMENSIONS = 128
STRENGTH = 0.4  # 0 leaves the variances as they are, and 1 makes them equal


def whiten(model: PCNN, faces: np.ndarray, trainer: Trainer) -> None:
    """Fold the centring and the projection into the heads' output layers."""
    vectors = in_batches(model, trainer.tensor(np.stack([Preprocess()(face) for face in faces[-6000:]])))
    variances, axes = np.linalg.eigh(np.cov(vectors.T))
    scaled = axes[:, -DIMENSIONS:] * variances[-DIMENSIONS:].clip(1e-9) ** (-STRENGTH / 2)
    matrix = trainer.tensor(scaled.T).to(torch.float32)
    weight, bias = model.output_layer()
    model.set_output_layer(matrix @ weight, matrix @ (bias - trainer.tensor(vectors.mean(0))))
