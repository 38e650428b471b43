"""A folder of 12-megapixel JPEGs through the commands, against a process in which OpenCV only decodes them."""

import sys
from pathlib import Path

import cv2
import numpy as np

from scripts.data import clips
from scripts.processes import BIN, cpu_seconds

ROUNDS = 3
DECODE = """
import sys, pathlib, cv2
cv2.setNumThreads(1)
for path in pathlib.Path(sys.argv[1]).glob("*/*"):
    picture = cv2.imread(str(path))
"""


def album(folder: Path, each: int) -> Path:
    """Frames of the clips, enlarged, with enough grain to make files of 2 MB."""
    if not folder.exists():
        noise = np.random.default_rng(0).integers(0, 8, (3000, 4000, 3), np.uint8)
        for name, own in clips().items():
            (folder / name).mkdir(parents=True)
            for number, frame in enumerate(own[0][: 6 * each : 6]):
                cv2.imwrite(str(folder / name / f"{number}.jpg"), cv2.add(cv2.resize(frame, (4000, 3000)), noise))
    return folder


def photos(cache: Path) -> None:
    """A process's start is taken off, by timing a few photos too."""
    few, many = album(cache / "few photos", 1), album(cache / "many photos", 5)
    count, memory = len(list(many.glob("*/*"))) - len(list(few.glob("*/*"))), ("--gallery", ":memory:")
    commands = {
        "OpenCV": (sys.executable, "-c", DECODE),
        "identify": (BIN / "pyraface", "identify", *memory),
        "identify --min-face 64": (BIN / "pyraface", "identify", "--min-face", 64, *memory),
        "enroll": (BIN / "pyraface", "enroll", *memory),
    }
    rounds = [
        [cpu_seconds(*command, many)[0] - cpu_seconds(*command, few)[0] for command in commands.values()]
        for _ in range(ROUNDS)
    ]
    theirs, *ours = 1000 * np.median(rounds, axis=0) / count
    print(f"{'CPU ms a 12-megapixel JPEG':52}{'pyraface':>9}{'OpenCV':>9}{'ratio':>7}")
    for title, spent in zip(list(commands)[1:], ours):
        print(f"{title:52}{spent:9.1f}{theirs:9.1f}{spent / theirs:7.2f}", flush=True)
