"""Folders and zips as people really keep them, listed without unpacking anything to disk."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.file_names import name_in_file
from pyraface.edge.media.pictures import is_picture, open_picture
from pyraface.edge.media.rasters import Raster
from pyraface.edge.names import clean_name, name_key
from pyraface.edge.urls import is_address, shown

MAX_UNPACKED = 64 * 2**30
MAX_PACKED_PICTURE = 512 * 2**20
VIDEOS = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mts", ".h264", ".3gp", ".mpg", ".wmv", ".mjpeg", ".mjpg"}
PHOTOS = {".jpg", ".jpeg", ".png", ".webp", ".heic", ".gif", ".bmp", ".tif", ".tiff", ".pgm", ".avif"}
LAYOUTS = "give each person a subfolder, such as Ann/1.jpg, or enrol one person with --name"
_SIDECARS = {".db", ".ini", ".txt", ".csv", ".json", ".xml", ".xmp", ".aae", ".md", ".pdf", ".url", ".lnk"}
_SYSTEM = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "Icon\r"}


@dataclass(frozen=True)
class Item:
    """One photo or video, on disk or inside a zip."""

    source: str  # how messages name it; its path, when it is on disk
    parts: tuple[str, ...]  # its folders and name, below what was listed
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None
    problem: str | None = None

    @cached_property
    def is_video(self) -> bool:
        """By its content, unless it has a usual extension."""
        if self.problem or (suffix := Path(self.source).suffix.lower()) in PHOTOS | VIDEOS:
            return not self.problem and suffix in VIDEOS
        from pyraface.edge.media.containers import holds_video

        with suppress(PyrafaceError), self.open() as file:
            return not is_picture(file) and holds_video(file)
        return False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.problem:
            raise PyrafaceError(self.problem)
        if self.member is None:
            try:
                file = Path(self.source).open("rb")  # noqa: SIM115
            except OSError as error:
                raise PyrafaceError(str(error.strerror)) from None
            with file:
                yield file
            return
        archive, entry = self.member
        try:
            with archive.open(entry) as packed:
                yield packed
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise PyrafaceError(f"cannot be unpacked ({error}); unzip it and give the folder") from None

    def picture(self) -> np.ndarray:
        return self.raster().whole()

    def raster(self) -> Raster:
        if self.member and self.member[1].file_size > MAX_PACKED_PICTURE:
            raise PyrafaceError(f"unpacks to more than the limit of {MAX_PACKED_PICTURE >> 20} MB for a picture")
        with self.open() as file:
            return open_picture(file)

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A path that a video decoder can open."""
        if self.member is None:
            yield self.source
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "video" + Path(self.source).suffix)
            with self.open() as packed, path.open("wb") as copy:
                shutil.copyfileobj(packed, copy)
            yield str(path)


def list_items(path: str | Path) -> list[Item]:
    """Every photo and video in a folder or zip, or the one file given, in natural order."""
    if is_address(str(path)):
        raise PyrafaceError(
            f"{shown(str(path))}: is not a file; save the picture first, or watch it with `edge-run --source`"
        )
    path = Path(path)
    if path.is_dir():
        found = _in_folder(path)
    elif not path.exists():
        raise PyrafaceError(f"{path}: no such file or folder; check the path")
    elif path.suffix.lower() == ".zip":
        found = _in_zip(path)
    else:
        return [Item(str(path), (path.name,))]
    wanted = (i for i in found if not any(map(_hidden, i.parts)) and Path(i.source).suffix.lower() not in _SIDECARS)
    return sorted(wanted, key=lambda item: [_natural(part) for part in item.parts])


def gather(paths: Iterable[str]) -> Iterator[Item]:
    """The items under several paths. A path that gives none becomes an item that fails, so that the rest go on."""
    for path in paths:
        try:
            yield from list_items(path) or [Item(path, (), problem="holds no photos")]
        except PyrafaceError as error:
            name = shown(path) if is_address(path) else str(Path(path))
            yield Item(shown(path), (), problem=str(error).removeprefix(f"{name}: "))


