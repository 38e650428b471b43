"""Videos and streams as cameras and recorders really make them, and the recording that `--video` writes."""

import math
import signal
import socket
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from itertools import count, pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.media.rasters import Bgr
from pyraface.edge.sinks.video import VideoFile
from pyraface.edge.sources import SourceError, SourceSpec, feeds, freezing, video
from pyraface.edge.sources.clocks import FileClock, LiveClock
from pyraface.edge.sources.feeds import open_feeds
from pyraface.edge.sources.sampling import spread_frames
from pyraface.edge.sources.video import Video
from tests.edge.fakes import web_server
from tests.edge.footage import answering, broadcast, encode, near, played
from tests.helpers import ANN, PORTRAITS, EdgeRun, arrivals, disk_with_room_for, execute, pyraface, scene, until

NAN = math.nan
SMALL = scene((ANN, 160, 120), shape=(240, 320))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
@pytest.mark.parametrize(("size", "shape"), [((160, 240), 2), ((320, 120), 0.5)], ids=["wide", "tall"])
def test_pixels_are_made_square(name, size, shape):
    path = encode(name, [cv2.resize(SMALL, size)] * 3, shape=shape)
    assert near(played(path)[0].picture.whole(), SMALL) and near(next(spread_frames(path))[1], SMALL)


@pytest.mark.parametrize("layout", ["yuv420p", "yuvj420p", "yuvj422p", "yuv420p10le"])
def test_colours_hold_in_every_range_and_layout(layout):
    colours = np.array([[(0, 0, 0), (255, 255, 255), (40, 90, 200), (220, 60, 30)]], np.uint8)
    bars = av.VideoFrame.from_ndarray(colours.repeat(32, 0).repeat(32, 1), "bgr24")
    with av.open("a.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "1"}, width=128, height=32, pix_fmt=layout)
        container.mux(stream.encode(bars) + stream.encode(None))
    assert np.abs(played("a.mkv")[0].picture.whole()[16, 16::32].astype(int) - colours[0]).max() <= 4


def test_a_squeezed_picture_that_does_not_say_so_is_given_its_shape():
    assert near(played(encode("a.ts", [cv2.resize(SMALL, (160, 240))] * 3), aspect=4 / 3)[0].picture.whole(), SMALL)


def test_a_file_ends_whatever_its_decoder_raises(monkeypatch, caplog):
    pictures = [Bgr(SMALL)] * 2
    monkeypatch.setattr(Video, "picture", lambda *_: pictures.pop())
    assert len(played(encode("a.ts", [SMALL] * 5), loop=True)) == 2 and "IndexError" in caplog.text


def test_a_phones_video_is_turned_upright():
    with av.open(encode("flat.mp4", [np.rot90(SMALL).copy()] * 3)) as flat, av.open("phone.mp4", "w") as phone:
        stream = phone.add_stream_from_template(flat.streams.video[0])
        stream.set_display_rotation(-90)
        for packet in (packet for packet in flat.demux() if packet.size):
            packet.stream = stream
            phone.mux(packet)
    assert near(played("phone.mp4")[0].picture.whole(), SMALL)


def test_a_title_that_is_not_utf8_does_not_matter():
    content = Path(encode("a.avi", [SMALL] * 3, codec="mpeg4")).read_bytes()
    Path("a.avi").write_bytes(content.replace(b"Lavf", b"Zo\xeb!"))
    assert len(played("a.avi")) == 3


def test_a_gap_in_a_recording_reaches_the_tracker_and_a_loop_goes_on_rising():
    path = encode("gap.mkv", [SMALL] * 6, [100, 101, 102, 1602, 1603, 1604])
    times = [frame.time for frame in played(path, 8, loop=True)]
    assert times == pytest.approx([0, 0.04, 0.08, 60.08, 60.12, 60.16, 60.2, 60.24])


STEADY = [0, 0.1, 0.2, 0.3, 0.4, 0.5]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([50, 50.05, 50.3, 50.35, 51, 51.1], [0, 0.05, 0.3, 0.35, 1, 1.1]),
        ([0, 0.1, 60, 60.1, 200, 200.1], [0, 0.1, 60, 60.1, 200, 200.1]),
        ([0, 5, 10, 15, 20, 20.1], [0, 5, 10, 15, 20, 20.1]),
        ([NAN] * 6, STEADY),
        ([NAN, 9, NAN, 9.2, 9.3, NAN], STEADY),
        ([7] * 6, STEADY),
        ([n / 90000 for n in range(6)], STEADY),
        ([n * 3600 for n in range(6)], STEADY),
        ([30, 30.1, 30.2, 0, 0.1, 0.2], STEADY),
        ([0, 0.1, 9000, 0.3, 0.4, 9000], STEADY),
        ([30, 30.1, 0, 30.3, 30.4, 30.5], STEADY),
    ],
    ids=[*("uneven", "gaps", "time-lapse", "none", "some", "stuck", "tiny"), *("huge", "reset", "spikes", "a zero")],
)
def test_a_files_time(stamps, expected):
    clock = FileClock()
    assert [clock.tick(*pair, 0.1) for pair in pairwise([*stamps, NAN])] == pytest.approx(expected)


