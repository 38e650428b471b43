"""Passwords work as they are typed, and are never shown."""

import base64
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from pyraface import Event
from pyraface.commands.main import edge_run
from pyraface.edge.sinks.webhook import Webhook
from pyraface.edge.urls import escaped, redact, shown
from tests.edge.fakes import web_server
from tests.helpers import pyraface

MISTYPED = [
    "rtsp:/me:s3cret@127.0.0.1:1/live",
    "rtsp//me:s3cret@127.0.0.1:1/live",
    "rtsp:\\\\me:s3cret@127.0.0.1:1\\live",
    "me:s3cret@127.0.0.1:1/live",
    "me:s3cret@rtsp://127.0.0.1:1/live",
    "//me:s3cret@127.0.0.1:1",
    "rtsp://me:s3cret",
    "127.0.0.1:1/video.cgi?user=me&pwd=s3cret",
    "127.0.0.1:1/user=me_password=s3cret",
]
ADDRESSES = ["rtsp://me:s3cret@127.0.0.1:1/live", "http://me:my s3cret@127.0.0.1:1/a.jpg", *MISTYPED]


@pytest.mark.parametrize(
    "words",
    [
        "identify {} --json",
        "enroll {}",
        "enroll --name Ann {} --json",
        "enroll --name Ann --camera {}",
        "bench {}",
        "eval {}",
        "people --gallery {}",
        "people {}",
        "doctor {}",
        "doctor --modle={}",
        "identify --m={}",
        "{}",
    ],
)
def test_no_command_shows_a_misplaced_password(words):
    for address in ADDRESSES:
        result = pyraface(*(word.format(address) for word in words.split()))
        assert result.status and result.err and "s3cret" not in result.out + result.err, address


def fails_discreetly(capsys, *words):
    status, said = edge_run(list(words)), "".join(capsys.readouterr())
    assert status and "s3cret" not in said
    return said


@pytest.mark.parametrize("address", MISTYPED)
def test_a_malformed_source_is_named_as_such(address, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    Path("door.toml").write_text(f"source = '{address}'")
    small = ("--source", ADDRESSES[0], "--substream", address)
    for words in (("--source", address), ("--config", "door.toml"), small):
        assert "not a usable URL" in fails_discreetly(capsys, *words)


@pytest.mark.parametrize("key", ["web", "rotate", "runtime", "resolution", "false-accept-rate", "gallery", "mirror"])
def test_a_value_under_the_wrong_key_is_not_shown(key, capsys):
    for value in ADDRESSES if key == "gallery" else [*ADDRESSES, "s3cret"]:
        Path("door.toml").write_text(f"{key} = '{value}'")
        assert f"door.toml: {key}: " in fails_discreetly(capsys, "--config", "door.toml")


def test_an_address_as_a_key_and_a_token_after_a_wrong_option_are_not_shown(capsys):
    Path("door.toml").write_text(f"'{ADDRESSES[0]}' = true")
    assert "unknown key" in fails_discreetly(capsys, "--config", "door.toml")
    assert "--web-tokn" in fails_discreetly(capsys, "--camera", "0", "--web-tokn", "s3cret")


@pytest.mark.parametrize("name", ["me@home.jpg", "C:\\me@work\\a.jpg", "/gvfs/share:user=me@nas/a.mp4", "12:30.mp4"])
def test_a_files_name_is_shown_whole(name):
    assert shown(name) == name


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("rtsp://me:s3cret@door:554/live", "rtsp://door:554"),
        ("rtsp://me:s3@cret@door/live", "rtsp://door"),
        ("rtsp://me:53/cret@door/live", "rtsp://..."),
        ("rtsp://me:s3@cr/et@door/live", "rtsp://..."),
        ("rtsp://me:s3#cret@door", "rtsp://door"),
        ("http://door/video?user=me&pwd=s3cret", "http://door"),
        ("rtsp://[::1]:8554/user=me_password=s3cret", "rtsp://[::1]:8554"),
    ],
)
def test_a_url_is_shown_without_its_password(url, expected):
    assert redact(url) == expected


@pytest.mark.parametrize(
    "password", ["a#b", "12#34", "a/b?c", "a@b#c", "a:b", "[a]", "a b+c", "100%", "Zoë\\", "a://b"]
)
def test_a_password_is_read_as_typed_and_as_escaped(password):
    once = escaped(f"rtsp://me@work:{password}@door:554/live?a=1")
    parts = urlsplit(once)
    assert (unquote(parts.username), unquote(parts.password)) == ("me@work", password) and escaped(once) == once
    assert (parts.hostname, parts.port, parts.path, parts.query) == ("door", 554, "/live", "a=1")


@pytest.mark.parametrize("url", ["https://hub/@ann", "http://hub:8123/to?mail=a@b.org", "https://me:pw@hub/a@b"])
def test_a_sound_url_keeps_its_host(url):
    assert escaped(url) == url


def test_a_webhook_gets_the_password_as_typed():
    logins, called = [], threading.Event()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            logins.append((self.path, base64.b64decode(self.headers["Authorization"].split()[1]).decode()))
            self.send_response(204)
            self.end_headers()
            called.set()

    with web_server(Hook) as host, closing(Webhook(f"http://me:s3#c/r?t@{host}/hook")) as sink:
        sink.event(Event("unknown"))
        assert called.wait(30) and logins == [("/hook", "me:s3#c/r?t")]
