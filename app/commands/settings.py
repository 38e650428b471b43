"""`edge-run`'s options from a TOML file. Each key is an option's name, and is checked as the option would be."""

import argparse
import difflib
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyraface.commands.guard import UsageError
from pyraface.commands.options import PICTURE_OPTIONS
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.urls import is_address, shown

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LARGEST = 2**20
ONE_VALUE = "expected one number, or text in quotes"
CAMERA_KEYS = ("camera", "source", "substream", "name", "loop", "decoder", *PICTURE_OPTIONS)


def read_settings(file: Path, parser: argparse.ArgumentParser) -> dict[str, Any]:
    """The file's values by option. `cameras` holds one such mapping for each `[[cameras]]` table."""
    with file.open("rb") as opened:
        content = opened.read(LARGEST + 1)
    if len(content) > LARGEST:
        raise PyrafaceError(f"{file}: larger than the limit of 1 MB for settings; check that it is the right file")
    try:
        table = tomllib.loads(io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read())
    except UnicodeError:
        raise PyrafaceError(f"{file}: not Unicode text; save it again with the encoding UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "write a line as key = \"text\", with ordinary spaces and straight quotes ('single' around backslashes)"
        raise PyrafaceError(f"{file}: {error}; {hint}") from None
    known = [name for name in vars(parser.parse_args([])) if name not in ("run", "config", "lower_gpio")]
    cameras, singular = table.pop("cameras", []), table.get("camera")
    misspelt = isinstance(singular, dict) or (isinstance(singular, list) and any(isinstance(v, dict) for v in singular))
    if misspelt or not isinstance(cameras, list) or not all(isinstance(camera, dict) for camera in cameras):
        raise PyrafaceError(f"{file}: start each camera's settings with a line [[cameras]]")
    for key in (key for camera in cameras for key in camera):
        if (name := key.replace("-", "_")) in known and name not in CAMERA_KEYS:
            raise PyrafaceError(f"{file}: {key!r} is not a camera's setting; move it above the first [[cameras]]")
    settings = _converted(table, known, parser, file, lists=True)
    return settings | {"cameras": [_converted(camera, CAMERA_KEYS, parser, file, lists=False) for camera in cameras]}


def _converted(
    table: dict[str, Any], known: Sequence[str], parser: argparse.ArgumentParser, file: Path, lists: bool
) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in known:
            nearest = difflib.get_close_matches(name.lower(), [*known, "cameras"], 1, 0)[0].replace("_", "-")
            raise PyrafaceError(f"{file}: unknown key {shown(key)!r}; the nearest known one is {nearest!r}")
        try:
            parsed = _parsed(name, value, parser)
            if isinstance(value, list) and not (lists and isinstance(parsed, list | None)):
                raise ValueError(ONE_VALUE)
        except ValueError as error:
            raise PyrafaceError(f"{file}: {key}: {error}") from None
        if isinstance(parsed, list):
            parsed = [_beside(file, name, one) for one in parsed]
            values[name] = parsed if lists else parsed[0]
        else:
            values[name] = _beside(file, name, parsed)
    return values


def _parsed(name: str, value: Any, parser: argparse.ArgumentParser) -> Any:
    """What the option would hold, had this value been given on the command line."""
    option = "--" + name.replace("_", "-")

    def given(*words: str) -> Any:
        return getattr(parser.parse_args(words), name)

    try:
        switched_on = given(option)
    except UsageError:  # it needs a value
        if isinstance(value, bool) and given() in ("on", "off"):
            value = "on" if value else "off"
    else:
        if isinstance(value, bool):
            return switched_on if value else given()
        if given() is False or str(value).lower() in ("true", "false", "yes", "no", "on", "off"):
            raise ValueError("expected true or false, without quotes")
    values = value if isinstance(value, list) else [value]
    if any(isinstance(one, bool) or not isinstance(one, str | int | float) for one in values):
        raise ValueError(ONE_VALUE)
    try:
        return given(*(f"{option}={one}" for one in values))
    except UsageError as error:
        raise ValueError(error.problem.partition(": ")[2]) from None


def _beside(file: Path, name: str, value: Any) -> Any:
    """Paths are relative to the file, since a service has no working folder of the user's."""
    if name == "source" and value and not is_address(value):
        return str(file.parent / Path(value).expanduser())
    return file.parent / value if isinstance(value, Path) else value
