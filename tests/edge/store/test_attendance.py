from datetime import date, datetime, time, timedelta

import pytest

from pyraface import Event
from pyraface.edge.store.database import Database
from pyraface.edge.store.places import remember
from pyraface.edge.store.visits import Visits
from tests.edge.store.kept import listed
from tests.helpers import BEA, portrait, pyraface


def day(ago):
    return str(date.today() - timedelta(ago))


def came(visits, name, ago, clock, kind="recognized"):
    began = datetime.combine(date.today() - timedelta(ago), time.fromisoformat(clock)).astimezone()
    visits.begin(Event(kind, name, time=began, visit=f"{ago} {clock}"))
    visits.update(Event("left", name, time=began + timedelta(minutes=15), visit=f"{ago} {clock}"))


def sheet(*options, fields=("name", "date", "hours", "status", "corrected")):
    result = pyraface("visits", "--daily", "--json", *options)
    assert result.status == 0, result.err
    return [tuple(line[field] for field in fields) for line in result.lines]


@pytest.fixture
def office(recognizer):
    recognizer.enroll("Bea", portrait(BEA))
    for name, ago, clock in (("Ann", 5, "09:00"), ("Ann", 5, "17:00"), ("Bea", 5, "23:50"), ("Ann", 3, "00:00")):
        came(recognizer.visits, name, ago, clock)
    came(recognizer.visits, None, 4, "12:00", "spoof")
    return recognizer


def test_a_range_includes_both_its_days(office):
    assert sheet("--from", day(5), "--to", day(4)) == [
        ("Ann", day(5), 8.25, "present", None),
        ("Bea", day(5), 0.25, "present", None),
    ]
    assert listed("--from", day(4), "--to", day(3)) == [None, "Ann"]


def test_the_absent_are_listed_also_on_a_day_when_nobody_came(office):
    assert sheet("--from", day(4), "--to", day(3), "--absent", fields=("name", "date", "status")) == [
        ("Ann", day(4), "absent"),
        ("Bea", day(4), "absent"),
        ("Ann", day(3), "present"),
        ("Bea", day(3), "absent"),
    ]


def test_nobody_is_absent_on_a_day_to_come_or_one_whose_visits_have_expired(office):
    office.visits.keep_for(10)
    dates = sheet("--from", day(400), "--to", day(-400), "--absent", fields=("date",))
    assert (min(dates), max(dates)) == ((day(9),), (day(0),))
    assert min(sheet("--absent", fields=("date",))) == (day(5),)


def test_nobody_is_absent_on_a_day_whose_morning_may_have_expired(recognizer):
    came(recognizer.visits, "Bea", 3, "23:00")
    recognizer.visits.keep_for(3)
    assert [row[:2] for row in sheet("--absent")] == [("Bea", day(3)), *(("Ann", day(ago)) for ago in (2, 1, 0))]


def test_the_absent_of_a_log_are_its_gallerys_people(office, tmp_path):
    log = Database("log.db", log=True)
    remember(office.gallery.path, "log", log.path)
    came(Visits(log), "Ann", 1, "09:00")
    log.close()
    assert pyraface("visits", "--log", "log.db", "--correct", "Bea", day(2), "9:00-10:00").status == 0
    statuses = sheet("--log", "log.db", "--from", day(1), "--to", day(1), "--absent", fields=("name", "status"))
    assert statuses == [("Ann", "present"), ("Bea", "absent")]


def test_a_correction_is_marked_follows_its_person_and_can_be_taken_back(office):
    def corrected(name, ago, times):
        assert pyraface("visits", "--correct", name, day(ago), times).status == 0
        return sheet("--from", day(ago), "--to", day(ago))[0][2:]

    assert corrected("ann", 5, "08:30-12:00") == (3.5, "present", "times")
    assert corrected("Ann", 5, "absent") == (0, "absent", "times")
    assert corrected("Ann", 5, "recorded") == (8.25, "present", None)
    assert corrected("Bea", 4, "23:00-00:30") == (1.5, "present", "times")
    office.rename("Bea", "Eileen")
    office.correct("3 00:00", "Eileen")
    assert sheet("--from", day(4), fields=("name", "corrected")) == [("Eileen", "times"), ("Eileen", "name")]
    assert len(listed()) == 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--from", "yesterday"), "not a usable date"),
        (("--to", "9999-12-31"), "not a usable date"),
        (("--from", day(1), "--to", day(2)), "swap the two"),
        (("--correct", "Eve", day(1), "absent"), "nobody is called Eve"),
        (("--correct", "Ann", day(1), "9-25"), "write 09:00-17:30"),
        (("--correct", "Ann", day(-2), "absent"), "still to come"),
        (("--correct", "Ann", day(200), "absent"), "longer ago"),
    ],
)
def test_a_mistake_gets_its_cause_and_changes_nothing(recognizer, options, cause):
    result = pyraface("visits", *options)
    assert result.status == 1 and cause in result.err and sheet() == []
