"""Held-up pictures are made here by pasting, apart from the code that makes the network's training views."""

import json
import zipfile
from contextlib import closing

import cv2
import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from pyraface import PyrafaceError, Recognizer
from pyraface.commands.main import edge_run
from pyraface.edge.broker import name_in
from pyraface.edge.media.overlay import PICTURE, annotate
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.results import VERDICTS, Event
from pyraface.edge.tracking.fixtures import Fixtures
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.liveness import Surroundings, movement, wide_view
from pyraface.train.degrade import add_noise, compress
from tests.helpers import ANN, BEA, execute, head, portrait, pyraface, scene, write_video

RNG = np.random.default_rng(0)
POOR = {
    "far": lambda frame: cv2.resize(frame, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA),
    "dim": lambda frame: frame // 6,
    "grey": lambda frame: cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "blurred": lambda frame: cv2.GaussianBlur(frame, (0, 0), 2.5),
    "compressed": lambda frame: compress(frame, RNG, 8, 9),
}


def on_a_phone(photo, number=0, behind=None, at=(320, 200), sway=1):
    phone = cv2.copyMakeBorder(photo, 22, 22, 9, 9, cv2.BORDER_CONSTANT, value=(20, 20, 20))
    place = cv2.getRotationMatrix2D((phone.shape[1] / 2, phone.shape[0] / 2), 4 + sway * np.sin(number / 9), 1)
    place[:, 2] += np.subtract(at, np.divide(phone.shape[1::-1], 2)) + sway * 7 * np.sin(number / np.array((7, 11)))
    frame = scene() if behind is None else behind.copy()
    return cv2.warpAffine(phone, place, (640, 480), frame, borderMode=cv2.BORDER_TRANSPARENT)


HELD = [on_a_phone(head(ANN, 80), number) for number in range(45)]


def play(recognizer, frames, rate=30):
    tracker, faces, events = recognizer.new_tracker(), [], []
    for number, frame in enumerate(frames):
        faces.append(tracker.update(frame, number / rate))
        events += tracker.events
    return faces, events + tracker.finish()


def verdicts(events):
    return [(event.kind, event.name or event.resembles) for event in events if event.kind in VERDICTS]


@pytest.fixture
def guarded(recognizer):
    with Recognizer() as opened:
        yield opened


@pytest.fixture
def door(frames, guarded):
    """With `a` enrolled: a clip of them, and the same clip played on a phone in the same place."""
    for frame in frames["a"][0][::10]:
        guarded.enroll("a", frame)
    live = frames["a"][1]
    centre = Box(*guarded.identify(live[-1])[0].box).centre
    x, y = int(centre.real), int(centre.imag)
    return live, [on_a_phone(f[max(y - 90, 0) : y + 90, x - 70 : x + 70], n, at=(x, y)) for n, f in enumerate(live)]


def test_a_picture_raises_spoof_once_and_never_has_the_name(guarded):
    faces, (spoof, left) = play(guarded, HELD)
    assert {"event": "spoof", "name": None, "resembles": "Ann", "live": False}.items() <= spoof.to_json().items()
    assert (left.kind, left.name, left.visit) == ("left", None, spoof.visit)
    assert not any(face.name or face.live for some in faces for face in some) and faces[-1][0].live is False
    assert (annotate(HELD[-1], faces[-1]) == PICTURE).all(2).any()
    assert [(face.name, face.live) for face in guarded.identify(HELD[0])] == [("Ann", None)]


@pytest.mark.parametrize("shown", [9, 12, 18, 20, 23])
@pytest.mark.parametrize("picture", [False, True])
def test_a_short_visit_keeps_its_verdict_when_another_face_takes_its_place(frames, guarded, door, shown, picture):
    first, other = door[picture][:shown], frames["d"][0][:45]
    move = np.subtract(*(Box(*guarded.identify(frame)[0].box).centre for frame in (first[-1], other[0])))
    matrix = np.array(((1, 0, move.real), (0, 1, move.imag)))
    after = [cv2.warpAffine(frame, matrix, (640, 480), borderMode=cv2.BORDER_REPLICATE) for frame in other]
    found = verdicts(play(guarded, first + after)[1])
    assert sorted(found) == [("spoof" if picture else "recognized", "a"), ("unknown", None)]


