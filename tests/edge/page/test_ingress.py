import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from pyraface.commands.guard import UsageError
from pyraface.commands.run import parse
from pyraface.edge.broker import Broker
from scripts.data import ROOT
from scripts.servers import Server, free_port

TOKEN, PROXY, PREFIX = "a token for the tests", "127.0.0.2", "/api/hassio_ingress/abc"
NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {{ listen 127.0.0.1:{port};
    location = / {{ default_type text/html;
      return 200 '<iframe src="{prefix}/#/people" width=300 height=600></iframe>'; }}
    location {prefix}/ {{ proxy_pass http://127.0.0.1:{behind}/; proxy_bind {proxy}; proxy_buffering off;
      proxy_set_header X-Forwarded-Host $http_host; }} }} }}"""


def test_the_page_works_in_a_frame_behind_a_proxy_that_signs_in(serve, recognizer, tab, program, tmp_path):
    served, port = serve(token=TOKEN, proxy=PROXY), free_port()
    Path("nginx.conf").write_text(NGINX.format(port=port, prefix=PREFIX, behind=served.port, proxy=PROXY))
    with Server(port, tmp_path, [program("nginx"), "-p", str(tmp_path), "-c", "nginx.conf"]):
        tab.goto(outside := f"http://127.0.0.1:{port}")
        frame = tab.frame_locator("iframe")
        frame.get_by_role("link", name="Ann").click()
        expect(frame.get_by_alt_text("Photo 1")).to_have_js_property("naturalWidth", 112)
        expect(frame.get_by_role("button", name="Sign out")).to_be_hidden()
        for origin, status in (("http://other.test", 403), (outside, 200)):
            url = f"{outside}{PREFIX}/api/person/remove"
            assert requests.post(url, json={"name": "Ann"}, headers={"Origin": origin}).status_code == status
    assert not recognizer.people()
    direct = requests.get(f"http://127.0.0.1:{served.port}/", headers={"X-Forwarded-For": PROXY})
    assert direct.status_code == 401 and "frame-ancestors 'none'" in direct.headers["Content-Security-Policy"]


def test_this_machines_browser_is_never_taken_for_the_proxy(serve):
    with pytest.raises(UsageError):
        parse(["--web", "0", "--web-proxy", "127.0.0.1"], serving=True)
    assert requests.get(f"http://127.0.0.1:{serve(token=TOKEN, proxy='127.0.0.1').port}/").status_code == 401


def test_the_add_ons_options_become_settings():
    class Supervisor(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(
                200 if (self.path, self.headers["Authorization"]) == ("/services/mqtt", "Bearer t") else 401
            )
            self.end_headers()
            broker = {"host": "127.0.0.1", "port": 1, "ssl": False, "username": "addons", "password": "a/@%"}
            self.wfile.write(json.dumps({"result": "ok", "data": broker}).encode())

    start = runpy.run_path(str(ROOT / "deploy/addon/start.py"))
    with HTTPServer(("127.0.0.1", 0), Supervisor) as supervisor:
        threading.Thread(target=supervisor.handle_request, daemon=True).start()
        broker = start["broker_url"](f"http://127.0.0.1:{supervisor.server_port}", "t")
    camera = {"name": 'Tür "1"\n🚪', "source": "rtsp://me:p\\w@127.0.0.1:1/a", "zone": "0,0,1,0.5"}
    Path("add-on.toml").write_text(start["settings"]({"cameras": [camera], "pictures": False}, broker), "utf-8")
    arguments = parse(["--config", "add-on.toml"], serving=True)
    assert [(source["name"], source["source"]) for source in arguments.sources] == [(camera["name"], camera["source"])]
    assert Broker(arguments.mqtt).client.password == "a/@%" and not arguments.mqtt_pictures
    assert len(arguments.web_token) == 32 and arguments.web_proxy == "172.30.32.2"
