"""Where Pyraface keeps its files, and how it writes them so that a crash leaves the old one whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

BUILTIN_MODEL = Path(__file__).with_name("builtin.pyraface")


def data_folder() -> Path:
    """The user's data folder, which `PYRAFACE_HOME` overrides."""
    return Path(os.environ.get("PYRAFACE_HOME") or platformdirs.user_data_dir("pyraface"))


def default_gallery() -> Path:
    return data_folder() / "gallery.db"


def default_visit_log() -> Path:
    return data_folder() / "visits.db"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file, readable by its owner alone, that takes the place of `path` once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(prefix=f".{path.name}.", suffix=".part", dir=path.parent)
    os.close(handle)
    scratch = Path(name)
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
