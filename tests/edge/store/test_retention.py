import os
import time
from pathlib import Path

import pytest

from pyraface.edge.store import retention
from tests.edge.store.kept import all_bytes, listed, record, released, visit
from tests.helpers import BEA, PORTRAITS, execute, head

DAY = 86400


@pytest.fixture
def device(monkeypatch):
    class Device:
        ahead, boots, up = 0.0, 0, 0.0

        def run_for(self, days):
            self.ahead, self.up = self.ahead + days * DAY, self.up + days * DAY

        def reboot(self, days_later):
            self.ahead, self.boots, self.up = self.ahead + days_later * DAY, self.boots + 1, 0.0

    device, clock = Device(), time.time
    monkeypatch.setattr(time, "time", lambda: clock() + device.ahead)
    monkeypatch.setattr(retention, "uptime", lambda: (str(device.boots), device.up))
    return device


def test_old_visits_are_erased(recognizer):
    record(recognizer, days=7)
    recognizer.visits.begin(visit("Wilhelmina", 8))
    record(recognizer, visit("Ann", 6))
    assert listed() == ["Ann"] and b"ilhelmina" not in all_bytes()


def test_the_period_is_remembered(recognizer, visit_video):
    for days_ago in (400, 300):
        recognizer.visits.begin(visit(f"{days_ago} days ago", days_ago))
    for options in (("--keep-days", 365), ()):
        assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--log", *options).status == 0
        assert listed()[0] == "300 days ago"


@pytest.mark.parametrize("jump", [3650, 60, -20_000])
@pytest.mark.parametrize("reboot", [False, True])
def test_a_jump_of_the_clock_erases_nothing_and_time_still_does(recognizer, device, jump, reboot):
    def kept():
        record(recognizer, strangers=Path("kept"))
        return listed(), len(list(Path("kept").iterdir()))

    record(recognizer, visit("Ann", 29), visit(None, crop=head(BEA, 56)), days=30, strangers=Path("kept"))
    for days in (jump, -jump):
        device.reboot(days) if reboot else setattr(device, "ahead", device.ahead + days * DAY)
        assert kept() == (["Ann", None], 1)
    device.run_for(2)
    assert kept() == ([None], 1)
    device.run_for(29)
    assert kept() == ([], 0)


def test_a_device_that_is_mostly_switched_off_still_erases(recognizer, device):
    record(recognizer, visit("Ann"), days=30)
    for day in range(1, 33):
        device.reboot(1)
        record(recognizer)
        assert day >= 30 or len(list(recognizer.visits)) == 1
    assert listed() == []


def test_what_was_recorded_under_a_wrong_clock_is_not_kept_for_ever(recognizer, device):
    record(recognizer, visit("Ann", -3650), days=30)
    device.run_for(31)
    record(recognizer)
    assert listed() == []


def test_inherited_data_is_kept_until_a_period_is_given(recognizer, home):
    Path("kept").mkdir()
    for name, days_ago in (("pyraface-stranger-1.jpg", 200), ("pyraface-stranger-2.jpg", 1), ("holiday.jpg", 200)):
        Path("kept", name).touch()
        os.utime(Path("kept", name), (time.time() - days_ago * DAY,) * 2)
    record(recognizer, strangers=Path("kept"), inherited=released("visits", home / "visits.db"))
    assert len(listed()) == 5 and len(os.listdir("kept")) == 3
    record(recognizer, strangers=Path("kept"), days=180)
    assert listed() == ["Wilhelmina", "Zoë", "Ann"]
    assert sorted(os.listdir("kept")) == ["holiday.jpg", "pyraface-stranger-2.jpg"]
