"""What is decoded and where: `--fps`, held packets, and hardware."""

from contextlib import closing

import av
import numpy as np
import pytest

from pyraface.edge.sources import Demand, backlog
from pyraface.edge.sources.backlog import Backlog
from pyraface.edge.sources.decoders import Decoder, decoders_in_use
from pyraface.edge.sources.video import Video
from tests.edge.fakes import fake_hardware
from tests.edge.footage import answering, encode, played

NOISE = np.random.default_rng(0).integers(0, 255, (8, 60, 3), np.uint8).repeat(8, 0).repeat(8, 1)
PANNING = [NOISE[:, 2 * number : 2 * number + 64].copy() for number in range(150)]
CAMERA, OPEN_GOP = {"x264": "bframes=0"}, {"x264": "open-gop=1:b-adapt=0"}


@pytest.fixture
def decoded(monkeypatch):
    """Every frame that a decoder makes."""
    made, decode = [], Decoder.decode

    def counting(*arguments):
        made.extend(frames := decode(*arguments))
        return frames

    monkeypatch.setattr(Decoder, "decode", counting)
    return made


@pytest.mark.parametrize(
    ("name", "coding", "fps", "most"),
    [
        ("a.mp4", CAMERA, 5, 130),
        ("a.ts", CAMERA, 1, 25 + 5),  # only key frames, once their interval is known
        ("a.mkv", CAMERA, 15, 150),
        ("a.mkv", CAMERA, 25, 150),
        ("a.mp4", OPEN_GOP, 5, 100),
        ("a.mkv", OPEN_GOP, 0.5, 12),
        ("a.mp4", {"codec": "libx265"}, 2, 75),
        ("a.avi", {"codec": "ffvhuff"}, 5, 31),
        ("a.h264", {}, 5, 150),
    ],
)
def test_a_low_rate_decodes_only_what_its_frames_need_and_spoils_none(name, coding, fps, most, decoded):
    every = {round(25 * frame.time): frame.picture for frame in played(encode(name, PANNING, gop=25, **coding))}
    decoded.clear()
    kept = played(name, fps=fps)
    assert len(every) == 150 and 6 * fps <= len(kept) <= 6 * fps + 1 and len(decoded) <= most
    assert all(np.array_equal(frame.picture.whole(), every[round(25 * frame.time)].whole()) for frame in kept)
    assert np.diff([frame.time for frame in kept]).max() <= 2 / fps


def woken(path, change):
    """The frames that are given, by number, when `change(demand, number)` is called before each packet."""
    with av.open(path) as container:
        held, frames = Backlog(Decoder(container.streams.video[0].codec_context, False), demand := Demand(False)), []
        for number, packet in enumerate(packet for packet in container.demux() if packet.size):
            change(demand, number)
            frames += filter(None, held.add(packet, number / 25 * 0.999, True))
        tick = container.streams.video[0].time_base
        return {round(25 * frame.pts * float(tick)): frame.to_ndarray() for frame in (*frames, *held.drain())}


@pytest.mark.parametrize("coding", [CAMERA, OPEN_GOP, {"codec": "libx265"}], ids=["camera", "open", "H.265"])
def test_a_woken_stream_gives_its_last_second_unspoilt(coding, decoded):
    every = woken(path := encode("a.mp4", PANNING, gop=40, **coding), lambda demand, _: setattr(demand, "awake", True))
    decoded.clear()
    given = woken(path, lambda demand, number: setattr(demand, "awake", number >= 115))
    assert set(range(95, 150)) <= set(given) and not set(range(6, 85)) & set(given) and len(decoded) < 80
    assert all(np.array_equal(picture, every[number]) for number, picture in given.items())


def test_a_sleeping_stream_gives_one_key_frame_when_asked(decoded):
    path = encode("a.mp4", PANNING, gop=40, **CAMERA)
    given = woken(path, lambda demand, number: number == 50 and setattr(demand, "key_frame", True))
    assert list(given) == [0, 80] and len(decoded) == 2


@pytest.mark.parametrize(("limit", "value"), [("MOST_PACKETS", 30), ("MOST_BYTES", 3000)])
def test_held_packets_are_bounded_and_none_is_lost_for_it(limit, value, monkeypatch, decoded):
    every = woken(path := encode("a.mp4", PANNING, gop=999, **CAMERA), lambda demand, _: setattr(demand, "awake", True))
    monkeypatch.setattr(backlog, limit, value)
    decoded.clear()
    assert list(woken(path, lambda *_: None)) == [0] and 60 < len(decoded) < 150
    assert np.array_equal(woken(path, lambda demand, number: setattr(demand, "awake", number > 140))[149], every[149])


@pytest.mark.parametrize(
    ("hardware", "name"),
    [
        ({}, "software"),
        ({"working": ["cuda", "vaapi"]}, "hardware (cuda)"),
        ({"working": ["vaapi"], "refusing": ["cuda"]}, "hardware (vaapi)"),
        ({"working": ["h264_v4l2m2m"]}, "hardware (h264_v4l2m2m)"),
        ({"silent": ["h264_v4l2m2m"]}, "software"),
    ],
)
def test_a_stream_takes_the_first_hardware_that_works_and_loses_no_frame(hardware, name, monkeypatch):
    with open(encode("a.ts", PANNING[:50], **CAMERA), "rb") as file:
        content, expected = file.read(), played("a.ts")
    fake_hardware(monkeypatch, **hardware)
    with answering("video/mp2t", lambda: [content]) as host, closing(Video(f"http://{host}/a", hardware=True)) as video:
        frames = [frame for frame, _ in zip(filter(None, video), range(45))]
    assert video.description == f"stream, decoded in {name}" and next(decoders_in_use()) == ("H.264", name)
    assert all(np.abs(a.picture.whole() - b.picture.whole().astype(int)).max() < 3 for a, b in zip(frames, expected))
    assert len(frames) == 45


def test_a_stream_that_marks_no_key_frame_does_not_wait_for_hardware(monkeypatch):
    with av.open(encode("a.ts", PANNING[:5], **CAMERA)) as container:
        fake_hardware(monkeypatch, working=["cuda"])
        decoder, packet = Decoder(container.streams.video[0].codec_context, True), next(container.demux())
        packet.is_keyframe = False
        assert len(decoder.decode(packet)) == 1
