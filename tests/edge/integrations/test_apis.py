import base64
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from hypothesis import given, strategies

from pyraface import read_picture
from pyraface.edge.identity.matching import Evidence
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.web.apis import forms, gate
from pyraface.edge.web.apis.faces import similarity
from pyraface.edge.web.guard import KEYED_PATHS
from pyraface.edge.web.server import Server
from tests.edge.store.kept import listed, record, visit
from tests.helpers import ANN, BEA, portrait, save, scene, variant

TOKEN = "a token for the tests"
RECOGNIZE, FACES, SUBJECTS = (f"/api/v1/recognition/{name}" for name in ("recognize", "faces", "subjects"))
BOTH = encode_picture(scene((ANN, 170, 220), (BEA, 470, 240)))


@pytest.fixture
def api(recognizer):
    with recognizer.copy() as own, closing(Server(own, "127.0.0.1", 0, TOKEN)) as server:

        def call(path, method="POST", headers={"x-api-key": TOKEN}, **more):  # noqa: B006
            return requests.request(method, f"http://127.0.0.1:{server.port}{path}", headers=headers, **more)

        def deepstack(ending, files=None, **fields):
            return call(f"/v1/vision/face{ending}", headers={}, files=files, data={"api_key": TOKEN, **fields})

        yield SimpleNamespace(call=call, deepstack=deepstack, server=server)


def test_the_real_clients(api, recognizer):
    clients = os.environ.get("PYRAFACE_CLIENTS") or pytest.skip("needs PYRAFACE_CLIENTS; see .ci/run")
    recognizer.remove("Ann")
    photos = [save(f"{n}.jpg", photo) for n, photo in enumerate((portrait(ANN), variant(ANN, 2), portrait(BEA)))]
    command = [Path(clients, "bin/python"), Path(__file__).with_name("clients.py"), str(api.server.port), TOKEN]
    path = os.pathsep.join(folder for folder in sys.path if folder.endswith("site-packages"))
    own = next(Path(clients).glob("lib/*/site-packages"))  # first, and then ours for OpenCV and Matplotlib
    done = subprocess.run([*command, *photos], capture_output=True, text=True, env={"PYTHONPATH": f"{own}:{path}"})
    assert done.stdout.endswith("all held\n"), done.stderr


def test_double_takes_requests_and_thresholds(api, recognizer):
    def recognize(jpeg):
        return api.call(f"{RECOGNIZE}?face_plugins=undefined&det_prob_threshold=0.8", files={"file": ("a.jpg", jpeg)})

    ann, bea = sorted(recognize(BOTH).json()["result"], key=lambda face: face["box"]["x_min"])
    assert ann["subjects"][0]["subject"] == "Ann" and ann["box"]["x_min"] < 170 < ann["box"]["x_max"]
    assert ann["subjects"][0]["similarity"] >= 0.6 > 0.4 > bea["subjects"][0]["similarity"]
    assert recognize(encode_picture(scene())).json()["code"] == 28
    assert api.deepstack("/recognize", {"image": encode_picture(scene())}).json()["predictions"] == []
    record(recognizer, visit("Ann"))
    assert api.call(f"{FACES}?subject=ann", "DELETE").json() == {"deleted": 1}
    assert [face["subjects"] for face in recognize(BOTH).json()["result"]] == [[], []] and listed() == ["Ann"]
    assert api.call(f"{FACES}?subject=ann", files={"file": encode_picture(portrait(ANN))}).json()["subject"] == "Ann"
    assert api.deepstack("/delete", {"userid": (None, "ann")}).json()["success"] and listed() == []


@given(strategies.floats(0, 50), strategies.floats(0, 50), strategies.floats(1e-6, 0.1))
def test_only_a_named_face_passes_a_clients_threshold(chance, more, rate):
    assert 0 <= similarity(Evidence(chance=chance + more), rate) <= similarity(Evidence(chance=chance), rate) < 0.4
    assert 0.9 <= similarity(Evidence("Ann", chance=min(chance, rate)), rate) <= 1


def test_a_face_that_identify_would_not_name_stays_below(api, recognizer):
    small = encode_picture(scene((ANN, 50, 50), size=26, shape=(100, 100)), ".png")
    (face,) = recognizer.identify(small)
    assert (
        face.problem
        and api.call(RECOGNIZE, files={"file": small}).json()["result"][0]["subjects"][0]["similarity"] < 0.4
    )


