"""A Raspberry Pi's CSI camera, through picamera2."""

import math
from concurrent.futures import TimeoutError as JobTimeout
from typing import Any

from pyraface.edge.media.planes import Colours, Planes
from pyraface.edge.media.rasters import Raster
from pyraface.edge.sources import TIMEOUT, Camera, SourceError, SourceSpec, fitted

SLOWEST = 15  # frames a second; a slower sensor takes seconds to settle, and its long exposures blur a face


def pi_cameras() -> list[tuple[int, str]]:
    """picamera2's number and the sensor's name for each CSI camera. Raises what importing picamera2 raises."""
    from picamera2 import Picamera2

    cameras = enumerate(Picamera2.global_camera_info())
    return [(number, info["Model"]) for number, info in cameras if "usb" not in info["Id"].lower()]


def _whole_field(modes: list[dict[str, Any]], limit: tuple[int, int]) -> dict[str, Any]:
    """The smallest mode that sees the whole field and has enough pixels. picamera2's own choice may be a crop."""
    widest = max(math.prod(mode["crop_limits"][2:]) for mode in modes)
    whole = [mode for mode in modes if math.prod(mode["crop_limits"][2:]) == widest]
    whole.sort(key=lambda mode: (mode["size"], -mode["fps"]))
    return next((mode for mode in whole if fitted(mode["size"], limit) <= mode["size"]), whole[-1])


class PiCamera(Camera):
    def __init__(self, number: int, model: str, spec: SourceSpec) -> None:
        from libcamera import ColorSpace, controls
        from picamera2 import Picamera2

        self.description = f"Pi camera {model} (picamera2)"
        self.camera: Any = None
        try:
            self.camera = Picamera2(number)
            limit = spec.resolution or (640, 480)
            mode = _whole_field(self.camera.sensor_modes, limit)
            # Another shape than the sensor's would be cropped. YUV420 is half as much to copy as RGB.
            self.size = fitted(mode["size"], limit)
            main = {"size": self.size, "format": "YUV420"}
            sensor = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
            settings = {"FrameRate": max(spec.fps or 30, SLOWEST)}
            if "AfMode" in self.camera.camera_controls:
                settings["AfMode"] = controls.AfModeEnum.Continuous
            choices = {"main": main, "sensor": sensor, "controls": settings, "colour_space": ColorSpace.Sycc()}
            self.camera.configure(self.camera.create_video_configuration(**choices))
            self.camera.start()
        except (IndexError, RuntimeError, OSError) as error:
            self.close()
            raise SourceError(f"cannot be started ({error}); close what else uses it, and check its cable") from None

    def read(self) -> Raster:
        try:
            rows = self.camera.capture_array("main", wait=TIMEOUT)
        except (TimeoutError, JobTimeout):  # one class only from Python 3.11
            self.camera.cancel_all_and_flush()  # or closing would wait for the capture that never ends
            raise SourceError("it stopped giving frames; check its cable") from None
        width, height = self.size  # each row is padded, and U and V follow Y in rows of half the length
        chroma = rows[height:].reshape(2, height // 2, -1)[..., : width // 2]
        return Planes(rows[:height, :width], list(chroma), Colours(full_range=True))

    def close(self) -> None:
        if self.camera is not None:
            self.camera.close()
