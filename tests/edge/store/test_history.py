from dataclasses import replace
from pathlib import Path

import pytest

from pyraface import PyrafaceError, Recognizer
from pyraface.edge.names import loose_key, resembling, search
from pyraface.edge.store.history import Filter, History
from pyraface.edge.store.marks import Marks
from tests.edge.store.kept import all_bytes, listed, record, released, visit
from tests.helpers import ANN, BEA, PORTRAITS, execute, head, portrait, pyraface, variant

CROP = head(BEA, 56)


def test_pages_hold_each_visit_once_and_filters_combine(recognizer):
    at_once = visit("Ann")
    events = [replace(at_once, camera=camera) for camera in ("door", "yard", "door")]
    picture = replace(visit(None, 2), kind="spoof", resembles="Ann")
    record(recognizer, *events, replace(visit(None, 1), camera="door"), picture)
    history = History(recognizer.visits)
    first = history.page(Filter(), 2)
    assert [v.row for v in first + history.page(Filter(), 9, first[-1][:2])] == [3, 2, 1, 4, 5]
    filters = Filter("ANN", "door"), Filter(kind="unknown"), Filter(kind="spoof"), Filter("Eve")
    assert [[v.row for v in history.page(only, 9)] for only in filters] == [[3, 1], [4], [5], []]
    assert [[v.row for v in history.page(Filter(name, kind="spoof"), 9)] for name in ("Ann", "Eve")] == [[5], []]
    assert history.cameras() == ["door", "yard"] and history.kinds() == ["recognized", "unknown", "spoof"]


def test_a_visit_ends_with_its_best_view_unless_a_user_has_acted_on_the_first(recognizer):
    events = [replace(visit(None, crop=CROP // 8), visit=key, problem="too dark") for key in "ab"]
    record(recognizer, *events, thumbnails=True)
    recognizer.correct("b", "Ann")
    record(recognizer, *(replace(event, kind="left", crop=CROP, problem=None) for event in events), thumbnails=True)
    assert [recognizer.visits.find(key).problem for key in "ab"] == [None, "too dark"]
    assert recognizer.visits.thumbnail("a").mean() == pytest.approx(CROP.mean(), abs=1)


def test_strangers_thumbnails_go_after_a_week_and_their_visits_stay(recognizer):
    record(recognizer, visit("Ann", 8, CROP), visit(None, 8, CROP), visit(None, 6, CROP), thumbnails=True)
    record(recognizer)
    assert [recognizer.visits.jpeg(v.key) is not None for v in recognizer.visits] == [True, False, True]


@pytest.mark.parametrize(("option", "visits"), [("--no-pictures", 2), ("--no-history", 0)])
def test_the_page_can_keep_less(recognizer, visit_video, home, option, visits):
    assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--web", 0, option).status == 0
    assert len(listed()) == visits and b"JFIF" not in all_bytes(home)


def test_erasing_the_history_leaves_the_people(recognizer):
    record(recognizer, visit("Ann", crop=CROP), thumbnails=True)
    History(recognizer.visits).erase(pictures_only=True)
    assert listed() == ["Ann"] and b"JFIF" not in all_bytes()
    History(recognizer.visits).erase()
    assert listed() == [] and recognizer.people() == {"Ann": 1}


def test_restoring_brings_back_the_people_and_keeps_every_visit(recognizer):
    assert pyraface("people", "backup", "copy.db").status == 0
    recognizer.enroll("Ann", variant(ANN, 2))
    recognizer.enroll("Bea", portrait(BEA))
    record(recognizer, visit("Ann", crop=CROP), visit("Bea"), visit(None), thumbnails=True)
    assert pyraface("people", "restore", "copy.db").status == 0
    assert recognizer.people() == {"Ann": 1} and listed() == ["Ann", "Bea", None]
    assert recognizer.identify(variant(ANN, 1))[0].name == "Ann" and b"JFIF" in all_bytes()


def test_a_mark_that_is_undone_after_a_restore_gives_back_the_photo_that_it_took(recognizer):
    recognizer.enroll("Ann", portrait(BEA), trust=True)
    recognizer.disown("Ann", recognizer.model.find(variant(BEA, 2))[0].crop)
    assert pyraface("people", "backup", "copy.db").status == pyraface("people", "restore", "copy.db").status == 0
    marks = Marks(recognizer.roster)
    assert recognizer.people() == {"Ann": 1} and list(marks.listed("Ann").values()) == [True, False]
    marks.undo(next(iter(marks.listed("Ann"))))
    assert recognizer.people() == {"Ann": 2} and not marks.listed("Ann")


def test_a_released_backup_is_restored_and_left_as_it_was():
    before = released("gallery", "old.db").read_bytes()
    assert pyraface("people", "restore", "old.db").status == 0 and Path("old.db").read_bytes() == before
    assert [line["name"] for line in pyraface("people", "--json").lines] == ["Ann", "Wilhelmina"]


@pytest.mark.parametrize("share", [None, 0, 0.5])
def test_a_missing_empty_or_damaged_backup_restores_nothing(recognizer, home, share):
    if share is not None:
        content = recognizer.gallery.path.read_bytes()
        Path("copy.db").write_bytes(content[: int(share * len(content))])
    result = pyraface("people", "restore", "copy.db")
    assert result.status == 1 and ": copy.db: " in result.err and recognizer.people() == {"Ann": 1}
    assert [file.name for file in home.iterdir()] == ["gallery.db"]


def test_a_folder_is_no_gallery():
    Path("people").mkdir()
    with pytest.raises(PyrafaceError, match="is a folder"):
        Recognizer(gallery="people")


@pytest.mark.parametrize("pair", ["Zoë Zoe", "O’Neil o'neil", "OʼNeil O'Neil", "Søren Soren", "Yıldız Yildiz"])
def test_spellings_that_may_be_meant_as_one(pair):
    stored, typed = pair.split()
    assert loose_key(stored) == loose_key(typed) and search(typed[:-1], ["Ann", stored, "李雷"]) == [stored]


def test_other_names_stay_apart():
    assert len({loose_key(name) for name in ("Ann", "Anna", "李雷", "李", "🙂", "🙃")}) == 6
    assert search("Jon", ["John"]) == [] and resembling("Jon", ["Ann", "John"]) == ["John"]
