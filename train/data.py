"""Training sets: a folder or zip of people, the Olivetti mosaic, or MNIST's idx files."""

import gzip
import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.bundled import open_matcher
from pyraface.edge.identity.enrolment import skipped, sort_out, unrepeated
from pyraface.edge.identity.matching import Person
from pyraface.edge.identity.shots import people_in, shots_of
from pyraface.edge.media.albums import Item
from pyraface.edge.media.pictures import read_picture
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.preprocess import CROP
from pyraface.edge.vectors import unit
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores

TRAIN, VALIDATION, TEST = range(3)
MOSAIC, TILE = (1140, 942), (57, 47)
LARGEST_CROP = 128  # a set whose pictures all have one size, with no side longer than this, is ready-cropped
TWIN_PEOPLE = 20  # with this many, a twin network trains without some, who then calibrate its threshold as strangers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    names: list[str]
    crops: np.ndarray  # (N, height, width), or with a last axis of 3
    labels: np.ndarray
    split: np.ndarray
    ready_size: tuple[int, int] | None = None  # set where the crops were used as they came
    digits: bool = False

    def part(self, *splits: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.isin(self.split, splits)
        return self.crops[chosen], self.labels[chosen]

    def only(self, people: np.ndarray) -> "Dataset":
        """The same set for some people, given by their labels in rising order."""
        chosen = np.isin(self.labels, people)
        labels, names = np.searchsorted(people, self.labels[chosen]), [self.names[label] for label in people]
        return replace(self, names=names, crops=self.crops[chosen], labels=labels, split=self.split[chosen])

    def digest(self) -> str:
        return hashlib.sha256(self.crops.tobytes() + self.labels.tobytes() + self.split.tobytes()).hexdigest()


def load_dataset(
    path: Path, rotation: int = 0, align: bool = False, trust: bool = False, pretrained: bool = False
) -> Dataset:
    """`rotation` moves the held-out photos along. `align` detects faces even in a ready-cropped set.

    The `pretrained` model's threshold holds only for aligned faces, so a set that cannot calibrate its own is aligned.
    """
    if path.is_dir() and any(path.glob("train-images*ubyte*")):
        return _mnist(path)
    if path.is_file() and path.suffix.lower() != ".zip":
        return from_people(_mosaic(path), rotation, TILE[::-1])
    people = people_in(path, Model(Bundle.open()))
    if not align and (ready := ready_crops(people)):
        size = next(iter(ready.values()))[0].shape[1::-1]
        if len(ready) >= TWIN_PEOPLE or size == (CROP, CROP) or not pretrained:
            return from_people(_without_repeats(ready), rotation, size)
        log.info("aligning these crops: they are of too few people to calibrate a threshold as they are")
    return from_people(aligned_crops(people, trust), rotation)


def from_people(
    people: dict[str, list[np.ndarray]], rotation: int = 0, ready_size: tuple[int, int] | None = None
) -> Dataset:
    """Each person's last tenth tests and the tenth before validates, so neighbouring frames stay on one side."""
    splits = []
    for name, crops in people.items():
        held = max(len(crops) // 10, 1) if len(crops) >= 3 else 0
        splits.append(np.roll([TRAIN] * (len(crops) - 2 * held) + [VALIDATION] * held + [TEST] * held, rotation))
        if not held:
            log.warning("%s has fewer than 3 different, usable photos, so none of them is held out", name)
    if not any(TEST in split for split in splits):
        raise PyrafaceError("nobody has 3 different, usable photos, so nothing can be held out; add photos")
    labels = np.repeat(np.arange(len(people)), [len(crops) for crops in people.values()])
    stacked = np.stack([crop for crops in people.values() for crop in crops])
    return Dataset(list(people), stacked, labels, np.concatenate(splits), ready_size)


def ready_crops(people: dict[str, list[Item]]) -> dict[str, list[np.ndarray]] | None:
    """Each person's pictures as they are, if the set is ready-cropped."""
    crops: dict[str, list[np.ndarray]] = {}
    shape, problems = None, []
    for name, items in people.items():
        for item in items:
            if item.is_video:
                return None
            try:
                picture = item.picture()
            except PyrafaceError as error:
                problems.append(f"{item.source}: {error}")
                continue
            shape = shape or picture.shape
            if picture.shape != shape or max(shape) > LARGEST_CROP:
                return None
            crops.setdefault(name, []).append(picture)
    for problem in problems if crops else ():
        log.warning(problem)
    return crops or None


def aligned_crops(people: dict[str, list[Item]], trust: bool = False) -> dict[str, list[np.ndarray]]:
    """Each person's faces, found, aligned and vetted by the code that enrols them on the device."""
    model = Model(Bundle.open())
    matcher, crops = open_matcher(model), {}
    found = on_all_cores(model, shots_of, (item for items in people.values() for item in items))
    for name, items in people.items():
        shots = [shot for _ in items for shot in next(found)]
        sort_out(name, shots, matcher, trust)
        for source, problem in skipped(shots).items():
            log.warning("%s: %s", source, problem)
        if usable := [shot for shot in shots if not shot.problem]:
            crops[name] = [shot.crops[0] for shot in unrepeated(usable, matcher)]
            matcher.update([Person.of(name, [shot.vectors[0] for shot in usable])])
    return crops


def _without_repeats(people: dict[str, list[np.ndarray]]) -> dict[str, list[np.ndarray]]:
    kept = {}
    for name, crops in people.items():
        small = np.stack([cv2.resize(crop, (24, 24), interpolation=cv2.INTER_AREA).ravel() for crop in crops])
        kept[name] = [crops[i] for i in _different(unit(small - small.mean(1, np.float32, keepdims=True)), 0.9995)]
    return kept


def _different(vectors: np.ndarray, limit: float) -> list[int]:
    """Indices of the unit vectors whose cosine with every one kept before is under `limit`."""
    kept: list[int] = []
    held = np.empty_like(vectors)
    for index, vector in enumerate(vectors):
        if (held[: len(kept)] @ vector).max(initial=0) < limit:
            held[len(kept)] = vector
            kept.append(index)
    return kept


def _mosaic(path: Path) -> dict[str, list[np.ndarray]]:
    try:
        picture = read_picture(path)
    except PyrafaceError as error:
        raise PyrafaceError(f"{path}: {error}") from None
    if picture.shape[:2] != MOSAIC:
        remedy = "give a folder or zip with a subfolder a person"
        raise PyrafaceError(f"{path}: one picture is not a training set, unless it is the Olivetti mosaic; {remedy}")
    tiles = picture[:, : 20 * TILE[1], 0].reshape(20, TILE[0], 20, TILE[1]).swapaxes(1, 2).reshape(40, 10, *TILE)
    return {f"s{number}": list(person) for number, person in enumerate(tiles, 1)}


def _mnist(folder: Path) -> Dataset:
    images, labels = ([_idx(folder, f"{part}-{kind}") for part in ("train", "t10k")] for kind in ("images", "labels"))
    if list(map(len, images)) != list(map(len, labels)):
        raise PyrafaceError(f"{folder}: the idx files have different numbers of images and labels; copy them again")
    held = len(labels[0]) // 12
    split = np.repeat((TRAIN, VALIDATION, TEST), (len(labels[0]) - held, held, len(labels[1])))
    crops = np.pad(np.concatenate(images), ((0, 0), (2, 2), (2, 2)))
    return Dataset(list("0123456789"), crops, np.concatenate(labels).astype(np.int64), split, (32, 32), digits=True)


def _idx(folder: Path, stem: str) -> np.ndarray:
    path = min((file for file in folder.glob(f"{stem}*ubyte*") if file.is_file()), default=folder / stem)
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        shape = np.frombuffer(content, ">u4", content[3], 4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (OSError, EOFError, ValueError, IndexError):
        raise PyrafaceError(f"{path}: missing, truncated or not an idx file; copy all four MNIST files") from None
