"""Stand-ins for hardware. Each keeps to the behaviour of the real library that the product has to get right."""

import sys
import threading
import time
from concurrent.futures import TimeoutError as JobTimeout
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import av
import cv2
import numpy as np
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from pyraface.edge.sources import cameras, decoders

CSI = {"Model": "imx219", "Id": "/base/soc/i2c0mux/i2c@1/imx219@10"}
WEBCAM = {"Model": "C270", "Id": "/base/scb/pcie@7d500000/pci@0,0/usb@0,0-1.3:1.0-046d:0825"}


def plug_in(monkeypatch, folder, *nodes):
    """Lay out /sys/class/video4linux from (name, index) pairs."""
    for number, (name, index) in enumerate(nodes):
        (node := folder / "v4l" / f"video{number}").mkdir(parents=True)
        (node / "name").write_text(f"{name}\n")
        (node / "index").write_text(f"{index}\n")
    monkeypatch.setattr(cameras, "V4L2", folder / "v4l")


def sensor_mode(size, crop, fps):
    return {"size": size, "bit_depth": 10, "fps": fps, "crop_limits": crop}


SENSORS = {
    "imx219": [
        sensor_mode((640, 480), (1000, 752, 1280, 960), 206),
        sensor_mode((1640, 1232), (0, 0, 3280, 2464), 41),
        sensor_mode((1920, 1080), (680, 692, 1920, 1080), 47),
        sensor_mode((3280, 2464), (0, 0, 3280, 2464), 21),
    ],
    "imx708": [
        sensor_mode((1536, 864), (768, 432, 3072, 1728), 120),
        sensor_mode((2304, 1296), (0, 0, 4608, 2592), 56),
        sensor_mode((4608, 2592), (0, 0, 4608, 2592), 14),
    ],
}
SETTLING_FRAMES = 7  # dropped after a start, while exposure and white balance converge


def fake_picamera2(monkeypatch, frames, infos=(CSI, WEBCAM)):
    """`frames` gives BGR pictures of the sensor's whole field, or None for a sensor that has stopped."""

    class Picamera2:
        closed, last = 0, None

        @staticmethod
        def global_camera_info():
            return list(infos)

        def __init__(self, camera_num=0):
            model, self.started, self.pending = infos[camera_num]["Model"], False, False
            self.sensor_modes, Picamera2.last = SENSORS[model], self
            self.camera_controls = dict.fromkeys(["FrameDurationLimits", *["AfMode"] * (model == "imx708")])

        def create_video_configuration(self, main=None, controls=None, sensor=None, colour_space="Smpte170m"):
            self.colour_space = colour_space
            main = {"format": "XBGR8888", "size": (1280, 720), **(main or {})}
            return {"main": main, "controls": {"FrameRate": 30, **(controls or {})}, "sensor": sensor or {}}

        def configure(self, configuration):
            """It takes the smallest mode that is large enough, and crops that to the output's shape."""
            self.main, self.controls = configuration["main"], configuration["controls"]
            if self.controls.keys() - {"FrameRate", *self.camera_controls}:
                raise RuntimeError("Control is not advertised by libcamera")
            wanted = configuration["sensor"].get("output_size", self.main["size"])
            self.mode = next(mode for mode in self.sensor_modes if np.greater_equal(mode["size"], wanted).all())
            size = np.array(self.main["size"])
            self.field = size * min(self.mode["crop_limits"][2:] / size) / self.sensor_modes[-1]["size"]

        def start(self):
            self.started = True

        def capture_array(self, name="main", wait=None):
            assert self.started and wait, "this would wait for ever"
            time.sleep(0.005)
            if SETTLING_FRAMES / self.controls["FrameRate"] > wait or (frame := next(frames)) is None:
                self.pending = True
                raise JobTimeout
            left, top = ((1 - self.field) / 2 * frame.shape[1::-1]).astype(int)
            frame = cv2.resize(frame[top : len(frame) - top, left : frame.shape[1] - left], self.main["size"])
            assert (self.main["format"], self.colour_space) == ("YUV420", "Sycc")
            padded = cv2.copyMakeBorder(frame, 0, 0, 0, -frame.shape[1] % 64, cv2.BORDER_CONSTANT)
            y, v, u = cv2.split(cv2.cvtColor(padded, cv2.COLOR_BGR2YCrCb))
            return np.vstack([y, np.reshape([cv2.resize(c, None, fx=0.5, fy=0.5) for c in (u, v)], (-1, y.shape[1]))])

        def cancel_all_and_flush(self):
            self.pending = False

        def close(self):
            assert not self.pending, "this would wait for ever"
            Picamera2.closed += 1

    controls = SimpleNamespace(AfModeEnum=SimpleNamespace(Manual=0, Auto=1, Continuous=2))
    spaces = SimpleNamespace(Sycc=lambda: "Sycc")
    monkeypatch.setitem(sys.modules, "libcamera", SimpleNamespace(controls=controls, ColorSpace=spaces))
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    return Picamera2


