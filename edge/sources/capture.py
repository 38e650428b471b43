"""The cameras that OpenCV opens: USB ones, and GStreamer pipelines."""

import sys
import time

import cv2

from pyraface.edge.media.rasters import Bgr, Raster
from pyraface.edge.sources import Camera, SourceError, SourceSpec
from pyraface.edge.sources.rates import FrameRate


def quiet() -> None:
    """OpenCV would log each failure that is reported here in plain words."""
    (cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging).setLogLevel(0)


class Capture(Camera):
    def __init__(self, capture: cv2.VideoCapture, description: str, fps: float | None) -> None:
        self.capture, self.description, self.thinned = capture, description, fps is not None
        self._rate = FrameRate(fps) if fps else None

    @classmethod
    def of_usb(cls, device: int | str, title: str, spec: SourceSpec) -> "Capture":
        quiet()
        # Left to choose, an OpenCV with GStreamer takes that, which ignores the format asked for below.
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
        if not capture.isOpened():
            raise SourceError("cannot be opened; plug it in, close what else uses it, and run `pyraface doctor`")
        width, height = spec.resolution or (640, 480)
        if width > 640:  # USB 2 cannot carry larger frames uncompressed at full rate
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        capture.set(cv2.CAP_PROP_FPS, spec.fps or 30)
        return cls(capture, f"USB camera {title}", spec.fps)

    def read(self) -> Raster:
        """Most cameras offer only a few rates. A frame that is not kept is grabbed, and never decoded."""
        while self.capture.grab():
            if self._rate is None or self._rate.keeps(time.monotonic()):
                ok, picture = self.capture.retrieve()
                if not ok:
                    break
                return Bgr(picture)
        raise SourceError("it stopped giving frames")

    def close(self) -> None:
        self.capture.release()
