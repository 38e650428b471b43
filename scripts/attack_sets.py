"""Webcam footage of people and of held-up pictures, cut into visits. docs/liveness.md names the sources."""

import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyraface.edge.media.albums import list_items
from pyraface.edge.media.pictures import read_picture
from scripts.data import DATA, clips

FITTING = ("Antispoof", "Face-Recognition-Model", "FaceAttendanceSystemProject")
REPORTING = ("Intruders-Detection-Alarm-System", "yolo_model_faceliveness")
LONGEST, SHORTEST, GAP = 3.0, 1.0, 0.5  # seconds
# Model-labelled: the Unix times between which a picture is on paper, and not on a screen.
PRINTS = ((1772811770, 1772811790), (1772811830, 1772811840))


class Still(NamedTuple):
    time: float
    file: Path
    labels: list[str]  # for each face, 1 if it is live


class Recording(NamedTuple):
    camera: str
    shows: str  # live, print or screen
    times: list[float]
    frames: list[np.ndarray]


def _stills(folder: Path) -> list[Still]:
    """A file's name is its Unix time without the point. The same file may stand in several folders."""
    found = {}
    for file in sorted(folder.rglob("[0-9]*.jpg")):
        for labels in (file.with_suffix(".txt"), file.parents[1] / "labels" / f"{file.stem}.txt"):
            if file.stem.isdigit() and labels.exists() and (lines := labels.read_text().splitlines()):
                found[file.stem] = Still(float(f"{file.stem[:10]}.{file.stem[10:]}"), file, [n[0] for n in lines])
    return sorted(found.values())


def _webcam(camera: str) -> Iterator[Recording]:
    """Visits of one to three seconds. Those that often show a second face are left out: all get the first's label."""
    stills = _stills(Path(os.environ["PYRAFACE_SETS"], "attacks", camera))
    runs = np.cumsum(np.diff([still.time for still in stills], prepend=0) > GAP)
    for (_, label), pairs in groupby(zip(runs, stills), lambda pair: (pair[0], pair[1].labels[0])):
        run = [still for _, still in pairs]
        for _, part in groupby(run, lambda still: (still.time - run[0].time) // LONGEST):  # noqa: B023
            visit = list(part)
            if visit[-1].time - visit[0].time >= SHORTEST and np.mean([len(s.labels) > 1 for s in visit]) < 0.2:
                printed = any(start <= visit[0].time <= end for start, end in PRINTS)
                shows = "live" if label == "1" else "print" if printed else "screen"
                yield Recording(camera, shows, [s.time for s in visit], [read_picture(s.file) for s in visit])


def _played(camera: str, frames: list[np.ndarray], rate: float) -> Recording:
    return Recording(camera, "live", [number / rate for number in range(len(frames))], frames)


def webcams(reporting: bool) -> Iterator[Recording]:
    for camera in REPORTING if reporting else FITTING:
        yield from _webcam(camera)


def other_cameras(reporting: bool) -> Iterator[Recording]:
    """Live people only. Pointing'04's are stills of a head that turns in steps, played in order."""
    if reporting:
        doorway = sorted(Path(os.environ["PYRAFACE_SETS"], "chokepoint").glob("*.jpg"))
        yield _played("ChokePoint", list(map(read_picture, doorway)), 30)
        return
    yield from (_played("clips", clip[:90], 30) for own in clips().values() for clip in own)
    for _, sitting in groupby(list_items(DATA / "pointing04.zip"), lambda item: (item.parts[-2], item.parts[-1][:7])):
        yield _played("Pointing'04", [item.picture() for item in sitting], 7)
