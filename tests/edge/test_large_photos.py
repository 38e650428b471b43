"""A large JPEG is decoded only as finely as its faces need, and gives what it would if it were decoded whole."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyraface import PyrafaceError, read_picture
from pyraface.edge.media import pictures
from pyraface.edge.media.pictures import encode_picture
from tests.helpers import ANN, BEA, pyraface, scene

SHAPE = (1803, 2405)
STORED = {1: None, 3: Image.Transpose.ROTATE_180, 5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_90}


@pytest.fixture
def factors(monkeypatch):
    """By which each decoding reduced its JPEG."""
    seen, reduced = [], pictures._reduced
    monkeypatch.setattr(pictures, "_reduced", lambda *given: seen.append(given[-1]) or reduced(*given))
    return seen


@pytest.mark.parametrize(
    ("size", "orientation", "min_face", "decodings"),
    [(300, 1, 40, [2]), (300, 6, 64, [4]), (180, 5, 128, [8, 2]), (48, 3, 40, [2, 1])],
)
def test_the_faces_are_those_of_the_whole_picture(size, orientation, min_face, decodings, recognizer, factors):
    image, exif = (
        Image.fromarray(scene((ANN, 1900, 500), (BEA, 600, 1200), size=size, shape=SHAPE)[..., ::-1]),
        Image.Exif(),
    )
    exif[0x0112], recognizer.min_face = orientation, min_face
    (image.transpose(STORED[orientation]) if orientation > 1 else image).save("a.jpg", exif=exif, quality=90)
    faces = {face.name: face for face in recognizer.identify("a.jpg")}
    assert factors == decodings and faces.keys() == {"Ann", None}
    for whole in recognizer.identify(read_picture("a.jpg")):
        assert np.abs(np.subtract(faces[whole.name].box, whole.box)).max() < size / 10
        assert faces[whole.name].embedding @ whole.embedding > 0.9


def test_a_truncated_one_is_named_and_the_rest_go_on(recognizer):
    jpeg = encode_picture(scene((ANN, 900, 900), size=300, shape=SHAPE))
    Path("a.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    Path("b.jpg").write_bytes(jpeg)
    cut, whole = pyraface("identify", "a.jpg", "b.jpg", "--json").lines
    assert "truncated" in cut["error"] and whole["faces"][0]["name"] == "Ann"
    assert "a.jpg: truncated" in pyraface("enroll", "--name", "Ann", "a.jpg", "b.jpg").err
    with pytest.raises(PyrafaceError, match=r"^a\.jpg: truncated"):
        recognizer.identify("a.jpg")
