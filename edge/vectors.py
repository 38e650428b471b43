"""Vectors at length one."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each vector at length one. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
