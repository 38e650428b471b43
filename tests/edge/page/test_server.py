"""The guards, bad requests, health and metrics."""

import json
import re
import socket

import pytest

from pyraface import Event, PyrafaceError
from pyraface.edge.web import enrolling, live
from pyraface.edge.web.guard import KEYED_PATHS
from pyraface.edge.web.outputs import advice
from pyraface.edge.web.server import Server
from tests.edge.page.door import TOKEN, api, came, fetch, upload
from tests.helpers import ANN, BEA, portrait, scene, variant


def routes(server, method):
    found = (route.resource.canonical for route in server._runner.app.router.routes() if route.method == method)
    return [re.sub(r"\{\w+\}", "0", path) for path in found]


def test_health_and_metrics_follow_the_frames(serve):
    served = serve(cameras=['door "1"'])
    assert fetch(served.port, "/healthz")[0] == 503
    served.frame('door "1"', scene(), [])
    assert fetch(served.port, "/healthz")[0] == 200
    assert 'pyraface_frames_total{camera="door \\"1\\""} 1.0' in fetch(served.port, "/metrics")[1]
    served.event(Event("camera_lost", camera='door "1"'))
    assert fetch(served.port, "/healthz")[0] == 503


def test_another_site_is_refused_on_every_route(served, recognizer):
    paths = [(path, method) for method in ("GET", "POST") for path in routes(served, method) if path != "/"]
    for headers in (
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert {fetch(served.port, *route, '{"name": "Ann"}', **headers)[0] for route in paths} == {403}
    assert recognizer.people() == {"Ann": 1}


@pytest.mark.parametrize("token", [None, "short"])
def test_another_address_demands_a_token(recognizer, token):
    with pytest.raises(PyrafaceError, match="token"):
        Server(recognizer, "0.0.0.0", 0, token)


def test_a_mistyped_address_is_refused(recognizer):
    with pytest.raises(PyrafaceError, match="no address"):
        Server(recognizer, "127.0.0..1", 0, TOKEN)


def test_closing_twice_is_harmless(recognizer):
    server = Server(recognizer, "127.0.0.1", 0)
    server.close()
    server.close()
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.1", server.port))


def test_the_token_guards_every_route_but_health_and_the_sign_in_forms_files(serve):
    served = serve(token=TOKEN)
    paths = [(path, method) for method in ("GET", "POST") for path in routes(served, method)]
    opened = {route[0] for route in paths if fetch(served.port, *route, Authorization="Bearer wrong")[0] != 401}
    assert opened == {"/healthz", "/page/style.css", "/page/icon.svg"}
    assert [fetch(served.port, f"/?token={token}")[0] for token in ("wrong", TOKEN)] == [401, 303]
    assert fetch(served.port, "/metrics", Authorization=f"Bearer {TOKEN}")[0] == 200


def test_a_bad_request_gets_its_cause_and_changes_nothing(served, recognizer, home):
    came(recognizer, variant(ANN, 1))
    fields = ("name", "to", "keep", "other", "photo", "mark", "camera", "date", "times", "what")
    bodies = [json.dumps(dict.fromkeys(fields, value) | {"visits": 1, "shots": 1}) for value in (3, "Eve", "\ud800")]
    before = recognizer.gallery.path.read_bytes()
    for path in (path for path in routes(served, "POST") if not path.startswith(KEYED_PATHS)):
        for body in ("", "[]", "[" * 9999, b"\xff", *bodies):
            status, text = fetch(served.port, path, "POST", body)
            assert status == 400 and not re.search(rf"{home}|--|`|altered", json.loads(text)["error"]), (path, text)
    for query in (
        *("visits?kind=x", "visits?before=x", "visits?until=0", "visits?person=%00", "person?name=Eve", "spelling"),
        *("attendance", "attendance.csv?from=2027-01-02&to=2027-01-01", f"photos/{2**64}-00.jpg", "photos/1-00.jpg"),
    ):
        assert fetch(served.port, f"/api/{query}")[0] == 400, query
    assert fetch(served.port, "/api/person/remove", "POST", " " * 2**21)[0] == 413
    assert recognizer.gallery.path.read_bytes() == before


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("nobody in /a b/g.db is called Eve; `pyraface people` lists them", "nobody in the gallery is called Eve"),
        ("someone else; remove it, or use --trust", "someone else; remove it"),
        ("not everywhere. /var/lib/log.db: is locked; try again", "not everywhere. log.db: is locked; try again"),
        ("AC/DC is someone else already; merge the two, or choose another name", None),
    ],
)
def test_a_message_for_the_page_has_no_path_or_option(message, shown):
    assert advice(message, {"/a b/g.db": "the gallery"}) == (shown or message)


def test_uploads_are_limited_in_size_and_number(served, monkeypatch):
    monkeypatch.setattr(enrolling, "MAX_UPLOAD", 2**20)
    monkeypatch.setattr(enrolling, "MAX_WAITING", 1)
    assert "larger than the limit" in fetch(served.port, "/api/shots/upload", "POST", bytes(2**21))[1]
    first, second = (upload(served, variant(BEA, number)) for number in range(2))
    for shots, cause in (([first], "no longer remembered"), (list(map(str, range(201))), "more than the limit")):
        assert cause in fetch(served.port, "/api/enroll", "POST", json.dumps({"name": "Bea", "shots": shots}))[1]
    assert api(served, "enroll", name="Bea", shots=[second])["results"][second]["state"] == "added"


def test_nothing_is_encoded_while_nobody_watches(serve, monkeypatch):
    drawn, served = [], serve(cameras=["door"])
    monkeypatch.setattr(live, "annotate", lambda picture, *_: drawn.append(1) or picture)
    assert [fetch(served.port, f"/live/{number}.jpg")[0] for number in range(2)] == [204, 404]
    served.frame("door", portrait(BEA), [])
    assert api(served, "status")["cameras"][0]["up"] and not drawn
    assert ["JFIF" in fetch(served.port, "/live/0.jpg")[1] for _ in range(2)] == [True, True] and len(drawn) == 1


def test_the_status_does_not_wait_for_the_store(served, recognizer):
    stamp = api(served, "status")["stamp"]
    with recognizer.gallery.database.writing():
        assert api(served, "status")["stamp"] == stamp
    came(recognizer, variant(ANN, 1))
    assert api(served, "status")["stamp"] != stamp
