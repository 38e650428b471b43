"""The built-in embedder: a pyramid of gated depthwise blocks, which is taught level by level.

The plan of its layers and their slopes are those of Intel's face-reidentification-retail-0095, behind a cheaper stem,
so that each level has one of that network's maps to learn from.
"""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge.models.preprocess import Preprocess
from pyraface.edge.vision.quality import QUALITY_OUTPUTS
from pyraface.train.layers import WeightedPool

# The teacher's grid of cells, less a rim that says little of who it is.
INPUT = Preprocess(size=(56, 56), window=(14, 14, 84, 98), lighting="levels")
Slopes = tuple[float, float, float]  # after the widening, after the depthwise layer, and in the gate


@dataclass(frozen=True)
class GatedConfig:
    hidden: tuple[int, ...] = (96, *[128] * 4, *[256] * 7, 512, 256, 256)  # in each level, from the stem
    widths: tuple[int, ...] = (64, 128, 128)  # of the maps of 28, 14 and 7 cells a side
    # For each stage, its blocks' slopes. The first block of each later stage halves the map.
    slopes: tuple[tuple[Slopes, ...], ...] = (
        ((-0.49, 0.34, 0.24), (0.3, 0.25, -0.56), (-0.97, 0.5, 0.47), (-0.44, -0.23, 0.56)),
        (
            *((0.13, 0.6, 0.61), (0.9, -0.83, 0.35), (0.29, -0.71, 0.33), (-0.33, -0.79, 0.35)),
            *((0.66, -0.95, 0.34), (0.79, -0.87, 0.33), (-0.05, -0.79, 0.35)),
        ),
        ((-0.13, 0.94, 0.05), (-0.14, 0.41, 0.27), (0.8, -0.98, 0.25)),
    )
    features: int = 512
    dimensions: int = 256


class Mean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if self.training:  # the same mean, whose gradient stays channels-last
            return x.permute(0, 2, 3, 1).mean((1, 2))[:, :, None, None]
        return x.mean((2, 3), keepdim=True)


class Depthwise(nn.Conv2d):
    def __init__(self, width: int, stride: int) -> None:
        super().__init__(width, width, 3, stride, padding=1, groups=width)

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.is_cpu and self.stride[0] > 1:  # it has no fast kernel for a strided gradient
            cells = functional.conv2d(input, self.weight, self.bias, padding=1, groups=self.groups).permute(0, 2, 3, 1)
            return cells[:, :: self.stride[0], :: self.stride[1]].contiguous().permute(0, 3, 1, 2)
        return super().forward(input)


class Gate(nn.Module):
    """Squeeze and excite (Hu et al., 2018): each map is scaled by what the whole picture shows."""

    def __init__(self, width: int, slope: float) -> None:
        super().__init__()
        self.mean = Mean()
        self.weigh = nn.Sequential(nn.Conv2d(width, 16, 1), nn.LeakyReLU(slope), nn.Conv2d(16, width, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weigh(self.mean(x))


class GatedBlock(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, slopes: Slopes, stride: int) -> None:
        super().__init__()
        self.skip = stride == 1
        self.body = nn.Sequential(
            nn.Conv2d(inputs, hidden, 1),
            nn.LeakyReLU(slopes[0]),
            Depthwise(hidden, stride),
            nn.LeakyReLU(slopes[1]),
            nn.Conv2d(hidden, outputs, 1),
            Gate(outputs, slopes[2]),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.skip else self.body(x)


class QualityHead(nn.Module):
    """From how strongly some maps respond, the logit of the vector's quality, and how far each cause applies."""

    def __init__(self, widths: tuple[int, ...], dimensions: int, hidden: int = 64) -> None:
        super().__init__()
        sizes = (widths[0] // 4, widths[1] // 4, widths[2] // 2)
        self.senses = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, size, 1), nn.LeakyReLU(-0.5), Mean()) for width, size in zip(widths, sizes)
        ).append(nn.LeakyReLU(-0.9))
        self.joins = nn.ModuleList(nn.Conv2d(size, hidden, 1) for size in (*sizes, dimensions))
        self.out = nn.Sequential(nn.LeakyReLU(0.1), nn.Conv2d(hidden, QUALITY_OUTPUTS, 1))

    def forward(self, maps: list[Tensor]) -> Tensor:
        first, *others = (join(sense(x)) for sense, join, x in zip(self.senses, self.joins, maps))
        return self.out(sum(others, first))


class GatedPyramid(nn.Module):
    """(N, 3, 56, 56) -> (N, dimensions + 4): the face's vector, then its quality."""

    def __init__(self, config: GatedConfig) -> None:
        super().__init__()
        self.config, width = config, config.widths[0]
        stem = nn.Conv2d(3, config.hidden[0], 5, stride=2, padding=2)
        stem.get_parameter("bias").data -= stem.weight.data.sum((1, 2, 3)) / 2  # as if the pixels were centred
        levels: list[nn.Module] = [
            nn.Sequential(stem, nn.LeakyReLU(-0.43), nn.Conv2d(config.hidden[0], width, 1), Gate(width, -0.74))
        ]
        self.stages = [0]
        for stage, (outputs, blocks) in enumerate(zip(config.widths, config.slopes)):
            for index, slopes in enumerate(blocks):
                stride = 2 if stage and not index else 1
                levels.append(GatedBlock(width, config.hidden[len(levels)], outputs, slopes, stride))
                self.stages.append(stage)
                width = outputs
        self.levels = nn.ModuleList(levels)
        side = INPUT.size[0] >> len(config.widths)
        self.pool = nn.Sequential(
            nn.Conv2d(width, config.features, 1), nn.LeakyReLU(0.19), WeightedPool(config.features, side)
        )
        self.out = nn.Conv2d(config.features, config.dimensions, 1)
        self.quality = QualityHead(config.widths, config.dimensions)
        self.ends = [index - 1 for index in accumulate(map(self.stages.count, range(len(config.widths))))]

    def maps(self, x: Tensor) -> list[Tensor]:
        maps = []
        for level in self.levels:
            x = level(x)
            maps.append(x)
        return maps

    def vector(self, last: Tensor) -> Tensor:
        return self.out(self.pool(last)).flatten(1)

    def sensed(self, x: Tensor) -> list[Tensor]:
        """What the quality head reads: three maps, and the vector."""
        maps = self.maps(x)
        return [maps[0], maps[self.ends[1]], maps[-1], self.out(self.pool(maps[-1]))]

    def forward(self, x: Tensor) -> Tensor:
        sensed = self.sensed(x)
        return torch.cat([sensed[-1], self.quality(sensed)], 1).flatten(1)

    def features(self, x: Tensor) -> Tensor:
        return self.pool(self.maps(x)[-1]).flatten(1)

    def features_and_quality(self, x: Tensor) -> Tensor:
        sensed = self.sensed(x)
        return torch.cat([self.pool(sensed[-2]), self.quality(sensed)], 1).flatten(1)

    def output_layer(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that take `features` to the face's vector."""
        return self.out.weight.detach().flatten(1), self.out.get_parameter("bias").detach()

    def set_output_layer(self, weight: Tensor, bias: Tensor) -> None:
        self.out.load_state_dict({"weight": weight[:, :, None, None], "bias": bias})
