"""A run's picture: its curves, and the held-out photos that it got wrong."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pyraface.edge.files import replacing
from pyraface.edge.media.overlay import label_picture

SHOWN = 10


def draw_report(
    path: Path, history: dict[str, list[list[float]]], title: str, mistakes: list[tuple[np.ndarray, str, str]]
) -> None:
    """`mistakes` are a crop, who it is, and whom it was taken for."""
    figure = Figure(figsize=(11, 6 if mistakes else 4), layout="constrained")
    figure.suptitle(title)
    grid = figure.add_gridspec(2, SHOWN, height_ratios=(2, 1 if mistakes else 0.001))
    for column, label in ((1, "training loss"), (2, "validation error")):
        axes = figure.add_subplot(grid[0, (column - 1) * SHOWN // 2 : column * SHOWN // 2], xlabel="step", ylabel=label)
        start = 0.0
        for phase, rows in history.items():
            table = np.array(rows)
            if table.shape[1] > column:
                axes.plot(start + table[:, 0], table[:, column], marker=".", markersize=3, label=phase)
            start += table[-1, 0]
        if axes.lines:
            axes.legend(fontsize="small")
    for index, (crop, truth, guess) in enumerate(mistakes[:SHOWN]):
        axes = figure.add_subplot(grid[1, index])
        axes.imshow(label_picture(crop, [truth, f"as {guess}"])[..., ::-1])
        axes.axis("off")
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)
