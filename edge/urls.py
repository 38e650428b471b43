"""URLs as people type them, and as they may be shown."""

import os
import re
from urllib.parse import quote, unquote_to_bytes

ESCAPES = "write any / ? or % in a password as %2F %3F %25"
_SCHEME, _HOST = r"[A-Za-z][A-Za-z\d+.-]*://", r"([\w.-]+|\[[\w:.%]+\])(:\d+)?"


def is_url(text: str) -> bool:
    return "://" in text


def is_remote(text: str) -> bool:
    return is_url(text) and not text.startswith("file:")


def is_address(text: str) -> bool:
    """Whether this is a URL, or a mistyped one, rather than a file's name."""
    plainly_a_path = os.path.exists(text) or re.match(r"[A-Za-z]:[\\/]|[.~]|/(?!/)", text)
    return is_url(text) or bool(not plainly_a_path and re.search(r"(?is):.*@|^\w+:[/\\]|\?.*=|(pass\w*|pwd)=", text))


def escaped(url: str, has_path: bool = True) -> str:
    """The URL with its user and password percent-encoded, whether they were typed so or as they are.

    A URL that is sound as it stands, with an `@` in its path or query, keeps that reading, unless it may have no path.
    """
    scheme, separator, rest = url.strip().partition("://")
    authority, *ending = re.split(r"([/?#])", rest, maxsplit=1)
    sound = re.fullmatch(_HOST, authority.rpartition("@")[2]) and ending[:1] != ["#"]
    login = (authority if has_path and (sound or ":" not in authority) else rest).rpartition("@")[0]
    if not login:
        return url.strip()
    parts = (quote(unquote_to_bytes(part), safe="") for part in login.split(":", 1))
    return scheme + separator + ":".join(parts) + rest[len(login) :]


def host_of(url: str) -> str | None:
    """The host and any port; None if the URL is malformed, or if part of a password may pass for them."""
    match = re.fullmatch(rf"(?s){_SCHEME}(?:[^/?#@]*@)?({_HOST})([/?#][^@]*)?", escaped(url))
    return match and match[1]


def redact(url: str) -> str:
    """Only the scheme and host. Cameras take passwords in the path and query too, and webhooks keep secrets there."""
    scheme = re.match(rf"\s*({_SCHEME})", url)
    return f"{scheme[1]}{host_of(url) or '...'}" if scheme else "(an address)"


def shown(text: str) -> str:
    """Whatever was given as a file or a source, as a message may quote it."""
    return redact(text) if is_address(text) else text


def is_sound(url: str) -> bool:
    """Whether it has a scheme and, unless it names a local file, a host."""
    return bool(re.match(rf"file://|{_SCHEME}([^/?#@]*@)?{_HOST}([/?#]|$)", escaped(url)))
