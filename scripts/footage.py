"""Video as a security camera sends it, made from a room and the webcam clips: sensor noise, and no B-frames."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from pyraface.edge.media.albums import list_items
from scripts.data import DATA, clips

FPS, GOP = 25, 50
PERSON = "c"
NOISE = 2.0  # grey levels


class Coding(NamedTuple):
    title: str
    size: tuple[int, int]
    codec: str
    bit_rate: int


HD = Coding("1080p H.264", (1920, 1080), "libx264", 4_000_000)
HEVC = Coding("1080p H.265", (1920, 1080), "libx265", 2_500_000)
UHD = Coding("4K H.264", (3840, 2160), "libx264", 12_000_000)
SMALL = Coding("360p H.264", (640, 360), "libx264", 500_000)
OPTIONS = {
    "libx264": {"preset": "veryfast", "x264-params": "bframes=0:scenecut=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "bframes=0:scenecut=0:open-gop=0:log-level=none"},
}


def _figure(frame: np.ndarray) -> np.ndarray:
    """1 where a frame is unlike the plain wall on either side of its person."""
    wall = np.median(frame[:, np.r_[130:170, 470:510]], axis=(0, 1))
    unlike = (np.abs(frame - wall).max(2) > 30).astype(np.uint8)
    unlike[:, :170] = unlike[:, 470:] = 0
    outline = max(cv2.findContours(unlike, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    return cv2.blur(cv2.fillPoly(np.zeros(unlike.shape, np.float32), [outline], (1,)), (3, 3))


def pictures(size: tuple[int, int], present: range) -> Iterator[np.ndarray]:
    """A room without end, in YUV420. In the frames of `present`, someone signs in two thirds of its height.

    They are cut out of their clip, since with its edge they would be a picture.
    """
    room = cv2.resize(list_items(DATA / "scenes-empty.zip")[0].picture(), size, interpolation=cv2.INTER_CUBIC)
    clip, random = clips()[PERSON][0], np.random.default_rng(0)
    left, width, height = size[0] // 4, size[0] // 2, size[1] * 2 // 3
    person = cycle(clip + clip[::-1])
    noise = random.normal(0, NOISE, size[0] * size[1] * 2).round().astype(np.int8)
    for number in range(10**9):
        picture = room.copy()
        if number in present:
            frame, place = next(person), picture[-height:, left : left + width]
            share = cv2.resize(_figure(frame), (width, height))
            place[:] = cv2.blendLinear(cv2.resize(frame, (width, height)), place, share, 1 - share)
        planes = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
        grain = noise[random.integers(len(noise) - planes.size) :][: planes.size].reshape(planes.shape)
        yield cv2.add(planes, grain, dtype=cv2.CV_8U)


def film(folder: Path, coding: Coding, present: range = range(0), frames: int = GOP) -> Path:
    """It is made once in a folder. Its bit rate is capped, as a camera's is."""
    path = folder / f"{coding.title} {present.start}-{present.stop} of {frames}.mp4"
    if path.exists():
        return path
    cap = {"maxrate": str(coding.bit_rate), "bufsize": str(2 * coding.bit_rate)}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(coding.codec, FPS, OPTIONS[coding.codec] | cap)
        stream.width, stream.height = coding.size
        stream.pix_fmt, stream.bit_rate, stream.gop_size = "yuv420p", coding.bit_rate, GOP
        for planes in islice(pictures(coding.size, present), frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode(None))
    return path


def repeated(path: Path, times: int) -> Path:
    """The same packets again and again, in a new file."""
    longer = path.with_stem(f"{path.stem} x{times}")
    with av.open(str(longer), "w") as container:
        for lap in range(times):
            with av.open(str(path)) as original:
                stream = container.streams[0] if lap else container.add_stream_from_template(original.streams[0])
                for packet in (packet for packet in original.demux() if packet.size):
                    packet.pts = packet.dts = packet.pts + lap * original.streams[0].duration
                    packet.stream = stream
                    container.mux(packet)
    return longer
