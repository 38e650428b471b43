"""People's names: how one is shown, and when two spellings are one person."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from pyraface.edge.errors import PyrafaceError

MAX_NAME = 200


def clean_name(name: str) -> str:
    """The name as it is stored and shown: composed accents, single spaces, none at the ends."""
    cleaned = " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").replace("\u200b", "").split())
    if not cleaned or len(cleaned) > MAX_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in cleaned):
        raise PyrafaceError(f"{name[:40]!r} is not a usable name; use 1 to {MAX_NAME} printable characters")
    return cleaned


def name_key(name: str) -> str:
    """Equal for `ann` and `Ann `, and for a Mac's decomposed `Zoë` and a typed one."""
    return unicodedata.normalize("NFKC", clean_name(name).casefold())


def loose_key(text: str) -> str:
    """Equal for spellings that may be meant as one: `Zoë` and `Zoe`, `Søren` and `Soren`, either apostrophe."""
    return "".join(map(_bare, unicodedata.normalize("NFKD", text.casefold()))) or text.strip()


@cache
def _bare(letter: str) -> str:
    """Without any stroke or hook. Nothing for an accent, a space or punctuation, which some apostrophes count as."""
    if not letter.isalnum() or unicodedata.category(letter) == "Lm":
        return ""
    with suppress(KeyError):
        return unicodedata.lookup(unicodedata.name(letter, "").replace("DOTLESS ", "").partition(" WITH ")[0])
    return letter


def search(text: str, names: Sequence[str]) -> list[str]:
    """The names that hold this text, however either is accented or punctuated."""
    wanted = loose_key(text)
    return [name for name in names if wanted in loose_key(name) or text in name]


def resembling(text: str, names: Sequence[str]) -> list[str]:
    """The few names that this may be a misspelling of, the likeliest first."""
    import difflib

    keys = {loose_key(name): name for name in names}
    return [keys[key] for key in difflib.get_close_matches(loose_key(text), keys)]
