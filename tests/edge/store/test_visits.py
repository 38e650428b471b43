import json
import os
import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import cv2
import numpy as np
import pytest

from pyraface import Event, PyrafaceError, Recognizer
from pyraface.edge.identity.bundled import add_people
from pyraface.edge.identity.matching import Person
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.sinks.mqtt import Mqtt
from pyraface.edge.sinks.recorder import Recorder
from pyraface.edge.store import visits
from pyraface.edge.store.backups import back_up
from pyraface.edge.store.database import Database
from pyraface.edge.store.faces import Faces
from pyraface.edge.store.places import remember
from scripts.servers import mqtt_broker
from tests.edge.store.kept import all_bytes, listed, record, visit
from tests.edge.test_sinks import subscriber
from tests.helpers import ANN, BEA, PORTRAITS, execute, portrait, pyraface, until, variant


def crop(recognizer, who):
    return recognizer.model.find(variant(who, 2))[0].crop


def test_a_visit_holds_when_it_began_and_ended(recognizer):
    began, reported, ended = (datetime.fromtimestamp(seconds, timezone.utc) for seconds in (100, 103, 110))
    kinds = {"recognized": reported, "left": ended}
    record(recognizer, *(Event(kind, "Ann", time=time, visit="a1", began=began) for kind, time in kinds.items()))
    assert [(v.key, v.name, v.began, v.ended) for v in recognizer.visits] == [("a1", "Ann", 100, 110)]


def test_renames_merges_and_corrections_reach_visits(recognizer):
    recognizer.enroll("Anna", variant(ANN, 2), trust=True)
    record(recognizer, visit("Ann"), visit("Anna"), visit(None))
    recognizer.rename("Ann", "Grace")
    assert listed() == ["Grace", "Anna", None]
    assert pyraface("people", "merge", "grace", "Anna").status == 0
    assert listed() == ["Grace", "Grace", None] and recognizer.people() == {"Grace": 2}
    first, _, last = recognizer.visits
    recognizer.correct(first.key, None)
    recognizer.correct(last.key, "Grace")
    assert [(v.name, v.corrected) for v in recognizer.visits] == [(None, 1), ("Grace", 0), ("Grace", 1)]
    with pytest.raises(PyrafaceError, match="no visit 'nope'"):
        recognizer.correct("nope", "Grace")


@pytest.mark.parametrize(
    ("pair", "cause"), [("Ann ann", "twice"), ("Ann Eve", "called Eve"), ("Eve Ann", "called Eve")]
)
def test_a_mistaken_merge_changes_nothing(recognizer, pair, cause):
    assert cause in pyraface("people", "merge", *pair.split()).err and recognizer.people() == {"Ann": 1}


def test_a_merge_takes_back_that_is_not_me_between_the_two(recognizer):
    recognizer.disown("Ann", crop(recognizer, BEA))
    recognizer.enroll("Bea", portrait(BEA))
    recognizer.merge("Ann", "Bea")
    assert not recognizer.roster.matcher().find("Ann").impostors


def test_a_visit_that_is_recorded_late_follows_its_person(recognizer):
    recognizer.enroll("Wilhelmina", portrait(BEA))
    recognizer.people()
    with closing(Recorder(recognizer.roster, recognizer.visits)) as recorder:
        recognizer.gallery.rename("Ann", "Grace")
        recognizer.gallery.remove("Wilhelmina")
        recorder.event(visit("Ann"))
        recorder.event(visit("Wilhelmina"))
    assert listed() == ["Grace"] and b"ilhelmina" not in all_bytes()


def test_someone_whom_the_bundle_carries_has_visits(recognizer):
    bundle = Bundle.open()
    add_people(bundle, [Person.of("Wilhelmina", [recognizer.model.embed_steadily(crop(recognizer, BEA))])])
    bundle.save(Path("family.pyraface"))
    with Recognizer("family.pyraface") as family:
        record(family, visit("Wilhelmina"), visit("Ann"))
        assert listed() == ["Wilhelmina", "Ann"] and recognizer.people() == {"Ann": 1}
        family.merge("Wilhelmina", "Ann")
        assert listed() == ["Wilhelmina"] * 2 and family.people() == {"Wilhelmina": 2}
        with pytest.raises(PyrafaceError, match="carried by the bundle"):
            family.remove("Wilhelmina")
    assert listed() == []