def fake_capture(monkeypatch, frames, version=(4, 8)):
    """Replace `cv2.VideoCapture` by JetPack's, and return the list of sources and the backends that opened them."""
    opened, grabbed = [], [None]

    def grab():
        time.sleep(0.005)
        grabbed[0] = next(frames)
        return grabbed[0] is not None

    def capture(source, backend=cv2.CAP_ANY, parameters=()):
        backend = backend or cv2.CAP_GSTREAMER  # it comes before V4L2
        opened.append((source, backend))
        refused = backend == cv2.CAP_GSTREAMER and parameters and version < (4, 7)
        reading = {"grab": grab, "retrieve": lambda: (True, grabbed[0])}
        return SimpleNamespace(isOpened=lambda: not refused, set=lambda *_: True, release=lambda: None, **reading)

    monkeypatch.setattr(cv2, "VideoCapture", capture)
    monkeypatch.setattr(cv2, "getVersionMajor", lambda: version[0])
    monkeypatch.setattr(cv2, "getVersionMinor", lambda: version[1])
    if version < (4, 7):
        monkeypatch.delattr(cv2, "CAP_PROP_N_THREADS")
    return opened


def fake_hardware(monkeypatch, working=(), refusing=(), silent=()):
    """`CodecContext.create` where FFmpeg was built for CUDA, VAAPI and DRM. What is not named is absent.

    As in PyAV, an absent device fails as it is made, and an absent wrapper at its first packet. A device without the
    codec is dropped silently, and frames come back in NV12.
    """
    real = av.CodecContext

    class Context:
        def __init__(self, codec, title, is_hwaccel):
            self.software, self.title, self.is_hwaccel = real.create(codec, "r"), title, is_hwaccel

        def decode(self, packet):
            if self.title in silent:
                return []
            if self.title not in working:
                raise av.error.InvalidDataError(1094995529, "Invalid data found when processing input")
            if not self.software.is_open:
                self.software.extradata = self.extradata
            return [frame.reformat(format="nv12") for frame in self.software.decode(packet)]

    def create(name, mode, device=None):
        if mode == "w" or not (device or "_" in name):
            return real.create(name, mode)
        if device and device not in (*working, *refusing, *silent, "drm"):
            raise av.error.PermissionError(1, "Operation not permitted")
        return Context(name.partition("_")[0], device or name, device not in (None, "drm"))

    monkeypatch.setattr(decoders, "hwdevices_available", lambda: ["drm", "cuda", "vaapi"])
    monkeypatch.setattr(decoders, "HWAccel", lambda device, allow_software_fallback: device)
    monkeypatch.setattr(av, "CodecContext", SimpleNamespace(create=create))


@contextmanager
def web_server(handler):
    """A real server on loopback. Yields its host and port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def fake_lgpio(monkeypatch):
    """gpiozero on lgpio, whose errors are plain exceptions, with every pin held by another program."""

    class error(Exception):
        pass

    class Busy(MockFactory):
        def pin(self, *_, **__):
            raise error("GPIO busy")

    monkeypatch.setattr(Device, "pin_factory", Busy())
