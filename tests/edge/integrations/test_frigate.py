import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import pytest

from pyraface.edge.broker import Broker
from pyraface.edge.frigate.api import Api
from pyraface.edge.frigate.evidence import Tally
from pyraface.edge.frigate.follower import Follower
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.vectors import unit
from scripts.servers import mqtt_broker
from tests.edge.test_sinks import subscriber
from tests.helpers import ANN, BEA, PORTRAITS, EdgeRun, portrait, pyraface, scene, until

BOTH = encode_picture(scene((ANN, 170, 220), (BEA, 470, 240)))
LEFT, RIGHT = [90, 150, 250, 480], [390, 170, 550, 480]


class Frigate(BaseHTTPRequestHandler):
    """Frigate 0.18's two routes. Its snapshots are cropped and drawn on unless the query says otherwise."""

    def do_GET(self):
        url = urlsplit(self.path)
        self.server.fetched.append(event := unquote(url.path.split("/")[3]))
        plain = dict(parse_qsl(url.query)).items() >= dict.fromkeys(("crop", "bbox", "height"), "0").items()
        if event == "gone" or not plain:
            return self.answer(404, b'{"success": false}', {"Content-Type": "application/json"})
        self.answer(200, BOTH, {"X-Frame-Time": self.server.times[event], "Cache-Control": "no-store"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.labels.append((unquote(self.path.split("/")[3]), body["subLabel"]))
        self.answer(200, b'{"success": true}', {})

    def answer(self, status, body, headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def frigate(program, tmp_path):
    program("mosquitto")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Frigate)
    server.fetched, server.labels, server.times, server.url = [], [], {}, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    with mqtt_broker(tmp_path) as broker, subscriber(broker.port) as (client, _):

        def tell(event, box, time=1.5, now=None, **fields):
            server.times[event] = now or time
            after = {"id": event, "camera": "door", "label": "person", "sub_label": None, "false_positive": False}
            after |= {"box": [0, 0, 1, 1], "snapshot": {"frame_time": time, "box": box}, "entered_zones": ["porch"]}
            client.publish("frigate/events", json.dumps({"type": "update", "before": after, "after": after | fields}))

        def settle():
            """Until an event that is told after all others has its label. Returns the others' labels."""
            last = f"#{len(server.times)}"
            until(lambda: tell(last, LEFT) or (last, "Ann") in server.labels)
            return [label for label in server.labels if not label[0].startswith("#")]

        server.tell, server.settle, server.client, server.broker = tell, settle, client, f"127.0.0.1:{broker.port}"
        yield server
    server.shutdown()


def test_only_the_person_in_the_box_is_named(recognizer, frigate):
    with closing(Follower(recognizer, Api(frigate.url), Broker(frigate.broker), zones=["porch"])):
        frigate.settle()
        frigate.client.publish("frigate/events", "[not an event")
        frigate.tell("../ann", LEFT)
        frigate.tell("stranger", RIGHT)
        frigate.tell("two faces", [90, 150, 550, 480])
        frigate.tell("a face at their hip", [90, 0, 250, 480])
        frigate.tell("another frame", LEFT, now=2.5)
        frigate.tell("gone", LEFT)
        frigate.tell("car", LEFT, label="car")
        frigate.tell("street", LEFT, entered_zones=[])
        frigate.tell("labelled", LEFT, sub_label=["Postman", 1.0])
        assert frigate.settle() == [("../ann", "Ann")]
        frigate.tell("../ann", LEFT, sub_label=["Ann", None])
        assert frigate.settle() == [("../ann", "Ann")] and frigate.fetched.count("../ann") == 1
        assert not {"car", "street", "labelled"} & set(frigate.fetched)


def test_a_track_that_passes_to_someone_else_loses_its_label(recognizer, frigate, visit_video):
    recognizer.enroll("Bea", portrait(BEA))
    options = "--web", 0, "--mqtt", frigate.broker, "--frigate", frigate.url
    with EdgeRun("--source", visit_video, *PORTRAITS, "--loop", "--fps", 1, *options):
        frigate.settle()
        for time, box in enumerate([LEFT, *[RIGHT] * 6]):
            frigate.tell("one", box, time + 1)
            labels = frigate.settle()
    assert labels == [("one", "Ann"), ("one", "")]


def test_views_that_name_nobody_alone_add_up(recognizer):
    matcher, (face,), tally = recognizer.roster.matcher(), recognizer.observe(portrait(ANN)), Tally()
    noise = np.random.default_rng(0).normal(size=(8, len(face.vector))).astype(np.float32)
    views = [face._replace(vector=unit(unit(face.vector) + 2 * unit(one))) for one in noise]
    assert not any(matcher.match(view.vector).name for view in views)
    for view in views:
        tally.add(view, matcher)
    assert tally.name == "Ann"


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--frigate", "http://127.0.0.1:1"], "needs --mqtt"), (["--zone", "0,0,1,1"], "--frigate-zone")],
)
def test_options_that_would_do_nothing_are_refused(options, message):
    assert message in pyraface("serve", "--web", 0, *options).err
