"""Each event as a JSON POST."""

import base64
import json
import urllib.request
from urllib.parse import unquote, urlsplit

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.results import Event
from pyraface.edge.sinks import SlowSink
from pyraface.edge.urls import ESCAPES, escaped, host_of, redact

TIMEOUT, ROOM = 5.0, 100
STALE = 30.0  # seconds: a door must not open for someone who came long ago


class _Unfollowed(urllib.request.HTTPRedirectHandler):
    """A redirect would be followed without the event, and pass for its delivery."""

    def redirect_request(self, *_: object) -> None:
        return None


class Webhook(SlowSink):
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(escaped(url))
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise PyrafaceError("--webhook is not a usable URL; write it as https://host/path") from None
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self.login = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else None
        doubt = "" if host_of(url) else f" ({ESCAPES})"
        self._opener = urllib.request.build_opener(_Unfollowed)
        super().__init__(f"webhook {redact(url)}{doubt}", ROOM, patience=2, stale=STALE)

    def deliver(self, event: Event) -> None:
        request = urllib.request.Request(self.url, json.dumps(event.to_json()).encode())
        request.add_header("Content-Type", "application/json")
        if self.login:
            request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(self.login.encode()).decode())
        try:
            self._opener.open(request, timeout=TIMEOUT).close()
        except OSError:
            raise
        except Exception as error:  # these quote the path, which may be the secret
            raise ConnectionError(type(error).__name__) from None
