"""Run `edge-run` on a looping RTSP stream with the page and MQTT on, while the stream and the broker are killed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from scripts.data import DATA, clips, write_visits
from scripts.servers import free_port, mqtt_broker, rtsp_stream

BIN = Path(sys.executable).parent
RECOVERY, GROWTH, OVERHEAD = 10, 5, 0.2  # the limits: seconds, megabytes, and a share of CPU time


def healthy(port: int) -> bool:
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz", timeout=2).status == 200
    except OSError:
        return False


def online(port: int) -> bool:
    heard, client = threading.Event(), Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: message.payload == b"online" and heard.set()
    client.connect("127.0.0.1", port)
    client.subscribe("pyraface/+/availability")
    for _ in range(4):
        client.loop(0.05)
    client.disconnect()
    return heard.is_set()


def wait_for(condition: Callable[[], bool]) -> float:
    start = time.monotonic()
    while not condition() and time.monotonic() - start < 60:
        time.sleep(0.1)
    return time.monotonic() - start


def overhead(url: str, full: psutil.Process, seconds: float) -> float:
    """Against a plain `edge-run` that reads the same frames at the same time."""
    with psutil.Popen(
        [BIN / "edge-run", "--source", url], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as plain:
        time.sleep(5)
        before = [sum(process.cpu_times()[:2]) for process in (plain, full)]
        time.sleep(seconds)
        bare, loaded = (sum(process.cpu_times()[:2]) - start for process, start in zip((plain, full), before))
        plain.terminate()
    print(f"CPU a frame, with decoding: {bare / seconds / 0.03:.2f} ms plain, {loaded / seconds / 0.03:.2f} ms in all")
    return loaded / bare - 1


def soak(folder: Path, minutes: float, kills: int) -> bool:
    video = write_visits(folder / "visits.mp4")
    for name in clips():
        if name != "d":
            subprocess.run(
                [BIN / "pyraface", "enroll", "--name", name, min((DATA / "clips" / name).iterdir())], check=True
            )
    (stream, url), broker, port = rtsp_stream(folder, video, "soak"), mqtt_broker(folder), free_port()
    command = [BIN / "edge-run", "--source", url, "--json", "--web", str(port), "--mqtt", f"127.0.0.1:{broker.port}"]
    with stream, broker, (folder / "events").open("w") as events, psutil.Popen(command, stdout=events) as process:
        try:
            wait_for(lambda: healthy(port))
            extra, recoveries, samples = overhead(url, process, min(60, minutes * 10)), [], []
            for kill in range(kills):
                server, back = (broker, lambda: online(broker.port)) if kill % 2 else (stream, lambda: healthy(port))
                server.kill()
                time.sleep(5 + 4 * kill)
                server.start()
                recoveries.append(wait_for(back))
                time.sleep(max(minutes * 60 / kills - 5 - 4 * kill, 5))
                samples.append((process.memory_info().rss / 2**20, process.num_fds()))
                title = "broker" if kill % 2 else "stream"
                print(
                    f"{title} back in {recoveries[-1]:.1f} s;",
                    "{:.1f} MB, {} open files".format(*samples[-1]),
                    flush=True,
                )
        finally:
            process.terminate()
    kinds = [json.loads(line)["event"] for line in (folder / "events").read_text().splitlines()]
    print({kind: kinds.count(kind) for kind in sorted(set(kinds))}, f"integrations add {extra:.1%}")
    flat = samples[-1][0] - samples[1][0] < GROWTH and samples[-1][1] <= samples[1][1] + 1
    return max(recoveries) < RECOVERY and flat and extra < OVERHEAD and process.wait() == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--kills", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PYRAFACE_HOME"] = folder
        passed = soak(Path(folder), arguments.minutes, max(arguments.kills, 2))
    print("passed" if passed else "FAILED")
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
