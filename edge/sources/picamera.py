"""A Raspberry Pi's CSI camera, through picamera2."""

from concurrent.futures import TimeoutError as JobTimeout
from typing import Any

import numpy as np

from pyraface.edge.sources import TIMEOUT, SourceError, SourceSpec


def pi_cameras() -> list[tuple[int, str]]:
    """picamera2's number and the sensor's name for each CSI camera. Raises what importing picamera2 raises."""
    from picamera2 import Picamera2

    cameras = enumerate(Picamera2.global_camera_info())
    return [(number, info["Model"]) for number, info in cameras if "usb" not in info["Id"].lower()]


class PiCamera:
    def __init__(self, number: int, model: str, spec: SourceSpec) -> None:
        from picamera2 import Picamera2

        self.description = f"Pi camera {model} (picamera2)"
        self.camera: Any = None
        try:
            self.camera = Picamera2(number)
            main = {"size": spec.resolution or (640, 480), "format": "RGB888"}  # which is B, G, R in memory
            controls = {"FrameRate": spec.fps or 30}
            self.camera.configure(self.camera.create_video_configuration(main=main, controls=controls))
            self.camera.start()
        except (IndexError, RuntimeError, OSError) as error:
            self.close()
            raise SourceError(f"cannot be started ({error}); close what else uses it, and check its cable") from None

    def read(self) -> np.ndarray:
        try:
            return np.ascontiguousarray(self.camera.capture_array("main", wait=TIMEOUT))
        except (TimeoutError, JobTimeout):  # one class only from Python 3.11
            self.camera.cancel_all_and_flush()  # or closing would wait for the capture that never ends
            raise SourceError("it stopped giving frames; check its cable") from None

    def close(self) -> None:
        if self.camera is not None:
            self.camera.close()
