"""A gallery that others write, lock, replace and move while frames go by."""

import os
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from pyraface import Recognizer
from pyraface.edge.sinks.recorder import Recorder
from pyraface.edge.store import database
from pyraface.edge.store.backups import back_up
from pyraface.edge.vision.model import Model
from tests.edge.store.kept import listed, record, released, visit
from tests.helpers import ANN, BEA, PORTRAITS, EdgeRun, portrait, scene, until

BOTH = scene((ANN, 160, 240), (BEA, 480, 240))


def shown(recognizer):
    faces = [recognizer.track(BOTH) for _ in range(12)][-1]
    return [face.name for face in sorted(faces, key=lambda face: face.box)]


@pytest.mark.parametrize("restore", [shutil.copyfile, os.replace])
def test_a_gallery_put_in_its_place_takes_effect(recognizer, restore):
    """The other has had as many changes, so no counter tells the two apart."""
    with Recognizer(gallery="other.db") as other:
        other.enroll("Bea", portrait(BEA))
    assert shown(recognizer) == ["Ann", None]
    restore("other.db", recognizer.gallery.path)
    assert shown(recognizer) == [None, "Bea"]
    record(recognizer, visit("Bea"))
    assert listed() == ["Bea"]


def test_a_released_backup_put_in_its_place_takes_effect(recognizer):
    assert shown(recognizer) == ["Ann", None]
    released("gallery", recognizer.gallery.path)
    until(lambda: shown(recognizer) == ["Ann", "Wilhelmina"])


@pytest.mark.parametrize("share", [None, 0, 0.5])
def test_nobody_is_named_from_a_gallery_that_is_gone_or_half_copied(recognizer, share):
    path, content = recognizer.gallery.path, recognizer.gallery.path.read_bytes()
    assert shown(recognizer) == ["Ann", None]
    path.rename("away.db") if share is None else path.write_bytes(content[: int(share * len(content))])
    assert shown(recognizer) == [None, None]
    assert not path.exists() if share is None else path.stat().st_size == int(share * len(content))
    path.write_bytes(content)
    until(lambda: shown(recognizer) == ["Ann", None])


def test_edge_run_follows_a_restored_backup(recognizer, visit_video):
    back_up(recognizer.gallery, Path("backup.db"))
    recognizer.enroll("Bea", portrait(BEA))
    with EdgeRun("--source", visit_video, *PORTRAITS, "--loop", "--log") as running:
        until(lambda: "Bea" in listed())
        os.replace("backup.db", recognizer.gallery.path)
        until(lambda: None in listed())
    assert running.process.returncode == 0 and "Bea" not in listed()


def test_a_locked_gallery_holds_up_no_frame_and_loses_no_visit(recognizer, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 50)
    refusals, explain = [], database.Database._explained
    monkeypatch.setattr(database.Database, "_explained", lambda *given: refusals.append(1) or explain(*given))
    assert shown(recognizer) == ["Ann", None]
    with closing(sqlite3.connect(recognizer.gallery.path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with closing(Recorder(recognizer.roster, recognizer.visits)) as recorder:
            recorder.event(visit("Ann"))
            until(lambda: len(refusals) > 3)
            assert shown(recognizer) == ["Ann", None]
            writer.rollback()
    assert listed() == ["Ann"]


def test_a_thread_that_has_the_gallery_holds_up_no_frame(recognizer):
    names = []
    frames = threading.Thread(target=lambda: names.extend(shown(recognizer)))
    recognizer.people()
    with recognizer.gallery.database.writing():
        frames.start()
        until(lambda: names == ["Ann", None])


def test_crops_from_another_model_are_embedded_while_frames_go_on(recognizer, monkeypatch):
    recognizer.people()
    crop = recognizer.model.find(portrait(BEA))[0].crop
    recognizer.gallery.add("Bea", [(crop, crop[0, :8, 0] + 1.0)], "another model")
    allowed, embed = threading.Event(), Model.embed_steadily
    monkeypatch.setattr(Model, "embed_steadily", lambda *given: allowed.wait(40) and embed(*given))
    assert shown(recognizer) == ["Ann", None]
    allowed.set()
    until(lambda: shown(recognizer) == ["Ann", "Bea"])


def test_visits_make_nobody_reload_the_people(recognizer):
    version = recognizer.roster.matcher().version
    record(recognizer, visit("Ann"), visit(None))
    recognizer.visits.begin(visit("Someone whom a bundle carries"))
    assert len(listed()) == 3 and recognizer.roster.matcher().version == version
