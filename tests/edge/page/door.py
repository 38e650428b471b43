"""A server to test against, and ways to put visits into it."""

import http.client
import json
import threading
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from itertools import count

from pyraface import Event
from pyraface.edge.media.pictures import encode_picture
from tests.helpers import variant

TOKEN = "correct-horse-battery"
_visits = count()


def fetch(port, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request(method, path, body, {key.replace("_", "-"): value for key, value in headers.items()})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")


def api(server, path, **fields):
    """A GET, or with fields a POST, which must succeed."""
    status, text = fetch(server.port, f"/api/{path}", *(("POST", json.dumps(fields)) if fields else ()))
    assert status == 200, text
    return json.loads(text)


def upload(server, picture):
    status, text = fetch(server.port, "/api/shots/upload", "POST", encode_picture(picture))
    assert status == 200, text
    return json.loads(text)["id"]


def came(recognizer, picture, days_ago=0, camera="door", **changes):
    """Record a visit under the name that the picture gets now, and return its id."""
    began, name = datetime.now().astimezone() - timedelta(days_ago), recognizer.identify(picture)[0].name
    fields = {"kind": "recognized" if name else "unknown", "name": name, "crop": recognizer.model.find(picture)[0].crop}
    event = Event(**fields | changes, camera=camera, time=began, visit=f"visit {next(_visits)}")
    recognizer.visits.begin(event, thumbnail=True)
    return event.visit


@contextmanager
def filming(server, next_picture):
    stop = threading.Event()

    def film():
        while not stop.wait(0.05):
            server.frame("door", next_picture(), [])

    (thread := threading.Thread(target=film)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def name_for(recognizer, who, number=3):
    return recognizer.identify(variant(who, number))[0].name


def names(recognizer):
    return [visit.name for visit in recognizer.visits]


# What sticks out of the screen, and every word that is broken although a line has room for it.
MISFITS = """() => {
    const found = [], width = document.documentElement.clientWidth;
    for (const box of [document.documentElement, ...document.querySelectorAll("dialog[open]")]) {
        if (box.scrollWidth > box.clientWidth) found.push(`${box.tagName} scrolls sideways`);
    }
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
    while (texts.nextNode()) {
        const text = texts.currentNode;
        if (text.parentElement.closest("option, .unseen, thead")) continue;
        for (const word of text.data.matchAll(/[A-Za-z]+/g)) {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            const parts = [...range.getClientRects()].filter((part) => part.width);
            const broken = new Set(parts.map((part) => part.top)).size > 1 && word[0].length < 20;
            if (broken || parts.some((part) => part.right > width)) found.push(word[0]);
        }
    }
    return found;
}"""
