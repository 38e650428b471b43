"""A Jetson's CSI camera, through Argus and the GStreamer in JetPack's own OpenCV."""

import re

import cv2

from pyraface.edge.sources import TIMEOUT, SourceError, SourceSpec, fitted
from pyraface.edge.sources.capture import Capture

NO_GSTREAMER = "this OpenCV has no GStreamer; run `pip uninstall opencv-python-headless`, so that JetPack's is used"


def has_gstreamer() -> bool:
    return re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()) is not None


def open_jetson_camera(sensor: int, title: str, spec: SourceSpec) -> Capture:
    if not has_gstreamer():
        raise SourceError(NO_GSTREAMER)
    # The sensors' modes are 16:9 from 1280x720 up, and the hardware scaler would squash them into any other shape.
    width, height = fitted((16, 9), spec.resolution or (640, 480))
    mode = "width=1280,height=720" if width <= 1280 else "width=1920,height=1080"
    pipeline = (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),{mode},framerate=30/1"
        f" ! nvvidconv ! video/x-raw,width={width},height={height},format=BGRx"
        " ! videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
    )
    timeouts = [
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
        int(TIMEOUT * 1500),
        cv2.CAP_PROP_READ_TIMEOUT_MSEC,
        int(TIMEOUT * 1000),
    ]
    takes_them = (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 7)  # an older one would refuse to open
    capture = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, timeouts if takes_them else [])
    if not capture.isOpened():
        raise SourceError("cannot be started; check its cable, and run `sudo systemctl restart nvargus-daemon`")
    return Capture(capture, f"Jetson CSI camera {title} (GStreamer)", spec.fps)
