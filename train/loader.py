"""Batches that are made on the CPU, in other processes, ahead of the steps that use them."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from pyraface.edge.errors import PyrafaceError

MOST = 32
PATIENCE = 600  # seconds for one batch, after which a loader is taken to hang


class _Steps(Dataset[Any]):
    def __init__(self, make: Callable[[int], Any]) -> None:
        self.make = make

    def __getitem__(self, step: int) -> Any:
        return self.make(step)


def count_loaders(asked: int | None, device: torch.device) -> int:
    """By default, this process's share of the machine's spare cores. Without a GPU, the network needs them."""
    if asked and sys.platform != "linux":
        raise PyrafaceError("loaders are forked, which is safe only on Linux; leave --loaders out")
    if asked is not None or device.type == "cpu" or sys.platform != "linux":
        return asked or 0
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(max(cores - 1, 0), MOST)


def ahead(make: Callable[[int], Any], steps: range, loaders: int, pinned: bool = False) -> Iterable[Any]:
    """`make(step)` for each step. Loaders are forked, so they share the data and see no later change to it.

    Tensors come back through shared memory, and `pinned` for a GPU; arrays are copied.
    """
    if loaders < 1:
        return map(make, steps)
    cv2.setNumThreads(1)  # a forked process would wait for threads that it does not have
    return DataLoader(
        _Steps(make),
        None,
        sampler=steps,
        num_workers=loaders,
        collate_fn=lambda x: x,
        multiprocessing_context="fork",
        pin_memory=pinned,
        timeout=PATIENCE,
    )
