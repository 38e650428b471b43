import json
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pyraface import Event, read_picture
from pyraface.edge.sinks import mqtt
from scripts.servers import mqtt_broker
from tests.edge.store.kept import visit
from tests.helpers import ANN, BEA, portrait, scene, until, variant

PICTURE = "pyraface/door/last_visitor"


class Home:
    def __init__(self, port, recognizer):
        self.port, self.recognizer = port, recognizer

    @contextmanager
    def running(self, **options):
        with closing(mqtt.Mqtt(f"127.0.0.1:{self.port}", "door", self.recognizer.roster, **options)) as sink:
            until(lambda: self.retained().get("pyraface/door/availability") == b"online")
            yield sink

    def retained(self):
        client, messages, done = Client(CallbackAPIVersion.VERSION2), {}, []
        client.on_message = lambda _, __, message: message.retain and messages.update({message.topic: message.payload})
        client.on_unsubscribe = lambda *_: done.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.unsubscribe("#")
        while not done:
            assert not client.loop()
        client.disconnect()
        return messages

    def entities(self, platform):
        """By name: the id, and the state."""
        retained = self.retained()
        configs = (json.loads(text) for topic, text in retained.items() if f"assistant/{platform}/" in topic)
        return {c["name"]: (c["unique_id"], retained.get(c.get("state_topic") or c["image_topic"])) for c in configs}

    def seen(self, name):
        key, state = self.entities("sensor").get(f"{name} last seen", (None, None))
        return state and (key, json.loads(state)["time"])


@pytest.fixture
def house(recognizer, program, tmp_path, monkeypatch):
    program("mosquitto")
    monkeypatch.setattr(mqtt, "RECHECK", 0.02)
    with mqtt_broker(tmp_path) as broker:
        yield Home(broker.port, recognizer)


def test_last_seen_follows_restarts_renames_merges_and_removals(house, recognizer):
    recognizer.enroll("Anna", variant(ANN, 2), trust=True)
    with house.running() as sink:
        key, never = until(lambda: house.seen("Ann"))
        sink.event(event := visit("Anna"))
        time = event.to_json()["time"]
        until(lambda: (house.seen("Anna") or "  ")[1] == time)
        recognizer.merge("Ann", "Anna")
        until(lambda: house.seen("Ann") == (key, time) and not house.seen("Anna"))
    recognizer.rename("Ann", "Zoë/#")
    recognizer.enroll("Ann", portrait(BEA))
    with house.running():
        until(lambda: house.seen("Zoë/#") == (key, time) and house.seen("Ann"))
        assert house.seen("Ann")[1] is never is None and not any("Zo" in topic for topic in house.retained())
        recognizer.gallery.remove("Zoë/#")
        until(lambda: list(house.entities("sensor")) == ["Ann last seen"])
    recognizer.remove("Ann")
    assert not any(b"Ann" in payload or b"Zo" in payload for payload in house.retained().values())


def test_a_picture_leaves_only_when_asked_and_goes_with_a_removal(house, recognizer):
    stranger = replace(visit(None), crop=recognizer.observe(portrait(ANN))[0].crop)
    with house.running(pictures=True) as sink:
        sink.event(stranger)
        assert read_picture(until(lambda: house.entities("image")["Last visitor"][1])).shape == (112, 112, 3)
    with house.running() as sink:
        sink.event(stranger)
    until(lambda: not house.entities("image") and PICTURE not in house.retained())
    with house.running(pictures=True) as sink:
        sink.event(stranger)
    recognizer.remove("Ann")
    assert house.entities("image")["Last visitor"][1] is None


def test_each_camera_says_whether_it_is_connected(house):
    def states():
        return {name: state for name, (_, state) in house.entities("binary_sensor").items()}

    with house.running(cameras=["front/#", "back"]) as sink:
        sink.frame("front/#", scene(), [])
        until(lambda: states() == {"front/#": b"ON", "back": b"OFF"})
        sink.event(Event("camera_lost", camera="front/#"))
        until(lambda: states()["front/#"] == b"OFF")
    with house.running(cameras=["back"]):
        until(lambda: states() == {"back": b"OFF"})
