"""FFmpeg's frames as rasters, with no copy where they are YUV."""

import re
from functools import cache, partial
from typing import cast

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from pyraface.edge.media.planes import BT601, BT709, BT2020, Colours, Planes
from pyraface.edge.media.rasters import Bgr, Deferred, Raster

_SHARES = {1: BT709, 4: (0.30, 0.11), 7: (0.212, 0.087), 9: BT2020, 10: BT2020}  # by H.273's matrix coefficients
_PAIRED = {"nv12": 8, "nv16": 8, "nv24": 8, "p010le": 16, "p012le": 16, "p016le": 16}  # U beside V, as hardware has it


def raster_of(frame: av.VideoFrame, converter: VideoReformatter) -> Raster:
    """As it is stored. The converter is for the rarer formats, and keeps its tables from frame to frame."""
    if bits := _bits(frame.format.name):
        return Deferred((frame.width, frame.height), partial(_planes, frame, bits))
    return Bgr(np.ascontiguousarray(converter.reformat(frame, format="bgr24", threads=1).to_ndarray()))


def _planes(frame: av.VideoFrame, bits: int) -> Planes:
    name, (luma, *others) = frame.format.name, frame.planes
    full_range = frame.color_range == ColorRange.JPEG or name.startswith("yuvj")
    chroma = [_array(plane, bits, 2 if name in _PAIRED else 1) for plane in others[:2]]
    return Planes(_array(luma, bits, 1), chroma, Colours(_SHARES.get(frame.colorspace, BT601), full_range, bits))


@cache
def _bits(name: str) -> int | None:
    planar = re.fullmatch(r"yuv[aj]?4[124][0124]p(?:(\d+)le)?", name)
    return int(planar[1] or 8) if planar else _PAIRED.get(name)


def _array(plane: VideoPlane, bits: int, channels: int) -> np.ndarray:
    """A view, which keeps the frame alive."""
    size = 1 if bits == 8 else 2
    shape, strides = (plane.height, plane.width, channels), (abs(plane.line_size), channels * size, size)
    return np.ndarray(shape, f"u{size}", cast(bytes, plane), strides=strides)[:: 1 if plane.line_size > 0 else -1]
