"""`edge-run`'s options from a TOML file. Each key is an option's name, and is checked as the option would be."""

import argparse
import difflib
import json
import sys
from pathlib import Path
from typing import Any

from pyraface.edge.errors import PyrafaceError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LARGEST = 2**20
CAMERA_KEYS = ("camera", "source", "name", "rotate", "mirror", "resolution", "fps", "loop")


def read_settings(file: Path, parser: argparse.ArgumentParser) -> dict[str, Any]:
    """The file's values by option. `cameras` holds one such mapping for each `[[cameras]]` table."""
    with file.open("rb") as opened:
        content = opened.read(LARGEST + 1)
    if len(content) > LARGEST:
        raise PyrafaceError(f"{file}: larger than the limit of 1 MB for settings; check that it is the right file")
    try:
        table = tomllib.loads(content.decode(json.detect_encoding(content)))
    except UnicodeError:
        raise PyrafaceError(f"{file}: not Unicode text; save it again with the encoding UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "write a line as key = \"text\", with straight quotes, or 'single' ones around backslashes"
        raise PyrafaceError(f"{file}: {error}; {hint}") from None
    actions = {a.dest: a for a in parser._actions if a.dest not in ("help", "config", "lower_gpio")}
    cameras, singular = table.pop("cameras", []), table.get("camera")
    misspelt = isinstance(singular, dict) or (isinstance(singular, list) and any(isinstance(v, dict) for v in singular))
    if misspelt or not isinstance(cameras, list) or not all(isinstance(camera, dict) for camera in cameras):
        raise PyrafaceError(f"{file}: start each camera's settings with a line [[cameras]]")
    own = {key: actions[key] for key in CAMERA_KEYS}
    settings = _converted(table, actions, file, lists=True)
    return settings | {"cameras": [_converted(camera, own, file, lists=False, others=actions) for camera in cameras]}


def _converted(
    table: dict[str, Any], actions: dict[str, argparse.Action], file: Path, lists: bool, others: Any = ()
) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in actions:
            if name in others:
                raise PyrafaceError(f"{file}: {key!r} is not a camera's setting; move it above the first [[cameras]]")
            nearest = difflib.get_close_matches(name.lower(), [*actions, "cameras"], 1, 0)[0].replace("_", "-")
            raise PyrafaceError(f"{file}: unknown key {key!r}; the nearest known one is {nearest!r}")
        action = actions[name]
        try:
            if lists and isinstance(action, argparse._AppendAction):
                values[name] = [_value(v, action, file) for v in (value if isinstance(value, list) else [value])]
            else:
                values[name] = _value(value, action, file)
        except (argparse.ArgumentTypeError, ValueError) as error:
            raise PyrafaceError(f"{file}: {key}: {error}") from None
    return values


def _value(value: Any, action: argparse.Action, file: Path) -> Any:
    if isinstance(value, bool) and action.nargs in (0, "?"):
        return value if action.nargs == 0 else action.const if value else None
    if action.nargs == 0 or (action.nargs == "?" and str(value).lower() in ("true", "false", "yes", "no", "on", "off")):
        raise ValueError("expected true or false, without quotes")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("expected one number, or text in quotes")
    value = action.type(str(value)) if callable(action.type) else str(value)
    if action.choices and value not in action.choices:
        raise ValueError(f"expected one of {', '.join(map(str, action.choices))}")
    if action.dest == "source" and "://" not in value:
        return str(file.parent / Path(value).expanduser())
    return file.parent / value if isinstance(value, Path) else value  # a service has no working folder of the user's
