import csv
import json
import os
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from PIL import ImageGrab

from pyraface import Event
from pyraface.commands.main import edge_run
from pyraface.edge.sinks import webhook
from pyraface.edge.sinks.gpio import Gpio
from pyraface.edge.sinks.mqtt import Mqtt
from pyraface.edge.topics import safe_id
from scripts.servers import mqtt_broker
from tests.helpers import PORTRAITS, EdgeRun, execute, pyraface, until

ODD = "C.G.B. Zoë/#"


@contextmanager
def subscriber(port, prepare=lambda client: None):
    heard, subscribed, client = [], threading.Event(), Client(CallbackAPIVersion.VERSION2)
    prepare(client)
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, message: heard.append((message.topic, message.payload.decode(), message.retain))
    client.connect("localhost", port)
    client.loop_start()
    assert subscribed.wait(20)
    try:
        yield client, lambda ending: [payload for topic, payload, _ in list(heard) if topic.endswith(ending)]
    finally:
        client.disconnect()


def test_home_assistant_discovers_it_and_survives_restarts(recognizer, program, tmp_path, visit_video):
    program("mosquitto")
    recognizer.rename("Ann", ODD)
    broker = mqtt_broker(tmp_path)
    options = (
        "--source",
        visit_video,
        *PORTRAITS,
        "--loop",
        "--web",
        0,
        "--mqtt",
        f"127.0.0.1:{broker.port}",
        "--mqtt-id",
        "a/+",
    )
    device = f"device/pyraface_{safe_id('a/+')}/config"
    with broker, subscriber(broker.port) as (client, heard), EdgeRun(*options) as running:
        event = json.loads(until(lambda: heard("/event"))[0])
        assert (event["event_type"], event["name"]) == ("recognized", ODD)
        config = json.loads(heard(device)[0])
        entities = config["components"]
        assert config["device"]["identifiers"] and config["origin"]["name"]
        assert (
            "recognized" in entities["visit"]["event_types"] and len({e["unique_id"] for e in entities.values()}) == 3
        )
        assert heard(entities["visit"]["state_topic"]) and heard(config["availability_topic"]) == ["online"]
        until(lambda: "2" in heard(entities["faces"]["state_topic"]))
        client.publish("homeassistant/status", "online")
        until(lambda: len(heard(device)) == 2)
        broker.kill()
        broker.start()
        with subscriber(broker.port) as (_, heard):
            until(lambda: heard("/config") and heard("/last_person") and "online" in heard("/availability"))
            running.process.kill()
            until(lambda: "offline" in heard("/availability"))
        with subscriber(broker.port) as (_, heard):
            until(lambda: heard("/config") and heard("/availability") == ["offline"])
            assert not heard("/event")


def test_mqtt_with_a_password_and_tls(recognizer, program, tmp_path, caplog):
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    make = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "ca.pem", *subject]
    subprocess.run([program("openssl"), *make], check=True, capture_output=True)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", "passwords", "door", "s3/cret#@1?"], check=True)

    def sign_in(client):
        client.username_pw_set("door", "s3/cret#@1?")
        client.tls_set("ca.pem")

    with (
        mqtt_broker(tmp_path, "password_file passwords\ncertfile ca.pem\nkeyfile key.pem") as broker,
        subscriber(broker.port, sign_in) as (_, heard),
    ):
        for password, ca, complaint in (
            ("wrong", Path("ca.pem"), "password"),
            ("s3%2Fcret%23%401%3F", None, "certificate"),
        ):
            with closing(Mqtt(f"mqtts://door:{password}@localhost:{broker.port}", "door", recognizer.roster, ca)):
                until(lambda complaint=complaint: complaint in caplog.text)
        assert not heard("")
        with closing(
            Mqtt(f"mqtts://door:s3/cret#@1?@localhost:{broker.port}", "door", recognizer.roster, Path("ca.pem"))
        ):
            until(lambda: heard("pyraface/door/availability"))
        until(lambda: heard("/availability") == ["online", "offline"])
    assert "cret" not in caplog.text


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append((self.path, self.headers["Authorization"], body))
            server.awake.wait()
            time.sleep(server.delay)
            self.send_response(server.status)
            self.send_header("Location", "/moved")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.posts, server.awake, server.url = [], threading.Event(), f"http://me:pw@127.0.0.1:{server.server_port}/key"
    server.status, server.delay = 204, 0
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.awake.set()
    server.shutdown()


def test_a_webhook_gets_every_event(recognizer, hook, visit_video):
    hook.awake.set()
    result = execute("edge-run", "--source", visit_video, *PORTRAITS, "--json", "--webhook", hook.url)
    assert result.lines and hook.posts == [("/key", "Basic bWU6cHc=", line) for line in result.lines]


