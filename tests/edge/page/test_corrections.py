"""What corrections, offers and uploads do to the gallery, through the page's API."""

import json

import pytest

from pyraface.edge.media.albums import list_people
from pyraface.edge.store.marks import Marks
from tests.edge.page.door import api, came, fetch, name_for, names, upload
from tests.helpers import ANN, BEA, portrait, scene, variant


def correct(served, visit, name):
    """As a user who leaves the page's ticks as they are."""
    preview = api(served, "corrections/preview", visits=[visit], name=name)
    take = [photo["id"] for photo in preview["misfiled"] if photo["plainly"]]
    return api(served, "corrections", visits=[visit], name=name, take=take)


@pytest.fixture(params=["Ann", "Eve"])
def mistake(request, served, recognizer):
    """A stranger's visit is given the name of someone enrolled, or of someone new, and her next visit gets it too."""
    came(recognizer, variant(ANN, 1))
    correct(served, first := came(recognizer, variant(BEA, 1)), request.param)
    second = came(recognizer, variant(BEA, 2))
    assert names(recognizer) == ["Ann", request.param, request.param]
    return request.param, first, second


@pytest.mark.parametrize("which", [1, 2])
def test_that_is_not_me_stops_a_mistaken_name_and_can_be_undone(served, recognizer, mistake, which):
    before = recognizer.people()
    done = correct(served, mistake[which], None)
    assert [name_for(recognizer, BEA, number) for number in range(5)] == [None] * 5
    assert names(recognizer) == ["Ann", None, None] and recognizer.people() == {"Ann": 1}
    assert name_for(recognizer, ANN) == "Ann" and not any(o["person"] for o in api(served, "review")["strangers"])
    api(served, "corrections/undo", mark=done["mark"])
    assert names(recognizer)[1:] == [mistake[0]] * 2 and recognizer.people() == before
    assert name_for(recognizer, BEA) == mistake[0] and not Marks(recognizer.roster).listed(mistake[0])
    assert "undone already" in fetch(served.port, "/api/corrections/undo", "POST", json.dumps(done))[1]


def test_that_is_bob_moves_the_face_to_bob(served, recognizer, mistake):
    correct(served, mistake[2], "Bob")
    assert [name_for(recognizer, BEA, number) for number in range(5)] == ["Bob"] * 5
    assert names(recognizer) == ["Ann", "Bob", "Bob"] and recognizer.people() == {"Ann": 1, "Bob": 1}


@pytest.mark.parametrize("merged", [False, True])
def test_the_face_that_was_taken_away_goes_with_a_removal_or_a_merge(served, recognizer, mistake, merged):
    correct(served, mistake[2], "Bob")
    recognizer.merge("Bob", mistake[0]) if merged else recognizer.remove("Bob")
    assert recognizer.gallery.with_marks() == []


def test_naming_a_face_that_two_people_share_takes_it_from_the_other(served, recognizer):
    for name in ("Bob", "Eve"):
        recognizer.enroll(name, portrait(BEA), trust=True)
    visit = came(recognizer, variant(BEA, 2))
    assert names(recognizer) == [None]
    correct(served, visit, "Bob")
    assert name_for(recognizer, BEA) == "Bob"


def test_enrolling_the_face_again_takes_that_is_not_me_back(served, recognizer, mistake):
    correct(served, mistake[2], None)
    recognizer.enroll(mistake[0], variant(BEA, 4), trust=True)
    assert name_for(recognizer, BEA) == mistake[0]


def test_a_photo_is_taken_only_if_it_shows_the_face_and_the_user_agrees(served, recognizer, mistake):
    (own, *_), before = api(served, "person?name=Ann")["samples"], recognizer.people()
    assert api(served, "corrections", visits=[mistake[2]], name=None, take=[own["id"]])["taken"] == 0
    assert recognizer.people() == before and names(recognizer) == ["Ann", mistake[0], None]


def test_disowning_from_python_takes_misfiled_photos_but_never_the_last(recognizer):
    recognizer.enroll("Ann", variant(BEA, 1), trust=True)
    for who in (BEA, ANN):
        recognizer.disown("Ann", recognizer.model.find(variant(who, 2))[0].crop)
        assert recognizer.people() == {"Ann": 1} and name_for(recognizer, BEA) is None


