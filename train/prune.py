"""Narrow a gated pyramid's hidden layers, wherever that costs least accuracy for the time that it saves.

A channel is dropped as in Optimal Brain Surgeon (Hassibi and Stork, 1993): the layer that read it makes up for it from
the channels that are left, so one that others can predict costs next to nothing.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyraface.train.gated import GatedPyramid

GROUP = 16  # channels dropped at once: int8 kernels work on as many
OTHER_WORK = 60  # for each cell of a hidden channel, the depthwise layer and the activations, as multiplications


class Narrowed(NamedTuple):
    error: float  # that this step adds to the face's vector
    kept: Tensor
    weight: Tensor
    bias: Tensor


def pruned(model: GatedPyramid, batches: Iterable[Tensor], share: float) -> GatedPyramid:
    """A copy whose hidden layers take this share of their work."""
    bodies = [next(level.children()) if index else level for index, level in enumerate(model.levels)]
    layers = [[layer for layer in body.children() if isinstance(layer, nn.Conv2d)] for body in bodies]
    moments = _moments(model, [own[-1] for own in layers], batches)
    steps = [list(_narrowings(own[-1], *moment[1:])) for own, moment in zip(layers, moments)]
    costs = [_work_a_channel(own) * moment[0] for own, moment in zip(layers, moments)]
    taken = [0] * len(steps)

    def work() -> float:
        return sum(cost * len(own[step].kept) for cost, own, step in zip(costs, steps, taken))

    allowed = share * work()
    while work() > allowed and (left := [n for n, own in enumerate(steps) if taken[n] + 1 < len(own)]):
        taken[min(left, key=lambda n: steps[n][taken[n] + 1].error / costs[n])] += 1
    chosen = [own[step] for own, step in zip(steps, taken)]
    state, paths = model.state_dict(), {layer: path for path, layer in model.named_modules()}
    for (*makers, reader), (_, kept, weight, bias) in zip(layers, chosen):
        for key in (f"{paths[maker]}.{kind}" for maker in makers for kind in ("weight", "bias")):
            state[key] = state[key][kept]
        state |= {f"{paths[reader]}.weight": weight[:, kept, None, None], f"{paths[reader]}.bias": bias}
    narrow = GatedPyramid(replace(model.config, hidden=tuple(len(step.kept) for step in chosen)))
    narrow.load_state_dict(state)
    return narrow


def _work_a_channel(layers: list[nn.Conv2d]) -> float:
    """For each cell that the level gives out. One that halves the map widens four times as many."""
    widen, *between, narrow = layers
    cells = between[0].stride[0] ** 2 if between else 1
    return cells * (widen.weight[0].numel() + OTHER_WORK / 2) + OTHER_WORK / 2 + narrow.out_channels


def _moments(
    model: GatedPyramid, readers: list[nn.Conv2d], batches: Iterable[Tensor]
) -> list[tuple[int, Tensor, Tensor, Tensor]]:
    """For each layer: its cells, its inputs' mean and covariance, and how errors in its output reach the vector."""
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    hooks = [reader.register_forward_hook(lambda layer, x, y: seen.update({layer: (x[0], y)})) for reader in readers]
    sums: list[list[Tensor]] = [[] for _ in readers]
    seeded = torch.Generator().manual_seed(0)  # a run that resumes must narrow the same way
    for x in batches:
        direction = functional.normalize(model.vector(model.maps(x)[-1]))
        along = torch.randn(direction.shape, generator=seeded).to(direction)
        slopes = torch.autograd.grad((direction * along).sum(), [seen[reader][1] for reader in readers])
        for index, (reader, slope) in enumerate(zip(readers, slopes)):
            inputs, slope = (part.detach().movedim(1, -1).flatten(0, 2) for part in (seen[reader][0], slope))
            inputs = functional.pad(inputs, (0, 1), value=1).double()
            parts = [inputs.T @ inputs, (slope.T @ slope).double()]
            sums[index] = [a + b for a, b in zip(sums[index], parts)] or parts
    for hook in hooks:
        hook.remove()
    moments = []
    for reader, (products, sensitivity) in zip(readers, sums):
        mean = products[-1, :-1] / products[-1, -1]
        covariance = products[:-1, :-1] / products[-1, -1] - mean.outer(mean)
        moments.append((seen[reader][1][0, 0].numel(), mean, covariance, sensitivity))
    return moments


def _narrowings(reader: nn.Conv2d, mean: Tensor, covariance: Tensor, sensitivity: Tensor) -> Iterator[Narrowed]:
    """The layer as it is, and then with ever fewer inputs."""
    weight = reader.weight.detach().flatten(1).double()
    centre = reader.get_parameter("bias").detach() + weight @ mean
    inverse = torch.linalg.inv(covariance + torch.diag(1e-4 * covariance.diagonal() + 1e-9))
    kept, error = torch.ones(len(mean), dtype=torch.bool, device=mean.device), 0.0
    for count in range(len(mean), GROUP - 1, -1):
        if count % GROUP == 0:
            yield Narrowed(error, kept.nonzero()[:, 0], weight.float(), (centre - weight @ mean).float())
            error = 0.0
        errors = torch.where(kept, (weight * (sensitivity @ weight)).sum(0) / inverse.diagonal(), torch.inf)
        drop = int(errors.argmin())
        error, kept[drop], shares = error + float(errors[drop]), False, inverse[drop] / inverse[drop, drop]
        weight, inverse = weight - weight[:, drop].outer(shares), inverse - inverse[drop].outer(shares)
