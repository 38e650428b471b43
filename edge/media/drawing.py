"""Results drawn on a photo, and saved."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from pyraface.edge.media.overlay import annotate
from pyraface.edge.media.pictures import Picture, as_bgr, encode_picture
from pyraface.edge.results import Face


def draw(picture: Picture, faces: Iterable[Face]) -> np.ndarray:
    """A BGR copy of the picture with each face's box and name.

    >>> cv2.imwrite("named.jpg", draw("door.jpg", recognizer.identify("door.jpg")))
    """
    return annotate(as_bgr(picture), faces)


def save_drawn(picture: Picture, faces: Iterable[Face], folder: Path, stem: str) -> Path:
    """As a new JPEG, with a number after the stem if the name is taken."""
    jpeg, numbers = encode_picture(draw(picture, faces)), count(1)
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        path = folder / (f"{stem}.jpg" if (number := next(numbers)) == 1 else f"{stem}-{number}.jpg")
        with suppress(FileExistsError), open(path, "xb", opener=lambda name, mode: os.open(name, mode, 0o600)) as file:
            file.write(jpeg)
            return path
