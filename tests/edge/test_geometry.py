import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyraface.edge.models.preprocess import LIGHTING, Preprocess
from pyraface.edge.vision.align import TEMPLATE, align, crop_to_picture, similarity
from pyraface.edge.vision.boxes import Box, Detection, distinct
from tests.helpers import ANN, portrait

places, sides = st.floats(-500, 2000), st.floats(1, 800)
boxes = st.builds(Box, places, places, sides, sides)


def moved(points, matrix):
    return points @ matrix[:, :2].T + matrix[:, 2]


@given(st.floats(0.2, 40), st.floats(-3, 3), places, places)
def test_alignment_undoes_any_similarity(scale, angle, x, y):
    matrix = similarity(cmath.rect(scale, angle), complex(x, y))
    landmarks = moved(TEMPLATE, matrix)
    np.testing.assert_allclose(crop_to_picture(landmarks), matrix, atol=1e-6)
    assert Detection(Box(0, 0, 1, 1), landmarks, 1).roll == pytest.approx(angle, abs=0.01)


@given(st.floats(1, 9), st.floats(-0.6, 0.6))
def test_a_face_gives_the_same_crop_at_any_size_and_tilt(scale, angle):
    face = cv2.GaussianBlur(cv2.resize(portrait(ANN)[90:390, 115:415], (112, 112)), (0, 0), 1.5)
    matrix = similarity(cmath.rect(scale, angle), complex(70 * scale, 70 * scale))
    picture = cv2.warpAffine(face, matrix, (int(240 * scale),) * 2, flags=cv2.INTER_CUBIC)
    assert cv2.absdiff(align(picture, moved(TEMPLATE, matrix)), face)[4:-4, 4:-4].mean() < 1.5


@given(st.lists(places, min_size=10, max_size=10))
def test_any_landmarks_give_a_crop(values):
    assert align(portrait(ANN), np.reshape(values, (5, 2))).shape == (112, 112, 3)


@given(boxes, boxes)
def test_overlap(a, b):
    assert a.iou(b) == pytest.approx(b.iou(a)) and 0 <= a.iou(b) <= 1 + 1e-9
    assert a.iou(a) == pytest.approx(1) and a.covers(a)
    assert a.shared(b) <= min(a.area, b.area) * (1 + 1e-9)


@given(boxes)
def test_a_clipped_box_lies_in_the_picture(box):
    x, y, width, height = box.clipped(640, 480)
    assert 0 <= x <= x + width <= 640 and 0 <= y <= y + height <= 480


@given(st.lists(st.tuples(boxes, st.floats(0, 1))))
def test_suppression_leaves_one_box_a_face(found):
    kept = distinct(Detection(box, TEMPLATE, confidence) for box, confidence in found)
    assert not any(a.box.covers(b.box) for index, a in enumerate(kept) for b in kept[:index])
    assert all(any(box.covers(one.box) for one in kept) for box, _ in found)


def test_a_ready_crop_is_used_as_it_is():
    tile = np.random.default_rng(0).integers(0, 256, (57, 47), np.uint8)
    np.testing.assert_array_equal(Preprocess(size=(47, 57), channels=1)(tile)[..., 0], tile)


@pytest.mark.parametrize("lighting", ["clahe", "tan-triggs"])
def test_lighting_correction_takes_out_a_shadow(lighting):
    crop = cv2.resize(portrait(ANN)[90:390, 115:415], (112, 112))
    shaded = (crop * np.linspace(0.25, 1, 112)[:, None]).astype(np.uint8)
    gaps = {name: cv2.absdiff(*map(Preprocess(lighting=name), (crop, shaded))).mean() for name in LIGHTING}
    assert gaps[lighting] < 0.7 * gaps["none"]
