"""What is known of one face, from one sample or from many."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pyraface.edge.vectors import unit


class Template(NamedTuple):
    """A sample's vector has its quality for its length, so in a sum of them a poor sample weighs little."""

    total: np.ndarray
    weight: float  # the sum of the squared qualities
    samples: float
    closeness: float = 0.0  # the median cosine of a sample with its nearest other

    @classmethod
    def of(cls, vectors: Sequence[np.ndarray] | np.ndarray) -> "Template":
        stacked = np.asarray(vectors, np.float32) if len(vectors) else np.zeros((0, 1), np.float32)
        closeness = 0.0
        if len(stacked) > 1:
            cosines = unit(stacked[:256]) @ unit(stacked).T
            np.fill_diagonal(cosines, -1)
            closeness = sorted(cosines.max(1).tolist())[len(cosines) // 2]
        return cls(stacked.sum(0), float(np.vdot(stacked, stacked)), len(stacked), closeness)

    def joined(self, other: "Template", kept: float = 1.0) -> "Template":
        """With the other's samples added, and the share `kept` of its own."""
        total, weight = kept * self.total + other.total, kept * self.weight + other.weight
        return Template(total, weight, kept * self.samples + other.samples, max(self.closeness, other.closeness))


def singly(vectors: Iterable[np.ndarray]) -> list[Template]:
    return [Template.of([vector]) for vector in vectors]
