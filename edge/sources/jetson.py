"""A Jetson's CSI camera, through Argus and the GStreamer in JetPack's own OpenCV."""

import re

import cv2

from pyraface.edge.sources import SourceError, SourceSpec
from pyraface.edge.sources.capture import TIMEOUTS, Capture

NO_GSTREAMER = "this OpenCV has no GStreamer; run `pip uninstall opencv-python-headless`, so that JetPack's is used"


def has_gstreamer() -> bool:
    return re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()) is not None


def open_jetson_camera(sensor: int, title: str, spec: SourceSpec) -> Capture:
    if not has_gstreamer():
        raise SourceError(NO_GSTREAMER)
    width, height = spec.resolution or (640, 360)
    # The sensors' modes are 16:9 from 1280x720 up. The hardware scaler makes the size that was asked for.
    mode = "width=1280,height=720" if width <= 1280 else "width=1920,height=1080"
    pipeline = (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),{mode},framerate=30/1"
        f" ! nvvidconv ! video/x-raw,width={width},height={height},format=BGRx"
        " ! videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
    )
    capture = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, TIMEOUTS)
    if not capture.isOpened():
        raise SourceError("cannot be started; check its cable, and run `sudo systemctl restart nvargus-daemon`")
    return Capture(capture, f"Jetson CSI camera {title} (GStreamer)")
