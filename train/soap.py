"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each kernel's gradient statistics."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM, MEMORY = 0.95, 0.99


class Soap(torch.optim.Optimizer):
    """For convolutions. A depthwise kernel's channels are separate, so only its taps are rotated."""

    def __init__(self, layers: Iterable[nn.Conv2d], lr: float, decay: float) -> None:
        layers = list(layers)
        groups = [
            {"params": [layer.weight for layer in layers if (layer.groups == 1) == dense], "sides": sides}
            for dense, sides in ((True, (0, 1)), (False, (1,)))
        ]
        super().__init__(groups, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """What can be is done to all kernels at once, since a GPU waits for each call."""
        for group in self.param_groups:
            if not (kernels := [kernel for kernel in group["params"] if kernel.grad is not None]):
                continue
            states, sides = [self.state[kernel] for kernel in kernels], group["sides"]
            gradients = [_in_basis(kernel.grad.flatten(1), state, sides) for kernel, state in zip(kernels, states)]
            means, squares, counts = ([state[key] for state in states] for key in ("mean", "square", "count"))
            torch._foreach_lerp_(means, gradients, 1 - MOMENTUM)
            torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - MEMORY)
            spreads = torch._foreach_sqrt(squares)
            torch._foreach_add_(spreads, 1e-12)
            torch._foreach_mul_(spreads, [(1 - MOMENTUM**n) / (1 - MEMORY**n) ** 0.5 for n in counts])
            changes = [
                _rotated(change, sides, [basis.T for basis in state["bases"]]).view(kernel.shape)
                for change, state, kernel in zip(torch._foreach_div(means, spreads), states, kernels)
            ]
            torch._foreach_mul_(kernels, 1 - group["lr"] * group["decay"])
            torch._foreach_sub_(kernels, changes, alpha=group["lr"])


def _in_basis(gradient: Tensor, state: dict[str, Any], sides: tuple[int, ...]) -> Tensor:
    """The bases settle as training goes on, so they are renewed ever more seldom: at the even squares."""
    if not state:
        state |= {"count": 0, "mean": gradient.new_zeros(gradient.shape), "square": gradient.new_zeros(gradient.shape)}
        state["spreads"] = [gradient.new_zeros(gradient.shape[side], gradient.shape[side]) for side in sides]
        state["bases"] = [torch.eye(gradient.shape[side], device=gradient.device) for side in sides]
    count = state["count"] = state["count"] + 1
    if count % 2:
        for side, spread in zip(sides, state["spreads"]):
            rows = gradient.T if side else gradient
            spread.addmm_(rows, rows.T, beta=0.98)
    elif math.isqrt(count) ** 2 == count:
        for index, side in enumerate(sides):
            spread = state["spreads"][index].double()  # in single precision, one of low rank may not converge
            basis = torch.linalg.eigh(spread / spread.trace().add(1e-300))[1].float()
            turn = state["bases"][index].T @ basis
            state["mean"] = _rotated(state["mean"], (side,), [turn])
            state["square"] = _rotated(state["square"], (side,), [turn.square()])
            state["bases"][index] = basis
    return _rotated(gradient, sides, state["bases"])


def _rotated(matrix: Tensor, sides: tuple[int, ...], bases: list[Tensor]) -> Tensor:
    for side, basis in zip(sides, bases):
        matrix = matrix @ basis if side else basis.T @ matrix
    return matrix
