"""Files that 0.1.0 wrote."""

import errno
import os
import signal
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from pyraface import Recognizer
from pyraface.edge.store import database
from pyraface.edge.store.database import Database
from pyraface.edge.store.visits import Visits
from tests.edge.store.kept import all_bytes, bound_by_permissions, listed, record, released, visit
from tests.helpers import ANN, BEA, PORTRAITS, arrivals, disk_with_room_for, execute, head, pyraface, variant

LOGGED = ["Ann", None, "Wilhelmina", "Zoë", "Ann"]


def rows(path, table):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(f"SELECT * FROM {table}").fetchall()


def test_a_released_gallery_opens_whole():
    old, new = released("gallery", "old.db"), released("gallery", "new.db")
    with Recognizer(gallery=new) as recognizer:
        assert recognizer.people() == {"Ann": 1, "Wilhelmina": 1}
        assert [recognizer.identify(variant(who, 2))[0].name for who in (ANN, BEA)] == ["Ann", "Wilhelmina"]
        assert len(recognizer.roster.matcher().find("Ann").impostors) == 1
    assert all(set(rows(old, table)) <= set(rows(new, table)) for table in ("people", "samples", "vectors"))


def test_a_released_log_opens_whole(monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        assert pyraface("visits", "--log", released("visits", "log.db")).out.splitlines() == [
            "name,arrived,left,camera,score,live,resembles",
            "Ann,2025-01-01 12:00:00,2025-01-01 12:00:30,door,0.5,,",
            ",2025-01-02 12:01:00,2025-01-02 12:01:30,door,0.5,,",
            "Wilhelmina,2025-05-31 12:02:00,2025-05-31 12:02:30,door,0.5,,",
            "Zoë,2025-05-31 12:03:00,2025-05-31 12:03:30,door,0.5,,",
            "Ann,2025-10-28 12:04:00,,door,0.5,,",
        ]
        last = pyraface("visits", "--log", "log.db", "--daily").out.splitlines()[-1]
        assert last == "Ann,2025-10-28,2025-10-28 12:04:00,2025-10-28 12:04:00,1,0.0,present,"


def test_the_default_log_moves_into_the_gallery_and_loses_nothing(home, visit_video):
    released("gallery", home / "gallery.db")
    log = released("visits", home / "visits.db")
    assert listed() == LOGGED
    assert "until you give --keep-days" in execute("edge-run", "--source", visit_video, *PORTRAITS, "--log").err
    assert not log.exists() and listed()[:5] == LOGGED and sorted(listed()[5:]) == ["Ann", "Wilhelmina"]
    assert pyraface("people", "merge", "Ann", "Zoë").status == 0 and listed()[3] == "Ann"


def test_a_named_log_goes_on_in_its_file_and_follows_the_gallery(recognizer, visit_video):
    log = released("visits", "log.db")
    for file in (log, "new.db"):
        assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--log", file).status == 0
    recognizer.rename("Ann", "Wanda")
    assert listed("--log", log).count("Wanda") == 3 and set(listed("--log", "new.db")) == {"Wanda", None}
    assert listed() == []
    recognizer.remove("Wanda")
    assert len(listed("--log", log)) == 4 and b"Wanda" not in all_bytes()


@pytest.mark.parametrize("named", [False, True])
def test_removing_reaches_a_log_that_has_not_been_used_since(home, named):
    released("gallery", home / "gallery.db")
    log = released("visits", "log.db" if named else home / "visits.db")
    options = ("--log", log) if named else ()
    assert pyraface("people", "remove", "Wilhelmina", *options).status == 0
    assert listed(*options) == ["Ann", None, "Zoë", "Ann"] and b"ilhelmina" not in all_bytes()


def kills(job):
    """Run `job` in a child that is killed before its first statement, then its second, and so on until it finishes."""
    for last in count():
        if not (child := os.fork()):
            statements, connect = count(), database._open

            def doomed(*given, last=last, statements=statements, connect=connect):
                db = connect(*given)
                db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the file
                db.set_trace_callback(lambda _: next(statements) == last and os.kill(os.getpid(), signal.SIGKILL))
                return db

            database._open = doomed
            try:
                job()
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitpid(child, 0)[1]
        yield
        if status != signal.SIGKILL:
            assert status == 0 and last > 20
            return


@pytest.mark.parametrize("name", ["gallery", "visits"])
def test_a_kill_during_the_migration_loses_nothing(name):
    def content():
        with closing(Database("old.db", log=True)) as store:
            visits = [(visit.name, visit.began, visit.ended) for visit in Visits(store)]
        found = visits, rows("old.db", "people"), rows("old.db", "samples")
        released(name, "old.db")
        return found

    released(name, "old.db")
    whole, journals = content(), 0
    for _ in kills(lambda: Database("old.db", log=True)):
        journals += Path("old.db-journal").exists()
        assert content() == whole
        Path("old.db-journal").unlink(missing_ok=True)
    assert journals and whole[1]


def test_a_kill_while_the_log_moves_neither_loses_nor_doubles_a_visit(home):
    files = home / "gallery.db", released("visits", home / "visits.db")
    for file in files:
        Database(file, log=True).close()
    before = {file: file.read_bytes() for file in files}
    for _ in kills(lambda: Visits(Database(files[0])).absorb(files[1])):
        assert listed() == LOGGED
        for file in home.iterdir():
            file.unlink()
        for file, content in before.items():
            file.write_bytes(content)


def test_a_read_only_gallery_names_people_and_its_visits_are_kept(visit_video):
    gallery = released("gallery", "old.db")
    before = gallery.read_bytes()
    gallery.chmod(0o400)
    options = ("--source", visit_video, *PORTRAITS, "--gallery", gallery, "--json", "--log")
    result = execute("edge-run", *options, preexec_fn=bound_by_permissions)
    assert sorted(name for _, name in arrivals(result.lines)) == sorted(listed()) == ["Ann", "Wilhelmina"]
    refused = execute("pyraface", "people", "remove", "Ann", "--gallery", gallery, preexec_fn=bound_by_permissions)
    assert refused.status == 1 and "permissions" in refused.err and gallery.read_bytes() == before


@pytest.mark.parametrize("gallery", ["none", "released", "current"])
def test_on_a_full_disk_it_recognises_and_says_that_it_cannot_record(home, visit_video, gallery):
    if gallery != "none":
        released("gallery", home / "gallery.db")
    if gallery == "current":
        with Recognizer() as recognizer:
            record(recognizer)
    options = ("--log", "log.db") if gallery == "current" else ("--log",)
    result = execute(
        "edge-run", "--source", visit_video, *PORTRAITS, "--json", *options, preexec_fn=disk_with_room_for(0)
    )
    names = {name for _, name in arrivals(result.lines)}
    assert result.status == 0 and names == ({None} if gallery == "none" else {"Ann", "Wilhelmina"})
    assert "cannot record visits" in result.err and "free space" in result.err


def test_a_disk_too_full_for_a_folder_stops_no_start(monkeypatch, caplog):
    def mkdir(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "mkdir", mkdir)
    with Recognizer() as recognizer:
        record(recognizer, visit(None, crop=head(BEA, 56)), strangers=Path("kept"))
        assert [face.name for face in recognizer.identify(variant(ANN, 2))] == [None]
    assert "cannot record visits" in caplog.text
