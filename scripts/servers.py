"""A real RTSP stream and a real MQTT broker on loopback, which can be killed and started again."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from pyraface.edge.urls import escaped


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """Runs each command once the port answers to the one before."""

    def __init__(self, port: int, folder: Path, *commands: list[str]) -> None:
        self.port, self.folder, self.commands = port, folder, commands
        self.processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        for name, *arguments in self.commands:
            program = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or name
            quiet = subprocess.DEVNULL
            self.processes.append(
                subprocess.Popen([program, *arguments], cwd=self.folder, stdin=quiet, stdout=quiet, stderr=quiet)
            )
            deadline = time.monotonic() + 30
            while not listens(self.port):
                if time.monotonic() > deadline or self.processes[-1].poll() is not None:
                    raise RuntimeError(f"{name} did not start")
                time.sleep(0.05)

    def kill(self) -> None:
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()


def rtsp_stream(folder: Path, video: Path, password: str) -> tuple[Server, str]:
    """Any video, encoded as a camera would and served."""
    encoded = folder / "stream.mp4"
    encode = ["-an", "-c:v", "libx264", "-preset", "veryfast", "-g", "15", "-bf", "0", "-pix_fmt", "yuv420p"]
    subprocess.run(["ffmpeg", "-y", "-v", "error", "-i", video, *encode, encoded], check=True, stdin=subprocess.DEVNULL)
    return rtsp_server(folder, encoded, password)


def rtsp_server(folder: Path, encoded: Path, password: str) -> tuple[Server, str]:
    """mediamtx with ffmpeg looping a video into it as it is, and the URL to read it at."""
    port = free_port()
    url, settings = f"rtsp://door:{password}@127.0.0.1:{port}/door", f"mediamtx-{port}.yml"
    (folder / settings).write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\nrtmp: no\nhls: no\nwebrtc: no\nsrt: no\n"
        f"authInternalUsers: [{{user: door, pass: '{password}',"
        " permissions: [{action: publish}, {action: read}]}]\n"
        "paths: {door: {}}\n"
    )
    publish = ["ffmpeg", "-re", "-stream_loop", "-1", "-i", str(encoded), "-c", "copy", "-rtsp_transport", "tcp"]
    return Server(port, folder, ["mediamtx", settings], [*publish, "-f", "rtsp", escaped(url)]), url


def mqtt_broker(folder: Path, settings: str = "allow_anonymous true") -> Server:
    port = free_port()
    user = "user root\n" if os.geteuid() == 0 else ""  # or it would give up the right to read its own files
    (folder / "mosquitto.conf").write_text(f"{user}listener {port} 127.0.0.1\n{settings}\n")
    return Server(port, folder, ["mosquitto", "-c", "mosquitto.conf"])
