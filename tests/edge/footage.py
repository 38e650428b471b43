"""Videos made at test time, and ways to serve and to play them."""

import math
import time
from contextlib import closing, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler
from itertools import count, pairwise
from pathlib import Path

import av
import cv2
import numpy as np

from pyraface.edge.sources import SourceSpec
from pyraface.edge.sources.feeds import open_feeds
from tests.edge.fakes import web_server


def encode(path, pictures, ticks=None, codec="libx264", shape=1, gop=12, x264="", **output):
    """25 frames a second, with `ticks` as their timestamps."""
    with av.open(str(path), "w", **output) as container:
        options = {"x264-params": f"scenecut=0:{x264}", "preset": "veryfast"} if codec == "libx264" else {}
        options |= {"x265-params": "log-level=none:scenecut=0"} if codec == "libx265" else {}
        stream = container.add_stream(codec, 25, options)
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt, context.sample_aspect_ratio, context.gop_size = "yuv420p", Fraction(shape), gop
        for picture, tick in zip(pictures, ticks or count()):
            frame = av.VideoFrame.from_ndarray(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), "yuv420p")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return str(path)


def played(source, limit=math.inf, **more):
    """The frames and notices of a feed, in order, up to its end or that many."""
    (feed,), got = open_feeds([SourceSpec(source=str(source), **more)]), []
    deadline = time.monotonic() + 40
    with closing(feed):
        feed.start()
        while len(got) < limit and (feed.waiting or not feed.ended):
            assert time.monotonic() < deadline, "it never happened"
            with feed.ready:
                feed.ready.wait_for(lambda: feed.waiting or feed.ended, 0.05)
                got += [feed.notices.popleft() for _ in range(len(feed.notices))]
                got += filter(None, [feed.take()])
    return got


def near(picture, expected):
    return picture.shape == expected.shape and np.abs(picture.astype(int) - expected).mean() < 4


def answering(kind, chunks):
    """A handler that sends what `chunks()` gives, as it comes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            with suppress(OSError):
                for chunk in chunks():
                    self.wfile.write(chunk)

    return web_server(Handler)


def broadcast(path, first=0):
    """A transport stream from that frame on, at its own speed."""
    content = Path(path).read_bytes()
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    yield content[: starts[0]]
    for start, end in pairwise(starts[first:]):
        time.sleep(0.04)
        yield content[start:end]
