"""Starts `pyraface serve` with the add-on's options, and with Home Assistant's broker."""

import json
import os
import secrets
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pyraface.commands.main import pyraface

INGRESS = "172.30.32.2"  # the Supervisor, which has signed the user in


def broker_url(supervisor: str, token: str) -> str | None:
    request = urllib.request.Request(f"{supervisor}/services/mqtt", headers={"Authorization": f"Bearer {token}"})
    try:
        with urllib.request.urlopen(request, timeout=10) as answer:
            broker = json.load(answer)["data"]
    except OSError as error:
        print(f"Home Assistant offers no MQTT broker ({error}); install the Mosquitto add-on", file=sys.stderr)
        return None
    login = ":".join(quote(broker.get(key) or "", safe="") for key in ("username", "password"))
    return f"{'mqtts' if broker.get('ssl') else 'mqtt'}://{login}@{broker['host']}:{broker['port']}"


def settings(options: dict[str, Any], broker: str | None) -> str:
    """As TOML. Without a token of the user's, one that nobody knows leaves ingress as the only way in."""
    shared = {"web": 8080, "web-host": "0.0.0.0", "web-proxy": INGRESS}
    shared |= {"web-token": options.get("token") or secrets.token_hex(16), "mqtt": broker, "mqtt-id": "add-on"}
    shared |= {"mqtt-pictures": broker and options["pictures"], "frigate": options.get("frigate")}
    shared |= {"false-accept-rate": options.get("false_accept_rate")}
    shared |= {"liveness": "on" if options.get("liveness", True) else "off"}
    tables = (
        "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items() if value)
        for table in (shared, *options["cameras"])
    )
    return "[[cameras]]\n".join(tables)


def main() -> int:
    options = json.loads(Path(os.environ["PYRAFACE_HOME"], "options.json").read_bytes())
    broker = broker_url("http://supervisor", os.environ["SUPERVISOR_TOKEN"]) if options["mqtt"] else None
    with tempfile.NamedTemporaryFile(suffix=".toml") as file:
        Path(file.name).write_text(settings(options, broker), "utf-8")
        return pyraface(["serve", "--config", file.name])


if __name__ == "__main__":
    sys.exit(main())
