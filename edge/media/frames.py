"""FFmpeg's frames as rasters, with no copy where they are YUV."""

import re
from functools import cache
from typing import cast

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from pyraface.edge.media.planes import BT601, BT709, BT2020, Colours, Planes
from pyraface.edge.media.rasters import Bgr, Raster

_SHARES = {1: BT709, 4: (0.30, 0.11), 7: (0.212, 0.087), 9: BT2020, 10: BT2020}  # by H.273's matrix coefficients
_PAIRED = {"nv12": 8, "nv16": 8, "nv24": 8, "p010le": 16, "p012le": 16, "p016le": 16}  # U beside V, as hardware has it


def raster_of(frame: av.VideoFrame, converter: VideoReformatter) -> Raster:
    """As it is stored. The converter is for the rarer formats, and keeps its tables from frame to frame."""
    name, planes = frame.format.name, frame.planes
    if not (bits := _bits(name)) or planes[0].line_size < 0:
        return Bgr(np.ascontiguousarray(converter.reformat(frame, format="bgr24", threads=1).to_ndarray()))
    full_range = frame.color_range == ColorRange.JPEG or name.startswith("yuvj")
    chroma = [_array(plane, bits, 2 if name in _PAIRED else 1) for plane in planes[1:3]]
    return Planes(_array(planes[0], bits, 1), chroma, Colours(_SHARES.get(frame.colorspace, BT601), full_range, bits))


@cache
def _bits(name: str) -> int | None:
    planar = re.fullmatch(r"yuv[aj]?4[124][0124]p(?:(\d+)le)?", name)
    return int(planar[1] or 8) if planar else _PAIRED.get(name)


def _array(plane: VideoPlane, bits: int, channels: int) -> np.ndarray:
    """A view, which keeps the frame alive."""
    size = 1 if bits == 8 else 2
    shape, strides = (plane.height, plane.width, channels), (plane.line_size, channels * size, size)
    return np.ndarray(shape, f"u{size}", cast(bytes, plane), strides=strides)
