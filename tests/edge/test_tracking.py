import sqlite3
from contextlib import closing
from itertools import cycle

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyraface import Recognizer
from pyraface.edge.evaluation.bench import noisy_frames
from pyraface.edge.vision.cutouts import Observation
from pyraface.edge.vision.motion import CHANGE
from tests.helpers import ANN, BEA, portrait, scene

EMPTY, AT_DOOR, STRANGER = scene(), scene((ANN, 320, 240)), scene((BEA, 320, 240))


def play(recognizer, frames, rate=30):
    """The names shown in each frame, and every event as (kind, name, frame)."""
    tracker, shown, events = recognizer.new_tracker(), [], []
    for number, frame in enumerate(frames):
        shown.append([face.name for face in tracker.update(frame, number / rate)])
        events += tracker.events
    return shown, [(event.kind, event.name, event.frame) for event in events + tracker.finish()]


def arrivals(events):
    return [(kind, name) for kind, name, _ in events if kind != "left"]


@pytest.mark.parametrize("wait", range(4, 8))
def test_a_name_comes_within_five_frames(recognizer, wait):
    shown, events = play(recognizer, [EMPTY] * wait + [AT_DOOR] * 100 + [EMPTY] * 70)
    assert all(names == ["Ann"] for names in shown[wait + 4 : wait + 100]) and shown[wait + 101] == []
    assert [event[:2] for event in events] == [("recognized", "Ann"), ("left", "Ann")]


def test_a_time_that_is_set_back_swallows_no_visit(recognizer):
    kinds = []
    for start, frame, count in ((100, AT_DOOR, 10), (0, EMPTY, 90), (0, AT_DOOR, 10)):
        for number in range(count):
            recognizer.track(frame, start + number / 30)
            kinds += [event.kind for event in recognizer.events]
    assert kinds == ["recognized", "left", "recognized"]


@pytest.mark.parametrize("light", [1, 0.3])
@pytest.mark.parametrize("wait", range(9, 13))
def test_a_second_face_is_named_as_quickly(recognizer, wait, light):
    one, both = (scene(*people, size=48) for people in ([(BEA, 150, 240)], [(BEA, 150, 240), (ANN, 450, 200)]))
    shown, _ = play(recognizer, [(frame * light).astype(np.uint8) for frame in [one] * wait + [both] * 5])
    assert shown[-1] == [None, "Ann"]


def test_a_still_room_is_seldom_searched_but_a_change_too_faint_for_motion_is(recognizer, monkeypatch):
    searches, detect = [], recognizer.model.detector.detect
    monkeypatch.setattr(recognizer.model.detector, "detect", lambda *given: searches.append(1) or detect(*given))
    room, faint = (cv2.convertScaleAbs(frame, alpha=0.05) for frame in (EMPTY, AT_DOOR))
    play(recognizer, [room] * 300)
    assert len(searches) == 2 and cv2.absdiff(room, faint).max() <= CHANGE
    play(recognizer, [room] * 40 + [faint] * 30)
    assert len(searches) == 4


def test_a_stranger_raises_one_unknown(recognizer):
    shown, events = play(recognizer, [STRANGER] * 90 + [EMPTY] * 20 + [STRANGER] * 90)
    assert [event[:2] for event in events] == [("unknown", None), ("left", None)] and ["Ann"] not in shown


@pytest.mark.parametrize("rate", [1, 2, 5])
@pytest.mark.parametrize("wait", range(4, 8))
def test_a_short_visit_is_reported_in_a_slow_stream(recognizer, rate, wait):
    for frame, expected in ((STRANGER, ("unknown", None)), (AT_DOOR, ("recognized", "Ann"))):
        assert arrivals(play(recognizer, [EMPTY] * wait + [frame] * 3 + [EMPTY] * 2, rate)[1]) == [expected]


def test_a_face_far_below_the_smallest_raises_no_event(recognizer):
    shown, events = play(recognizer, [scene((ANN, 320, 240), size=size) for size in [34] + [27] * 40])
    assert shown[-1] == [None] and events == []


def test_someone_and_their_reflection_are_both_named(recognizer):
    shown, _ = play(recognizer, [scene((ANN, 160, 240))] * 9 + [scene((ANN, 160, 240), (ANN, 480, 240))] * 8)
    assert shown[-1] == ["Ann", "Ann"]


