"""Pictures made at test time from the portraits that dependencies ship, and ways to run the commands."""

import contextlib
import io
import json
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from pyraface.commands import main
from pyraface.edge.media.pictures import decode_picture, encode_picture

ANN, BEA = "matplotlib/mpl-data/sample_data/grace_hopper.jpg", "skimage/data/astronaut.png"
HEADS = {ANN: (265, 225, 190), BEA: (225, 120, 100)}  # the face's centre and size in the portrait
QUICK = ("--effort", "0.4")
PORTRAITS = ("--liveness", "off")  # for a video that is made of them
BIN = Path(sys.executable).parent


@cache
def portrait(who):
    package, _, name = who.partition("/")
    return decode_picture((files(package) / name).read_bytes())


@cache
def head(who, size):
    """Head and shoulders, with a face of `size` pixels in the middle."""
    x, y, own = HEADS[who]
    return cv2.resize(
        portrait(who)[y - own : y + own, x - own : x + own], (2 * size,) * 2, interpolation=cv2.INTER_AREA
    )


def scene(*people, size=80, shape=(480, 640)):
    """A grey wall with each (who, x, y) in front of it, the last one foremost."""
    picture = np.full((*shape, 3), 150, np.uint8)
    for who, x, y in people:
        place = np.array(((1, 0, x - size), (0, 1, y - size)), float)
        cv2.warpAffine(head(who, size), place, shape[::-1], picture, borderMode=cv2.BORDER_TRANSPARENT)
    return picture


def variant(who, number):
    """Another photo of the same person."""
    turn = cv2.getRotationMatrix2D((160, 160), 7 * (number % 5 - 2), 1)
    picture = cv2.warpAffine(scene((who, 160, 160), size=56 + 9 * number, shape=(320, 320)), turn, (320, 320))
    shade = np.linspace(1, 0.35 + 0.1 * (number % 7), 320)[:: (-1) ** number, None]
    return (picture * shade).astype(np.uint8)


def save(path, picture):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_picture(picture, path.suffix))
    return path


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def _result(status, out, err):
    assert "Traceback" not in err
    lines = [json.loads(line) for line in out.splitlines()] if out.startswith("{") else []
    return SimpleNamespace(status=status, out=out, err=err, lines=lines)


def pyraface(*arguments):
    """Run the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main.pyraface(list(map(str, arguments)))
        except SystemExit as leaving:
            status = leaving.code
    return _result(status, out.getvalue(), err.getvalue())


def execute(program, *arguments, **more):
    done = subprocess.run([BIN / program, *map(str, arguments)], capture_output=True, text=True, timeout=600, **more)
    return _result(done.returncode, done.stdout, done.stderr)


def arrivals(lines):
    return [(line["event"], line["name"]) for line in lines if line["event"] in ("recognized", "unknown")]


class EdgeRun:
    """`edge-run --json` in the background, with its output gathered as it comes."""

    def __init__(self, *arguments, **more):
        command = [BIN / "edge-run", "--json", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **more)
        self.output = []
        self.reader = threading.Thread(target=lambda: [self.output.append(line) for line in self.process.stdout])
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)
        self.reader.join()
        assert "Traceback" not in self.text

    @property
    def text(self):
        return "".join(self.output)

    def events(self, kind):
        return [e for e in (json.loads(line) for line in list(self.output) if line[0] == "{") if e["event"] == kind]


def until(condition, seconds=40):
    """Wait for something true. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def killed_at_random(job, times, within):
    """Start `job` in a child and `kill -9` it, yielding after each time."""
    moments = random.Random(0)
    for _ in range(times):
        if not (child := os.fork()):
            try:
                job()
            finally:
                os._exit(1)
        time.sleep(moments.uniform(0, within))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        yield


def disk_with_room_for(size):
    """For `preexec_fn`: writing past `size` bytes in any file fails, as it does on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
