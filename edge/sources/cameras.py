"""What `--camera N` means: CSI cameras come first, then USB ones, each counted once."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pyraface.edge.sources import Camera, SourceError, SourceSpec
from pyraface.edge.sources.capture import Capture
from pyraface.edge.sources.jetson import open_jetson_camera
from pyraface.edge.sources.picamera import PiCamera, pi_cameras

V4L2 = Path("/sys/class/video4linux")
PI_RECEIVERS = ("unicam", "rp1-cfe")  # they appear as /dev/videoN, and give plain V4L2 no frames
PI_HELPERS = ("bcm2835", "pispbe", "rpivid", "rpi-hevc")  # codecs and image processors
PICAMERA2_REMEDY = (
    "run `sudo apt install python3-picamera2`, make the venv with --system-site-packages, "
    "and hold numpy at the system's version, as in docs/raspberry-pi.md"
)


class Found(NamedTuple):
    title: str
    port: str  # the same after it is plugged back in, whatever number it then gets
    open: Callable[[SourceSpec], Camera]


def list_cameras() -> list[Found]:
    nodes = sorted(V4L2.glob("video*"), key=lambda node: int(node.name[5:]))
    named = [(node, (node / "name").read_text().strip()) for node in nodes if int((node / "index").read_text()) == 0]
    try:
        found = [Found(model, f"pi {number}", partial(PiCamera, number, model)) for number, model in pi_cameras()]
    except (ImportError, ValueError) as error:  # the latter from a numpy that its compiled parts were not built for
        problem = f"picamera2 does not load ({error}); {PICAMERA2_REMEDY}"
        has_csi = any(name.startswith(PI_RECEIVERS) for _, name in named)
        found = [Found("Pi camera", "pi 0", partial(_refuse, problem))] if has_csi else []
    sensors = [name.partition(",")[2].strip() for _, name in named if name.startswith("vi-output")]
    found += [Found(name, name, partial(open_jetson_camera, number, name)) for number, name in enumerate(sensors)]
    for node, name in named:
        if not name.startswith((*PI_RECEIVERS, *PI_HELPERS, "vi-output")):
            title = f"{name} (/dev/{node.name})"
            port = str((node / "device").resolve())
            found.append(Found(title, port, partial(Capture.of_usb, int(node.name[5:]), title)))
    return found


def _refuse(problem: str, spec: SourceSpec) -> Camera:
    raise SourceError(problem)


def camera_opener(spec: SourceSpec) -> Callable[[], Camera]:
    """A function that opens the camera, and opens that same one again after it was unplugged."""
    wanted, port = str(spec.camera), None

    def open_camera() -> Camera:
        nonlocal port
        if not wanted.isdecimal():
            return Capture.of_usb(wanted, wanted, spec)
        cameras, number = list_cameras(), int(wanted)
        if not cameras:  # macOS and Windows number their own
            return Capture.of_usb(number, wanted, spec)
        same = [camera for camera in cameras if camera.port == port] or cameras[number : number + 1]
        if not same:
            raise SourceError("not found; choose from " + ", ".join(f"{n}: {c.title}" for n, c in enumerate(cameras)))
        camera, port = same[0].open(spec), same[0].port
        return camera

    return open_camera
