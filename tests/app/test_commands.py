import json
import os
import signal
import socket
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import cv2
import pytest

from pyraface import PyrafaceError, doctor, read_picture
from pyraface.commands import run
from pyraface.edge.sinks.gpio import Gpio
from tests.edge.fakes import fake_lgpio
from tests.helpers import ANN, BEA, BIN, PORTRAITS, EdgeRun, arrivals, execute, pyraface, save, until, variant

COMMANDS = ["enroll", "people", "identify", "visits", "export", "demo", "eval", "bench", "doctor", "service", "train"]


@pytest.mark.parametrize("command", COMMANDS + [f"train {name}" for name in ("lenet", "pcnn", "distil", "detector")])
def test_help_shows_an_example(command):
    assert f"pyraface {command}" in pyraface(*command.split(), "--help").out.partition("examples:")[2]


def test_events_have_the_promised_form(recognizer, visit_video):
    result = execute("edge-run", "--source", visit_video, *PORTRAITS, "--json")
    assert result.status == 0 and recognizer.model.description in result.err
    assert len(result.lines) == len(result.out.splitlines()) == 4
    event = result.lines[0]
    assert (event["event"], event["name"], len(event["box"])) == ("recognized", "Ann", 4) and event["frame"] < 5
    assert datetime.fromisoformat(event["time"]).utcoffset() is not None and 0 < event["score"] <= 1
    assert event["track"] in [line["track"] for line in result.lines if line["event"] == "left"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--camera 0"),
        (("--source", "missing.mp4"), "missing.mp4: no such file"),
        (("--source", "file:///missing.mp4"), "no such file"),
        (("--source", __file__), "not a video"),
        (("--camera", "rtsp://me:s3cret@127.0.0.1:1/"), "--source"),
        (("rtsp://me:s3cret@127.0.0.1:1/",), "unrecognized"),
        (("--source", "0"), "--camera 0"),
        (("--source", "."), "pyraface identify"),
        (("--camera", "63"), "camera 63"),
        (("--camera", "0", "--fps", "fast"), "expected a number"),
        (("--camera", "0", "--gpio", "17"), "--gpio-for"),
        (("--camera", "0", "--config", "missing.toml"), "missing.toml"),
        (("--camera", "0", "--webhook", "me:s3cret@host"), "not a usable URL"),
        (("--camera", "0", "--mqtt", "mqtt://me:s3cret@host/topic"), "not a usable URL"),
    ],
)
def test_a_mistake_gets_one_message(arguments, cause):
    result = execute("edge-run", *arguments)
    assert result.status and cause in result.err.splitlines()[-1] and not result.out and "s3cret" not in result.err


def test_the_watchdog_is_fed_and_sigterm_exits_0(visit_video):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(60)
        with EdgeRun(
            "--source", visit_video, *PORTRAITS, "--loop", env=os.environ | {"NOTIFY_SOCKET": "notify"}
        ) as running:
            assert b"READY=1" in manager.recv(99) and b"WATCHDOG=1" in manager.recv(99)
            until(lambda: running.events("unknown"))
            running.process.send_signal(signal.SIGTERM)
            assert running.process.wait(30) == 0


def test_the_unit_passes_systemd_analyze(program):
    Path("my 100% $door.toml").write_text('camera = 0\nmqtt = "mqtt://me:s3cret@broker"')
    assert "unprivileged" in pyraface("service", "--user", "root").err
    assert pyraface("service", "--config", "my 100% $door.toml", "--user", "daemon").status == 0
    verdict = subprocess.run([program("systemd-analyze"), "verify", "./pyraface.service"], capture_output=True)
    text = Path("pyraface.service").read_text()
    assert (verdict.returncode, verdict.stderr) == (0, b"") and "100%% $$door" in text and "s3cret" not in text
    assert all(line in text for line in ("User=daemon", "Restart=always", "WatchdogSec="))
    assert (
        "RuntimeDirectory=%N\n" in text and "WorkingDirectory=%t/%N\n" in text
    )  # made for its user; lgpio writes there


@pytest.mark.parametrize(("writable", "remedy"), [(True, "free BCM number"), (False, "working folder")])
def test_lgpios_errors_get_a_message(monkeypatch, writable, remedy):
    fake_lgpio(monkeypatch)
    monkeypatch.setattr(os, "access", lambda *_: writable)
    with pytest.raises(PyrafaceError, match=f"GPIO 17: GPIO busy; .*{remedy}"):
        Gpio(17, ["Ann"], 1)


