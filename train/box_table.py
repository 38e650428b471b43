"""`boxes.csv`, as programs and spreadsheets save it."""

import csv
import io
import json
import logging
import math
import re
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.albums import list_items
from pyraface.edge.vision.boxes import Box

COLUMNS = ("file", "x", "y", "w", "h")
_SPELLINGS = {"filename": "file", "width": "w", "height": "h"}

log = logging.getLogger(__name__)


def published_boxes(source: Path) -> dict[str, list[Box]] | None:
    """Each picture's boxes, by its path within the folder or zip that has a `boxes.csv` at its top."""
    top = source if source.is_dir() else zipfile.Path(source)
    table = next((file for file in top.iterdir() if file.name.lower() == "boxes.csv"), None)
    if table is None:
        return None
    content = table.read_bytes()
    paths = ["/".join(item.parts) for item in list_items(source)]
    exact, loose = set(paths), {_key(path): path for path in paths}
    boxes, marks = defaultdict(list), set()
    for line, delimiter, (name, *numbers) in _rows(
        content.decode(json.detect_encoding(content), "replace"), str(table)
    ):
        place = f"{table}, line {line}"
        marks |= set("".join(numbers)) & {".", ","}
        if len(marks) > 1 or (delimiter != ";" and any(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", n) for n in numbers)):
            raise PyrafaceError(f"{place}: a . or , in {numbers} may group thousands; save the numbers ungrouped")
        try:
            box = Box(*(float(number.replace(",", ".").replace("\u2212", "-")) for number in numbers))
            if not all(map(math.isfinite, box)) or min(box.width, box.height) < 0:
                raise ValueError
        except ValueError:
            raise PyrafaceError(f"{place}: {numbers} is no box; give x, y, width and height in pixels") from None
        if (path := name if name in exact else loose.get(_key(name))) is None:  # its faces would pass for background
            remedy = "save the table as CSV UTF-8" if "\ufffd" in name else "give its path from the table's folder"
            raise PyrafaceError(f"{place}: there is no picture {name!r}; {remedy}, or delete the row")
        if box.area:
            boxes[path].append(box)
        else:
            log.warning("%s: the box is empty, and is left out", place)
    return boxes


def _rows(text: str, table: str) -> Iterator[tuple[int, str, list[str]]]:
    """The line, the delimiter and the `COLUMNS` of each row below the header, which is what shows the delimiter."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            headers = ([_SPELLINGS.get(cell.lower(), cell.lower()) for cell in row] for row in rows)
            if not (header := next((names for names in headers if set(COLUMNS) <= set(names)), None)):
                continue
            for row in filter(any, rows):
                if any(row[len(header) :]) or len(row) <= max(map(header.index, COLUMNS)):
                    raise csv.Error(f"{len(row)} cells under {len(header)} headings")
                yield reader.line_num, delimiter, [row[header.index(column)] for column in COLUMNS]
            return
        except csv.Error as error:
            raise PyrafaceError(f"{table}, line {reader.line_num}: {error}; give a row a box") from None
    raise PyrafaceError(f"{table}: no line names the columns; begin it with {','.join(COLUMNS)}")


def _key(path: str) -> str:
    return unicodedata.normalize("NFKC", PureWindowsPath(path).as_posix()).casefold()
