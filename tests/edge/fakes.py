"""Stand-ins for hardware. Each keeps to the behaviour of the real library that the product has to get right."""

import sys
import threading
import time
from concurrent.futures import TimeoutError as JobTimeout
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import cv2

from pyraface.edge.sources import cameras

CSI = {"Model": "imx708", "Id": "/base/soc/i2c0mux/i2c@1/imx708@1a"}
WEBCAM = {"Model": "C270", "Id": "/base/scb/pcie@7d500000/pci@0,0/usb@0,0-1.3:1.0-046d:0825"}


def plug_in(monkeypatch, folder, *nodes):
    """Lay out /sys/class/video4linux from (name, index) pairs."""
    for number, (name, index) in enumerate(nodes):
        (node := folder / "v4l" / f"video{number}").mkdir(parents=True)
        (node / "name").write_text(f"{name}\n")
        (node / "index").write_text(f"{index}\n")
    monkeypatch.setattr(cameras, "V4L2", folder / "v4l")


def fake_picamera2(monkeypatch, frames, infos=(CSI, WEBCAM)):
    """`frames` gives BGR pictures, or None for a sensor that has stopped."""

    class Picamera2:
        closed = 0

        @staticmethod
        def global_camera_info():
            return list(infos)

        def __init__(self, camera_num=0):
            self.info, self.started, self.pending = infos[camera_num], False, False

        def create_video_configuration(self, main=None, controls=None):
            return {"main": {"format": "XBGR8888", "size": (1280, 720), **(main or {})}}

        def configure(self, configuration):
            self.main = configuration["main"]

        def start(self):
            self.started = True

        def capture_array(self, name="main", wait=None):
            assert self.started and wait, "this would wait for ever"
            time.sleep(0.005)
            if (frame := next(frames)) is None:
                self.pending = True
                raise JobTimeout
            frame = cv2.resize(frame, self.main["size"])
            return frame if self.main["format"] == "RGB888" else cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA)

        def cancel_all_and_flush(self):
            self.pending = False

        def close(self):
            assert not self.pending, "this would wait for ever"
            Picamera2.closed += 1

    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    return Picamera2


def fake_capture(monkeypatch, frames):
    """Replace `cv2.VideoCapture`, and return the list of what it was opened with."""
    opened = []

    def read():
        time.sleep(0.005)
        frame = next(frames)
        return frame is not None, frame

    def capture(source, backend=cv2.CAP_ANY, parameters=()):
        opened.append((source, backend))
        return SimpleNamespace(
            isOpened=lambda: True, set=lambda *_: True, get=lambda _: 0, read=read, release=lambda: None
        )

    monkeypatch.setattr(cv2, "VideoCapture", capture)
    return opened


@contextmanager
def web_server(handler):
    """A real server on loopback. Yields its host and port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
