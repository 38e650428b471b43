"""Where Pyraface keeps its files, and how it writes them so that a crash leaves the old one whole."""

import errno
import glob
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

BUILTIN_MODEL = Path(__file__).with_name("builtin.pyraface")
STRANGER_FILES = "pyraface-stranger-*.jpg"  # in the folder of --keep-strangers


def data_folder() -> Path:
    """The user's data folder, which `PYRAFACE_HOME` overrides."""
    return Path(os.environ.get("PYRAFACE_HOME") or platformdirs.user_data_dir("pyraface"))


def default_gallery() -> Path:
    return data_folder() / "gallery.db"


def default_visit_log() -> Path:
    """Where 0.1.0 kept visits, and where those of a read-only gallery go."""
    return data_folder() / "visits.db"


@contextmanager
def unless_full() -> Iterator[None]:
    """For making a place to write at the start. A full disk is left for the first write to report."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise


def remember_run(folder: Path) -> None:
    write_whole(data_folder() / "latest-run", bytes(folder.resolve()))


def latest_run() -> Path | None:
    pointer = data_folder() / "latest-run"
    return Path(os.fsdecode(pointer.read_bytes())) if pointer.exists() else None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file, readable by its owner alone, that takes the place of `path` once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for stale in path.parent.glob(f".{glob.escape(path.name)}.*.part"):  # left by a kill
        with suppress(OSError):
            if stale.stat().st_mtime < time.time() - 600:
                stale.unlink()
    try:
        handle, name = tempfile.mkstemp(prefix=f".{path.name}.", suffix=".part", dir=path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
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


def write_together(folder: Path, files: dict[str, bytes]) -> None:
    """Replace several files, all or none. One rename commits them; a reader first calls `settle`."""
    settle(folder)
    draft = folder / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    for name, content in files.items():
        write_whole(draft / name, content)
    draft.rename(folder / ".committed")
    settle(folder)


def settle(folder: Path) -> None:
    if (committed := folder / ".committed").is_dir():
        for file in list(committed.iterdir()):
            file.replace(folder / file.name)
        committed.rmdir()