def test_base64_paging_pictures_and_merging(api, recognizer):
    photo = {"file": base64.b64encode(encode_picture(portrait(BEA))).decode()}
    added = api.call(FACES, params={"subject": "a/b?"}, json=photo).json()
    assert api.call(RECOGNIZE, json=photo).json()["result"][0]["subjects"][0]["subject"] == "a/b?"
    page = api.call(f"{FACES}?page=1&size=1", "GET").json()
    assert (page["faces"], page["total_pages"], page["total_elements"]) == ([added], 2, 2)
    for path in (f"{FACES}/{added['image_id']}/img", f"/api/v1/static/{TOKEN}/images/{added['image_id']}"):
        assert read_picture(api.call(path, "GET").content).shape == (112, 112, 3)
    assert api.call(f"{SUBJECTS}/a%2Fb%3F", "PUT", json={"subject": "ann"}).ok and recognizer.people() == {"Ann": 2}
    assert api.call(f"{FACES}/delete", json=[added["image_id"]]).json() == [{**added, "subject": "Ann"}]
    pair = {"image1": encode_picture(portrait(ANN)), "image2": encode_picture(variant(ANN, 2))}
    assert api.deepstack("/match", pair).json()["similarity"] >= 0.9
    assert api.deepstack("/match", pair | {"image2": encode_picture(portrait(BEA))}).json()["similarity"] < 0.4


def test_bad_requests_get_comprefaces_codes_and_change_nothing(api, recognizer, monkeypatch):
    monkeypatch.setattr(forms, "LARGEST", 200_000)
    broken = {"x-api-key": TOKEN, "Content-Type": "multipart/form-data; boundary=x"}
    for answer, status, code in (
        (api.call(RECOGNIZE, files={"file": b"text"}), 400, 21),
        (api.call(RECOGNIZE, files={"other": BOTH}), 400, 34),
        (api.call(RECOGNIZE, json={"file": "é"}), 400, 21),
        (api.call(RECOGNIZE, headers=broken, data=b"--x\r\nnonsense"), 400, 0),
        (api.call(f"{RECOGNIZE}?limit=nan", files={"file": BOTH}), 400, 36),
        (api.call(RECOGNIZE, files={"file": bytes(200_001)}), 413, 26),
        (api.call(RECOGNIZE, data=iter([bytes(200_001)])), 413, 26),
        (api.call(FACES, files={"file": BOTH}), 400, 33),
        (api.call(f"{FACES}?subject=Eve", files={"file": BOTH}), 400, 31),
        (api.call(f"{FACES}?subject=Eve", files={"file": encode_picture(variant(ANN, 2))}), 400, 36),
        (api.call(f"{FACES}?subject=", "DELETE"), 400, 33),
        (api.call(f"{FACES}/1", "DELETE"), 400, 36),
    ):
        assert (answer.status_code, answer.json()["code"]) == (status, code), answer.text
    assert recognizer.people() == {"Ann": 1}


def test_nonsense_is_refused_on_every_route(api, recognizer):
    paths = {route.resource.canonical for route in api.server._runner.app.router.routes() if route.method == "POST"}
    odd = (json.dumps(dict.fromkeys(("subject", "file", "userid"), value)) for value in (3, "\ud800", [], "\0"))
    headers, before = {"x-api-key": TOKEN, "Content-Type": "application/json"}, recognizer.gallery.path.read_bytes()
    for body in ("", "[1]", "[" * 9999, b"\xff", *odd):
        for path in (path for path in paths if path.startswith(KEYED_PATHS)):
            answer = api.call(path.format(id="0" * 32), headers=headers, data=body)
            assert 400 <= answer.status_code < 500 and answer.json(), (path, body)
    assert recognizer.gallery.path.read_bytes() == before


def test_every_route_needs_the_token_and_refuses_other_sites(api):
    routes = [route for route in api.server._runner.app.router.routes() if "/v1/" in route.resource.canonical]
    assert len(routes) > 20
    for route in routes:
        path = route.resource.canonical.format(id="0" * 32, subject="Ann", key="wrong")
        for key in ({}, {"x-api-key": "wrong"}):
            assert api.call(path, route.method, key, data={"api_key": "wrong"} if key else None).status_code == 401
        assert api.call(path, route.method, {"x-api-key": TOKEN, "Origin": "http://other.test"}).status_code == 403


def test_a_flood_is_turned_away_and_the_rest_is_answered(api):
    free = threading.Event()
    api.server._worker._thread.submit(free.wait, 60)
    with ThreadPoolExecutor(gate.ROOM + 4) as clients:
        calls = [clients.submit(api.call, SUBJECTS, "GET") for _ in range(gate.ROOM + 4)]
        refused = [call.result().status_code for call in islice(as_completed(calls), 4)]
        free.set()
    assert refused == [429] * 4 and sum(call.result().ok for call in calls) == gate.ROOM
