import runpy
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyraface import PyrafaceError, UnusableFaceError, draw, read_picture
from pyraface.commands.run import parse
from pyraface.edge.corners import corners_of
from pyraface.edge.files import BUILTIN_MODEL
from pyraface.edge.identity import guide
from pyraface.edge.media.zones import Zone
from pyraface.edge.sources import SourceSpec
from pyraface.edge.sources.feeds import open_feeds
from pyraface.edge.watching import Tracked, follow
from scripts.data import ROOT
from tests.helpers import ANN, BEA, portrait, pyraface, save, scene, until, variant


def arrivals(events):
    return {(event.kind, event.name) for event in events if event.kind != "left"}


def test_verify_needs_no_gallery(recognizer):
    ann, again, bea = save("a.jpg", portrait(ANN)), save("b.png", variant(ANN, 2)), save("c.jpg", portrait(BEA))
    assert recognizer.verify(ann.read_bytes(), Image.open(again)).same and not recognizer.verify(ann, bea)
    with pytest.raises(UnusableFaceError, match="second picture: no face"):
        recognizer.verify(ann, scene())
    results = [pyraface("verify", ann, other, "--json") for other in (again, bea)]
    assert [(result.status, result.lines[0]["same"]) for result in results] == [(0, True), (1, False)]


def test_watch_gives_a_videos_events_and_lets_go_when_left(recognizer, visit_video):
    assert arrivals(recognizer.watch(visit_video)) == {("recognized", "Ann"), ("unknown", None)}
    before = set(threading.enumerate())
    assert next(recognizer.watch(visit_video, loop=True, name="door")).camera == "door"
    until(lambda: set(threading.enumerate()) <= before)


def test_identify_saves_drawings_and_overwrites_nothing(recognizer):
    photo = save("album/door.jpg", scene((ANN, 170, 220)))
    original = photo.read_bytes()
    (line,) = pyraface("identify", "album", "--save", "album", "--json").lines
    assert line["saved"] == "album/door-2.jpg" and photo.read_bytes() == original
    drawn, saved = draw(photo, recognizer.identify(photo)).astype(int), read_picture(line["saved"])
    assert np.abs(saved - drawn).mean() < np.abs(read_picture(photo) - drawn).mean()


def test_enroll_takes_a_streams_url(recognizer, visit_video, monkeypatch):
    monkeypatch.setattr(guide, "VIEWS", 1)
    assert pyraface("enroll", "--name", "Bea", visit_video.as_uri(), "--zone", "0.5,0,1,1").status == 0
    assert [face.name for face in recognizer.identify(portrait(BEA))] == ["Bea"]


@pytest.mark.parametrize(
    ("zone", "expected"),
    [("0,0,0.5,1", {("recognized", "Ann")}), ([(1, 0), (1, 1), (0.3, 1), (0.6, 0)], {("unknown", None)})],
)
def test_nothing_outside_a_zone_is_seen(recognizer, visit_video, zone, expected):
    steps = list(follow(open_feeds([SourceSpec(source=str(visit_video), zone=zone)]), recognizer.new_tracker))
    assert arrivals(step for step in steps if not isinstance(step, Tracked)) == expected
    hidden = np.s_[:, 321:] if isinstance(zone, str) else np.s_[:, :190]
    assert not any(step.picture.whole()[hidden].any() for step in steps if isinstance(step, Tracked))


def test_a_face_that_the_zones_edge_cuts_is_left_out(recognizer):
    zone, picture = Zone((0, 0, 0.52, 1)), scene((BEA, 320, 240))
    assert recognizer.identify(zone.blanked(picture).whole())
    assert not recognizer.new_tracker(zone).update(zone.blanked(picture))


@pytest.mark.parametrize("zone", ["", "0,0,640,480", "0,0,1", "0,0,0,1", "0,0,nan,1", "left", 3])
def test_a_bad_zone_is_refused(zone):
    with pytest.raises(PyrafaceError):
        corners_of(zone)


def test_each_camera_has_its_zone():
    Path("door.toml").write_text(
        'zone = "0,0,1,0.5"\n[[cameras]]\ncamera = 0\n[[cameras]]\ncamera = 1\nzone = "0,0,1,0,1,1"'
    )
    assert [len(source["zone"]) for source in parse(["--config", "door.toml"]).sources] == [4, 3]


def test_the_tflite_files_stand_alone(recognizer, monkeypatch, capsys):
    first = save("first.png", portrait(ANN))
    for other in (save("same.png", variant(ANN, 3)), save("other.png", portrait(BEA))):
        expected = recognizer.verify(first, other).score
        monkeypatch.setattr(sys, "argv", ["", str(BUILTIN_MODEL), str(first), str(other)])
        with monkeypatch.context() as without:
            for name in [name for name in sys.modules if name.startswith("pyraface")]:
                without.setitem(sys.modules, name, None)
            runpy.run_path(str(ROOT / "examples/litert_alone.py"))
        assert float(capsys.readouterr().out) == pytest.approx(expected, abs=0.05)


def test_a_network_is_not_taken_for_a_bundle():
    Path("x.tflite").write_bytes(b"\x1c\0\0\0TFL3")
    assert "a bundle is needed" in pyraface("identify", "x.jpg", "--model", "x.tflite").err
