"""`visits`: the visit log and attendance."""

import json
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyraface.commands.options import Arguments, Commands, log, path
from pyraface.edge.errors import PyrafaceError

if TYPE_CHECKING:
    from pyraface.edge.store.gallery import Gallery

EXAMPLES = """pyraface visits --daily --out attendance.csv
pyraface visits --daily --from 2027-01-04 --to 2027-01-08 --absent
pyraface visits --correct Ann 2027-01-04 09:00-17:30"""


def register(commands: Commands) -> None:
    parser = commands.add("visits", visits, "export the visits, or attendance, as CSV", EXAMPLES)
    where, add = parser.add_mutually_exclusive_group().add_argument, parser.add_argument
    where("--gallery", type=path, metavar="FILE", help="only this gallery's (default: all that `edge-run --log` keeps)")
    where("--log", type=path, metavar="FILE", help="as given to edge-run")
    add("--daily", action="store_true", help="a row a person and day, with first and last sighting, and hours")
    add("--from", dest="first", metavar="DATE", help="the first day, as 2027-01-31")
    add("--to", dest="last", metavar="DATE", help="the last day, which is included")
    add("--absent", action="store_true", help="--daily, with a row for each enrolled person who was not seen")
    times = "set a person's day to 09:00-17:30, to `absent`, or back to what was `recorded`"
    add("--correct", nargs=3, metavar=("NAME", "DATE", "TIMES"), help=times)
    add("--out", type=path, metavar="FILE", help="a file for a spreadsheet (default: standard output)")


def existing_log(file: Path) -> Path:
    if not file.is_file():
        raise PyrafaceError(f"{file}: no visit log there; `edge-run --log` keeps one")
    return file


def visits(arguments: Arguments) -> None:
    from pyraface.edge.store import attendance
    from pyraface.edge.store.gallery import Gallery
    from pyraface.edge.store.visits import Visits

    if arguments.out and arguments.out.suffix.lower() not in (".csv", ".txt") and arguments.out.exists():
        raise PyrafaceError(f"{arguments.out} exists and is no CSV file; give --out another name")
    first, last = (None if day is None else attendance.parse_date(day) for day in (arguments.first, arguments.last))
    with ExitStack() as opened:
        stores = [opened.enter_context(closing(Gallery(file, log=True))) for file in _visit_files(arguments)]
        if arguments.correct:
            return _correct(stores, *arguments.correct)
        report = attendance.Attendance([Visits(store.database) for store in stores], first, last)
        if arguments.daily or arguments.absent:
            _write(arguments, report.each_day(_enrolled(stores) if arguments.absent else ()), attendance.Day._fields)
        else:
            _write(arguments, report.each_visit(), attendance.COLUMNS)


def _visit_files(arguments: Arguments) -> list[Path]:
    from pyraface.edge.files import default_gallery
    from pyraface.edge.store import places

    if arguments.log:
        return [existing_log(arguments.log)]
    own, others = arguments.gallery or default_gallery(), places.logs("history", arguments.gallery)
    if arguments.gallery or own.exists() or not others:
        others.append(existing_log(own).resolve())
    return sorted(set(others))


def _enrolled(stores: "list[Gallery]") -> set[str]:
    """The people of these stores, and of the galleries whose visits they keep.

    Someone whom only a bundle carries is known to a store from their first visit.
    """
    from pyraface.edge.store import places
    from pyraface.edge.store.directory import Directory
    from pyraface.edge.store.gallery import Gallery

    kept_in = {store.path.resolve() for store in stores}
    names = {name for store in stores for name in Directory(store).names(enrolled=store.size() > 0)}
    for file in filter(Path.is_file, places.keepers(kept_in) - kept_in):
        with closing(Gallery(file)) as gallery:
            names.update(Directory(gallery).names(enrolled=True))
    return names


def _correct(stores: "list[Gallery]", name: str, day: str, times: str) -> None:
    from pyraface.edge.names import clean_name, name_key
    from pyraface.edge.store.attendance import correct_day, parse_date
    from pyraface.edge.store.visits import Visits

    holding = [store for store in stores if store.has(name)]
    if not holding and name_key(name) not in map(name_key, _enrolled(stores)):
        raise PyrafaceError(f"nobody is called {clean_name(name)}; `pyraface people` lists them")
    for store in holding or stores[:1]:
        correct_day(Visits(store.database), name, parse_date(day), times)
    log.info("%s on %s: %s", clean_name(name), day, times)


def _write(arguments: Arguments, rows: Iterable[tuple[Any, ...]], columns: tuple[str, ...]) -> None:
    from pyraface.edge.files import replacing
    from pyraface.edge.store.attendance import write_csv

    if arguments.out:  # Excel needs the byte-order mark to read accents
        with replacing(arguments.out) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
            write_csv(rows, columns, file)
    elif getattr(arguments, "json", False):
        sys.stdout.writelines(json.dumps(dict(zip(columns, row))) + "\n" for row in rows)
    else:
        write_csv(rows, columns, sys.stdout)
