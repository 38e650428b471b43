"""The layers that the PCNN and the detector are built from. Each lowers to full-integer TFLite."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, kernel: int = 3, relu: bool = True) -> nn.Sequential:
    layers = nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs))
    return layers.append(nn.ReLU(inplace=True)) if relu else layers


def downsample(inputs: int, outputs: int) -> nn.Sequential:
    """Halve the map. The even kernel keeps each cell centred, and needs no separate padding step in TFLite."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class Block(nn.Module):
    """A residual block of two 3x3 convolutions. For equal training time it beats an inverted, depthwise one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width), conv(width, width, relu=False))
        nn.init.constant_(self.body.get_parameter("1.1.weight"), 0.25)  # start near the identity

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class WeightedPool(nn.Conv2d):
    """A depthwise convolution as large as its input."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__(width, width, side, groups=width, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if self.training:  # the same sum, whose gradient a CPU takes ten times faster
            return (input * self.weight.transpose(0, 1).to(input.dtype)).sum((2, 3), keepdim=True)
        return super().forward(input)


def stage(inputs: int, outputs: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(downsample(inputs, outputs), *(Block(outputs) for _ in range(blocks)))


@torch.no_grad()
def standardise(model: nn.Module, x: Tensor) -> None:
    """Start a deep network that has no batch norm with each convolution's output centred, and of even spread on `x`."""

    def adjust(layer: nn.Conv2d, _: object, output: Tensor) -> Tensor:
        mean = output.mean((0, 2, 3), keepdim=True) * (layer.bias is not None)
        spread = (output - mean).std() + 1e-6
        layer.weight.div_(spread)
        if layer.bias is not None:
            layer.bias.sub_(mean.flatten()).div_(spread)
        return (output - mean) / spread

    hooks = [layer.register_forward_hook(adjust) for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    model(x)
    for hook in hooks:
        hook.remove()


def to_input(pixels: Tensor) -> Tensor:
    """(N, H, W, C) uint8 -> (N, C, H, W) float in channels-last memory, divided by 256."""
    return pixels.permute(0, 3, 1, 2).to(torch.float32) / 256


def as_network(model: nn.Module) -> Callable[[np.ndarray], np.ndarray]:
    """Make a module callable as the device's runtimes are: one (H, W, C) uint8 picture in, channels last out."""
    device = next(model.parameters()).device

    @torch.no_grad()
    def network(pixels: np.ndarray) -> np.ndarray:
        output = model(to_input(torch.tensor(pixels, device=device)[None]))[0]
        return np.ascontiguousarray(output.movedim(0, -1).cpu().numpy())

    return network


@torch.no_grad()
def in_batches(network: Callable[[Tensor], Tensor], pixels: Tensor) -> np.ndarray:
    """A network's outputs for any number of (N, H, W, C) uint8 pictures."""
    return torch.cat([network(to_input(part)).flatten(1) for part in pixels.split(16)]).cpu().numpy()
