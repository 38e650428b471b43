"""The calibration and the matcher, on generated faces whose truth is known."""

import numpy as np
import pytest

from pyraface import PyrafaceError
from pyraface.edge.evaluation.metrics import fold_accuracy, roc
from pyraface.edge.identity.grouping import group
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.template import Template, singly
from pyraface.edge.vectors import unit
from tests.edge.synthetic import GENUINE, Faces, calibration


@pytest.fixture
def faces():
    return Faces(1)


def household(people, rate=0.001):
    matcher = Matcher(calibration(), rate)
    matcher.update(Person.of(f"p{number}", photos) for number, photos in enumerate(people))
    return matcher


def share_named(matcher, probes):
    return np.mean([matcher.match(probe).name is not None for probe in probes])


@pytest.mark.parametrize("rate", [0.01, 0.1])
@pytest.mark.parametrize("people", [1, 10, 300])
def test_the_rate_is_true_however_many_are_enrolled(faces, people, rate):
    matchers = (household([faces.photos(one, 3) for one in faces.people(people)], rate) for _ in range(8))
    measured = np.mean([share_named(matcher, faces.strangers(600)) for matcher in matchers])
    assert measured < 1.3 * rate and (people == 1 or measured > rate / 5)


def test_a_fault_that_both_sides_share_lets_no_more_strangers_in(faces):
    matcher = household([faces.photos(one, 3, masked=True) for one in faces.people(10)], rate=0.01)
    masked = faces.strangers(2000, masked=True)
    templates = unit(np.stack([person.template.total for person in matcher.people]))
    assert np.median((unit(masked) @ templates.T).max(1)) > 0.35  # any one threshold would name most of them
    assert share_named(matcher, masked) < 0.015


def test_members_are_named_and_their_ratio_says_so(faces):
    people = faces.people(10)
    matcher = household([faces.photos(one, 4) for one in people])
    answers = [(f"p{n}", matcher.match(photo)) for n, one in enumerate(people) for photo in faces.photos(one, 20)]
    assert np.mean([evidence.name == name and evidence.log_ratio > 0 for name, evidence in answers]) > 0.97
    assert calibration().genuine == pytest.approx(GENUINE, abs=0.03)


def test_copies_count_as_one_sample_and_a_poor_one_weighs_little(faces):
    photos = faces.photos(person := faces.people(1)[0], 5)
    copies, different = calibration().profiles([Template.of([photos[0]] * 5), Template.of(photos)]).traits[:, 3]
    assert 1 / (1 - copies) == pytest.approx(1, abs=0.01) and 1 / (1 - different) > 2.5
    poor = faces.photos(person, 1, quality=0.3)[0]
    assert unit(Template.of([photos[0], poor]).total) @ unit(photos[0]) > 0.95


def test_a_household_that_is_alike_is_held_to_more(faces):
    member, kin, *others = faces.people(9)
    probe, photos = faces.near(member[None], 0.5)[0], faces.photos(member, 4)
    unrelated, related = (
        household([photos, *(faces.photos(unit(other + share * kin), 4) for other in others)]).match(probe)
        for share in (0, 0.7)
    )
    assert related.nearest == unrelated.nearest == "p0" and related.chance > 2 * unrelated.chance


def test_look_alikes_need_clear_odds(faces):
    a, b = faces.people(2)
    b = unit(b - a * (a @ b))
    twins = unit(np.array([a + 0.5 * b, a - 0.5 * b]))
    matcher = household(twins[:, None])
    assert matcher.match(a).name is None and matcher.match(twins[1]).name == "p1"


@pytest.mark.parametrize("fill", [0, np.nan])
def test_zero_and_nan_match_nobody(faces, fill):
    closed_set, vector = Matcher(calibration(), closed_set=True), np.full_like(faces.people(1)[0], fill)
    closed_set.update([Person.of("a", faces.people(1))])
    assert closed_set.match(faces.people(1)[0]).name == "a"
    assert household(faces.people(3)[:, None]).match(vector).name is None and closed_set.match(vector).name is None


def test_people_added_one_by_one_are_all_kept(faces):
    people, matcher = faces.people(50), Matcher(calibration())
    for number, face in enumerate(people):
        matcher.update([Person.of(str(number), [face])])
    assert [matcher.match(face).name for face in people] == [str(number) for number in range(50)]


def test_photos_are_grouped_by_person_in_any_order(faces):
    photos, order = np.concatenate([faces.photos(one, 4) for one in faces.people(6)]), faces.rng.permutation(24)
    groups = group(singly(photos[order]), range(24), calibration())
    assert sorted((order[one.members] // 4).tolist() for one in groups) == [[person] * 4 for person in range(6)]


@pytest.mark.parametrize("rate", [0, -1, 0.5, float("nan")])
def test_a_senseless_rate_is_refused(rate):
    with pytest.raises(PyrafaceError, match="false-accept rate"):
        Matcher(calibration(), rate)


def test_roc_and_folds():
    curve = roc(np.array([0.9, 0.8, 0.8, 0.1]), np.array([True, True, False, False]))
    assert curve.true_accepts.tolist() == [0.5, 1, 1] and curve.true_accepts_at(0) == 0.5
    same = np.arange(200) % 2 == 0
    scores = np.where(same, 1.0, 0.0)
    scores[1] = 2
    assert fold_accuracy(scores, same)[0] == pytest.approx(199 / 200)
