import http.client
import json
import subprocess
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from pyraface import Event, PyrafaceError
from pyraface.edge.sinks.recorder import Recorder
from pyraface.edge.web import actions, live
from pyraface.edge.web.server import Server
from scripts.servers import free_port, listens
from tests.helpers import ANN, BEA, BIN, EdgeRun, portrait, pyraface, save, scene, until, variant, write_video

TOKEN = "correct-horse-battery"
MARKUP = '<img src=x onerror="document.title=1">Zoë/#'
expect.set_options(timeout=30_000)


def fetch(port, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request(method, path, body, {key.replace("_", "-"): value for key, value in headers.items()})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")


@pytest.fixture
def served(recognizer):
    with recognizer.copy() as own, closing(Server(own, "127.0.0.1", 0, cameras=['door "1"'])) as page:
        yield page


@pytest.fixture
def tab(program):
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = driver.chromium.launch(executable_path=program("chromium"), args=quiet)
        yield browser.new_page(viewport={"width": 390, "height": 800})
        browser.close()


def test_health_and_metrics_follow_the_frames(served):
    assert fetch(served.port, "/healthz")[0] == 503
    served.frame('door "1"', scene(), [])
    assert fetch(served.port, "/healthz")[0] == 200
    assert 'pyraface_frames_total{camera="door \\"1\\""} 1.0' in fetch(served.port, "/metrics")[1]
    served.event(Event("camera_lost", camera='door "1"'))
    assert fetch(served.port, "/healthz")[0] == 503


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_another_site_is_refused(served, recognizer, headers):
    assert fetch(served.port, "/api/people", **headers)[0] == fetch(served.port, "/live/0.mjpg", **headers)[0] == 403
    assert fetch(served.port, "/api/remove", "POST", '{"name": "Ann"}', **headers)[0] == 403
    assert recognizer.people() == {"Ann": 1}


@pytest.mark.parametrize("token", [None, "short"])
def test_another_address_demands_a_token(recognizer, token):
    with pytest.raises(PyrafaceError, match="token"):
        Server(recognizer, "0.0.0.0", 0, token)


def test_the_token_guards_everything_but_health(recognizer, tab):
    with closing(Server(recognizer, "127.0.0.1", 0, TOKEN, ["door"])) as page:
        for path in ("/", "/?token=wrong", "/api/people", "/api/portrait?name=Ann", "/live/0.mjpg", "/metrics"):
            assert fetch(page.port, path, Authorization="Bearer wrong")[0] == 401
        assert fetch(page.port, "/metrics", Authorization=f"Bearer {TOKEN}")[0] == 200
        assert fetch(page.port, "/healthz")[0] == 503
        tab.goto(f"http://127.0.0.1:{page.port}/")
        tab.fill("#token", TOKEN)
        tab.click("button")
        expect(tab.locator("#people")).to_contain_text("Ann")
        assert TOKEN not in tab.url + json.dumps(tab.context.cookies())


@pytest.mark.parametrize("body", ["", "[]", '{"name": 3}', '{"name": ""}', '{"name": "Nobody"}'])
def test_a_bad_request_gets_its_cause(served, body):
    status, text = fetch(served.port, "/api/remove", "POST", body)
    assert status == 400 and json.loads(text)["error"]


def test_an_upload_past_the_limit_is_refused(served, monkeypatch):
    monkeypatch.setattr(actions, "MAX_UPLOAD", 2**20)
    body = b'--x\r\nContent-Disposition: form-data; name="p"; filename="big.jpg"\r\n\r\n' + bytes(2**21) + b"\r\n--x--"
    form = "multipart/form-data; boundary=x"
    status, text = fetch(served.port, "/api/enroll/upload?name=Bea", "POST", body, Content_Type=form)
    assert status == 400 and "big.jpg: larger than the limit" in text


def test_nothing_is_encoded_or_hoarded_while_nobody_watches(served, recognizer, monkeypatch, home):
    drawn = []
    monkeypatch.setattr(live, "annotate", lambda picture, faces: drawn.append(1) or picture)
    with closing(Recorder(recognizer.roster, recognizer.visits, thumbnails=True)) as recorder:
        for _ in range(60):
            served.frame('door "1"', portrait(BEA), [])
            recorder.event(Event("unknown", crop=portrait(BEA)[:112, :112]))
    assert len(json.loads(fetch(served.port, "/api/status")[1])["visits"]) == 48 and not drawn
    assert [file.name for file in home.iterdir()] == ["gallery.db"]
    with closing(http.client.HTTPConnection("127.0.0.1", served.port)) as viewer:
        served.frame('door "1"', portrait(BEA), [])
        viewer.request("GET", "/live/0.mjpg")
        assert b"\xff\xd8" in viewer.getresponse().read(200) and drawn


def test_a_site_in_the_same_browser_gets_nothing(served, recognizer, tab, tmp_path):
    Path("index.html").write_text("<p>Another site")
    other = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=other.serve_forever, daemon=True).start()
    tab.goto(f"http://127.0.0.1:{other.server_port}/")
    script = """async (base) => {
        await fetch(`${base}/api/remove`, {method: "POST", mode: "no-cors", body: '{"name": "Ann"}'}).catch(() => {});
        const picture = Object.assign(new Image(), {src: `${base}/api/portrait?name=Ann`});
        return (await Promise.allSettled([fetch(`${base}/api/people`), picture.decode()])).map((r) => r.status);
    }"""
    assert tab.evaluate(script, f"http://127.0.0.1:{served.port}") == ["rejected", "rejected"]
    other.shutdown()
    assert recognizer.people() == {"Ann": 1}


