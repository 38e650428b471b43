"""Checks the entities and the blueprint against a real Home Assistant, which this runs in its own process.

    python3.13 -m venv ha && ha/bin/pip install homeassistant==2026.2.3 paho-mqtt
    ha/bin/python scripts/home_assistant.py .venv/bin visit.mp4 ann.jpg

The arguments are Pyraface's `bin`, a video that someone enters late, and a photo of them. It needs `mosquitto`.
"""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from homeassistant import auth, bootstrap, config_entries, loader
from homeassistant.components.image import async_get_image
from homeassistant.core import HomeAssistant
from homeassistant.setup import async_setup_component

BLUEPRINT = Path(__file__).resolve().parents[1] / "deploy/blueprints/visitor.yaml"
VISIT, PICTURE = "event.pyraface_door_visit", "image.pyraface_door_last_visitor"
CAMERA, SEEN = "binary_sensor.pyraface_door_porch", "sensor.pyraface_door_ann_last_seen"


async def until(what: str, condition: Callable[[], Any]) -> None:
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.1)
    print("ok:", what)


async def start(folder: Path, broker: int, web: int) -> HomeAssistant:
    """With no discovery of its own, and nothing but MQTT and the blueprint's automation."""
    (blueprints := folder / "blueprints/automation").mkdir(parents=True)
    shutil.copy(BLUEPRINT, blueprints)
    (folder / "configuration.yaml").touch()
    hass = HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    inputs = {"visit": VISIT, "picture": PICTURE, "notifier": "notify.phone"}
    config = {"http": {"server_host": "127.0.0.1", "server_port": web}}
    config["automation"] = {"use_blueprint": {"path": BLUEPRINT.name, "input": inputs}}
    for component in ("homeassistant", "http", "automation"):
        assert await async_setup_component(hass, component, config), component
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    await hass.config_entries.flow.async_configure(flow["flow_id"], {"broker": "127.0.0.1", "port": broker})
    return hass


async def check(programs: Path, video: str, photo: str, folder: Path, running: ExitStack) -> None:
    def launch(*command: object) -> subprocess.Popen[bytes]:
        environment = os.environ | {"PYRAFACE_HOME": str(folder / "pyraface")}
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL)
        running.enter_context(process)
        running.callback(process.terminate)
        return process

    async def pyraface(*words: str) -> None:
        assert await asyncio.to_thread(launch(programs / "pyraface", *words).wait) == 0

    def state(entity: str) -> str | None:
        return (found := hass.states.get(entity)) and found.state

    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        broker, web = first.getsockname()[1], second.getsockname()[1]
    (settings := folder / "mosquitto.conf").write_text(f"listener {broker} 127.0.0.1\nallow_anonymous true\n")
    launch(shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", settings)
    await pyraface("enroll", "--name", "Ann", photo)
    hass, told = await start(folder, broker, web), []
    try:
        hass.services.async_register("notify", "phone", lambda call: told.append(call.data))
        mqtt = "--mqtt", f"127.0.0.1:{broker}", "--mqtt-id", "door", "--mqtt-pictures"
        watching = "--source", video, "--loop", "--name", "porch", "--web", 0
        edge_run = launch(programs / "edge-run", *watching, *mqtt)
        await until("the camera is connected", lambda: state(CAMERA) == "on")
        await until("Ann was seen", lambda: (state(SEEN) or "")[:2] == "20")
        await until("the phone is told", lambda: any(note["message"] == "Ann is at porch" for note in told))
        assert told[0]["data"]["image"].startswith(f"/api/image_proxy/{PICTURE}")
        assert (await async_get_image(hass, PICTURE)).content[:2] == b"\xff\xd8"
        await pyraface("people", "rename", "Ann", "Zoë")
        await until("her entity is renamed", lambda: "Zoë last seen" in hass.states.get(SEEN).name)
        edge_run.terminate()
        await until("the camera is unavailable", lambda: state(CAMERA) == "unavailable")
        await pyraface("people", "remove", "Zoë")
        await until("her entity is gone", lambda: state(SEEN) is None)
    finally:
        print(*(f"{one.entity_id}: {one.state}" for one in hass.states.async_all()), sep="\n")
        await hass.async_stop(force=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as processes:
        asyncio.run(check(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(scratch), processes))
