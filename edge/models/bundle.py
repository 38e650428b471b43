"""The bundle: one zip with a manifest, the networks as plain files, and a few arrays. See docs/formats.md."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import BUILTIN_MODEL, replacing
from pyraface.edge.models.preprocess import Preprocess

FORMAT, OLDEST = 3, 2
MANIFEST = "manifest.json"
MAX_UNPACKED = 2**30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError, AttributeError)


@dataclass
class Manifest:
    network: str  # lenet, pcnn, or the name of a packed embedder
    preprocess: Preprocess
    embedder: str  # changes whenever the vectors do
    detector: str = "cascade"  # or yunet
    detector_threshold: float = 0.5
    calibration: dict[str, Any] | None = None
    closed_set: bool = False  # every face gets the nearest name
    least_quality: float | None = None  # at which a face is usable; none where the embedder has no quality output
    people: list[dict[str, Any]] = field(default_factory=list)  # name and template, for each row of people.npy
    accuracy: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)


class Bundle:
    """A manifest and its files. `Bundle.open` reads each file only when it is asked for, and checks it then."""

    def __init__(self, manifest: Manifest, files: dict[str, bytes] | None = None, path: Path | None = None) -> None:
        self.manifest, self.path = manifest, path
        self._files = files or {}

    @classmethod
    def open(cls, path: str | Path | None = None) -> "Bundle":
        """Open a bundle, or the built-in one. A user's bundle is checked whole, so that damage shows at once."""
        file = BUILTIN_MODEL if path is None else Path(path)
        if not file.is_file():
            raise PyrafaceError(f"{file}: no such bundle; `pyraface export --int8 --out FILE` writes one from a run")
        if file.suffix.lower() in (".tflite", ".onnx") and not zipfile.is_zipfile(file):
            remedy = "`pyraface export --int8 --out FILE.pyraface` writes one"
            raise PyrafaceError(
                f"{file}: is one network; a bundle is needed, with its detector and calibration. {remedy}"
            )
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
                    raise PyrafaceError(f"{file}: unpacks to more than the limit of {MAX_UNPACKED >> 30} GB")
                fields = json.loads(archive.read(MANIFEST))
            if fields["format"] > FORMAT:
                raise PyrafaceError(f"{file}: has format {fields['format']}, newer than {FORMAT}; upgrade Pyraface")
            if fields["format"] < OLDEST:
                raise PyrafaceError(f"{file}: was written before the first release; export its run again")
            if fields.pop("seal") != _seal(fields):
                raise _damaged(file, "its manifest was altered")
            if fields.pop("format") == 2:
                fields["calibration"] = fields.pop("thresholds")
                fields["closed_set"] = fields["calibration"] is None
                for person in fields["people"]:
                    person |= {"weight": person["photos"], "closeness": person.pop("sameness")}
            bundle = cls(Manifest(**{**fields, "preprocess": Preprocess.from_json(fields["preprocess"])}), path=file)
        except PyrafaceError:
            raise
        except (*_DAMAGE, OSError) as error:
            raise _damaged(file, error) from None
        if path is not None:
            for name in bundle.names:
                bundle.read(name)
        return bundle

    @property
    def names(self) -> list[str]:
        return sorted({*self._files, *self.manifest.checksums})

    def read(self, name: str) -> bytes:
        if name in self._files or self.path is None:
            return self._files[name]
        try:
            with zipfile.ZipFile(self.path) as archive:
                content = archive.read(name)
        except (*_DAMAGE, OSError) as error:
            raise _damaged(self.path, error) from None
        if hashlib.sha256(content).hexdigest() != self.manifest.checksums[name]:
            raise _damaged(self.path, f"{name} does not match its checksum")
        return content

    def array(self, name: str) -> np.ndarray | None:
        return np.load(io.BytesIO(self.read(f"{name}.npy"))).astype(np.float32) if f"{name}.npy" in self.names else None

    def add(self, name: str, content: bytes) -> None:
        self._files[name] = content

    def discard(self, name: str) -> None:
        self._files.pop(name, None)

    def add_array(self, name: str, array: np.ndarray) -> None:
        content = io.BytesIO()
        np.save(content, array)
        self.add(f"{name}.npy", content.getvalue())

    def save(self, path: Path) -> None:
        files = {name: self.read(name) for name in self.names}
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        fields = {"format": FORMAT, **asdict(self.manifest), "checksums": checksums}
        manifest = json.dumps({**fields, "seal": _seal(fields)}, indent=1).encode()
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in {MANIFEST: manifest, **files}.items():
                archive.writestr(zipfile.ZipInfo(name), content)  # stored: weights hardly shrink, and load faster


def _seal(fields: dict[str, Any]) -> str:
    """A checksum of the manifest. It shows damage and hand edits; it is not a signature."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _damaged(path: Path, cause: object) -> PyrafaceError:
    return PyrafaceError(f"{path}: truncated, altered or not a Pyraface bundle ({cause}); copy or export it again")
