import numpy as np
import pytest

from pyraface import PyrafaceError
from pyraface.edge.evaluation.metrics import fold_accuracy, roc
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.thresholds import calibrate
from pyraface.edge.vectors import unit

rng = np.random.default_rng(0)


def random_faces(count):
    return unit(rng.standard_normal((count, 64), np.float32))


THRESHOLDS = calibrate(random_faces(1500), np.arange(1500), random_faces(0), "test", cohort=True)


def household(vectors, rate=0.001):
    matcher = Matcher(THRESHOLDS, rate)
    matcher.update(Person(f"p{number}", vector, 5) for number, vector in enumerate(vectors))
    return matcher


@pytest.mark.parametrize("people", [1, 30, 1000])
def test_the_rate_holds_however_many_are_enrolled(people):
    matcher = household(random_faces(people), rate=0.05)
    assert 0 < np.mean([matcher.match(face).name is not None for face in random_faces(3000)]) < 0.05


def test_someone_near_the_cohort_is_held_to_more():
    plain, common = random_faces(1)[0], THRESHOLDS.cohort[:15].sum(0)
    assert THRESHOLDS.crowding(unit(common)[None]) > THRESHOLDS.crowding(plain[None])


def test_look_alikes_need_a_margin():
    a, b = random_faces(2)
    twins = unit(np.array([a + 0.5 * b, a - 0.5 * b]))
    matcher = household(twins)
    assert matcher.match(a).name is None and matcher.match(twins[1]).name == "p1"


@pytest.mark.parametrize("vector", [np.zeros(64), np.full(64, np.nan)])
def test_zero_and_nan_match_nobody(vector):
    closed_set = Matcher(None)
    closed_set.update([Person("a", random_faces(1)[0], 1)])
    assert household(random_faces(3)).match(vector).name is None and closed_set.match(vector).name is None


def test_people_added_one_by_one_are_all_kept():
    faces, matcher = random_faces(50), Matcher(THRESHOLDS)
    for number, face in enumerate(faces):
        matcher.update([Person(str(number), face, 1)])
    assert [matcher.match(face).name for face in faces] == [str(number) for number in range(50)]


@pytest.mark.parametrize("rate", [0, -1, 0.5, float("nan")])
def test_a_senseless_rate_is_refused(rate):
    with pytest.raises(PyrafaceError, match="false-accept rate"):
        Matcher(THRESHOLDS, rate)


def test_roc_and_folds():
    curve = roc(np.array([0.9, 0.8, 0.8, 0.1]), np.array([True, True, False, False]))
    assert curve.true_accepts.tolist() == [0.5, 1, 1] and curve.true_accepts_at(0) == 0.5
    same = np.arange(200) % 2 == 0
    scores = np.where(same, 1.0, 0.0)
    scores[1] = 2
    assert fold_accuracy(scores, same)[0] == pytest.approx(199 / 200)
