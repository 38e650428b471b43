"""What every runtime offers."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

Network = Callable[[np.ndarray], np.ndarray]
"""One (height, width, channels) uint8 picture in; float32 out, channels last, without a batch axis."""


class Runtime(Protocol):
    name: str
    suffix: str  # of the files that it opens
    accelerated: bool  # whether it has a GPU, which takes float files

    def load(self, model: bytes, on_gpu: bool = False) -> Network: ...