@pytest.mark.parametrize("stamp", [lambda n: NAN, lambda n: 3, lambda n: n / 25, lambda n: n * 1e4, lambda n: -n])
def test_a_streams_time_follows_this_machines_where_its_own_is_absurd(stamp):
    clock = LiveClock()
    times = [clock.tick(stamp(n), 1000 + n / 2) for n in range(100)]
    assert times[0] == 0 and np.diff(times)[5:] == pytest.approx(0.5)


def test_a_streams_time_is_free_of_the_networks_jitter():
    clock = LiveClock()
    times = [clock.tick(77 + n / 25, 1000 + (n + 9) // 10 * 0.4) for n in range(100)]
    assert np.diff(times) == pytest.approx(0.04)


@given(st.lists(st.floats(-1e12, 1e12) | st.floats(0, 3) | st.just(NAN), min_size=2))
def test_time_rises_whatever_the_timestamps(stamps):
    file, live = FileClock(), LiveClock()
    assert (np.diff([file.tick(*pair, 0.04) for pair in pairwise([*stamps, NAN])]) > 0).all()
    assert (np.diff([live.tick(stamp, number // 3) for number, stamp in enumerate(stamps)]) > 0).all()


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.flv", "flv"), ("recording.dav", "libx264")])
def test_any_container_that_plays_enrols(name, codec):
    Path("people/Ann").mkdir(parents=True)
    path = encode(Path("people/Ann", name), [SMALL] * 5, codec=codec, format="h264" if "dav" in name else None)
    assert len(played(path)) == 5 and "edge-run --source" in pyraface("identify", path).err
    assert pyraface("enroll", "people", "--json").lines[0]["added"] == 1


@pytest.mark.parametrize(("count", "numbers"), [(2, [0, 252]), (5, [0, 100, 200, 300, 400])], ids=["keys", "all"])
def test_samples_are_spread_over_the_frames_whatever_the_length_says(count, numbers):
    greys = [np.full((16, 16, 3), number // 2, np.uint8) for number in range(500)]
    samples = dict(spread_frames(encode("a.mkv", greys, [*range(490), *range(90000, 90010)]), count))
    assert list(samples) == numbers and all(near(samples[number], greys[number]) for number in numbers)


@pytest.fixture
def impatient(monkeypatch):
    for module in (feeds, video):
        monkeypatch.setattr(module, "TIMEOUT", 1.0)
    monkeypatch.setattr(freezing, "FROZEN", 0.3)


def test_a_snapshot_url_is_polled():
    asked = count()
    with answering("image/jpeg", lambda: [encode_picture(np.full((48, 64, 3), 10 * next(asked), np.uint8))]) as host:
        greys = [frame.picture.whole().mean() for frame in played(f"http://{host}/snapshot.jpg", 3, fps=20)]
    assert np.diff(greys).min() > 8


def test_a_video_on_a_web_server_is_played_whole():
    encode("a.mp4", [SMALL] * 9, container_options={"movflags": "faststart"})
    with web_server(SimpleHTTPRequestHandler) as host:
        assert len(played(f"http://{host}/a.mp4")) == 9


def test_motion_jpeg_that_repeats_one_frame_is_lost(impatient, caplog):
    def parts():
        jpeg = encode_picture(SMALL)
        while not time.sleep(0.04):
            yield b"--part\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)

    with answering("multipart/x-mixed-replace; boundary=part", parts) as host:
        (feed,) = open_feeds([SourceSpec(source=f"http://{host}/video")])
        with closing(feed):
            feed.start()
            until(lambda: feed.notices)
            assert list(feed.notices) == ["camera_lost"] and "frozen" in caplog.text and not feed.take()


def test_a_still_scene_with_key_frames_far_apart_is_never_lost(impatient):
    path = encode("a.ts", [SMALL] * 400, gop=80)
    with answering("video/mp2t", lambda: broadcast(path, first=4)) as host:
        got = played(f"http://{host}/live", 25)
    assert "camera_lost" not in got and np.array_equal(got[-1].picture.whole(), got[-12].picture.whole())


@pytest.fixture
def falling_silent():
    """The URL of a stream that gives 29 frames, and then holds its socket open."""
    path, over = encode("a.ts", [SMALL] * 30), threading.Event()

    def chunks():
        yield from broadcast(path)
        over.wait()

    with answering("video/mp2t", chunks) as host:
        yield f"http://{host}/live"
        over.set()


def test_a_silent_socket_is_reported_without_waiting_for_the_decoder(falling_silent, monkeypatch):
    monkeypatch.setattr(feeds, "TIMEOUT", 1.0)
    monkeypatch.setattr(video, "TIMEOUT", 600)
    (feed,) = open_feeds([SourceSpec(source=falling_silent)])
    with closing(feed):
        feed.start()
        until(feed.take)
        until(lambda: not feed.take() and "camera_lost" in feed.notices)


def test_what_ffmpeg_held_back_is_no_sign_of_life(falling_silent, impatient):
    packets = []
    with closing(Video(falling_silent)) as stream, pytest.raises(SourceError, match="stopped giving frames"):
        packets.extend(stream.packets())
    assert 20 < len(packets) < 29


def test_a_dead_camera_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(video, "TIMEOUT", 60)
    with (
        socket.create_server(("127.0.0.1", 0)) as dead,
        answering("image/jpeg", lambda: [encode_picture(SMALL)]) as host,
    ):
        urls = [f"{scheme}://127.0.0.1:{dead.getsockname()[1]}/live" for scheme in ("http", "rtsp")]
        *silent, working = opened = open_feeds([SourceSpec(source=url) for url in (*urls, f"http://{host}/a.jpg")])
        for feed in opened:
            feed.start()
        until(working.take)
        assert not any(feed.notices for feed in silent)  # so they are still opening
    for feed in opened:
        feed.close()


def test_a_refused_password_is_named_and_not_shown(caplog):
    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    with web_server(Locked) as host:
        assert played(f"http://me:s3cret#1@{host}/a.jpg", 1) == ["camera_lost"]
    assert "password was refused" in caplog.text and "s3cret" not in caplog.text


def frames_in(path):
    with closing(Video(str(path))) as recording:
        return list(recording)


def record(path, times):
    with closing(VideoFile(Path(path), "door", 10, iter(times).__next__)) as sink:
        for _ in times:
            sink.frame("door", SMALL, [])


def test_a_new_recording_keeps_the_earlier_ones():
    for length in (1, 2, 3):
        record("out.mp4", [number / 10 for number in range(length)])
    assert len(frames_in("out.mp4")) == 3 and sorted(len(frames_in(path)) for path in Path().glob("out-*")) == [1, 2]


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.avi"])
def test_a_recording_plays_at_the_streams_own_speed(name):
    record(name, [50, 50.2, 50.4, 50.5, 9000, 9000.1])
    frames = frames_in(name)
    assert [frame.time for frame in frames] == pytest.approx([0, 0.2, 0.4, 0.5, 2.5, 2.6])
    assert near(frames[-1].picture.whole(), SMALL)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv"])
def test_a_recording_plays_after_a_kill(visit_video, name):
    with EdgeRun("--source", visit_video, *PORTRAITS, "--loop", "--video", name) as running:
        until(lambda: Path(name).exists() and Path(name).stat().st_size > 150_000)
        running.process.send_signal(signal.SIGKILL)
    assert len(frames_in(name)) >= 15


def test_a_full_disk_ends_the_recording_but_not_the_watch(recognizer, visit_video):
    limit = disk_with_room_for(70_000)
    result = execute("edge-run", "--source", visit_video, *PORTRAITS, "--video", "out.mp4", "--json", preexec_fn=limit)
    assert result.status == 1 and "free space" in result.err and 15 <= len(frames_in("out.mp4")) < 60
    assert arrivals(result.lines) == [("recognized", "Ann"), ("unknown", None)] and result.lines[-1]["frame"] == 59
