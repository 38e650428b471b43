"""People's names: how one is shown, and when two spellings are one person."""

import unicodedata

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
