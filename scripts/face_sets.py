"""Labelled faces, as a bundle's own detector cuts them. Half of each set's people fit, and the others report."""

import os
import pickle
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pyraface.edge.evaluation.samples import Sample, sample_of
from pyraface.edge.media.albums import Item, list_items
from pyraface.edge.vision.cutouts import Cutout, central
from pyraface.edge.vision.model import Model
from scripts.conditions import under
from scripts.data import DATA, ROOT

CACHE = Path(os.environ.get("PYRAFACE_CACHE") or ROOT / "runs" / "crops")
FAMILY_PHOTOS = 8  # of each member
ENROLLED = 4
REPORTING = not os.environ.get("PYRAFACE_FITTING")  # set it while choosing anything, to leave the other half unseen

Made = TypeVar("Made")


@dataclass(frozen=True)
class Photo:
    person: str
    file: str
    face: Cutout | None


def _items(name: str) -> Iterator[tuple[str, Item]]:
    """Each photo after its person. The larger sets are folders in `PYRAFACE_SETS`."""
    if (DATA / f"{name}.zip").exists():
        yield from ((item.parts[-2], item) for item in list_items(DATA / f"{name}.zip"))
        return
    taken: dict[str, int] = {}
    for item in list_items(Path(os.environ["PYRAFACE_SETS"], name)):
        if name == "cfp" and item.parts[-2] == "frontal":
            yield item.parts[-3], item
        elif name == "mfr2":
            yield item.parts[-2], item
        elif name == "families" and item.parts[-2].startswith("MID") and int(item.parts[-3][1:]) % 2 == 0:
            person = "/".join(item.parts[-3:-1])
            taken[person] = taken.get(person, 0) + 1
            if taken[person] <= FAMILY_PHOTOS:
                yield person, item


def reports(person: str) -> bool:
    """Whether someone, with all their family, is in the half that is only ever reported on."""
    return zlib.crc32(person.partition("/")[0].encode()) // 8 % 2 == 1


def cached(name: str, make: Callable[[], Made]) -> Made:
    if not (file := CACHE / f"{name}.pickle").exists():
        made = make()
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(made))
    return pickle.loads(file.read_bytes())


def _detector_of(model: Model) -> str:
    checksums = model.bundle.manifest.checksums
    return f"{zlib.crc32(str([v for key, v in checksums.items() if key.startswith(('refiner', 'yunet'))]).encode()):x}"


def networks_of(model: Model) -> str:
    manifest = model.bundle.manifest
    return f"{zlib.crc32(model.bundle.read(model.file)):x}-{manifest.embedder}{manifest.least_quality or ''}"


def photos_of(model: Model, name: str, report: bool | None, condition: str | None = None) -> list[Photo]:
    """One half of a set, or with None, all of it."""

    def cut() -> Iterator[Photo]:
        items = [(person, item) for person, item in _items(name) if report in (None, reports(person))]
        clean = photos_of(model, name, report) if condition else []
        for number, (person, item) in enumerate(items):
            picture, path = item.picture(), "/".join(item.parts)
            if condition and (found := clean[number].face):
                picture = under(condition, picture, found.detection, path)
            yield Photo(person, path, None if condition and not found else central(model.find(picture), picture))

    return cached(f"{name}-{report}-{condition}-{_detector_of(model)}", lambda: list(cut()))


def samples_of(model: Model, name: str, report: bool | None, condition: str | None = None) -> dict[str, list[Sample]]:
    """Each person's photos, of which the first few are ready to be enrolled."""

    def embedded() -> dict[str, list[Sample]]:
        people: dict[str, list[Sample]] = {}
        for photo in photos_of(model, name, report, condition):
            own = people.setdefault(photo.person, [])
            own.append(sample_of(model, photo.face, steady=report is None or len(own) < ENROLLED))
        return people

    return cached(f"{name}-{report}-{condition}-{_detector_of(model)}-{networks_of(model)}", embedded)