def test_the_visits_of_another_gallery_are_found_without_naming_it(recognizer, visit_video):
    back_up(recognizer.gallery, Path("door.db"))
    assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--gallery", "door.db", "--log").status == 0
    assert listed() == listed("--gallery", "door.db") and set(listed()) == {"Ann", None}
    assert listed("--gallery", recognizer.gallery.path) == []


@pytest.mark.parametrize("own", [True, False])
def test_the_data_folders_log_moves_whole_and_only_into_its_own_gallery(recognizer, visit_video, home, own):
    remember(recognizer.gallery.path if own else Path("read-only.db"), "history", home / "visits.db")
    with closing(Database(home / "visits.db", log=True)) as log:
        visits.Visits(log).begin(replace(visit("Cy", crop=crop(recognizer, BEA)), visit="k"), thumbnail=True)
    assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--log").status == 0
    assert bool(recognizer.visits.jpeg("k")) == own != (home / "visits.db").exists() and "Cy" in listed()


def test_a_video_whose_name_is_not_utf_8_is_logged(recognizer, visit_video):
    video = shutil.copyfile(visit_video, os.fsdecode(b"caf\xe9") + visit_video.suffix)
    assert execute("edge-run", "--source", video, *PORTRAITS, "--log").status == 0
    assert {one.camera for one in recognizer.visits} == {f"caf\ufffd{visit_video.suffix}"}


def test_removing_erases_the_thumbnails_of_near_misses_and_keeps_their_visits(recognizer):
    ann, bea, matcher = crop(recognizer, ANN), crop(recognizer, BEA), recognizer.roster.matcher()
    blends = [cv2.addWeighted(ann, share, bea, 1 - share, 0) for share in np.linspace(0, 1, 40)]
    record(recognizer, *(visit(None, crop=blend) for blend in blends), thumbnails=True)
    faces = Faces(recognizer.roster, recognizer.visits).of(recognizer.visits.nameless())
    evidence = {one.key: matcher.match(vector) for one, vector in faces.items()}
    missed = {key: one.log_ratio > 0 for key, one in evidence.items() if not one.name}
    recognizer.remove("Ann")
    assert {one.key: recognizer.visits.jpeg(one.key) is None for one in recognizer.visits} == missed
    assert set(missed.values()) == {True, False}


def test_a_backup_holds_people_only(recognizer):
    recognizer.visits.begin(visit("Wilhelmina", crop=crop(recognizer, BEA)), thumbnail=True)
    assert pyraface("people", "backup", "copy.db").status == 0
    assert listed("--gallery", "copy.db") == [] and pyraface("people", "--gallery", "copy.db").out.startswith("Ann")
    assert not any(trace in Path("copy.db").read_bytes() for trace in (b"ilhelmina", b"JFIF"))


@pytest.mark.parametrize("action", ["backup copy.db", "remove Ann", "rename Ann Bea", "merge Ann Bea"])
def test_a_mistyped_gallery_is_an_error_and_makes_no_file(action, tmp_path):
    result = pyraface("people", *action.split(), "--gallery", "galery.db")
    assert result.status == 1 and "galery.db: no gallery" in result.err and not list(tmp_path.iterdir())


