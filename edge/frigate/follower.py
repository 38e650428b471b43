"""Follows Frigate's events on a thread of its own, and sets each person's `sub_label`."""

import logging
import re
import threading
from collections.abc import Sequence
from typing import Any, TypeVar

from paho.mqtt.client import Client, MQTTMessage

from pyraface.edge.broker import Broker
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.frigate.api import TIMEOUT, Api, Update
from pyraface.edge.frigate.evidence import Tally, face_of
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.sinks import Sink

ROOM = 256  # events at once; one whose end was never heard is forgotten after so many others

Value = TypeVar("Value")
log = logging.getLogger(__name__)


def _keep(events: dict[str, Value], key: str, value: Value) -> None:
    events[key] = value
    if len(events) > ROOM:
        del events[next(iter(events))]


class Follower(Sink):
    """It takes nothing from the cameras, and is a sink only to be closed with them."""

    def __init__(
        self, recognizer: Recognizer, api: Api, broker: Broker, prefix: str = "frigate", zones: Sequence[str] = ()
    ) -> None:
        """With `zones`, nothing is fetched for a person until they have entered one."""
        if not re.fullmatch(r"[^+#\0]+", prefix):
            raise PyrafaceError("--frigate-prefix is Frigate's topic_prefix, which has no + or #")
        if recognizer.roster.matcher().closed_set:
            raise PyrafaceError("a closed-set bundle names every stranger, so it may not be used with --frigate")
        self._recognizer, self._api, self._broker, self._zones = recognizer.copy(), api, broker, set(zones)
        self._waiting: dict[str, Update] = {}  # only each event's newest, since Frigate keeps only its newest snapshot
        self._tallies: dict[str, Tally] = {}
        self._news, self._closed, self._failing = threading.Condition(), False, False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()
        broker.client.on_message = self._heard
        broker.stay_connected(lambda client: client.subscribe(f"{prefix}/events"), f"following {prefix}/events")

    def close(self) -> None:
        self._broker.leave()
        with self._news:
            self._closed = True
            self._news.notify()
        self._thread.join(TIMEOUT)
        self._recognizer.close()

    def _heard(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if (update := Update.from_json(message.payload)) and (not self._zones or self._zones & set(update.zones)):
            with self._news:
                _keep(self._waiting, update.id, update)
                self._news.notify()

    def _work(self) -> None:
        while True:
            with self._news:
                self._news.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                update = self._waiting.pop(next(iter(self._waiting)))
            tally = self._tallies.pop(update.id, None) or Tally()
            if not update.ended:
                _keep(self._tallies, update.id, tally)
            try:
                self._weigh(update, tally)
            except Exception as error:  # whatever goes wrong out there, the next event is tried
                if not self._failing:
                    log.warning("%s: %s; its events go unnamed until it works again", self._api.title, error)
                self._failing = True

    def _weigh(self, update: Update, tally: Tally) -> None:
        if update.sub_label and update.sub_label not in tally.names:  # a user's, or Frigate's own
            return
        recognizer = self._recognizer
        if update.frame_time != tally.frame_time and (picture := self._api.snapshot(update)) is not None:
            tally.frame_time, self._failing = update.frame_time, False
            if face := face_of(update.box, picture, recognizer.model, recognizer.min_face):
                tally.add(face, recognizer.roster.matcher())
        if (name := tally.name) != tally.label and (not name or recognizer.roster.knows(name)):
            self._api.label(update, name)
            tally.label = name
            log.info("%s: %s at %s", self._api.title, name or "more than one person", update.camera)
