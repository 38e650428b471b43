"""The Pyramid CNN (Fan et al., 2014): shared filter-and-downsample stages, and small heads on several scales."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.train.layers import WeightedPool, conv, stage

SPAN = 5  # a head reads 5x5 cells, so on an 80-pixel face level n sees a patch of 5 * 2**n pixels


@dataclass(frozen=True)
class PCNNConfig:
    widths: tuple[int, ...]
    blocks: tuple[int, ...]
    heads: tuple[tuple[int, int, int, int], ...]  # level from 1, top row and left column in its map, width
    channels: int = 3
    dimensions: int = 128


# For a few hundred photos. The heads lie on the eyes, then the nose and mouth, then the whole face.
SMALL = PCNNConfig(
    widths=(12, 24, 48, 64),
    blocks=(0, 0, 0, 0),
    heads=(
        *((1, 9, 9, 32), (1, 9, 26, 32)),
        *((2, 3, 3, 48), (2, 3, 12, 48), (2, 11, 7, 48)),
        *((3, 0, 0, 96), (3, 0, 5, 96), (3, 4, 2, 96)),
        (4, 0, 0, 192),
    ),
    channels=1,
)


class Head(nn.Module):
    """Maps one patch of a level's map to a vector."""

    def __init__(self, inputs: int, level: int, top: int, left: int, width: int, dimensions: int) -> None:
        super().__init__()
        self.level, self.top, self.left = level, top, left
        self.pool = nn.Sequential(conv(inputs, width, 1), WeightedPool(width, SPAN), nn.BatchNorm2d(width))
        self.out = nn.Conv2d(width, dimensions, 1)

    def features(self, maps: list[Tensor]) -> Tensor:
        x = maps[self.level - 1]
        if x.shape[2] > SPAN:
            x = x[:, :, self.top : self.top + SPAN, self.left : self.left + SPAN]
        return self.pool(x)  # (N, width, 1, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.out(self.features(maps))


class PCNN(nn.Module):
    """(N, C, 80, 80) -> (N, dimensions). The stages run once a face, and every head reads their maps.

    Adding the heads' outputs is the same as concatenating their features under one linear layer.
    """

    def __init__(self, config: PCNNConfig) -> None:
        super().__init__()
        self.config = config
        inputs = (config.channels, *config.widths)
        self.stages = nn.Sequential(*map(stage, inputs, config.widths, config.blocks))
        self.heads = [
            Head(config.widths[level - 1], level, top, left, width, config.dimensions)
            for level, top, left, width in config.heads
        ]
        self.head_layers = nn.ModuleList(self.heads)

    def maps(self, x: Tensor, levels: int | None = None) -> list[Tensor]:
        maps = []
        for shared in list(self.stages)[:levels]:
            x = shared(x)
            maps.append(x)
        return maps

    def join(self, maps: list[Tensor]) -> Tensor:
        first, *others = (head(maps) for head in self.heads)
        return sum(others, first).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(self.maps(x))

    def features(self, x: Tensor) -> Tensor:
        """The heads' features side by side, before their output layers."""
        maps = self.maps(x)
        return torch.cat([head.features(maps) for head in self.heads], 1).flatten(1)

    def output_layer(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that take `features` to the face's vector."""
        weight = torch.cat([head.out.weight.flatten(1) for head in self.heads], 1)
        bias = torch.stack([head.out.get_parameter("bias") for head in self.heads]).sum(0)
        return weight.detach(), bias.detach()

    def set_output_layer(self, weight: Tensor, bias: Tensor) -> None:
        self.config = replace(self.config, dimensions=len(weight))
        for head, part in zip(self.heads, weight.split([head.out.in_channels for head in self.heads], 1)):
            head.out.weight = nn.Parameter(part[:, :, None, None].clone())
            head.out.bias = nn.Parameter(bias / len(self.heads))


class PairLoss(nn.Module):
    """log(1 + exp(d * (a * distance - b))) over every pair in a batch, with `a` and `b` learned."""

    def __init__(self) -> None:
        super().__init__()
        self.a = nn.Parameter(torch.tensor(8.0))
        self.b = nn.Parameter(torch.tensor(7.0))

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        unit = functional.normalize(vectors.flatten(1).float())
        with torch.autocast(unit.device.type, enabled=False):
            distance = (2 - 2 * unit @ unit.T).clamp_min(1e-6).sqrt()
        same = labels[:, None] == labels[None]
        losses = functional.softplus(torch.where(same, 1, -1) * (self.a * distance - self.b))
        matched = same & ~torch.eye(len(labels), dtype=torch.bool, device=same.device)
        means = [(losses * kind).sum() / kind.sum().clamp_min(1) for kind in (matched, ~same)]
        return (means[0] + means[1]) / 2  # the two kinds of pair weigh the same