SETTINGS = """web = 8080
false_accept_rate = "0.01%"
gpio = 17
gpio-for = "Zoë"
gallery = "people.db"
log = true
fps = 10
[[cameras]]
camera = 0
rotate = 180
[[cameras]]
source = "rtsp://yard/live"
name = "Yard"
resolution = "1280x720"
aspect = "16:9"
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_settings_as_editors_save_them(encoding, newline):
    Path("etc").mkdir()
    Path("etc/door.toml").write_text(SETTINGS, encoding, newline=newline)
    arguments = run.parse(["--config", "etc/door.toml", "--web", "9000"])
    assert (arguments.web, arguments.false_accept_rate, arguments.gpio_for) == (9000, 0.0001, ["Zoë"])
    assert arguments.gallery == Path("etc/people.db") and arguments.log is True
    door, yard = arguments.sources
    assert (door["camera"], door["rotate"], door["fps"]) == ("0", 180, 10)
    assert (yard["name"], yard["rotate"], yard["resolution"]) == ("Yard", 0, (1280, 720))
    assert (door["aspect"], yard["aspect"]) == (None, 16 / 9)
    assert [s["source"] for s in run.parse(["--config", "etc/door.toml", "--source", "a.mp4"]).sources] == ["a.mp4"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"webhok = 1", "unknown key 'webhok'; the nearest known one is 'webhook'"),
        (b"[[cameras]]\nrotat = 90", "nearest known one is 'rotate'"),
        (b"[[cameras]]\ncamera = 0\nweb = 80", "move it above"),
        (b"rotate = 45", "rotate: invalid choice .choose from .?0"),
        (b'mirror = "no"', "true or false"),
        (b'log = "false"', "true or false"),
        (b'model = "C:\\Users\\door.pyraface"', "backslashes"),
        ('name = "Zoë"'.encode("cp1252"), "UTF-8"),
        (b" " * 2**21, "limit"),
        (b"web = [80, 81]", "web: expected one number"),
        (b"[[cameras]]\ncamera = [0, 1]", "camera: expected one number"),
        (b"web = true", "web: expected one number"),
    ],
    ids=range(12),
)
def test_a_bad_setting_is_named(content, cause):
    Path("door.toml").write_bytes(content)
    with pytest.raises(PyrafaceError, match=f"door.toml.*{cause}"):
        run.parse(["--config", "door.toml"])


def test_doctor_on_a_sound_install(recognizer):
    result = pyraface("doctor", "--json")
    assert result.status == 0 and {"library", "bundle", "runtime", "gallery", "camera"} <= {
        r["check"] for r in result.lines
    }


def test_doctor_names_each_clash_and_its_remedy(monkeypatch, tmp_path):
    Path("picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    Path("bad.pyraface").write_bytes(b"PK")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "picamera2", raising=False)
    monkeypatch.setattr("pyraface.edge.models.runtimes.JETSON_RELEASE", tmp_path)
    failures = {f.check: f for f in doctor.examine(Path("bad.pyraface"), None) if f.state == "FAIL"}
    assert "dtype size" in failures["library"].detail and "hold numpy" in failures["library"].remedy
    assert "pip uninstall" in failures["jetson"].remedy and "bad.pyraface" in failures["runtime"].detail


def test_bench_times_each_stage(visit_video):
    stages = {line["stage"]: line["ms"] for line in pyraface("bench", visit_video, "--json").lines}
    assert {"embed a face", "track a frame of the video"} <= stages.keys() and min(stages.values()) > 0


def test_eval_on_a_folder_and_on_pairs():
    for name, who in (("Ann", ANN), ("Bea", BEA)):
        for number in range(1, 5):
            save(f"set/{name}/{name}_{number:04}.jpg", variant(who, number))
    (figures,) = pyraface("eval", "set", "--json").lines
    assert (figures["members_named"], figures["strangers_named"], figures["photos_identified"]) == (1, 0, 4)
    assert read_picture("roc.png").std() > 10
    Path("set/pairs.txt").write_text("10\t1\n" + "Ann\t1\t2\nAnn\t3\tBea\t4\n" * 10)
    assert pyraface("eval", "set", "--json").lines[0]["accuracy"] == 1
    Path("set/pairs.txt").write_text("10\t1\nAnn\t1\t9\n")
    assert "line 2" in pyraface("eval", "set").err


def test_the_demo_needs_only_the_base_install_and_may_be_run_again(home):
    program = Path(os.environ.get("PYRAFACE_BASE", BIN.parent), "bin", "pyraface")
    for _ in range(2):
        told = [(line["event"], line["name"] or line["resembles"]) for line in execute(program, "demo", "--json").lines]
        expected = [("recognized", "Member"), ("unknown", None), ("spoof", "Member"), ("spoof", None)]
        assert [event for event in told if event[0] != "left"] == expected
    assert not (home / "gallery.db").exists()


def test_the_demo_with_training(home):
    result = pyraface("demo", "--train", "--json")
    assert arrivals(result.lines) == [("recognized", "Grace Hopper"), ("unknown", None)]
    refused = [line["resembles"] for line in result.lines if line["event"] == "spoof"]
    assert refused == ["Grace Hopper", None]
    assert cv2.VideoCapture("pyraface-demo/annotated.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 120
    assert json.loads(Path("pyraface-demo/run/metrics.json").read_text())["history"]
    assert not (home / "gallery.db").exists()