@pytest.mark.parametrize("unfit", [{"kind": "spoof"}, {"problem": "too dark"}, {"crop": None}])
def test_a_visit_without_a_fit_picture_is_neither_offered_nor_enrolled(served, recognizer, unfit):
    visit = came(recognizer, variant(BEA, 1), **unfit)
    assert api(served, "review") == {"strangers": [], "photos": []}
    assert fetch(served.port, "/api/corrections", "POST", json.dumps({"visits": [visit], "name": "Bea"}))[0] == 400
    assert correct(served, visit, "Ann")["added"] == 0
    assert names(recognizer) == ["Ann"] and recognizer.people() == {"Ann": 1}


def test_a_near_miss_is_offered_until_it_is_answered(served, recognizer):
    missed = came(recognizer, variant(ANN, 1), kind="unknown", name=None)
    came(recognizer, variant(BEA, 1))

    def offered():
        return {o["visits"][0]["id"]: o["person"]["name"] for o in api(served, "review")["strangers"] if o["person"]}

    assert offered() == {missed: "Ann"} and recognizer.people() == {"Ann": 1}
    api(served, "review/decline", visits=[missed])
    assert offered() == {} and names(recognizer) == [None, None]


def test_a_visit_is_offered_as_a_photo_only_if_it_differs_from_those_enrolled(served, recognizer, data):
    first, *later = (item.picture() for item in list_people(data / "lfw.zip")[0]["Tiger_Woods"])
    recognizer.enroll("Tiger", first)
    came(recognizer, first), came(recognizer, portrait(ANN))
    assert api(served, "review")["photos"] == []
    for picture in later:
        came(recognizer, picture)
    offered = []
    for answer in ("decline", "add"):
        (offer,) = api(served, "review")["photos"]
        assert recognizer.people()["Tiger"] == 1 and offer["visits"][0]["id"] not in offered
        offered.append(offer["visits"][0]["id"])
        api(served, f"review/{answer}", visits=offered[-1:], name="Tiger")
    assert recognizer.people()["Tiger"] == 2


def test_another_persons_photos_from_the_same_camera_are_asked_about(served, recognizer, frames):
    for name, (clip, *_) in frames.items():
        recognizer.enroll(name, clip[0], trust=True)
        others = [upload(served, own[-1][0]) for other, own in frames.items() if other != name]
        for shot in others:
            assert api(served, "enroll", name=name, shots=[shot])["results"][shot]["state"] == "doubted"
        assert recognizer.people()[name] == 1
        recognizer.remove(name)


def test_people_who_share_a_camera_are_kept_apart(served, recognizer, frames):
    truth = {came(recognizer, clip[0]): name for name, own in frames.items() for clip in own}
    groups = [[truth[visit["id"]] for visit in offer["visits"]] for offer in api(served, "review")["strangers"]]
    assert sorted(groups) == [[name] * len(own) for name, own in sorted(frames.items())]
    for name, (clip, *_) in frames.items():
        recognizer.enroll(name, clip[0], trust=True)
        for other in (own[-1][0] for whose, own in frames.items() if whose != name):
            assert correct(served, came(recognizer, other, kind="recognized", name=name), None)["taken"] == 0


def test_a_group_photo_gives_the_persons_own_face(served, recognizer):
    shots = [upload(served, scene((BEA, 160, 240), (ANN, 480, 240))) for _ in range(2)]
    assert "several faces" in api(served, "enroll", name="Eve", shots=shots[:1])["results"][shots[0]]["reason"]
    assert api(served, "enroll", name="Ann", shots=shots[1:])["results"][shots[1]]["state"] == "added"
    assert recognizer.people() == {"Ann": 2} and name_for(recognizer, BEA) is None


def test_the_last_photo_cannot_be_removed(served, recognizer):
    body = json.dumps({"photo": api(served, "person?name=Ann")["samples"][0]["id"]})
    assert "only photo" in fetch(served.port, "/api/photos/remove", "POST", body)[1]
    assert recognizer.people() == {"Ann": 1}
