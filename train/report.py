"""A run's picture: its curves, how each person fared, and the held-out photos that it got wrong."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
from matplotlib.figure import Figure

from pyraface.edge.files import replacing
from pyraface.edge.media.overlay import label, label_picture

SHOWN = 10
COLUMNS, ROWS, LINE = 2, 20, 27  # of people; the pixels of one line


class Result(TypedDict):
    name: str
    photos: int  # held out for the test
    right: int
    taken_for: dict[str, int]


def by_person(names: Sequence[str], truth: np.ndarray, guesses: np.ndarray) -> list[Result]:
    """Those who fared worst first."""
    results = []
    for number, name in enumerate(names):
        own = guesses[truth == number]
        others = Counter(names[guess] for guess in own if guess != number)
        results.append(Result(name=name, photos=len(own), right=len(own) - others.total(), taken_for=dict(others)))
    return sorted(results, key=lambda result: result["right"] / result["photos"] if result["photos"] else 1)


def _table(people: Sequence[Result]) -> np.ndarray:
    """Drawn as the overlay's labels are, which find a font for any script."""
    shown, width = people[: COLUMNS * ROWS], 600
    rows = -(-len(shown) // COLUMNS)
    table = np.full((rows * LINE, COLUMNS * width, 3), 255, np.uint8)
    for index, result in enumerate(shown):
        others = f", taken for {', '.join(result['taken_for'])}" if result["taken_for"] else ""
        text = f"{result['name']}: {result['right']} of {result['photos']} right{others}"
        strip, (column, row) = (
            label(text, 18, (170, 50, 40) if others else (90, 90, 90))[:, :width],
            divmod(index, rows),
        )
        table[row * LINE :, column * width :][: len(strip), : strip.shape[1]] = strip
    return table


def draw_report(
    path: Path,
    history: dict[str, list[list[float]]],
    title: str,
    mistakes: list[tuple[np.ndarray, str, str]],
    people: Sequence[Result] = (),
) -> None:
    """`mistakes` are a crop, who it is, and whom it was taken for."""
    table = _table(people)
    heights = 4, 2 if mistakes else 0.001, len(table) / 110 + 0.4 if people else 0.001
    figure = Figure(figsize=(11, sum(heights)), layout="constrained")
    figure.suptitle(title)
    grid = figure.add_gridspec(3, SHOWN, height_ratios=heights)
    for column, measure in ((1, "training loss"), (2, "validation error")):
        axes = figure.add_subplot(
            grid[0, (column - 1) * SHOWN // 2 : column * SHOWN // 2], xlabel="step", ylabel=measure
        )
        start = 0.0
        for phase, rows in history.items():
            curve = np.array(rows)
            if curve.shape[1] > column:
                axes.plot(start + curve[:, 0], curve[:, column], marker=".", markersize=3, label=phase)
            start += curve[-1, 0]
        if axes.lines:
            axes.legend(fontsize="small")
    for index, (crop, truth, guess) in enumerate(mistakes[:SHOWN]):
        axes = figure.add_subplot(grid[1, index])
        axes.imshow(label_picture(crop, [truth, f"as {guess}"])[..., ::-1])
        axes.axis("off")
    if people:
        axes = figure.add_subplot(grid[2, :], title=f"by person, the worst first ({len(people)} in metrics.json)")
        axes.imshow(table)
        axes.axis("off")
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)
