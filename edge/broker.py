"""An MQTT broker: its address and login, and taking a name off it."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.urls import escaped

PATIENCE = 5.0  # seconds for each answer


def name_in(payload: str | bytes | bytearray) -> str | None:
    """The name in an event's JSON."""
    with suppress(ValueError, TypeError, KeyError):
        if isinstance(name := json.loads(payload)["name"], str):
            return name
    return None


class Broker:
    def __init__(self, url: str, ca: Path | None = None) -> None:
        self.url = escaped(url if re.match(r"\s*\w+://", url) else f"mqtt://{url}", has_path=False)
        try:
            parts = urlsplit(self.url)
            self.port = parts.port or {"mqtt": 1883, "mqtts": 8883}[parts.scheme]
            if not parts.hostname or parts.scheme not in ("mqtt", "mqtts") or parts.path.strip("/") or parts.fragment:
                raise ValueError
        except (ValueError, KeyError):
            form = "mqtt://user:password@host:1883 or mqtts://..."
            raise PyrafaceError(f"--mqtt is not a usable URL; write it as {form}") from None
        self.host, self.client = parts.hostname, Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            self.client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if parts.scheme == "mqtts" or ca:
            try:
                self.client.tls_set(str(ca) if ca else None)
            except OSError as error:
                raise PyrafaceError(f"{ca}: {error.strerror}; give the CA's certificate as a PEM file") from None

    def clear_unless(self, topic: str, known: Callable[[str], bool]) -> str | None:
        """Connect, and delete the topic's retained event if its name is not `known`. Returns the name deleted."""
        client, retained, unsubscribed = self.client, [], []
        client.on_message = lambda _client, _data, message: retained.append(message.payload)
        client.on_unsubscribe = lambda *_: unsubscribed.append(True)
        client.connect(self.host, self.port)
        try:
            client.subscribe(topic)
            client.unsubscribe(topic)  # whose answer comes after what is retained
            self._wait_for(lambda: bool(unsubscribed))
            if retained and (name := name_in(retained[-1])) and not known(name):
                self._wait_for(client.publish(topic, qos=1, retain=True).is_published)
                return name
            return None
        finally:
            client.disconnect()

    def _wait_for(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done():
            if self.client.loop(0.1) or time.monotonic() > deadline:
                raise ConnectionError("it refused the login, or did not answer")