def test_turning_away_is_one_visit_and_coming_back_later_is_two(recognizer):
    elsewhere = scene((ANN, 100, 100))
    assert arrivals(play(recognizer, [AT_DOOR] * 20 + [EMPTY] * 30 + [elsewhere] * 20)[1]) == [("recognized", "Ann")]
    assert len(arrivals(play(recognizer, [AT_DOOR] * 20 + [EMPTY] * 90 + [AT_DOOR] * 20)[1])) == 2


def test_poor_views_do_not_raise_unknown_for_a_member(recognizer):
    blurred = cv2.GaussianBlur(AT_DOOR, (0, 0), 5)
    shown, events = play(recognizer, [blurred] * 60 + [AT_DOOR] * 10 + [blurred] * 100 + [AT_DOOR] * 10)
    assert shown[59] == [None] and shown[64] == shown[-1] == ["Ann"] and arrivals(events) == [("recognized", "Ann")]


@pytest.mark.parametrize("stay", range(40, 45))
def test_a_stranger_in_a_members_place_loses_the_name(recognizer, stay):
    shown, events = play(recognizer, [AT_DOOR] * stay + [STRANGER] * 60)
    assert ["Ann"] not in shown[stay + 5 :] and arrivals(events) == [("recognized", "Ann"), ("unknown", None)]


def test_a_member_in_a_strangers_place_is_named(recognizer):
    shown, events = play(recognizer, [STRANGER] * 51 + [AT_DOOR] * 20)
    assert shown[55] == ["Ann"] and arrivals(events) == [("unknown", None), ("recognized", "Ann")]


@pytest.mark.parametrize("order", [1, -1])
def test_crossing_paths_keep_their_names(recognizer, order):
    tracker, wrong, events = recognizer.new_tracker(), 0, []
    for step in range(100):
        ann, bea = 120 + 4 * step, 520 - 4 * step
        for face in tracker.update(scene(*[(ANN, ann, 240), (BEA, bea, 240)][::order])):
            middle = face.box[0] + face.box[2] / 2
            wrong += face.name == "Ann" and abs(middle - bea) + 10 < abs(middle - ann)
        events += [(event.kind, event.name) for event in tracker.events]
    assert wrong <= 6 and sorted(events) == [("recognized", "Ann"), ("unknown", None)]


def test_someone_who_fades_in_as_the_lights_change_is_found(recognizer):
    shown, _ = play(recognizer, (cv2.addWeighted(AT_DOOR, n / 300, EMPTY, 0.3 - n / 1000, 0) for n in range(300)))
    assert shown[-1] == ["Ann"]


def test_someone_who_creeps_in_is_found(recognizer):
    assert play(recognizer, (scene((ANN, n / 2 - 60, 240)) for n in range(240)))[0][-1] == ["Ann"]


def test_a_still_scene_is_seldom_searched(recognizer, monkeypatch):
    searches, detect = [], recognizer.model.detector.detect
    monkeypatch.setattr(recognizer.model.detector, "detect", lambda *given: searches.append(1) or detect(*given))
    assert play(recognizer, noisy_frames(EMPTY, 10, noise=6) * 12)[1] == [] and 1 <= len(searches) <= 4


def test_a_face_that_stays_the_same_is_embedded_once_a_second(recognizer, monkeypatch):
    crops, observe = [], recognizer.model.observe
    monkeypatch.setattr(recognizer.model, "observe", lambda cutout: crops.append(cutout) or observe(cutout))
    assert play(recognizer, noisy_frames(AT_DOOR, 10) * 10)[0][-1] == ["Ann"] and 4 <= len(crops) <= 5


@pytest.mark.parametrize("speed", [0.2, 1, 6])
def test_the_box_keeps_up_with_a_moving_face(recognizer, speed):
    for step in range(60):
        frame = scene((ANN, 140 + speed * step, 240))
        (followed,), (found,) = recognizer.track(frame), recognizer.identify(frame)
        assert np.abs(followed.landmarks - found.landmarks).mean() < 0.04 * found.box[2]


