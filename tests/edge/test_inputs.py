"""Real footage of four people at one camera, in the awkward forms that recorders and phones leave it in."""

import pytest

from tests.helpers import execute, pyraface


@pytest.fixture
def inputs(data):
    return data.parent / "inputs"


@pytest.fixture
def household(data):
    for clip in ("a/again", "b/sorry", "c/book", "d/night"):
        assert pyraface("enroll", "--name", clip[0], data / f"clips/{clip}.mkv").status == 0


@pytest.mark.parametrize(
    ("file", "right"),
    [("half-width.mp4", [["c"]]), ("gap.mkv", [["c", "c"]]), ("low-bitrate.mp4", [["a"], [None]])],
)
def test_a_video_gives_its_visits_and_no_more(inputs, household, file, right):
    lines = execute("edge-run", "--source", inputs / file, "--json").lines
    assert [line["name"] for line in lines if line["event"] == "left"] in right


def test_a_sideways_photo_is_named(inputs, household):
    assert '"name": "b"' in pyraface("identify", inputs / "sideways.jpg", "--json").out


def test_a_recorders_file_and_a_flat_folder_enrol(inputs):
    assert pyraface("enroll", inputs / "flat").status == 0
    assert pyraface("enroll", "--name", "c", inputs / "recorder.ts").status == 0
    people = {line["name"]: line["photos"] for line in pyraface("people", "--json").lines}
    assert people.pop("c") and people == {"Ann": 2, "Bob Smith": 2}
