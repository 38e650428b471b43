"""The decision alone, on generated observations."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.tracking.tracks import Track
from pyraface.edge.tracking.visits import Visits
from pyraface.edge.vision.align import TEMPLATE
from pyraface.edge.vision.boxes import Box, Detection
from pyraface.edge.vision.cutouts import Observation
from tests.edge.synthetic import Faces, calibration

FACE, STEP = Detection(Box(0, 0, 80, 100), TEMPLATE, 1.0), 0.15
MEMBERS, STRANGERS = ("Ann", "Bob"), ("x", "y")


class Door:
    """Everyone has one appearance for the day, which each frame shows a little differently."""

    def __init__(self, seed=0, rate=0.001, members=MEMBERS):
        self.faces = faces = Faces(seed)
        people = dict(zip((*members, *STRANGERS), faces.people(len(members) + 2)))
        self.today = {name: faces.photos(person, 1) for name, person in people.items()}
        self.faults = {}  # half of what spoils a view stays from frame to frame
        self.matcher = Matcher(calibration(), rate)
        self.matcher.update(Person.of(name, faces.photos(people[name], 4)) for name in members)
        self.visits, self.now, self.events, self.shown = Visits(), 0.0, [], []

    def show(self, *places, steps=1, quality=0.92):
        """Who is at each place, for so many observations."""
        for _ in range(steps):
            self.now += STEP
            tracks = [(Track(number, FACE, inside=5), who) for number, who in enumerate(places) if who]
            self.visits.see([track for track, _ in tracks], self.now)
            for track, who in tracks:
                lasting = self.faults.setdefault((who, quality), self.faces.near(self.today[who], quality**0.5))
                vector = quality * self.faces.near(lasting, quality**0.5)[0]
                self.visits.observe(
                    track, Observation(FACE, None, vector, "poor" if quality < 0.45 else None), self.matcher
                )
            self.shown += [(who, self.visits.sightings[track.id].name) for track, who in tracks]
            self.decide()
        return self

    def decide(self, ending=False):
        self.visits.decide(self.matcher, ending)
        self.events += [(kind, visit.name, visit.id) for kind, visit in self.visits.reports]
        self.visits.reports.clear()
        return self

    @property
    def verdicts(self):
        return [name for kind, name, _ in self.events if kind != "left"]


SCENES = st.tuples(st.permutations([*MEMBERS, *STRANGERS, None, None, None]), st.integers(1, 25), st.floats(0.3, 0.95))


@given(st.lists(SCENES, max_size=8), st.integers(0, 999))
def test_every_visit_has_one_verdict_and_one_left_whatever_happens(script, seed):
    door = Door(seed)
    for order, steps, quality in script:
        door.show(*order[:2], steps=steps, quality=quality)
    kinds = {}
    for kind, name, visit in door.decide(ending=True).events:
        kinds.setdefault(visit, []).append((kind, name))
    for (verdict, name), *rest in kinds.values():
        assert verdict == ("recognized" if name else "unknown") and rest == [("left", name)]
    assert all(name in (None, who) for who, name in door.shown)
    stayed = {who for order, steps, quality in script if steps > 9 and quality > 0.8 for who in order[:2] if who}
    assert {who if who in MEMBERS else None for who in stayed} <= set(door.verdicts)
    assert not door.visits.open and not door.visits.sightings


@pytest.mark.parametrize(("steps", "quality"), [(3, 0.92), (40, 0.92), (40, 0.6), (200, 0.6)])
def test_strangers_are_named_no_more_often_than_the_rate_however_long_they_stay(steps, quality):
    door, named = Door(rate=0.1, members="abcdefghij"), []
    for stranger in door.faces.strangers(max(1500 // steps, 40)):
        door.today["x"], door.events, door.faults = stranger[None], [], {}
        named.append(any(door.show("x", steps=steps, quality=quality).decide(ending=True).verdicts))
    assert np.mean(named) <= 0.1 and (steps > 3 or any(named))


@pytest.mark.parametrize("quality", [0.92, 0.6])
@pytest.mark.parametrize("gap", [0, 3])
def test_a_stranger_straight_after_a_member_is_reported(gap, quality):
    doors = (Door(seed).show("Ann", steps=9).show(steps=gap).show("x", steps=6, quality=quality) for seed in range(20))
    assert Counter(tuple(door.decide(ending=True).verdicts) for door in doors) == {("Ann", None): 20}


@pytest.mark.parametrize("quality", [0.4, 0.6])
def test_a_members_poor_first_and_last_views_are_no_strangers(quality):
    doors = [Door(seed).show("Ann", steps=9, quality=quality).show("Ann", steps=5) for seed in range(20)]
    assert all(door.show("Ann", steps=60, quality=quality).decide(ending=True).verdicts == ["Ann"] for door in doors)


def test_a_face_that_is_never_usable_is_reported_while_it_is_there():
    assert [kind for kind, *_ in Door().show("x", steps=22, quality=0.3).events] == ["unknown"]


def test_a_visit_runs_from_its_first_view_to_its_last():
    door = Door().show(steps=2).show("x", steps=20)
    (visit,) = door.visits.open
    assert door.show(steps=20).events[-1][0] == "left"
    assert (visit.began, visit.last.seen) == pytest.approx((3 * STEP, 22 * STEP))