@pytest.mark.parametrize("length", [10, 200])
def test_a_member_who_fades_into_a_stranger_loses_the_name(recognizer, length):
    fade = [cv2.addWeighted(STRANGER, n / length, AT_DOOR, 1 - n / length, 0) for n in range(length)]
    shown, events = play(recognizer, [AT_DOOR] * 10 + fade + [STRANGER] * 20)
    assert ["Ann"] not in shown[15 + length * 7 // 10 :] and arrivals(events).count(("recognized", "Ann")) == 1


def test_a_bright_edge_does_not_make_two_faces_one_picture(recognizer):
    ann, bea = (recognizer.identify(frame)[0].landmarks for frame in (AT_DOOR, STRANGER))
    onto = cv2.estimateAffinePartial2D(bea, ann, method=cv2.LMEDS)[0]
    frames = [frame // 3 for frame in (AT_DOOR, cv2.warpAffine(STRANGER, onto, (640, 480)))]
    for frame in frames:
        frame[:, int(ann[:2, 0].mean()) + 20 :][:, :4] = 255
    shown, _ = play(recognizer, frames[:1] * 6 + frames[1:] * 30)
    assert shown[5] == ["Ann"] and ["Ann"] not in shown[11:]


def seen_as(vector):
    """In place of `Model.observe`."""
    return lambda cutout: Observation(cutout.detection, cutout.crop, vector(), None)


def less_like(vector, cosine):
    apart = np.roll(vector, 1) - vector * (np.roll(vector, 1) @ vector)
    return cosine * vector + (1 - cosine**2) ** 0.5 * apart / np.linalg.norm(apart)


def test_enrolling_someone_else_leaves_a_visit_alone(recognizer, monkeypatch):
    ann, events = recognizer.identify(portrait(ANN))[0].embedding, []
    monkeypatch.setattr("pyraface.edge.tracking.tracker.STALE", 0)
    for number in range(300):
        if number == 200:
            recognizer.gallery.add("Zed", [(np.zeros((112, 112, 3), np.uint8), -ann)], recognizer.roster.embedder)
        monkeypatch.setattr(
            recognizer.model, "observe", seen_as(lambda n=number: less_like(ann, 0.9 if n < 3 else 0.7))
        )
        recognizer.track(AT_DOOR)
        events += [event.kind for event in recognizer.events]
    assert events == ["recognized"]


def test_a_member_taken_for_a_stranger_for_a_while_leaves_no_visit_open(recognizer, monkeypatch):
    ann, cosines = recognizer.identify(portrait(ANN))[0].embedding, iter([1] * 3 + [0.1] * 12 + [0.9] * 99)
    monkeypatch.setattr("pyraface.edge.tracking.tracker.STALE", 0)
    monkeypatch.setattr(recognizer.model, "observe", seen_as(lambda: less_like(ann, next(cosines))))
    _, events = play(recognizer, [AT_DOOR] * 90)
    assert arrivals(events) == [("recognized", "Ann"), ("unknown", None)]
    assert {event[:2] for event in events[2:]} == {("left", None), ("left", "Ann")}


def test_a_rename_or_removal_reaches_a_face_in_view(recognizer):
    def shown():
        return [[face.name for face in recognizer.track(AT_DOOR)] for _ in range(8)][-1]

    assert shown() == ["Ann"]
    recognizer.rename("Ann", "Grace")
    assert shown() == ["Grace"]
    recognizer.remove("Grace")
    assert shown() == [None]
    recognizer.enroll("Ann", portrait(ANN))
    assert shown() == ["Ann"]


def test_a_removal_reaches_someone_who_stepped_out(recognizer):
    for frame in [AT_DOOR] * 9 + [EMPTY] * 9:
        recognizer.track(frame)
    recognizer.remove("Ann")
    assert not any(face.name for _ in range(20) for face in recognizer.track(AT_DOOR))


def test_an_enrolled_look_alike_is_not_shown_under_the_others_name(recognizer, monkeypatch):
    twin = less_like(recognizer.identify(portrait(ANN))[0].embedding, 0.8)
    recognizer.gallery.add("Twin", [(np.zeros((112, 112, 3), np.uint8), twin)], recognizer.roster.embedder)
    assert [recognizer.track(AT_DOOR) for _ in range(9)][-1][0].name == "Ann"
    monkeypatch.setattr(recognizer.model, "observe", seen_as(lambda: twin))
    assert [recognizer.track(STRANGER) for _ in range(9)][-1][0].name == "Twin"


def test_a_stranger_with_only_poor_views_is_still_reported(recognizer):
    alone, both = scene((BEA, 480, 240)), scene((ANN, 160, 240), (BEA, 480, 240))
    for frame in (alone, both):
        frame[:, 320:] = cv2.GaussianBlur(frame[:, 320:], (0, 0), 3)
    shown, events = play(recognizer, [alone] * 20 + [both] * 60)
    assert len(shown[-1]) == 2 and arrivals(events) == [("recognized", "Ann"), ("unknown", None)]


def test_a_stranger_who_is_often_half_hidden_is_still_reported(recognizer, monkeypatch):
    follow, confidences = recognizer.model.detector.follow, cycle((0.999, 0.5))
    monkeypatch.setattr(
        recognizer.model.detector, "follow", lambda *given: follow(*given)._replace(confidence=next(confidences))
    )
    assert arrivals(play(recognizer, [STRANGER] * 60)[1]) == [("unknown", None)]


def test_a_writer_does_not_stall_the_stream(recognizer):
    assert recognizer.people() == {"Ann": 1}
    with closing(sqlite3.connect(recognizer.gallery.path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert play(recognizer, [AT_DOOR] * 9)[0][-1] == ["Ann"]


def test_the_frame_size_may_change(recognizer):
    shown, events = play(recognizer, [AT_DOOR] * 9 + [scene((ANN, 100, 100), shape=(240, 320))] * 9)
    assert shown[-1] == ["Ann"] and len(arrivals(events)) == 1


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from([ANN, BEA, None]), st.integers(150, 490), st.integers(1, 70)), max_size=6))
def test_any_comings_and_goings_give_sound_events(recognizer, script):
    truth = [who for who, _, length in script for _ in range(length)]
    frames = [frame for who, x, length in script for frame in [scene((who, x, 240)) if who else EMPTY] * length]
    shown, events = play(recognizer, frames)
    assert all(ANN in truth[max(n - 5, 0) : n + 1] for n, names in enumerate(shown) if "Ann" in names)
    assert all(truth[frame] == ANN for kind, _, frame in events if kind == "recognized")
    assert len(arrivals(events)) == sum(kind == "left" for kind, _, _ in events)
    assert BEA in truth or ("unknown", None) not in arrivals(events)


@pytest.mark.parametrize("left_out", "abcd")
def test_real_clips_with_each_person_left_out(frames, left_out):
    with Recognizer() as recognizer:
        for name in frames.keys() - {left_out}:
            for frame in frames[name][0][::10]:
                recognizer.enroll(name, frame)
        for name, own in frames.items():
            for clip in own[name != left_out :]:
                expected = ("unknown", None) if name == left_out else ("recognized", name)
                assert arrivals(play(recognizer, clip)[1]) == [expected]
        assert not any(face.name for clip in frames[left_out] for frame in clip for face in recognizer.identify(frame))


@pytest.mark.parametrize(("member", "stranger"), ["ab", "ba", "ad", "da", "bd", "db"])
def test_a_real_stranger_at_the_same_camera_takes_a_members_place(frames, member, stranger):
    with Recognizer(liveness=False) as recognizer:
        for frame in frames[member][0][::10]:
            recognizer.enroll(member, frame)
        before, after = frames[member][1][:32], frames[stranger][1]
        shift = recognizer.identify(before[-1])[0].landmarks.mean(0) - recognizer.identify(after[0])[0].landmarks.mean(
            0
        )
        shown, events = play(recognizer, before + [np.roll(frame, shift[::-1].astype(int), (0, 1)) for frame in after])
    assert shown[10] == [member] and not any(member in names for names in shown[37:])
    assert arrivals(events) == [("recognized", member), ("unknown", None)]


@pytest.mark.parametrize("cut", range(48, 53))
def test_a_member_and_a_stranger_who_swap_places_are_each_reported_once(frames, cut):
    with Recognizer() as recognizer:
        for frame in frames["a"][0][::10]:
            recognizer.enroll("a", frame)
        pairs = [(a[:, 160:480], d[:, 160:480]) for a, d in zip(frames["a"][1], frames["d"][1])]
        pairs += pairs[::-1]
        _, events = play(recognizer, [np.hstack(pair[:: 1 if n < cut else -1]) for n, pair in enumerate(pairs)])
    assert arrivals(events) == [("recognized", "a"), ("unknown", None)] and len(events) == 4


def test_each_of_a_queue_is_reported_with_their_own_face(frames):
    with Recognizer() as recognizer:
        for frame in frames["a"][0][::10]:
            recognizer.enroll("a", frame)
        events = []
        for frame in frames["b"][2] + frames["c"][0] + frames["d"][1] + frames["a"][1]:
            recognizer.track(frame)
            events += [event for event in recognizer.events if event.kind != "left"]
        events += [event for event in recognizer.tracker.finish() if event.kind != "left"]
        match, embed = recognizer.roster.matcher().match, recognizer.model.embed
        assert [event.name for event in events] == [match(embed(e.crop)).name for e in events] == [None] * 3 + ["a"]


def test_a_gap_in_the_stream_ends_a_visit_and_a_slow_stream_does_not(recognizer):
    def events(times):
        tracker = recognizer.new_tracker()
        raised = [event for now in times for event in (tracker.update(AT_DOOR, now), tracker.events)[1]]
        return raised + tracker.finish()

    first, left, second, _ = events([n / 30 + 60 * (n >= 30) for n in range(60)])
    assert (first.name, second.name) == ("Ann", "Ann") and first.visit == left.visit != second.visit
    assert (left.time - left.began).total_seconds() == pytest.approx(29 / 30, abs=0.01)
    assert (second.began - first.began).total_seconds() == pytest.approx(61, abs=0.01)
    assert [event.kind for event in events(range(0, 40, 4))] == ["recognized", "left"]


def test_a_masked_stranger_straight_after_a_member_is_reported_while_there(recognizer):
    masked = STRANGER.copy()
    masked[245:295, 275:365] = (230, 200, 160)
    _, events = play(recognizer, [AT_DOOR] * 20 + [masked] * 150)
    assert [event[:2] for event in events if event[2] < 160][:2] == [("recognized", "Ann"), ("unknown", None)]


@pytest.mark.parametrize("wait", range(20, 28))
def test_someone_who_steps_into_a_busy_place_is_named_within_nine_frames(recognizer, wait):
    busy = [scene((BEA, 150, 240)) for _ in range(wait)]
    for number, frame in enumerate(busy):
        frame[100:380, 330:610] = 60 + 6 * number
    assert play(recognizer, busy + [scene((BEA, 150, 240), (ANN, 470, 240))] * 9)[0][-1] == [None, "Ann"]


def beside_a_restless_body(frames, *others):
    """Bea stands in the middle, and all round her changes in every frame."""
    for number in frames:
        frame = scene()
        frame[20:470, 120:520] = 60 + 12 * (number % 16)
        for who, x, y in ((BEA, 320, 130), *others):
            frame[y - 50 : y + 50, x - 40 : x + 40] = scene((who, x, y), size=60)[y - 50 : y + 50, x - 40 : x + 40]
        yield frame


@pytest.mark.parametrize(("place", "within"), [((420, 110), 9), ((330, 330), 17)], ids=["shoulder", "body"])
@pytest.mark.parametrize("wait", range(33, 49, 3))
def test_someone_who_shows_over_a_shoulder_or_before_a_body_is_named(recognizer, wait, place, within):
    before, after = (
        beside_a_restless_body(range(wait)),
        beside_a_restless_body(range(wait, wait + within), (ANN, *place)),
    )
    assert play(recognizer, [*before, *after])[0][-1] == [None, "Ann"]


def test_a_known_faces_own_body_is_searched_half_as_often_as_a_busy_place(recognizer, monkeypatch):
    searches, detect = [], recognizer.model.detector.detect
    monkeypatch.setattr(recognizer.model.detector, "detect", lambda *given: searches.append(1) or detect(*given))

    def searched(left):
        searches.clear()
        frames = [scene((ANN, 320, 130), size=60) for _ in range(128)]
        for number, frame in enumerate(frames):
            frame[300:400, left : left + 100] = 20 + 10 * (number % 23)
        play(recognizer, frames)
        return len(searches)

    assert searched(270) <= 10 and searched(20) >= 16
