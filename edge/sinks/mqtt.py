"""Events over MQTT, and the retained state from which Home Assistant makes its entities."""

import json
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from pyraface.edge.broker import Broker, name_in
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.media.rasters import Raster
from pyraface.edge.results import VERDICTS, Event, Face
from pyraface.edge.sinks import Sink
from pyraface.edge.sinks.discovery import Discovery, camera_key
from pyraface.edge.sinks.last_seen import Seen, updated
from pyraface.edge.store import places
from pyraface.edge.store.roster import Roster
from pyraface.edge.topics import PERSON

COUNT_PAUSE = 0.5  # seconds between updates of the face count
RECHECK = 0.5  # and between asking whether the gallery has changed
STATUS = "homeassistant/status"


class Mqtt(Sink):
    """Nothing is queued while the broker is away: a late `recognized` could open a door for nobody."""

    def __init__(
        self,
        url: str,
        name: str,
        roster: Roster,
        ca: Path | None = None,
        cameras: Sequence[str] = (),
        pictures: bool = False,
    ) -> None:
        """A name stays on the broker only while the roster knows it. With `pictures`, the last visitor's goes there."""
        self._broker, self._discovery = broker, discovery = Broker(url, ca), Discovery(name)
        self.client, self.topics = broker.client, discovery.topics
        self._roster, self._pictures, self._state = roster, pictures, self.topics.state
        self._way_back = {
            "url": broker.url,
            "ca": str(ca.resolve()) if ca else None,
            "topic": self._state("last_person"),
        }
        self._retained = discovery.device() | (discovery.picture() if pictures else {}) | {self._state("faces"): "0"}
        for camera in cameras:
            self._retained |= discovery.camera(camera) | {self._state(camera_key(camera)): "OFF"}
        self._counts: dict[str, int] = {}  # for each camera that is up
        self._people: dict[str, Seen] = {}
        self._sightings: dict[str, str] = {}  # that `_people` does not have yet
        self._counted_at, self._gallery_stamp, self._picture_is_stale = 0.0, "", False
        self._retaining, self._caught_up, self._closed = threading.RLock(), threading.Event(), threading.Event()
        self.client.will_set(self._state("availability"), "offline", qos=1, retain=True)
        self.client.on_message, self.client.on_unsubscribe = self._heard, lambda *_: self._caught_up.set()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        broker.stay_connected(self._connected, f"publishing under {self._state('')[:-1]}")

    def event(self, event: Event) -> None:
        if event.kind in VERDICTS:
            with self._retaining:  # before the event, so that an automation which it triggers finds them
                if self._pictures:
                    self._show(b"" if event.crop is None else encode_picture(event.crop))
                self._retain({self._state("last_person"): json.dumps(event.to_json())})
        self._publish(self._state("event"), json.dumps({"event_type": event.kind, **event.to_json()}), retain=False)
        if event.name and event.kind in ("recognized", "left"):
            with self._retaining:
                self._sightings[event.name] = event.to_json()["time"]
        elif event.kind == "camera_lost":
            self._counts.pop(camera := str(event.camera), None)
            self._retain({self._state("faces"): self._total(), self._state(camera_key(camera)): "OFF"})

    def frame(self, camera: str, picture: Raster, faces: list[Face]) -> None:
        if camera not in self._counts:
            self._retain({self._state(camera_key(camera)): "ON"})
        self._counts[camera] = len(faces)
        if self._total() != self._retained[self._state("faces")] and time.monotonic() - self._counted_at > COUNT_PAUSE:
            self._counted_at = time.monotonic()
            self._retain({self._state("faces"): self._total()})

    def close(self) -> None:
        self._closed.set()
        self._watcher.join(1)
        self._retain({self._state("faces"): "0"})
        with suppress(RuntimeError, ValueError):  # not connected
            self.client.publish(self._state("availability"), "offline", retain=True).wait_for_publish(1)
        self._broker.leave()

    def _total(self) -> str:
        return str(sum(self._counts.values()))

    def _connected(self, client: Client) -> None:
        client.subscribe(STATUS)
        if not self._caught_up.is_set():  # with what an earlier run left
            left = [self._state("+"), self.topics.config("+", "+")]
            client.subscribe([(topic, 0) for topic in left])
            client.unsubscribe(left)  # whose answer comes after what is retained
        self._introduce()
        place = f"{self._broker.host}:{self._broker.port}/{self._state('')[:-1]}"
        places.remember(self._roster.gallery.path, "broker", place, **self._way_back)

    def _heard(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.topic == STATUS:
            if message.payload == b"online":
                self._introduce()
        elif message.retain:
            with self._retaining:
                self._inherit(message.topic, bytes(message.payload))

    def _inherit(self, topic: str, payload: bytes) -> None:
        """Take over what an earlier run left, or delete it if it is of a camera or an option that has gone."""
        key = topic.removesuffix("/config").rpartition("/")[2]
        if key == "last_person":
            self._retained.setdefault(topic, payload.decode(errors="replace"))
        elif key.startswith(PERSON):
            if topic == self._state(key) and (seen := Seen.from_json(payload)):
                self._people[key] = seen
        elif topic not in self._retained and (
            key.startswith("camera_") or (key == "last_visitor" and not self._pictures)
        ):
            self._publish(topic, "")

    def _watch(self) -> None:
        while True:
            closed = self._closed.wait(RECHECK)
            with suppress(PyrafaceError, OSError):  # the gallery cannot say just now
                self._check_last_person()
                if self._caught_up.is_set():
                    self._check_people()
            if closed:
                return

    def _check_last_person(self) -> None:
        payload = self._retained.get(topic := self._state("last_person"), "")
        if (name := name_in(payload)) and not self._roster.knows(name):
            with self._retaining:
                if self._retained[topic] == payload:
                    self._retain({topic: ""})
                    self._show(b"")

    def _check_people(self) -> None:
        stamp, sightings = self._roster.gallery.database.stamp(), dict(self._sightings)
        if stamp == self._gallery_stamp and not sightings:
            return
        before, now = self._people, updated(self._people, sightings, self._roster)
        for key in before.keys() - now.keys():
            self._retain(dict.fromkeys(self.topics.of_person(key), ""))
        for key, seen in now.items():
            messages = {self._state(key): seen.to_json()} | self._discovery.person(key, seen.name)
            self._retain({topic: text for topic, text in messages.items() if text != self._retained.get(topic)})
        self._people, self._gallery_stamp = now, stamp
        with self._retaining:
            self._sightings = dict(self._sightings.items() - sightings.items())

    def _introduce(self) -> None:
        with self._retaining:
            if self._picture_is_stale:
                self._show(b"")
            self._retain(self._retained | {self._state("availability"): "online"})

    def _show(self, jpeg: bytes) -> None:
        """Only the broker keeps the picture, so that once another program has deleted it, it never comes back."""
        self._picture_is_stale = not self.client.is_connected()
        self._publish(self._state("last_visitor"), jpeg)

    def _retain(self, messages: Mapping[str, str]) -> None:
        with self._retaining:
            self._retained.update(messages)
            for topic, payload in messages.items():
                self._publish(topic, payload)

    def _publish(self, topic: str, payload: str | bytes, retain: bool = True) -> None:
        if self.client.is_connected():
            self.client.publish(topic, payload, retain=retain)
