"""Batch augmentation in PyTorch. It runs on the training device, so a GPU never waits for a loader."""

import torch
from torch import Tensor
from torch.nn import functional


def augment(x: Tensor, faces: bool = True) -> Tensor:
    """Random pose for (N, C, H, W) pictures; for faces, also mirroring, light and a covered patch."""
    count, _, height, width = x.shape
    random = (torch.rand(12, count) * 2 - 1).to(x.device)
    angle, zoom, stretch, shear = random[0] * 0.17, (random[1] * 0.1).exp(), (random[2] * 0.06).exp(), random[3] * 0.08
    mirror = random[4].sign() if faces else 1
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    across = torch.stack([cos * stretch * mirror, (shear - sin) * height / width, random[5] * 0.12], 1)
    down = torch.stack([sin * mirror * width / height, cos / stretch, random[6] * 0.1], 1)
    grid = functional.affine_grid(torch.stack([across, down], 1), list(x.shape), align_corners=False)
    x = functional.grid_sample(x, grid, padding_mode="border", align_corners=False)
    if faces:
        gain, lift, side, column, row = random[7:, :, None, None, None]
        columns = torch.linspace(-1, 1, width, device=x.device)
        rows = torch.linspace(-1, 1, height, device=x.device)[:, None]
        x = x * (1 + 0.15 * gain + 0.15 * side * columns) + 0.04 * lift
        covered = ((columns - 1.6 * column).abs() < 0.3) & ((rows - 1.6 * row).abs() < 0.25)
        x = torch.where(covered, x.mean((1, 2, 3), keepdim=True), x)
    return x.contiguous(memory_format=torch.channels_last)
