"""Notes, in the data folder, of where `edge-run` has put something about a gallery's people.

They let a later rename or removal reach it. They are kept outside the gallery so that they outlast a restored backup,
can be made for a read-only gallery, and keep a broker's password out of a file that gets copied about.
"""

import hashlib
import json
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pyraface.edge.files import data_folder, default_visit_log, write_whole

Kind = Literal["history", "log", "strangers", "broker"]  # history: where `--log` without a file keeps visits

log = logging.getLogger(__name__)


def remember(gallery: Path, kind: Kind, place: str | Path, **details: str | None) -> None:
    """A later note of the same place takes the earlier one's."""
    if str(gallery) == ":memory:":
        return
    note = {"gallery": str(gallery.resolve()), "place": str(place.resolve() if isinstance(place, Path) else place)}
    file = data_folder() / "places" / f"{kind}-{hashlib.sha256(json.dumps(note).encode()).hexdigest()[:16]}.json"
    content = json.dumps(note | details).encode()
    try:
        if not file.exists() or file.read_bytes() != content:
            data_folder().mkdir(0o700, parents=True, exist_ok=True)
            write_whole(file, content)
    except OSError as error:
        log.warning("%s: %s, so other commands will not find %s", file.parent, error.strerror, place)


def recall(kind: Kind, gallery: Path | None = None) -> list[dict[str, str]]:
    """The notes for one gallery, or for all. Each has its `place`, its details, and the path of the `note` itself."""
    files = sorted((data_folder() / "places").glob(f"{kind}-*.json"))
    notes = (json.loads(file.read_bytes()) | {"note": str(file)} for file in files)
    return [note for note in notes if gallery is None or note["gallery"] == str(gallery.resolve())]


def keepers(files: Collection[Path]) -> set[Path]:
    """The galleries whose visits are noted as kept in any of these files."""
    notes = (*recall("history"), *recall("log"))
    return {Path(note["gallery"]) for note in notes if Path(note["place"]) in files}


def left_behind(gallery: Path) -> Path | None:
    """The data folder's `visits.db`, for this gallery to take in, unless it is where another keeps its visits."""
    file = default_visit_log().resolve()
    return None if keepers([file]) - {gallery.resolve()} else file


def logs(kind: Kind, gallery: Path | None = None) -> list[Path]:
    """The files of visits that are noted and still there. The data folder's `visits.db` serves every gallery."""
    paths = {default_visit_log().resolve(), *(Path(note["place"]) for note in recall(kind, gallery))}
    return sorted(path for path in paths if path.is_file())
