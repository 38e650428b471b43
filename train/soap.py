"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each kernel's gradient statistics."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM, MEMORY = 0.95, 0.99
REFRESH = 40  # steps between new bases


class Soap(torch.optim.Optimizer):
    """For convolutions. A depthwise kernel's channels are separate, so only its taps are rotated."""

    def __init__(self, layers: Iterable[nn.Conv2d], lr: float) -> None:
        layers = list(layers)
        groups = [
            {"params": [layer.weight for layer in layers if (layer.groups == 1) == dense], "sides": sides}
            for dense, sides in ((True, (0, 1)), (False, (1,)))
        ]
        super().__init__(groups, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is not None:
                    change = _change(kernel.grad.flatten(1), self.state[kernel], group["sides"])
                    kernel.sub_(change.view(kernel.shape), alpha=group["lr"])


def _change(gradient: Tensor, state: dict[str, Any], sides: tuple[int, ...]) -> Tensor:
    if not state:
        state |= {"count": 0, "mean": torch.zeros_like(gradient), "square": torch.zeros_like(gradient)}
        state["spreads"] = [gradient.new_zeros(gradient.shape[side], gradient.shape[side]) for side in sides]
        state["bases"] = [torch.eye(gradient.shape[side], device=gradient.device) for side in sides]
    count = state["count"] = state["count"] + 1
    if count < REFRESH or count % 2:
        for side, spread in zip(sides, state["spreads"]):
            rows = gradient.T if side else gradient
            spread.addmm_(rows, rows.T, beta=0.98)
    if count % REFRESH == 0 or count in (2, 5, 10, 20):
        for index, side in enumerate(sides):
            spread = state["spreads"][index].double()  # in single precision, one of low rank may not converge
            basis = torch.linalg.eigh(spread / spread.trace().add(1e-300))[1].float()
            turn = state["bases"][index].T @ basis
            state["mean"] = _rotated(state["mean"], (side,), [turn])
            state["square"] = _rotated(state["square"], (side,), [turn.square()])
            state["bases"][index] = basis
    rotated = _rotated(gradient, sides, state["bases"])
    mean = state["mean"].lerp_(rotated, 1 - MOMENTUM) / (1 - MOMENTUM**count)
    square = state["square"].lerp_(rotated.square(), 1 - MEMORY) / (1 - MEMORY**count)
    return _rotated(mean / square.sqrt().add(1e-12), sides, [basis.T for basis in state["bases"]])


def _rotated(matrix: Tensor, sides: tuple[int, ...], bases: list[Tensor]) -> Tensor:
    for side, basis in zip(sides, bases):
        matrix = matrix @ basis if side else basis.T @ matrix
    return matrix
