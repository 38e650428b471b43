import sys
import threading
from contextlib import closing, nullcontext
from itertools import chain, count, cycle, repeat
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pyraface import PyrafaceError
from pyraface.edge import runner
from pyraface.edge.media.rasters import Bgr
from pyraface.edge.sinks import Sink
from pyraface.edge.sources import Frame, SourceSpec, feeds, freezing
from pyraface.edge.sources.cameras import camera_opener
from pyraface.edge.sources.feeds import open_feeds
from pyraface.edge.sources.sampling import spread_frames
from scripts.servers import rtsp_stream
from tests.edge.fakes import CSI, fake_capture, fake_picamera2, plug_in
from tests.helpers import ANN, PORTRAITS, EdgeRun, arrivals, execute, pyraface, scene, until, variant

FRAME = scene((ANN, 200, 240))


@pytest.fixture
def pi(monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, ("unicam-image", 0), ("bcm2835-isp", 0), ("C270", 0), ("C270", 1))


@pytest.fixture
def jetson(monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, ("vi-output, imx219 9-0010", 0))
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "    GStreamer:                   YES (1.20.3)")


def first_frame(camera="0", **more):
    with closing(camera_opener(SourceSpec(camera, **more))()) as opened:
        return opened.description, opened.read().whole()


def test_a_pi_gives_its_csi_camera_first_and_then_usb(pi, monkeypatch):
    fake_picamera2(monkeypatch, repeat(FRAME))
    opened = fake_capture(monkeypatch, repeat(FRAME))
    (csi, first), (usb, second) = first_frame("0"), first_frame("1")
    assert "imx219" in csi and "/dev/video2" in usb and opened == [(2, cv2.CAP_V4L2)]
    assert cv2.absdiff(first, cv2.resize(FRAME, (638, 480))).mean() < 1 and np.array_equal(second, FRAME)
    with pytest.raises(PyrafaceError, match="choose from 0: imx219, 1: C270"):
        first_frame("2")


@pytest.mark.parametrize(
    ("model", "resolution", "mode", "shape"),
    [
        ("imx219", None, (1640, 1232), (480, 638)),
        ("imx219", (1920, 1080), (1640, 1232), (1080, 1438)),
        ("imx708", None, (2304, 1296), (360, 640)),
        ("imx708", (3840, 2160), (4608, 2592), (2160, 3840)),
    ],
)
def test_a_pi_camera_shows_its_whole_field(pi, monkeypatch, model, resolution, mode, shape):
    camera = fake_picamera2(monkeypatch, repeat(FRAME), [CSI | {"Model": model}])
    assert first_frame(resolution=resolution)[1].shape[:2] == shape
    assert camera.last.mode["size"] == mode and min(camera.last.field) > 0.99
    assert camera.last.controls.get("AfMode") == (2 if model == "imx708" else None)


def test_a_pi_camera_runs_at_a_low_rate(pi, monkeypatch):
    fake_picamera2(monkeypatch, repeat(FRAME))
    assert first_frame(fps=0.5)[1].any()


def test_a_pi_without_picamera2_gets_the_remedy(pi, monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(PyrafaceError, match="system-site-packages"):
        first_frame()


@pytest.mark.parametrize(
    ("version", "resolution", "size"),
    [((4, 8), None, "width=640,height=360"), ((4, 5), (800, 600), "width=800,height=450")],
)
def test_a_jetson_goes_through_argus_and_keeps_its_shape(jetson, monkeypatch, version, resolution, size):
    opened = fake_capture(monkeypatch, repeat(FRAME), version)
    assert "Jetson" in first_frame(resolution=resolution)[0]
    ((pipeline, backend),) = opened
    assert backend == cv2.CAP_GSTREAMER and pipeline.startswith("nvarguscamerasrc sensor-id=0")
    assert "format=BGR ! appsink drop=true" in pipeline and f"video/x-raw,{size}," in pipeline


def test_a_jetson_with_pips_opencv_gets_the_remedy(jetson, monkeypatch):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "    GStreamer:                   NO")
    with pytest.raises(PyrafaceError, match="pip uninstall opencv-python-headless"):
        first_frame()


def events_until(recognizer, kind, times):
    kinds, stop = [], threading.Event()

    class Watcher(Sink):
        def event(self, event):
            kinds.append(event.kind)
            if kinds.count(kind) == times:
                stop.set()

    guard = threading.Timer(60, stop.set)
    guard.start()
    runner.run(recognizer, open_feeds([SourceSpec("0")]), [Watcher()], stop)
    guard.cancel()
    return kinds


def test_a_camera_that_stops_is_reported_once_and_resumed(recognizer, pi, monkeypatch):
    camera = fake_picamera2(monkeypatch, chain(repeat(FRAME, 100), repeat(None, 3), repeat(FRAME)))
    kinds = events_until(recognizer, "recognized", 2)
    assert kinds == ["recognized", "left", "camera_lost", "camera_back", "recognized", "left"] and camera.closed >= 3


def test_a_driver_that_never_returns_is_left_behind(recognizer, monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, ("C270", 0))
    monkeypatch.setattr(feeds, "TIMEOUT", 0.5)
    never = threading.Event()
    fake_capture(monkeypatch, map(lambda n: never.wait() and None if n == 20 else FRAME, count()))  # noqa: C417
    kinds = events_until(recognizer, "camera_back", 1)
    never.set()
    assert [kind for kind in kinds if kind.startswith("camera")] == ["camera_lost", "camera_back"]