def test_removing_erases_visits_and_thumbnails_also_from_before_enrolment(recognizer, visit_video):
    assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--web", 0, "--keep-strangers", "kept").status == 0
    recognizer.enroll("Wilhelmina", portrait(BEA))
    record(recognizer, visit("Wilhelmina", crop=crop(recognizer, BEA)), thumbnails=True)
    record(recognizer, visit(None, crop=crop(recognizer, ANN)), thumbnails=True, strangers=Path("kept"))
    with closing(sqlite3.connect(recognizer.gallery.path)) as db:
        pieces = [jpeg[700:732] for (jpeg,) in db.execute("SELECT jpeg FROM thumbnails ORDER BY visit")]
    assert [piece in all_bytes() for piece in pieces] == [True] * 4
    assert pyraface("people", "remove", "Wilhelmina").status == 0
    assert listed() == ["Ann", None] and len(list(Path("kept").iterdir())) == 1
    assert [piece in all_bytes() for piece in pieces] == [True, False, False, True] and b"ilhelmina" not in all_bytes()


@pytest.fixture
def broker(program, tmp_path):
    program("mosquitto")
    with mqtt_broker(tmp_path) as running:
        yield running


def last_person(broker):
    with subscriber(broker.port) as (client, heard):
        client.publish("marker", "after what is retained")
        until(lambda: heard("marker"))
        return [json.loads(payload)["name"] for payload in heard("/last_person") if payload]


def announcing(recognizer, broker, name=None):
    sink = Mqtt(f"127.0.0.1:{broker.port}", "door", recognizer.roster)
    until(sink.client.is_connected)
    if name:
        sink.event(visit(name))
        until(lambda: last_person(broker) == [name])
    return closing(sink)


def test_removing_clears_the_broker_while_edge_run_is_down(recognizer, broker):
    recognizer.enroll("Bea", portrait(BEA))
    with announcing(recognizer, broker, "Ann"):
        pass
    assert pyraface("people", "remove", "Bea").status == 0 and last_person(broker) == ["Ann"]
    assert pyraface("people", "remove", "Ann").status == 0 and last_person(broker) == []


def test_a_removed_name_is_not_published_again(recognizer, broker):
    with announcing(recognizer, broker, "Ann"), subscriber(broker.port) as (client, heard):
        recognizer.gallery.remove("Ann")
        until(lambda: last_person(broker) == [])
        client.publish("homeassistant/status", "online")
        until(lambda: len(heard("/availability")) == 2)
        assert last_person(broker) == []


def test_a_name_that_an_earlier_run_left_is_cleared_at_the_next(recognizer, broker):
    with subscriber(broker.port) as (client, _):
        client.publish("pyraface/door/last_person", '{"name": "Eve"}', qos=1, retain=True).wait_for_publish()
    assert last_person(broker) == ["Eve"]
    with announcing(recognizer, broker):
        until(lambda: last_person(broker) == [])


def test_a_broker_out_of_reach_is_reported_and_the_rest_is_erased(recognizer, broker):
    with announcing(recognizer, broker, "Ann"):
        pass
    broker.kill()
    result = pyraface("people", "remove", "Ann")
    assert result.status == 1 and "may still hold the name" in result.err and not recognizer.people()
    broker.start()
    with subscriber(broker.port) as (client, _):  # as a broker that keeps its messages on disk would have it
        client.publish("pyraface/door/last_person", '{"name": "Ann"}', qos=1, retain=True).wait_for_publish()
    assert pyraface("people", "remove", "Ann").status == 0 and last_person(broker) == []


def test_visits_are_streamed_and_keep_no_writer_out(recognizer, monkeypatch):
    monkeypatch.setattr(visits, "BATCH", 100)
    with recognizer.gallery.database.writing() as db:
        query = "INSERT INTO visits (key, kind, person, began, born) VALUES (?, 'recognized', 1, ?, 0)"
        db.executemany(query, ((number, number // 7) for number in range(10_000)))
    assert pyraface("visits", "--daily").status == 0  # so that imports are not counted
    tracemalloc.start()
    assert pyraface("visits", "--out", "all.csv").status == pyraface("visits", "--daily").status == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6 and len(Path("all.csv").read_bytes().splitlines()) == 10_001
    next(reader := iter(recognizer.visits))
    with closing(sqlite3.connect(recognizer.gallery.path, timeout=0)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
    assert next(reader).row == 2
