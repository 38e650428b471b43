"""Recent examples, kept on the device to be learned from again: a GPU learns faster than they can be made."""

import torch
from torch import Tensor

BATCHES = 200  # that are kept


class Replay:
    def __init__(self, batch: int) -> None:
        self.batch, self.count = batch, 0
        self.kept: list[Tensor] = []

    def filled(self, *fresh: Tensor) -> list[Tensor]:
        """These new examples, a tensor for each of their parts, and as many earlier ones as make a batch."""
        new, room, device = len(fresh[0]), BATCHES * self.batch, fresh[0].device
        if new >= self.batch:
            return list(fresh)
        self.kept = self.kept or [part.new_empty(room, *part.shape[1:]) for part in fresh]
        places = torch.arange(self.count, self.count + new, device=device) % room
        self.count += new
        for kept, part in zip(self.kept, fresh):
            kept[places] = part
        chosen = torch.cat([places, torch.randint(min(self.count, room), (self.batch - new,), device=device)])
        return [kept[chosen] for kept in self.kept]