def test_a_frozen_camera_is_lost_once_until_its_picture_changes(recognizer, monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, ("C270", 0))
    monkeypatch.setattr(freezing, "FROZEN", 0.1)

    def moving_after_two_reopenings():
        for number in count():
            yield scene((ANN, 200 + (1 + number % 9) * (len(opened) > 2), 240))

    opened = fake_capture(monkeypatch, moving_after_two_reopenings())
    kinds = events_until(recognizer, "camera_back", 1)
    assert [kind for kind in kinds if kind.startswith("camera")] == ["camera_lost", "camera_back"] and len(opened) == 3


@pytest.mark.parametrize(
    ("picture", "noisy", "stamps", "frozen"),
    [
        (lambda n: FRAME, True, count(), True),
        (lambda n: FRAME, False, repeat(7), True),
        (lambda n: FRAME, False, count(), False),
        (lambda n: FRAME, False, repeat(np.nan), False),
        (lambda n: 0 * FRAME, True, count(), False),
        (lambda n: cv2.circle(FRAME.copy(), (9, 9), 1, (n, n, n)), True, count(), False),
    ],
    ids=["sensor", "stuck relay", "still scene in H.264", "that without timestamps", "dark room", "a few pixels move"],
)
def test_what_counts_as_frozen(picture, noisy, stamps, frozen):
    check = freezing.FreezeCheck()
    with pytest.raises(PyrafaceError, match="frozen") if frozen else nullcontext():
        for second, stamp in zip(range(60), stamps):
            check.check(Frame(Bgr(picture(second)), stamp), noisy, second)
    assert second == (11 if frozen else 59)


def test_a_live_source_keeps_only_its_newest_frame(monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, ("C270", 0))
    given = []
    fake_capture(monkeypatch, (given.append(n) or np.full((4, 4, 3), n % 256, np.uint8) for n in count()))
    (feed,) = open_feeds([SourceSpec("0")])
    with closing(feed):
        feed.start()
        until(lambda: len(given) > 30)
        assert feed.take().picture.whole()[0, 0, 0] >= 29


def test_a_webcam_decodes_only_the_frames_that_the_rate_keeps(monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, ("C270", 0))
    now = []
    fake_capture(monkeypatch, (now.append(n / 30) or np.full((4, 4, 3), n, np.uint8) for n in count()))
    monkeypatch.setattr("pyraface.edge.sources.capture.time", SimpleNamespace(monotonic=lambda: now[-1]))
    with closing(camera_opener(SourceSpec("0", fps=4))()) as camera:
        assert [camera.read().whole()[0, 0, 0] for _ in range(4)] == [0, 4, 12, 19]


def test_rotation_mirror_resolution_and_rate(visit_video):
    (feed,) = open_feeds([SourceSpec(source=str(visit_video), rotate=90, mirror=True, resolution=(320, 320), fps=10)])
    feed.start()
    frames = []
    until(lambda: ((frame := feed.take()) and frames.append(frame)) or (feed.ended and not feed.waiting))
    original = cv2.resize(next(spread_frames(str(visit_video)))[1], (320, 240))
    assert 20 <= len(frames) <= 21 and cv2.absdiff(frames[0].picture.whole(), cv2.transpose(original)).mean() < 1


def test_enrolling_at_the_camera(pi, monkeypatch):
    views = [cv2.copyMakeBorder(variant(ANN, n), 80, 80, 160, 160, cv2.BORDER_CONSTANT) for n in range(9)]
    fake_picamera2(monkeypatch, chain(repeat(scene(), 80), cycle(views + [view[:, ::-1] // 3 for view in views])))
    monkeypatch.setattr("pyraface.edge.identity.guide.VIEWS", 2)
    result = pyraface("enroll", "--name", "Ann", "--camera", "0", "--json")
    assert result.lines[0]["added"] == 2 and "come closer" in result.err and "turn your head" in result.err


def test_several_sources_each_name_their_events(recognizer, visit_video):
    result = execute("edge-run", "--source", visit_video, "--source", visit_video, *PORTRAITS, "--json")
    for camera in ("visit.mp4", "visit.mp4 (2)"):
        own = [line for line in result.lines if line["camera"] == camera]
        assert arrivals(own) == [("recognized", "Ann"), ("unknown", None)]


def test_a_real_rtsp_stream_is_killed_and_comes_back(recognizer, program, tmp_path, visit_video):
    program("mediamtx"), program("ffmpeg")
    server, url = rtsp_stream(tmp_path, visit_video, "s3cret#a@b+c")
    with server, EdgeRun("--source", url, *PORTRAITS) as running:
        until(lambda: running.events("recognized"))
        lost = len(running.events("camera_lost"))
        server.kill()
        until(lambda: len(running.events("camera_lost")) > lost)
        seen = len(running.events("recognized"))
        server.start()
        until(lambda: len(running.events("recognized")) > seen)
    assert len(running.events("camera_lost")) == len(running.events("camera_back")) == lost + 1
    assert running.process.returncode == 0 and "s3cret" not in running.text
