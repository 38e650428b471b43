"""Ways to put things into a store, and to see what is there."""

import ctypes
import shutil
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

from pyraface import Event
from pyraface.edge.sinks.recorder import Recorder
from tests.helpers import pyraface


def released(name, target):
    """A copy of the `gallery` or the `visits` that 0.1.0 wrote."""
    Path(target).parent.mkdir(exist_ok=True)
    return Path(shutil.copyfile(Path(__file__).with_name("released") / f"{name}.sqlite", target))


def visit(name, days_ago=0, crop=None):
    began = datetime.now(timezone.utc) - timedelta(days=days_ago)
    return Event("recognized" if name else "unknown", name, crop=crop, time=began, began=began)


def record(recognizer, *events, **options):
    """One start of a recorder, which erases what is old and then records these."""
    recognizer.people()
    with closing(Recorder(recognizer.roster, recognizer.visits, **options)) as recorder:
        for event in events:
            recorder.event(event)


def listed(*options):
    result = pyraface("visits", "--json", *options)
    assert result.status == 0, result.err
    return [line["name"] for line in result.lines]


def all_bytes(folder="."):
    return b"".join(file.read_bytes() for file in Path(folder).rglob("*") if file.is_file())


def bound_by_permissions():
    """For `preexec_fn`: root, too, cannot write a read-only file."""
    drop_capability, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)
