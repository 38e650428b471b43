"""URLs as they may be shown."""

import re


def is_url(text: str) -> bool:
    return "://" in text


def redact(url: str) -> str:
    """Only the scheme and host. Cameras take passwords in the path and query too, and webhooks keep secrets there."""
    scheme, _, rest = url.rpartition("://") if url.count("://") < 2 else url.partition("://")
    authority, *tail = re.split(r"[/?#\\]", rest, maxsplit=1)
    host = authority.rpartition("@")[2]
    if "@" in "".join(tail) or not re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(:\d+)?", host):
        host = "..."  # an unescaped password may reach into what looks like the host
    return f"{scheme}://{host}"
