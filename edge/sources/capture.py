"""Whatever OpenCV opens: videos, streams, USB cameras and GStreamer pipelines."""

import os
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.sources import TIMEOUT, SourceError, SourceSpec
from pyraface.edge.urls import is_url

TIMEOUTS = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, int(TIMEOUT * 1500), cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(TIMEOUT * 1000)]


def quiet() -> None:
    """FFmpeg's and OpenCV's own messages quote URLs, passwords and all."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    (cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging).setLogLevel(0)


def open_capture(source: str) -> cv2.VideoCapture:
    quiet()
    if is_url(source):
        capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [*TIMEOUTS, cv2.CAP_PROP_N_THREADS, 2])
        cause = "no stream answers; check the address, the user and the password"
    else:
        path = str(Path(source).absolute())  # so that FFmpeg takes no name for a protocol
        capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) > 1000:  # only large frames repay the memory of more threads
            capture.open(path, cv2.CAP_FFMPEG)
        cause = "empty, truncated or not a video; copy it again" if Path(source).exists() else "no such file"
    if not capture.isOpened():
        raise SourceError(cause)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # for a phone's upright video; OpenCV 4.11 leaves it off
    return capture


class Capture:
    def __init__(self, capture: cv2.VideoCapture, description: str) -> None:
        self.capture, self.description = capture, description

    @classmethod
    def of_stream(cls, url: str) -> "Capture":
        return cls(open_capture(url), "stream")

    @classmethod
    def of_usb(cls, device: int | str, title: str, spec: SourceSpec) -> "Capture":
        quiet()
        capture = cv2.VideoCapture(device)
        if not capture.isOpened():
            raise SourceError("cannot be opened; plug it in, close what else uses it, and run `pyraface doctor`")
        width, height = spec.resolution or (640, 480)
        if width > 640:  # USB 2 cannot carry larger frames uncompressed at full rate
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        capture.set(cv2.CAP_PROP_FPS, spec.fps or 30)
        return cls(capture, f"USB camera {title}")

    def read(self) -> np.ndarray:
        ok, picture = self.capture.read()
        if not ok:
            raise SourceError("it stopped giving frames")
        return picture

    def close(self) -> None:
        self.capture.release()