def answer(tab, text=None):
    if text:
        tab.fill("#answer", text)
    tab.click("#yes")


def test_managing_people_from_a_phone(recognizer, tab, visit_video):
    port, requests = free_port(), []
    tab.on("request", lambda request: requests.append(request.url))
    with EdgeRun("--source", visit_video, "--loop", "--web", port):
        until(lambda: listens(port))
        tab.goto(f"http://localhost:{port}/")
        until(lambda: tab.evaluate("document.getElementById('video').naturalWidth") == 640)
        visits, people, advice = tab.locator("#visits li"), tab.locator("#people li"), tab.locator("#advice")

        visits.filter(has_text="Stranger").get_by_role("button", name="Name").first.click()
        answer(tab, MARKUP)
        expect(advice).to_contain_text(MARKUP)
        assert tab.title() == "Pyraface" and tab.evaluate("document.documentElement.scrollWidth") == 390

        people.filter(has_text="Zoë").get_by_role("button", name="Rename").click()
        answer(tab, "Bea")
        expect(advice).to_contain_text("Bea")

        visits.filter(has_text="Ann").get_by_role("button", name="That is not me").first.click()
        answer(tab)
        expect(advice).not_to_contain_text("Ann")

        people.filter(has_text="Bea").get_by_role("button", name="Delete").click()
        answer(tab)
        expect(people).to_have_count(1)

        tab.fill("#name", "Eileen")
        tab.set_input_files("#photos", [save("good.jpg", variant(BEA, 3)), save("wall.jpg", scene())])
        expect(tab.locator("#toast")).to_contain_text("Added 1 photo of Eileen")
        expect(tab.locator("#toast")).to_contain_text("wall.jpg: no face")

        tab.fill("#name", "Twin")
        tab.set_input_files("#photos", [save("twin.jpg", variant(BEA, 1))])
        expect(tab.locator("#question")).to_contain_text("this is Eileen")
        answer(tab)
        expect(people).to_have_count(3)

        assert pyraface("people", "remove", "Twin").status == 0
        assert pyraface("people", "rename", "Eileen", "Collins").status == 0
        expect(advice).to_contain_text("Collins")
    assert all(url.startswith((f"http://localhost:{port}/", "data:")) for url in requests)


def test_serving_without_a_camera(recognizer, tab):
    assert "--web 8080" in pyraface("serve").err
    recognizer.visits.begin(Event("unknown", crop=recognizer.model.find(portrait(BEA))[0].crop), thumbnail=True)
    Path("page.toml").write_text(f"web = {(port := free_port())}")
    with subprocess.Popen([BIN / "pyraface", "serve", "--config", "page.toml"]) as serving:
        try:
            until(lambda: listens(port))
            assert fetch(port, "/healthz")[0] == 200 and fetch(port, "/live/0.mjpg")[0] == 404
            assert fetch(port, "/api/enroll/camera", "POST", '{"name": "Bea", "camera": ""}')[0] == 400
            tab.goto(f"http://localhost:{port}/")
            tab.locator("#visits li").get_by_role("button", name="Name").click()
            answer(tab, "Bea")
            expect(tab.locator("#visits")).to_contain_text("Bea")
            expect(tab.locator("#people li")).to_have_count(2)
            expect(tab.locator("#from-camera")).to_be_hidden()
            assert [(visit.name, visit.corrected) for visit in recognizer.visits] == [("Bea", True)]
            recognizer.remove("Bea")
            expect(tab.locator("#visits li")).to_have_count(0)
        finally:
            serving.terminate()
    assert serving.returncode == 0


def test_enrolling_from_the_pages_camera(tab):
    port = free_port()
    video = write_video("ann.mp4", (scene((ANN, 320, 240), size=45 + n) for n in range(60)))
    with EdgeRun("--source", video, "--loop", "--web", port):
        until(lambda: listens(port))
        tab.goto(f"http://localhost:{port}/")
        expect(tab.locator("#advice")).to_have_text("Stranger")
        tab.fill("#name", "Ann")
        tab.click("#from-camera")
        expect(tab.locator("#advice")).to_contain_text("your head a little")
        expect(tab.locator("#advice")).to_have_text("Ann")
