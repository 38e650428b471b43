"""Even out a network's hidden channels before it is quantised (Nagel et al., 2019).

A map has one int8 scale, so a channel far weaker than the strongest is lost. A leaky ReLU passes a positive factor
through, so each channel can be scaled in the layer before it and scaled back in the layer after, to no other effect.
"""

import torch
from torch import Tensor, nn


@torch.no_grad()
def equalise(model: nn.Module, x: Tensor) -> None:
    """For every convolution that a leaky ReLU and another convolution follow, by its channels' ranges on `x`."""
    pairs = [
        (first, second)
        for chain in model.modules()
        if isinstance(chain, nn.Sequential)
        for first, between, second in zip(chain, list(chain)[1:], list(chain)[2:])
        if isinstance(first, nn.Conv2d) and isinstance(between, nn.LeakyReLU) and isinstance(second, nn.Conv2d)
    ]
    ranges: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, _: object, output: Tensor) -> None:
        ranges[layer] = ranges.get(layer, 0) + output.abs().amax((0, 2, 3))

    hooks = [first.register_forward_hook(note) for first, _ in pairs]
    for part in x.split(16):
        model(part)
    for hook in hooks:
        hook.remove()
    for first, second in pairs:
        factors = (ranges[first] / ranges[first].median()).clamp_min(1e-3)
        first.weight /= factors[:, None, None, None]
        first.get_parameter("bias").div_(factors)
        second.weight *= factors[:, None, None, None] if second.groups > 1 else factors[:, None, None]