def list_people(path: str | Path) -> tuple[dict[str, list[Item]], list[str]]:
    """Each person's items from a folder or zip, and notes on how names were read and what was passed over.

    Each subfolder is a person. Where there is none, each file is named for its person.
    """
    items = list_items(path)
    if all(len(item.parts) == 1 for item in items):
        return _by_file_name(items, path)
    depth = _wrapping_depth(items, Path(path))
    people: dict[str, list[Item]] = {}
    spelling: dict[str, str] = {}
    notes = []
    for item in items:
        if len(item.parts) < depth + 2:
            notes.append(f"{item.source}: not in a person's folder, skipped")
            continue
        try:
            name = spelling.setdefault(name_key(item.parts[depth]), clean_name(item.parts[depth]))
        except PyrafaceError as error:
            notes.append(f"{item.source}: {error}")
            continue
        people.setdefault(name, []).append(item)
    if not people:
        raise PyrafaceError(f"{path}: no subfolder has a usable name; rename each for its person")
    if len(people) == 1 and (other := _other_people(*next(iter(people.items())))):
        raise unclear(path, next(iter(people)), other)
    if Path(path).is_dir():
        parent = Path(path, *next(iter(people.values()))[0].parts[:depth])
        used = {item.parts[depth] for item in items if len(item.parts) > depth}
        empty = (folder for folder in parent.iterdir() if folder.is_dir() and folder.name not in used)
        notes += [f"{folder}: holds no photos, skipped" for folder in empty if not _hidden(folder.name)]
    return people, notes


def _by_file_name(items: list[Item], path: str | Path) -> tuple[dict[str, list[Item]], list[str]]:
    people: dict[str, list[Item]] = {}
    spelling: dict[str, str] = {}
    notes = []
    for item in items:
        try:
            name = name_in_file(item.parts[0])
            people.setdefault(spelling.setdefault(name_key(name), name), []).append(item)
        except PyrafaceError as error:
            notes.append(f"{item.source}: {error}; skipped")
    if not people:
        raise PyrafaceError(f"{path}: no subfolder holds photos, and no file is named for a person; {LAYOUTS}")
    (name, own), *others = people.items()
    if not others and len(own) > 1 and all(re.search(r"\d", Path(item.source).stem) for item in own):
        first, second = (item.parts[0] for item in own[:2])
        raise PyrafaceError(f"{path}: {first} and {second} may both show {name!r}, or two numbered people; {LAYOUTS}")
    notes += [f"{name}: named by {', '.join(item.parts[0] for item in own)}" for name, own in people.items()]
    return people, notes


def _other_people(folder: str, items: list[Item]) -> str | None:
    """One of the names, if the files in this only folder are all named as several other people would be."""
    with suppress(PyrafaceError):
        names = sorted({name_in_file(item.parts[-1]) for item in items})
        if len(names) > 1 and not any(name[0].islower() or name_key(folder) in name_key(name) for name in names):
            return names[0]
    return None


def unclear(path: str | Path, outer: str, inner: str) -> PyrafaceError:
    """`inner` may be a person's name or an album's. `outer` is the folder above it, or the file that gave it."""
    if Path(outer).suffix.lower() in PHOTOS | VIDEOS:
        return PyrafaceError(f"{path}: the files seem to show one person, so {inner!r} may be no name; {LAYOUTS}")
    remedy = f"for a person use --name {outer}, and for a folder of people give that folder itself"
    return PyrafaceError(f"{path}: {outer!r} may be a person with albums, or hold people such as {inner!r}; {remedy}")


def _wrapping_depth(items: list[Item], path: Path) -> int:
    """How many folders only wrap the people. Each is alone at its depth, and at last one holds several folders."""
    chain: list[str] = []
    while len(folders := {item.parts[len(chain)] for item in items if len(item.parts) > len(chain) + 1}) == 1:
        chain += folders
    if folders or not chain:
        return len(chain)
    depth = int(len(chain) > 1 and (path.is_file() or chain[0] == path.name))  # zipping a folder wraps it once
    if len(chain) > depth + 1 and not any(len(item.parts) == depth + 2 for item in items):
        raise unclear(path, chain[depth], chain[depth + 1])
    return depth


def _in_folder(root: Path) -> Iterator[Item]:
    errors: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=errors.append, followlinks=True):
        here = Path(folder)
        above = {parent.resolve() for parent in (here, *here.parents)}
        folders[:] = [name for name in folders if not _hidden(name) and (here / name).resolve() not in above]
        for name in names:
            yield Item(str(here / name), (*here.relative_to(root).parts, name))
    for error in errors:
        yield Item(error.filename, (*Path(error.filename).relative_to(root).parts, "*"), problem=error.strerror)


def _in_zip(path: Path) -> Iterator[Item]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise PyrafaceError(f"{path}: truncated, or not a zip; copy it again") from None
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
        raise PyrafaceError(f"{path}: unpacks to more than the limit of {MAX_UNPACKED >> 30} GB; give a folder")
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")
        if not entry.flag_bits & 0x800:  # macOS and Info-ZIP write UTF-8 names without setting the flag that says so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if not name.endswith("/"):
            yield Item(f"{path}/{name}", PurePosixPath(name.lstrip("/")).parts, (archive, entry))


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM


def _natural(text: str) -> list[str | int]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", text))]
