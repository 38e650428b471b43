"""Events over MQTT, with Home Assistant's device discovery. Names go in payloads, never in topics."""

import json
import logging
import re
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from paho.mqtt.client import Client, MQTTMessage

from pyraface import __version__
from pyraface.edge.broker import Broker, name_in
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.results import Event, Face
from pyraface.edge.sinks import Sink
from pyraface.edge.store import places
from pyraface.edge.store.roster import Roster
from pyraface.edge.urls import redact

EVENT_TYPES = ["recognized", "unknown", "left", "camera_lost", "camera_back"]
COUNT_PAUSE = 0.5  # seconds between updates of the face count
RECHECK = 0.5  # and between asking whether the last person is still enrolled

log = logging.getLogger(__name__)


def device_id(name: str) -> str:
    """Letters, digits, `_` and `-`, and still different for different names."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return safe if safe == name else f"{safe}_{zlib.crc32(name.encode()):08x}"


class Mqtt(Sink):
    """Nothing is queued while the broker is away: a late `recognized` could open a door for nobody."""

    def __init__(self, url: str, name: str, roster: Roster, ca: Path | None = None) -> None:
        """The last person's name stays on the broker only while the roster knows it."""
        broker = Broker(url, ca)
        self.name, self.id, self.broker = name, device_id(name), redact(broker.url)
        self.base = f"pyraface/{self.id}"
        self.last_person = f"{self.base}/last_person"
        self._way_back = {"url": broker.url, "ca": str(ca.resolve()) if ca else None, "topic": self.last_person}
        self._place = f"{broker.host}:{broker.port}/{self.base}"
        self._counts: dict[str, int] = {}
        self._retained = {"faces": "0"}
        self._roster, self._retaining, self._closed = roster, threading.RLock(), threading.Event()
        self._counted_at, self._complained = 0.0, False
        self.client = client = broker.client
        client.will_set(f"{self.base}/availability", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_message = self._connected, self._heard
        client.on_connect_fail = lambda *_: self._complain("cannot connect; check the address and any certificate")
        client.on_disconnect = lambda *_: self._complain("the connection was lost")
        client.connect_async(broker.host, broker.port, keepalive=15)
        client.loop_start()
        threading.Thread(target=self._watch, daemon=True).start()
        deadline = time.monotonic() + 1  # so that someone who is in view at the start is not missed
        while not (client.is_connected() or self._complained) and time.monotonic() < deadline:
            time.sleep(0.01)

    def event(self, event: Event) -> None:
        self._publish("event", json.dumps({"event_type": event.kind, **event.to_json()}))
        if event.kind in ("recognized", "unknown"):
            self._retain("last_person", json.dumps(event.to_json()))
        elif event.kind == "camera_lost":
            self._counts.pop(str(event.camera), None)
            self._retain("faces", str(sum(self._counts.values())))

    def frame(self, camera: str, picture: np.ndarray, faces: list[Face]) -> None:
        self._counts[camera] = len(faces)
        total = str(sum(self._counts.values()))
        if total != self._retained["faces"] and time.monotonic() - self._counted_at > COUNT_PAUSE:
            self._counted_at = time.monotonic()
            self._retain("faces", total)

    def close(self) -> None:
        self._complained = True
        self._closed.set()
        self._retain("faces", "0")
        with suppress(RuntimeError, ValueError):  # not connected
            self.client.publish(f"{self.base}/availability", "offline", retain=True).wait_for_publish(1)
        self.client.disconnect()

    def discovery(self) -> dict[str, Any]:
        def entity(platform: str, topic: str, **fields: Any) -> dict[str, Any]:
            ids = {"unique_id": f"pyraface_{self.id}_{topic}", "state_topic": f"{self.base}/{topic}"}
            return {"platform": platform, **ids, **fields}

        person = {
            "value_template": "{{ (value_json.name or 'Stranger') if value else None }}",
            "json_attributes_topic": self.last_person,
            "json_attributes_template": "{{ value or '{}' }}",
        }
        return {
            "device": {"identifiers": [f"pyraface_{self.id}"], "name": f"Pyraface {self.name}", "model": "edge-run"},
            "origin": {"name": "Pyraface", "sw_version": __version__},
            "availability_topic": f"{self.base}/availability",
            "components": {
                "visit": entity("event", "event", name="Visit", event_types=EVENT_TYPES),
                "last_person": entity("sensor", "last_person", name="Last person", icon="mdi:account", **person),
                "faces": entity(
                    "sensor", "faces", name="Faces", icon="mdi:face-recognition", state_class="measurement"
                ),
            },
        }

    def _connected(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._complain(f"refused ({reason}); check the user and password")
            return
        log.info("MQTT %s: connected, publishing under %s", self.broker, self.base)
        self._complained = False
        client.subscribe("homeassistant/status")
        self._introduce()
        client.subscribe(self.last_person)
        places.remember(self._roster.gallery.path, "broker", self._place, **self._way_back)

    def _heard(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.topic == self.last_person:
            if message.retain:  # left by an earlier run
                with self._retaining:
                    self._retained.setdefault("last_person", message.payload.decode(errors="replace"))
        elif message.payload == b"online":
            self._introduce()

    def _watch(self) -> None:
        while not self._closed.wait(RECHECK):
            payload = self._retained.get("last_person", "")
            with suppress(PyrafaceError, OSError):  # the gallery cannot say just now
                if (name := name_in(payload)) and not self._roster.knows(name):
                    with self._retaining:
                        if self._retained["last_person"] == payload:
                            self._retain("last_person", "")

    def _introduce(self) -> None:
        self.client.publish(
            f"homeassistant/device/pyraface_{self.id}/config", json.dumps(self.discovery()), retain=True
        )
        with self._retaining:
            for topic, payload in {**self._retained, "availability": "online"}.items():
                self._publish(topic, payload, retain=True)

    def _retain(self, topic: str, payload: str) -> None:
        with self._retaining:
            self._retained[topic] = payload
            self._publish(topic, payload, retain=True)

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        if self.client.is_connected():
            self.client.publish(f"{self.base}/{topic}", payload, retain=retain)

    def _complain(self, problem: str) -> None:
        if not self._complained:
            log.warning("MQTT %s: %s; trying again", self.broker, problem)
        self._complained = True
