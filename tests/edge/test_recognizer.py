import shutil
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest

from pyraface import PyrafaceError, Recognizer
from pyraface.edge.models.bundle import Bundle
from pyraface.train.covers import dark_glasses, mask
from pyraface.train.degrade import add_noise
from tests.helpers import ANN, BEA, portrait, pyraface, save, scene, variant, write_video

BOTH = scene((ANN, 160, 240), (BEA, 480, 240))


def test_a_member_is_named_and_a_stranger_is_not(recognizer):
    ann, stranger = sorted(recognizer.identify(BOTH), key=lambda face: face.box)
    assert (ann.name, stranger.name) == ("Ann", None) and ann.score > stranger.score
    x, y, width, height = ann.box
    assert x < 160 < x + width and y < 240 < y + height and ann.landmarks.shape == (5, 2)
    assert np.linalg.norm(stranger.embedding) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("degrees", [-30, 30])
def test_a_tilted_face_at_night(recognizer, degrees):
    picture = cv2.warpAffine(scene((ANN, 320, 240)), cv2.getRotationMatrix2D((320, 240), degrees, 1), (640, 480))
    assert [face.name for face in recognizer.identify(cv2.cvtColor(picture // 3, cv2.COLOR_BGR2GRAY))] == ["Ann"]


def test_a_face_that_is_too_blurred_is_not_named(recognizer):
    (face,) = recognizer.identify(cv2.GaussianBlur(scene((ANN, 320, 240), size=100), (0, 0), 6))
    assert face.name is None and "blurred" in face.problem


@pytest.mark.parametrize("bad", [None, 7, np.zeros((0, 0, 3), np.uint8), np.zeros((9, 9, 3)), np.zeros(9, np.uint8)])
def test_what_is_not_a_picture_is_refused(recognizer, bad):
    with pytest.raises(ValueError, match="expected"):
        recognizer.identify(bad)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (31, 17)])
def test_odd_shapes_hold_no_face(recognizer, shape):
    picture = np.zeros((*shape, 3), np.uint8)
    assert recognizer.identify(picture) == recognizer.track(picture) == []


def test_several_faces_are_never_guessed_between(recognizer):
    with pytest.raises(ValueError, match="several faces"):
        recognizer.enroll("Bea", BOTH)
    recognizer.enroll("Bea", variant(BEA, 0))
    assert not recognizer.enroll("Bea", BOTH).skipped and not recognizer.enroll("Ann", BOTH).skipped
    assert [face.name for face in sorted(recognizer.identify(BOTH), key=lambda face: face.box)] == ["Ann", "Bea"]


@pytest.mark.parametrize(
    ("name", "picture", "cause"),
    [
        ("Bea", scene(), "no face"),
        ("Ann", portrait(BEA), "someone else"),
        ("Anna", variant(ANN, 2), "this is Ann"),
        (" ", portrait(BEA), "not a usable name"),
    ],
)
def test_what_cannot_be_enrolled(recognizer, name, picture, cause):
    with pytest.raises(ValueError, match=cause):
        recognizer.enroll(name, picture)
    assert recognizer.people() == {"Ann": 1}


def test_a_twin_can_be_enrolled_on_trust(recognizer):
    assert recognizer.enroll("Anna", variant(ANN, 2), trust=True).added == 1


def test_two_photos_that_disagree_enrol_nobody():
    result = pyraface("enroll", "--name", "Ann", save("a.jpg", portrait(ANN)), save("b.jpg", portrait(BEA)))
    assert result.status == 1 and "different people" in result.err and not pyraface("people").out


def test_the_same_photo_twice_adds_nothing(recognizer):
    assert recognizer.enroll("ann ", portrait(ANN)).added == 0
    assert pyraface("enroll", "--name", "Ann", save("resaved.jpg", portrait(ANN)), "--json").lines[0]["repeated"] == 1
    assert recognizer.people() == {"Ann": 1}


def test_changes_from_elsewhere_take_effect_at_once(recognizer):
    for command, name in ((("rename", "ann", "Grace"), "Grace"), (("remove", "Grace"), None)):
        assert pyraface("people", *command).status == 0
        assert recognizer.identify(portrait(ANN))[0].name == name


def test_a_change_of_model_re_embeds_the_crops(recognizer):
    bundle = Bundle.open()
    bundle.manifest.embedder = "another"
    bundle.add_array(
        "centre",
        np.full(
            256, 3 * np.abs(recognizer.model.embedder(recognizer.model.preprocess(np.zeros((112, 112, 3), "u1")))).max()
        ),
    )
    bundle.manifest.closed_set = True
    bundle.save(Path("another.pyraface"))
    with Recognizer("another.pyraface") as other:
        (face,) = other.identify(portrait(ANN))
    assert face.score > 0.97 and face.embedding @ recognizer.identify(portrait(ANN))[0].embedding < 0.6


def test_that_is_not_me(recognizer):
    mistaken = variant(ANN, 1)
    assert recognizer.identify(mistaken)[0].name == "Ann"
    recognizer.disown("Ann", recognizer.model.find(mistaken)[0].crop)
    assert recognizer.identify(mistaken)[0].name is None and recognizer.people() == {"Ann": 1}
    recognizer.enroll("Ann", mistaken)
    assert recognizer.identify(mistaken)[0].name == "Ann"


def test_removing_someone_erases_the_face_that_another_disowned(recognizer):
    recognizer.disown("Ann", recognizer.model.find(variant(BEA, 1))[0].crop)
    recognizer.enroll("Bea", portrait(BEA))
    recognizer.remove("Bea")
    assert not recognizer.roster.matcher().find("Ann").impostors


def test_a_video_has_one_vote_and_one_person():
    photos = [save(f"{number}.jpg", variant(ANN, number)) for number in range(2)]
    result = pyraface("enroll", "--name", "Ann", *photos, write_video("bea.mp4", [scene((BEA, 320, 240))] * 30))
    assert result.status == 0 and "bea.mp4: plainly someone else" in result.err
    turns = write_video("turns.mp4", [scene((BEA, 320, 240))] * 20 + [scene((ANN, 320, 240))] * 10)
    assert "different people" in pyraface("enroll", "--name", "Bea", turns).err


def test_a_backup_works_on_another_device(recognizer, home):
    assert pyraface("people", "backup", "copy.db").status == 0
    assert "exists already" in pyraface("people", "backup", "copy.db").err
    recognizer.close()
    shutil.rmtree(home)
    with Recognizer(gallery="copy.db") as moved:
        assert moved.identify(variant(ANN, 1))[0].name == "Ann"
    with pytest.raises(PyrafaceError, match="closed"):
        moved.identify(portrait(ANN))


def test_the_built_in_int8_networks_are_under_3_megabytes():
    bundle = Bundle.open()
    for suffix in ("int8.tflite", "int8.onnx"):
        assert 1e5 < sum(len(bundle.read(name)) for name in bundle.names if name.endswith(suffix)) < 3e6


@pytest.mark.parametrize(
    ("pair", "form"), [*product(["ab", "ad", "bd", "ac"], ["video"]), *product(["ab", "bd", "ac"], ["photos"])]
)
def test_two_people_at_one_camera_are_not_enrolled_as_one(frames, pair, form):
    """In a few photos, a and d are as alike as one person on two days."""

    def enrol(people):
        if form == "video":
            files = [write_video(f"{people}.mp4", [frame for who in people for frame in frames[who][1]])]
        else:
            files = [save(f"{who}{n}.png", frames[who][1][n]) for who in people for n in (0, 20, 40)]
        return pyraface("enroll", "--name", "Q", *files)

    both = enrol(pair)
    assert both.status == 1 and "different people" in both.err and not pyraface("people").out
    alone = enrol(pair[1])
    assert alone.status == 0 and not alone.err and pyraface("people").out.startswith("Q")


@pytest.mark.parametrize("pair", [("a/again", "d/eat"), ("d/eat", "a/again"), ("b/bird", "d/eat")])
def test_anothers_video_from_the_same_camera_is_not_added_to_someone(data, pair):
    first, second = (pyraface("enroll", "--name", "Q", data / f"clips/{clip}.mkv") for clip in pair)
    assert (first.status, second.status) == (0, 1) and "someone else" in second.err


def test_ones_own_later_videos_are_added(data):
    results = [pyraface("enroll", "--name", f"Q{clip.parent.name}", clip) for clip in sorted(data.glob("clips/*/*"))]
    assert [result.status for result in results] == [0] * 10


def test_every_real_clip_enrols_its_person(data):
    """In some, a hand covers the mouth for a while, which must not pass for a second person."""
    clips = sorted(data.glob("clips/*/*.mkv"))
    results = [pyraface("enroll", "--name", "Q", clip, "--gallery", f"{clip.stem}.db", "--json") for clip in clips]
    assert len(clips) == 10 and all(result.lines[0]["added"] >= 3 for result in results)


def test_no_face_is_lost_between_the_bands_of_a_large_photo(recognizer):
    places = [(ANN, 150 + 300 * (n % 8), 130 + 47 * n) for n in range(38)]
    faces = recognizer.identify(scene(*places, size=110, shape=(2000, 2400)))
    assert [face.name for face in faces] == ["Ann"] * len(places)


def test_a_bystander_is_not_enrolled_for_a_face_that_the_edge_cuts(recognizer):
    photo = scene((BEA, 150, 150), size=60)
    photo[:, 300:] = scene((ANN, 625, 240), size=150)[:, 300:]
    with pytest.raises(ValueError, match="several faces"):
        recognizer.enroll("Cleo", photo)


def test_a_poor_first_photo_does_not_shut_out_good_ones():
    with Recognizer() as recognizer:
        recognizer.enroll("Ann", cv2.GaussianBlur(scene((ANN, 320, 240), size=100), (0, 0), 3.5))
        assert all(recognizer.enroll("Ann", variant(ANN, number)).added for number in (0, 4))
        assert recognizer.identify(portrait(BEA))[0].name is None


def test_quality_falls_with_each_fault_and_names_its_cause(recognizer):
    (face,), rng = recognizer.model.find(portrait(ANN)), np.random.default_rng(0)
    faults = {
        "blurred": cv2.GaussianBlur(face.crop, (0, 0), 7),
        "dark": add_noise(cv2.cvtColor(face.crop[..., 1] // 16, cv2.COLOR_GRAY2BGR), rng, 6, grey=True),
        "covered": dark_glasses(mask(face.crop, rng), rng),
    }
    assert np.linalg.norm(recognizer.model.observe(face).vector) > 0.85
    for cause, crop in faults.items():
        assert cause in recognizer.model.observe(face._replace(crop=crop)).problem
