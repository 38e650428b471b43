"""Optimisers and schedules."""

from typing import Any

import torch
from torch import nn

from pyraface.train.soap import Soap


class ConvMuon(torch.optim.Muon):
    """PyTorch's Muon takes matrices only, so this steps channels-last kernels through flat views of them."""

    def __init__(self, kernels: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        self.kernels = kernels
        self.views = [kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1) for kernel in kernels]
        super().__init__(self.views, lr=lr, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: Any = None) -> Any:
        for kernel, view in zip(self.kernels, self.views):
            view.grad = None if kernel.grad is None else kernel.grad.permute(0, 2, 3, 1).reshape(view.shape)
        return super().step(closure)


def muon(model: nn.Module, rate: float, decay: float) -> list[torch.optim.Optimizer]:
    """Muon for the dense hidden convolutions, AdamW for everything else."""
    kernels = [
        layer.get_parameter("weight")
        for layer in model.modules()
        if isinstance(layer, nn.Conv2d) and layer.groups == 1 and layer.in_channels > 3 and layer.bias is None
    ]
    taken = {id(kernel) for kernel in kernels}
    others = [parameter for parameter in model.parameters() if id(parameter) not in taken]
    return [ConvMuon(kernels, rate, decay), adamw(others, rate, decay)]


def soap(model: nn.Module, rate: float, decay: float = 0.0) -> list[torch.optim.Optimizer]:
    """SOAP for the convolutions' kernels, Adam for their biases."""
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    return [Soap(layers, rate, decay), adamw([p for p in model.parameters() if p.ndim == 1], rate, 0.0)]


def adamw(parameters: list[nn.Parameter], rate: float, decay: float) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.99), fused=True)


def trapezoid(progress: float) -> float:
    """A short warm-up, a plateau, and a straight line to zero over the last 70%."""
    return min(0.1 + progress / 0.01, 1.0, (1 - progress) / 0.7)


def constant(progress: float) -> float:
    return 1.0