@pytest.mark.parametrize("moving", [False, True])
def test_a_farther_rim_keeps_a_picture_of_half_the_body_from_being_live(frames, guarded, moving):
    events = []
    for own in frames.values():
        shown = [cv2.resize(frame[40:400, 150:490], None, fx=0.9, fy=0.9) for frame in own[0][:45]]
        events += play(guarded, (on_a_phone(shown[n * moving], n, at=(320, 240)) for n in range(45)))[1]
    assert "spoof" in {event.kind for event in events} and not any(event.live for event in events)


@pytest.mark.parametrize("value", [None, "off"])
def test_only_a_boolean_switches_it(value):
    with pytest.raises(PyrafaceError, match="True or False"):
        Recognizer(liveness=value)


def test_with_liveness_off_it_is_named_and_never_live(recognizer):
    named, _ = play(recognizer, HELD)[1]
    assert (named.kind, named.name, named.live) == ("recognized", "Ann", None)


@pytest.mark.parametrize("length", [3, 8])
def test_a_picture_that_is_only_flashed_is_not_named(guarded, length):
    assert verdicts(play(guarded, HELD[:length] + [scene()] * 70)[1]) == [("spoof", "Ann")]


@pytest.mark.parametrize("fault", POOR)
def test_a_poor_picture_is_never_live(guarded, fault):
    faces, events = play(guarded, map(POOR[fault], HELD))
    assert events and not any(one.live for some in (*faces, events) for one in some)


@pytest.mark.parametrize("fault", POOR)
def test_a_person_on_poor_video_is_no_picture(frames, guarded, fault):
    events = [event for own in frames.values() for event in play(guarded, map(POOR[fault], own[0][:45]))[1]]
    assert events and "spoof" not in {event.kind for event in events}
    assert fault not in ("far", "dim") or not any(event.live for event in events)


@pytest.mark.parametrize("speed", [0, 2])
def test_a_photo_that_fills_the_frame_is_never_live(door, guarded, speed):
    shown = (add_noise(np.roll(door[0][0], speed * number, 1), RNG, 2) for number in range(45))
    faces, events = play(guarded, shown)
    assert events and not any(one.live for some in (*faces, events) for one in some)


def test_a_person_is_live_and_a_video_of_them_is_not(door, guarded):
    faces, events = play(guarded, door[0])
    assert [(event.kind, event.name, event.live) for event in events] == [
        ("recognized", "a", True),
        ("left", "a", True),
    ]
    assert (faces[-1][0].name, faces[-1][0].live) == ("a", True)
    assert verdicts(play(guarded, door[1])[1]) == [("spoof", "a")]


def test_lowering_the_phone_begins_a_new_visit(door, guarded):
    _, events = play(guarded, door[1] + door[0][::-1])
    assert verdicts(events) == [("spoof", "a"), ("recognized", "a")] and len({event.visit for event in events}) == 2


def test_a_picture_does_not_inherit_a_live_visit(door, guarded):
    faces, events = play(guarded, door[0] + door[1][::-1])
    assert verdicts(events) == [("recognized", "a"), ("spoof", "a")]
    assert not any(face.name or face.live for some in faces[len(door[0]) + 16 :] for face in some)


def test_someone_named_from_afar_is_live_once_they_are_near(door, guarded):
    zooms = np.concatenate([np.full(20, 0.6), np.linspace(0.6, 1, 15), np.ones(99)])
    matrices = (cv2.getRotationMatrix2D((320, 200), 0, zoom) for zoom in zooms)
    coming = (cv2.warpAffine(f, m, (640, 480), borderMode=cv2.BORDER_REFLECT) for f, m in zip(door[0], matrices))
    events = [event for event in play(guarded, coming)[1] if event.name]
    assert [(event.kind, event.live) for event in events] == [("recognized", None), ("live", True), ("left", True)]


