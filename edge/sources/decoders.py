"""Packets to frames: on the first piece of hardware that really decodes the stream, or else in software."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import TypeAlias, cast

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

Packet: TypeAlias = "av.Packet[VideoStream]"

SOFTWARE = "software"
WRAPPERS = ("v4l2m2m", "qsv")  # hardware that FFmpeg offers as a decoder of its own: a Pi's, and Intel's
TRIAL = 32  # packets from a key frame on, within which hardware must give a picture
ENCODERS = {"H.264": ("libx264", {}), "H.265": ("libx265", {"x265-params": "log-level=none"})}


class Decoder:
    """FFmpeg lists hardware that it was built for, whether it is there or not. So each is tried on the stream."""

    def __init__(self, software: VideoCodecContext, hardware: bool) -> None:
        self._software = software
        self._others = _in_hardware(software) if hardware else iter(())
        self._trial: list[Packet] | None = None  # what the hardware has had, until it gives a picture
        self._take_next()

    def decode(self, packet: "Packet | None", wanted: bool = True) -> list[av.VideoFrame]:
        """A packet that is not wanted is decoded only if other frames refer to it."""
        if self._trial is None or packet is None:
            return _decoded(self._context, packet, wanted) or []
        if not (self._trial or packet.is_keyframe):  # some streams mark none, and software can do without
            return _decoded(self._software, packet, wanted) or []
        self._trial.append(packet)
        frames = _decoded(self._context, packet, wanted=True)
        if frames is None or (not frames and len(self._trial) >= TRIAL):
            packets = self._trial
            self._take_next()
            return [frame for again in packets for frame in self.decode(again)]
        if frames:
            self._trial = None
        return frames

    def restart(self) -> None:
        """Before a key frame that does not follow the last packet."""
        self._context.flush_buffers()

    def _take_next(self) -> None:
        self.name, self._context = next(self._others, (SOFTWARE, self._software))
        self._trial = None if self.name == SOFTWARE else []


def _decoded(context: VideoCodecContext, packet: "Packet | None", wanted: bool) -> list[av.VideoFrame] | None:
    context.skip_frame = "DEFAULT" if wanted else "NONREF"
    try:
        return context.decode(packet)
    except av.FFmpegError:  # a damaged packet spoils the frames up to the next key frame, and no more
        return None


def _in_hardware(software: VideoCodecContext) -> Iterator[tuple[str, VideoCodecContext]]:
    codec = software.codec.name
    choices = [(device, codec, HWAccel(device, allow_software_fallback=False)) for device in hwdevices_available()]
    wrappers = [(name, name, None) for kind in WRAPPERS if (name := f"{codec}_{kind}") in av.codecs_available]
    for title, name, device in (*choices, *wrappers):
        with suppress(av.FFmpegError):  # the device is absent
            context = cast(VideoCodecContext, av.CodecContext.create(name, "r", device))
            if context.is_hwaccel or not device:  # PyAV drops a device that lacks the codec, and says nothing
                context.extradata, context.thread_count = software.extradata, 1
                context.width, context.height = software.width, software.height
                yield f"hardware ({title})", context


def decoders_in_use() -> Iterator[tuple[str, str]]:
    """For each of the cameras' codecs, what decodes a few frames of it here."""
    for title, (name, options) in ENCODERS.items():
        if name in av.codecs_available:
            encoder = cast(VideoCodecContext, av.CodecContext.create(name, "w"))
            encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 640, 360, "yuv420p", Fraction(1, 25)
            encoder.options = {"preset": "ultrafast", "tune": "zerolatency", **options}
            software = cast(VideoCodecContext, av.CodecContext.create(encoder.codec.canonical_name, "r"))
            software.width, software.height = encoder.width, encoder.height
            decoder = Decoder(software, hardware=True)
            frames = (av.VideoFrame.from_ndarray(np.zeros((540, 640), np.uint8), "yuv420p") for _ in range(2 * TRIAL))
            if any(decoder.decode(cast(Packet, packet)) for frame in frames for packet in encoder.encode(frame)):
                yield title, decoder.name
