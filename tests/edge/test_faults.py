"""Kills, full disks and damaged files."""

import json
import os
import signal
import sqlite3
import stat
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from pyraface import PyrafaceError, Recognizer
from pyraface.edge.files import BUILTIN_MODEL, settle, write_together
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.store.gallery import Gallery
from tests.helpers import (
    BEA,
    PORTRAITS,
    EdgeRun,
    disk_with_room_for,
    execute,
    killed_at_random,
    portrait,
    pyraface,
    save,
    until,
    variant,
)


def samples(seed, count=3):
    rng = np.random.default_rng(seed)
    return [(rng.integers(0, 256, (112, 112, 3), np.uint8), rng.standard_normal(8, np.float32)) for _ in range(count)]


def test_only_its_owner_can_read_a_gallery(recognizer):
    assert stat.S_IMODE(recognizer.gallery.path.stat().st_mode) == 0o600


def test_a_kill_leaves_each_person_whole_or_absent():
    def enrol_for_ever():
        gallery = Gallery("people.db")
        for number in range(10**6):
            gallery.add(f"{os.getpid()} {number}", samples(number), "model")
            if number % 3 == 2:
                gallery.remove(f"{os.getpid()} {number - 1}")

    with closing(Gallery("people.db")) as gallery:
        gallery.add("first", samples(0), "model")
    for _ in killed_at_random(enrol_for_ever, times=30, within=0.06):
        with closing(Gallery("people.db")) as gallery:
            people = [person for person, _ in gallery.changes("model").people]
        assert people[0].name == "first" and {person.photos for person in people} == {3}
    assert len(people) > 1


def test_a_kill_leaves_the_old_bundle_or_the_new():
    bundle, path = Bundle.open(), Path("door.pyraface")
    bundle.save(path)

    def save_for_ever():
        while True:
            bundle.save(path)

    for _ in killed_at_random(save_for_ever, times=15, within=0.15):
        assert Bundle.open(path).names == bundle.names


def test_a_kill_leaves_a_runs_files_all_old_or_all_new():
    def save_for_ever():
        for number in range(10**6):
            write_together(Path("run"), dict.fromkeys("abcd", b"%d" % number))

    write_together(Path("run"), dict.fromkeys("abcd", b"first"))
    for _ in killed_at_random(save_for_ever, times=60, within=0.03):
        settle(Path("run"))
        assert len({Path("run", name).read_bytes() for name in "abcd"}) == 1


@pytest.mark.parametrize("room", [0, 9_000, 30_000])
def test_a_full_disk_leaves_the_gallery_whole(recognizer, room):
    photos = [save(f"{number}.jpg", variant(BEA, number)) for number in range(4)]
    limit = disk_with_room_for(recognizer.gallery.path.stat().st_size + room)
    result = execute("pyraface", "enroll", "--name", "Bea", *photos, preexec_fn=limit)
    assert result.status == 1 and "free space" in result.err
    assert pyraface("people", "--json").lines == [{"name": "Ann", "photos": 1}]


def test_enrolling_while_edge_run_runs(recognizer, visit_video):
    with EdgeRun("--source", visit_video, *PORTRAITS, "--loop") as running:
        until(lambda: running.events("unknown"))
        recognizer.enroll("Bea", portrait(BEA))
        until(lambda: "Bea" in [event["name"] for event in running.events("recognized")])
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(30) == 0
    assert len(running.events("left")) == len(running.events("recognized")) + len(running.events("unknown"))


def test_removing_erases_the_bytes(home):
    with closing(Gallery()) as gallery:
        for number in range(12):
            gallery.add(f"Wilhelmina {number:02}", samples(number), "model")
        with closing(sqlite3.connect(gallery.path)) as db:
            query = "SELECT crop, vector FROM samples JOIN vectors ON id = sample WHERE person = 5"
            secrets = [piece for crop, vector in db.execute(query) for piece in (crop[99:131], crop[-99:-67], vector)]
        assert sum(secret in gallery.path.read_bytes() for secret in secrets) > 6
        gallery.remove("wilhelmina 04")
    left = b"".join(file.read_bytes() for file in home.iterdir())
    assert b"ilhelmina 05" in left and not any(secret in left for secret in (*secrets, b"ilhelmina 04"))


@pytest.mark.parametrize("vector", [np.zeros(8), np.full(8, np.nan)])
def test_a_zero_or_nan_vector_is_never_stored(vector):
    with closing(Gallery()) as gallery:
        with pytest.raises(PyrafaceError, match="zero or NaN"):
            gallery.add("Ann", [*samples(0), (samples(1)[0][0], vector)], "model")
        assert gallery.size() == 0


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :]


GALLERY_DAMAGE = {
    "halved": lambda content: content[: len(content) // 2],
    "one byte short": lambda content: content[:-1],
    "one byte long": lambda content: content[:1],
    "crop": lambda content: flipped(content, len(content) - 5000),
    "name": lambda content: content.replace(b"Ann", b"Eve"),
    "newer": lambda content: content[:63] + b"\x09" + content[64:],
    "another program's": lambda content: flipped(content, 68),
    "text": lambda content: b"Ann,1\n" * 99,
}


@pytest.mark.parametrize("kind", GALLERY_DAMAGE)
def test_a_damaged_gallery_is_refused_and_left_alone(recognizer, kind):
    Path("bad.db").write_bytes(damaged := GALLERY_DAMAGE[kind](recognizer.gallery.path.read_bytes()))
    result = pyraface("enroll", "--name", "Bea", save("bea.jpg", portrait(BEA)), "--gallery", "bad.db")
    assert result.status == 1 and "bad.db" in result.err and ("newer" if kind == "newer" else "altered") in result.err
    assert Path("bad.db").read_bytes() == damaged


def rezipped(name, change):
    with zipfile.ZipFile(BUILTIN_MODEL) as old, zipfile.ZipFile("bad.pyraface", "w") as new:
        for entry in old.namelist():
            new.writestr(entry, change(old.read(entry)) if entry == name else old.read(entry))


def edited(**fields):
    return lambda: rezipped("manifest.json", lambda content: json.dumps(json.loads(content) | fields))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: Path("bad.pyraface").write_bytes(BUILTIN_MODEL.read_bytes()[:-999]), "truncated"),
        (lambda: Path("bad.pyraface").write_bytes(flipped(BUILTIN_MODEL.read_bytes(), 3_000_000)), "altered"),
        (lambda: rezipped("refiner.int8.onnx", lambda content: flipped(content, 9999)), "checksum"),
        (edited(calibration=None), "manifest was altered"),
        (edited(format=4), "newer"),
        (edited(format=1), "export its run again"),
        (lambda: rezipped("manifest.json", lambda content: b"[]"), "not a Pyraface bundle"),
        (lambda: None, "no such bundle"),
    ],
)
def test_a_damaged_bundle_is_refused_by_name(damage, cause):
    damage()
    with pytest.raises(PyrafaceError, match=f"bad.pyraface.*{cause}"):
        Recognizer("bad.pyraface")