def test_a_portrait_on_the_wall_falls_silent_and_a_person_there_does_not(door, guarded):
    wall = door[1][0]
    _, events = play(guarded, ([wall] * 30 + [scene()] * 10) * 8 + door[0][::6], rate=3)
    *pictures, person = (event for event in events if event.kind in VERDICTS)
    assert 1 <= len(pictures) <= 5 and {event.kind for event in pictures} == {"spoof"} and person.name == "a"


def test_a_portrait_that_stays_in_view_lets_a_main_stream_sleep(guarded):
    kinds = [event.kind for second in range(45) for event in (guarded.track(HELD[0], second), guarded.events)[1]]
    assert kinds == ["spoof", "left"] and not guarded.tracker.visited


def test_a_fixture_holds_only_what_never_left_it_and_fades():
    fixtures, there, near, elsewhere = Fixtures(), *(Box(x, 100, 50, 60) for x in (100, 130, 400))
    fixtures.note(there, True, 40, 40)
    fixtures.note(there, False, 40, 40)
    assert fixtures.hold((there,), 40, False) and not fixtures.hold((near,), 40, True)  # as after one long attempt
    fixtures.note(there, False, 600, 600)
    assert fixtures.hold((near, there), 600, True) and not fixtures.hold((near,), 600, False)
    assert not fixtures.hold((elsewhere, there), 600, True) and not fixtures.hold((there,), 90_000, True)


def test_no_still_that_fills_the_frame_is_live(frames, guarded):
    stills = [frame for own in frames.values() for clip in own for frame in (clip[0], clip[30])]
    assert not any(event.live for still in stills for event in play(guarded, [still] * 24)[1])


@pytest.mark.parametrize("swap", range(18, 23))
def test_a_stranger_in_a_photos_place_does_not_lend_it_life(frames, door, guarded, swap):
    photo, stranger = frames["a"][0][30], frames["b"][0][:12]
    shift = guarded.identify(photo)[0].landmarks.mean(0) - guarded.identify(stranger[0])[0].landmarks.mean(0)
    _, events = play(guarded, [photo] * swap + [np.roll(frame, shift[::-1].astype(int), (0, 1)) for frame in stranger])
    assert ("recognized", "a") in verdicts(events) and not any(event.name and event.live for event in events)


def test_someone_beside_their_own_portrait_is_named(door, guarded):
    x, y, width, height = guarded.identify(door[0][0])[0].box
    portrait_ = door[0][0][y - 30 : y + height + 40, x - 30 : x + width + 30]
    shown = [on_a_phone(portrait_, behind=behind, at=(100, 130), sway=0) for behind in (scene(), door[0][0])]
    assert verdicts(play(guarded, shown[:1] * 45 + shown[1:] * 45)[1]) == [("spoof", "a"), ("recognized", "a")]


def test_a_picture_that_shows_itself_late_is_no_attendance(door, guarded):
    video = write_video("late.mp4", [door[0][-1]] * 45 + door[1][::-1])
    lines = execute("edge-run", "--source", video, "--log", "--json").lines
    told = [(line["event"], line["name"], line["live"]) for line in lines]
    assert told[:2] == [("recognized", "a", None), ("spoof", None, False)] and ("left", "a", False) in told
    assert pyraface("visits", "--daily", "--json").lines == []


def test_a_pictures_visit_goes_with_whom_it_turns_out_to_show_unless_a_user_has_named_it(guarded):
    for visit in "xy":
        guarded.visits.begin(Event("spoof", visit=visit, live=False))
        guarded.visits.update(Event("left", visit=visit, live=False, resembles="Ann"))
    guarded.enroll("Bea", portrait(BEA))
    guarded.correct("y", "Bea")
    guarded.remove("Ann")
    assert [(visit.key, visit.name, visit.live) for visit in guarded.visits] == [("y", "Bea", None)]