def test_a_hung_webhook_stalls_nothing_and_keeps_the_newest(hook, caplog):
    with closing(webhook.Webhook(hook.url)) as sink:
        sink.event(Event("unknown", frame=0))
        until(lambda: hook.posts)
        for frame in range(1, 1000):
            sink.event(Event("unknown", frame=frame))
        hook.awake.set()
        until(lambda: hook.posts[-1][2]["frame"] == 999)
    assert len(hook.posts) == 1 + webhook.ROOM and caplog.text.count("fallen behind") == 1


def test_a_slow_webhook_gets_the_last_events_however_late_the_video_ran(hook):
    hook.delay = 0.3
    hook.awake.set()
    with closing(webhook.Webhook(hook.url)) as sink:
        for _ in range(10):
            sink.event(Event("unknown", time=datetime.now(timezone.utc) - timedelta(hours=1)))
    assert len(hook.posts) == 10


def test_an_event_that_has_waited_too_long_is_dropped(hook, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "STALE", 1)
    hook.delay = 1.2
    hook.awake.set()
    with closing(webhook.Webhook(hook.url)) as sink:
        sink.event(Event("unknown"))
        sink.event(Event("recognized", "Ann"))
    assert [post[2]["event"] for post in hook.posts] == ["unknown"] and "fallen behind" in caplog.text


def test_a_redirect_is_no_delivery(hook, caplog):
    hook.status = 301
    hook.awake.set()
    with closing(webhook.Webhook(hook.url)) as sink:
        sink.event(Event("unknown"))
    assert "301: Moved Permanently" in caplog.text


def test_a_webhook_times_out(hook, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "TIMEOUT", 0.1)
    with closing(webhook.Webhook(hook.url)) as sink:
        sink.event(Event("unknown"))
        until(lambda: "timed out" in caplog.text)
    assert "pw" not in caplog.text and "/key" not in caplog.text


@pytest.fixture
def pin(monkeypatch):
    monkeypatch.setattr(Device, "pin_factory", MockFactory())
    return Device.pin_factory.pin(17)


@pytest.mark.parametrize("kind", ["recognized", "live"])
def test_the_pin_pulses_only_for_chosen_people_who_are_live(pin, kind):
    with closing(Gpio(17, ["ann"], 0.2)) as sink:
        for event in (Event("unknown"), Event("recognized", "Bea"), Event("left", "Ann")):
            sink.event(replace(event, live=True))
        sink.event(Event("recognized", "Ann"))
        sink.event(Event("spoof", live=False, resembles="Ann"))
        assert not any(change.state for change in pin.states)
        sink.event(Event(kind, "Ann", live=True))
        until(lambda: [change.state for change in pin.states] == [False, True, False])


@pytest.mark.parametrize("crash", [False, True])
def test_the_pin_is_low_after_any_exit(recognizer, pin, visit_video, monkeypatch, crash):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    options = ["--source", str(visit_video), *PORTRAITS, "--gpio", "17", "--gpio-for", "Ann", "--gpio-seconds", "600"]
    if crash:
        monkeypatch.setattr("pyraface.edge.sinks.console.Console.event", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            edge_run(options)
    else:
        assert edge_run(options) == 0
    assert [change.state for change in pin.states] == [False, True, False]


def test_the_visit_log_becomes_a_safe_spreadsheet(recognizer, visit_video):
    recognizer.rename("Ann", '=Zoë,"1"')
    for _ in range(2):
        assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--log", "--keep-strangers", "kept").status == 0
    assert Counter(line["name"] for line in pyraface("visits", "--json").lines) == {'=Zoë,"1"': 2, None: 2}
    assert "no CSV file" in pyraface("visits", "--out", recognizer.gallery.path).err
    assert pyraface("visits", "--daily", "--out", "days.csv").status == 0
    with open("days.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["name"] for row in rows} == {'\'=Zoë,"1"'} and sum(int(row["visits"]) for row in rows) == 2
    assert {cv2.imread(str(file)).shape for file in Path("kept").iterdir()} == {(112, 112, 3)}


def test_the_annotated_video(recognizer, visit_video):
    assert execute("edge-run", "--source", visit_video, *PORTRAITS, "--video", "out.mp4").status == 0
    video = cv2.VideoCapture("out.mp4")
    pictures = list(iter(lambda: (picture := video.read()[1]) is not None and [picture], False))
    assert len(pictures) == 60 and (np.abs(pictures[-1][0] - np.array((90, 150, 20))).max(2) < 30).sum() > 300


@pytest.fixture
def screen(program):
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_the_window_shows_the_picture_with_a_box_on_the_named_face(recognizer, screen, visit_video):
    def shows_both():
        pixels = np.asarray(ImageGrab.grab(xdisplay=screen), int)[..., ::-1]
        wall, box = (np.abs(pixels - colour).max(2) < 10 for colour in (150, (90, 150, 20)))
        return wall.mean() > 0.5 and box[:, :320].sum() > 300 > box[:, 320:].sum()

    with EdgeRun("--source", visit_video, *PORTRAITS, "--loop", "--window", env=os.environ | {"DISPLAY": screen}):
        until(shows_both)
