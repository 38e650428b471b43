"""A camera with two streams, of which the large one is decoded only while the small one shows something."""

import time
from contextlib import closing
from pathlib import Path

import cv2
import pytest

from pyraface import PyrafaceError
from pyraface.commands.run import parse
from pyraface.edge.media.rasters import Bgr
from pyraface.edge.sources import Frame, SourceSpec, feeds
from pyraface.edge.sources.feeds import open_feeds
from pyraface.edge.tracking import lookout
from pyraface.edge.tracking.lookout import Lookout
from pyraface.edge.watching import Tracked, follow
from scripts.servers import rtsp_server
from tests.edge.footage import encode
from tests.helpers import ANN, scene

LARGE, SMALL = "rtsp://127.0.0.1:1/large", "rtsp://127.0.0.1:1/small"
ROOM = scene()


def spot(x):
    return cv2.rectangle(ROOM.copy(), (x, 20), (x + 24, 50), (255, 255, 255), -1)


@pytest.mark.parametrize(
    ("pictures", "visited", "awake", "key_frame"),
    [
        ([ROOM], False, False, False),
        ([ROOM], True, True, False),
        ([spot(20), spot(20), spot(40)], False, False, True),
        ([spot(20), spot(40)], False, True, True),
        ([scene((ANN, 300, 200))], False, True, False),
    ],
    ids=["empty", "a still face", "a clock", "something small moves", "someone appears"],
)
def test_what_wakes_the_main_stream(pictures, visited, awake, key_frame, monkeypatch):
    (feed,) = open_feeds([SourceSpec(source=LARGE, substream=SMALL)])
    feed.up, feed.substream.up, feed.size = True, True, (640, 480)
    watching = Lookout(feed, feed.substream, 40)
    for number, picture in enumerate([ROOM, ROOM, *pictures]):
        monkeypatch.setattr(lookout, "LINGER", 60 if number else 0)
        feed.substream.take = lambda picture=picture: Frame(Bgr(cv2.resize(picture, (160, 160))), 0)
        shown = watching.watch(visited)
    assert (feed.demand.awake, feed.demand.key_frame) == (awake, key_frame)
    assert shown is None if awake else shown.size == (640, 480)


def test_a_real_camera_sleeps_wakes_and_outlives_either_stream(recognizer, program, tmp_path, monkeypatch, caplog):
    program("mediamtx"), program("ffmpeg")
    monkeypatch.setattr(lookout, "LINGER", 0.3)
    monkeypatch.setattr(feeds, "LONGEST_WAIT", 0.25)
    monkeypatch.setattr("pyraface.edge.tracking.visits.PATIENCE", 0.3)
    pictures = [ROOM] * 70 + [scene((ANN, 200 + 8 * n, 240)) for n in range(15)]  # she passes in 0.6 s
    tiny = [cv2.resize(picture, (80, 60), interpolation=cv2.INTER_AREA) for picture in pictures]  # too small for a name
    (large, source), (small, substream) = (
        rtsp_server(tmp_path, Path(encode(name, own, gop=gop, x264="bframes=0")), "s3cret#a@b")
        for name, own, gop in (("large.mp4", pictures, 25), ("small.mp4", tiny, 5))
    )
    (feed,), deadline = open_feeds([SourceSpec(source=source, substream=substream)]), time.monotonic() + 60
    events = []

    def wait(steps, condition):
        for step in steps:
            events.extend([] if isinstance(step, Tracked) else [step])
            if condition(step):
                return step
        pytest.fail("it never happened")

    def event(kind):
        return lambda step: not isinstance(step, Tracked) and step.kind == kind

    with large, small, closing(follow([feed], recognizer.new_tracker, lambda: time.monotonic() < deadline)) as steps:
        assert wait(steps, lambda step: not feed.demand.awake).picture.size == (640, 480)
        events.clear()  # the streams may have been asked for before they were published
        seen = wait(steps, event("recognized"))
        assert seen.name == "Ann" and seen.box[2] > 50
        wait(steps, event("left"))
        small.kill()
        wait(steps, lambda step: feed.substream.up is False)
        assert wait(steps, event("recognized")).name == "Ann" and "(substream): " in caplog.text
        assert not any(one.kind.startswith("camera") for one in events)
        small.start()
        wait(steps, lambda step: not feed.demand.awake)
        large.kill()
        wait(steps, event("camera_lost"))
        large.start()
        assert not isinstance(next(steps), Tracked)  # the small picture does not pass for a working camera
    assert [one.kind for one in events].count("camera_lost") == 1 and "s3cret" not in caplog.text


def test_substreams_are_given_as_options_or_settings():
    def pairs(*words):
        return [(one["source"], one["substream"], one["decoder"]) for one in parse(list(words)).sources]

    Path("a.toml").write_text(f"[[cameras]]\nsource = '{LARGE}'\nsubstream = '{SMALL}'\ndecoder = 'software'")
    Path("b.toml").write_text(f"source = '{LARGE}'\nsubstream = '{SMALL}'")
    assert pairs("--config", "a.toml") == [(LARGE, SMALL, "software")]
    assert pairs("--config", "b.toml") == pairs("--source", LARGE, "--substream", SMALL) == [(LARGE, SMALL, "auto")]
    assert pairs("--config", "b.toml", "--source", SMALL) == [(SMALL, None, "auto")]
    with pytest.raises(PyrafaceError, match="one --substream for each --source"):
        pairs("--source", LARGE, "--source", LARGE, "--substream", SMALL)


@pytest.mark.parametrize(("source", "substream"), [(0, SMALL), ("a.mp4", SMALL), (LARGE, "a.mp4")])
def test_only_a_stream_has_a_substream(recognizer, source, substream):
    with pytest.raises(PyrafaceError, match="goes with a source that is a stream"):
        next(recognizer.watch(source, substream=substream))