def test_a_plane_carries_its_surroundings_and_only_a_face_changes():
    def seen(frame, x):
        box = Box.around(complex(x, 225), 150, 190)
        return Surroundings(box, wide_view(frame, box)[1], 0)

    frame = add_noise(portrait(ANN)[::8, ::8], RNG, 30)
    frame = cv2.resize(frame, portrait(ANN).shape[1::-1])
    frame[110:340, 180:350] = portrait(ANN)[110:340, 180:350]
    slid, nodded, blinked = np.roll(frame, 12, 1), frame.copy(), frame.copy()
    nodded[110:340, 192:362], blinked[182:204, 205:325] = frame[110:340, 180:350], frame[160:166, 205:325].mean(0)
    plane, nod, blink = (movement(seen(frame, 265), seen(*to)) for to in ((slid, 277), (nodded, 277), (blinked, 265)))
    assert plane.carried >= 2 and nod.carried <= -2 and max(plane.change, nod.change) < 0.2 < blink.change


@pytest.mark.parametrize("live", [True, False])
def test_only_the_person_drives_the_pin(door, monkeypatch, live):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with closing(MockFactory()) as factory:
        monkeypatch.setattr(Device, "pin_factory", factory)
        pin, video = factory.pin(17), write_video("door.mp4", door[not live])
        assert edge_run(["--source", video, "--gpio", "17", "--gpio-for", "a"]) == 0
        assert any(change.state for change in pin.states) == live


def test_a_picture_is_logged_follows_its_person_and_is_no_attendance(guarded):
    result = execute("edge-run", "--source", write_video("held.mp4", HELD), "--log", "--json")
    assert name_in(json.dumps(result.lines[0])) == "Ann"  # so that a removal clears it from the broker
    guarded.rename("Ann", "Grace")
    (row,) = pyraface("visits", "--json").lines
    assert (row["name"], row["live"], row["resembles"]) == (None, False, "Grace")
    assert pyraface("visits", "--daily", "--json").lines == []
    guarded.remove("Grace")
    assert pyraface("visits", "--json").lines == []


@pytest.mark.parametrize(("setting", "event"), [("false", "recognized"), ('"off"', "recognized"), ("true", "spoof")])
def test_a_settings_file_turns_it_off(guarded, tmp_path, setting, event):
    (tmp_path / "door.toml").write_text(f'source = "{write_video("held.mp4", HELD)}"\nliveness = {setting}\n')
    assert execute("edge-run", "--config", "door.toml", "--json").lines[0]["event"] == event


def test_a_network_is_trained_gated_and_packed_and_other_bundles_use_the_built_in_one(data, guarded):
    with zipfile.ZipFile("scenes.zip", "w") as few:
        for name, count in (("fairface", 40), ("empty", 8)):
            with zipfile.ZipFile(data / f"scenes-{name}.zip") as scenes:
                for file in scenes.namelist()[:count]:
                    few.writestr(f"{name}-{file}", scenes.read(file))
    options = ("--steps", 100, "--memory", 500, "--loaders", 2, "--out", "run", "--json")
    trained = pyraface("train", "liveness", "scenes.zip", *options)
    assert trained.lines[0]["test_error"] < 0.45
    assert "give it as --liveness" in pyraface("export", "run").err
    assert pyraface("export", "--liveness", "run", "--out", "own.pyraface").status == 0
    assert pyraface("export", "--embedder", "builtin", "--out", "plain.pyraface").status == 0
    assert not any(name.startswith("liveness") for name in Bundle.open("plain.pyraface").names)
    box = Box(*guarded.identify(HELD[0])[0].box)
    with Recognizer("own.pyraface") as own, Recognizer("plain.pyraface") as plain:
        odds = [one.model.surroundings(HELD[0], box).odds for one in (own, plain, guarded)]
    assert odds[0] != odds[1] == odds[2]
