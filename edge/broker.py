"""An MQTT broker: its address and login, staying connected, and taking a name off it."""

import json
import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.topics import PERSON, Topics
from pyraface.edge.urls import escaped, redact

PATIENCE = 5.0  # seconds for each answer

log = logging.getLogger(__name__)


def name_in(payload: str | bytes | bytearray) -> str | None:
    """The name in an event's JSON: of the person, or of whom a picture shows."""
    with suppress(ValueError, TypeError, KeyError):
        fields = json.loads(payload)
        if isinstance(name := fields["name"] or fields["resembles"], str):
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
        self._complained = False
        if parts.username:
            self.client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if parts.scheme == "mqtts" or ca:
            try:
                self.client.tls_set(str(ca) if ca else None)
            except OSError as error:
                raise PyrafaceError(f"{ca}: {error.strerror}; give the CA's certificate as a PEM file") from None

    def stay_connected(self, connected: Callable[[Client], object], purpose: str) -> None:
        """Connect in the background, and again after each loss. `connected` is called each time."""

        def answered(client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
            if reason.is_failure:
                self._complain(f"refused ({reason}); check the user and password")
                return
            connected(client)
            log.info("MQTT %s: connected, %s", redact(self.url), purpose)
            self._complained = False

        client = self.client
        client.reconnect_delay_set(1, 4)
        client.on_connect = answered
        client.on_connect_fail = lambda *_: self._complain("cannot connect; check the address and any certificate")
        client.on_disconnect = lambda *_: self._complain("the connection was lost")
        client.connect_async(self.host, self.port, keepalive=15)
        client.loop_start()
        deadline = time.monotonic() + 1  # so that someone who is in view at the start is not missed
        while not (client.is_connected() or self._complained) and time.monotonic() < deadline:
            time.sleep(0.01)

    def leave(self) -> None:
        self._complained = True
        self.client.disconnect()

    def clear_unless(self, topic: str, known: Callable[[str], bool]) -> list[str]:
        """Connect, and delete what this topic's device retains about names that are not `known`, which are returned.

        The last visitor's picture is always deleted, since it may show them under no name.
        """
        client, topics, unsubscribed = self.client, Topics.around(topic), []
        names: dict[str, str | None] = {}
        client.on_message = lambda _client, _data, m: names.update({m.topic: name_in(m.payload)} if m.retain else {})
        client.on_unsubscribe = lambda *_: unsubscribed.append(True)
        client.connect(self.host, self.port)
        try:
            client.subscribe(topics.state("+"))
            client.unsubscribe(topics.state("+"))  # whose answer comes after what is retained
            self._wait_for(lambda: bool(unsubscribed))
            gone = {state: name for state, name in names.items() if name and not known(name)}
            for state in (*gone, *names.keys() & {topics.state("last_visitor")}):
                key = state.rpartition("/")[2]
                for one in topics.of_person(key) if key.startswith(PERSON) else [state]:
                    self._wait_for(client.publish(one, qos=1, retain=True).is_published)
            return list(gone.values())
        finally:
            client.disconnect()

    def _complain(self, problem: str) -> None:
        if not self._complained:
            log.warning("MQTT %s: %s; trying again", redact(self.url), problem)
        self._complained = True

    def _wait_for(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done():
            if self.client.loop(0.1) or time.monotonic() > deadline:
                raise ConnectionError("it refused the login, or did not answer")
