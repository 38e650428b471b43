"""People's names from files' names, for a folder with no subfolders."""

import re
import unicodedata
from pathlib import PurePath

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.names import clean_name

_COUNTER = re.compile(r"(?i)(\s*\(\d+\)|[\s_.#-]*\d+|[\s_-]+copy)$")
_DEVICE_WORDS = re.compile(
    r"(?i)(img|dsc\w?|dcim|pxl|mvi|vid|dji|gopr|image|photo|foto|pic|picture|scan|screenshot|whatsapp|untitled)\b"
)


def name_in_file(file: str) -> str:
    """`Ann.jpg`, `Ann_1.jpg`, `Ann (2).jpg` and `Ann - Copy.jpg` are Ann's. An underscore is a space."""
    name = unicodedata.normalize("NFC", PurePath(file).stem).strip()
    while (shorter := _COUNTER.sub("", name)) != name:
        name = shorter
    name = name.replace("_", " ").strip()
    if sum(map(str.isalpha, name)) < 1 + name.isascii() or re.search(r"\d", name) or _DEVICE_WORDS.match(name):
        raise PyrafaceError("its name is a number, a date or a camera's, and not a person's")
    return clean_name(name)
