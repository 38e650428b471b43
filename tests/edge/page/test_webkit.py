"""The page in WebKit, the engine of every browser on an iPhone, through WebKitGTK's WebDriver."""

import json
import os
import re
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from scripts.servers import free_port, listens
from tests.edge.page.door import MISFITS, TOKEN, came, fetch, filming, name_for
from tests.helpers import ANN, BEA, save, scene, until, variant

ENTER = "\ue007"


class WebKit:
    def __init__(self, port):
        self.port, self.base = port, ""
        options = {"args": ["--automation"], "binary": str(next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))}
        wanted = {"alwaysMatch": {"webkitgtk:browserOptions": options}}
        self.base = f"/session/{self.send('session', capabilities=wanted)['sessionId']}"

    def send(self, path, **fields):
        status, text = fetch(self.port, f"{self.base}/{path}", "POST", json.dumps(fields))
        assert status == 200, text
        return json.loads(text)["value"]

    def find(self, xpath):
        query = json.dumps({"using": "xpath", "value": xpath})
        found = until(lambda: re.findall(r'"(node-.+?)"', fetch(self.port, f"{self.base}/element", "POST", query)[1]))
        return f"element/{found[0]}"

    def click(self, xpath):
        self.send(f"{self.find(xpath)}/click")

    def type(self, xpath, text):
        self.send(f"{self.find(xpath)}/value", text=text)

    def evaluate(self, function):
        return self.send("execute/sync", script=f"return ({function})()", args=[])

    def close(self):
        fetch(self.port, self.base, "DELETE")


@pytest.fixture
def webkit(program, tmp_path):
    command = [program("xvfb-run"), "-a", program("WebKitWebDriver"), f"--port={(port := free_port())}"]
    own = {"HOME": str(tmp_path), "WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1"}
    with subprocess.Popen(command, env=os.environ | own, stderr=subprocess.DEVNULL, start_new_session=True) as driver:
        try:
            until(lambda: listens(port))
            with closing(WebKit(port)) as browser:
                yield browser
        finally:
            os.killpg(driver.pid, signal.SIGTERM)


def test_a_tour_of_every_screen(serve, recognizer, webkit):
    for number in range(2):
        came(recognizer, variant(BEA, number))
    served = serve(cameras=["door"], token=TOKEN)
    webkit.send("window/rect", width=400, height=800)
    webkit.send("url", url=f"http://127.0.0.1:{served.port}/")
    webkit.type("//input", TOKEN + ENTER)
    with filming(served, scene):
        webkit.find("//*[@data-state='live']")
    webkit.click("//nav/a[.='Review']")
    webkit.click("//li[.//h3='This face came twice']//button")
    webkit.type("//dialog//label[.='Name']/input", "Maximiliana Featherstonehaugh" + ENTER)
    webkit.find("//*[@id='toast'][contains(., '2 visits named')]")
    assert name_for(recognizer, BEA) == "Maximiliana Featherstonehaugh"
    for screen, shown in (("History", "strong"), ("Attendance", "th"), ("People", "strong")):
        webkit.click(f"//nav/a[.='{screen}']")
        webkit.find(f"//main[.//h1='{screen}']//{shown}[contains(., 'Maximiliana')]")
        assert not webkit.evaluate(MISFITS)
    webkit.click("//a[.//strong='Ann']")
    webkit.find("//img[@alt='Photo 1']")
    webkit.click("//button[.='Add photos']")
    webkit.type("//input[@type='file']", str(save("ann.jpg", variant(ANN, 1)).resolve()))
    webkit.find("//dialog//h2[.='Added 1 photo of Ann']")
    assert recognizer.people()["Ann"] == 2
