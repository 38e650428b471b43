"""The whole of `edge-run` on files and RTSP streams, against a process in which OpenCV only reads the same frames."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import cache as memoised
from pathlib import Path

import av
import numpy as np

from pyraface import Recognizer
from scripts.data import CLIP, clips
from scripts.footage import FPS, GOP, HD, HEVC, PERSON, SMALL, UHD, Coding, film, repeated
from scripts.processes import BIN, cpu_seconds, cpu_seconds_so_far, peak_megabytes
from scripts.servers import rtsp_server

ROUNDS = 3
SETTLING = 7.0  # seconds for a process to start, meet a key frame, and let its main stream sleep
LATEST = 4.0  # seconds for which a name is awaited
READ = """
import sys, cv2
cv2.setNumThreads(1)
captures = [cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]) for name in sys.argv[1:]]
while all([capture.read()[0] for capture in captures]):
    pass
"""
PRESENT = range(GOP)
# The title, the coding, the frames with someone in them, how many cameras, the key-frame intervals timed, and options.
ROWS = [
    ("empty", HD, range(0), 1, 6, ()),
    ("with a person", HD, PRESENT, 1, 6, ()),
    ("with a person, --fps 5", HD, PRESENT, 1, 6, ("--fps", 5)),
    ("empty, --fps 0.5", HD, range(0), 1, 6, ("--fps", 0.5)),
    ("four cameras, empty", HD, range(0), 4, 2, ()),
    ("four cameras, a person in each", HD, PRESENT, 4, 2, ()),
    ("empty", HEVC, range(0), 1, 4, ()),
    ("with a person", HEVC, PRESENT, 1, 4, ()),
    ("empty", UHD, range(0), 1, 2, ()),
    ("with a person", UHD, PRESENT, 1, 2, ()),
]


def edge_run(folder: Path) -> list[object]:
    """With the person enrolled from another clip. It is run once, which compiles its bytecode."""
    with Recognizer(gallery=folder / "person.db") as recognizer:
        recognizer.enroll(PERSON, clips()[PERSON][1][0])
    command = [BIN / "edge-run", "--json", "--gallery", folder / "person.db"]
    cpu_seconds(*command, "--source", CLIP)
    return command


def show(title: str, ours: float, theirs: float) -> None:
    print(f"{title:52}{ours:9.2f}{theirs:9.2f}{ours / theirs:7.2f}", flush=True)


def files(folder: Path, cache: Path) -> None:
    """A process's start is taken off, by timing a video of one frame too."""
    print(f"{'CPU ms a frame, from files':52}{'edge-run':>9}{'OpenCV':>9}{'ratio':>7}")
    command = edge_run(folder)

    def seconds(paths: list[Path], options: tuple, named: bool) -> tuple[float, float]:
        ours, events = cpu_seconds(*command, *options, *(word for path in paths for word in ("--source", path)))
        assert (f'"name": "{PERSON}"' in events) == named, events
        return ours, cpu_seconds(sys.executable, "-c", READ, *paths)[0]

    @memoised
    def start(coding: Coding, cameras: int) -> np.ndarray:
        return np.median([seconds([film(cache, coding, frames=1)] * cameras, (), False) for _ in range(ROUNDS)], axis=0)

    for title, coding, present, cameras, laps, options in ROWS:
        paths = [repeated(film(cache, coding, present), laps)] * cameras
        spent = np.median([seconds(paths, options, bool(present)) for _ in range(ROUNDS)], axis=0)
        show(f"{coding.title}, {title}", *(1000 * (spent - start(coding, cameras)) / ((laps * GOP - 1) * cameras)))


def started(opened: ExitStack, *command: object) -> subprocess.Popen:
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    opened.enter_context(process)
    opened.callback(process.kill)
    return process


def served(opened: ExitStack, folder: Path, *videos: Path) -> list[str]:
    servers = [rtsp_server(folder, video, "benchmark") for video in videos]
    for server, _ in servers:
        opened.enter_context(server)
    time.sleep(1)  # for the streams to be published
    return [url for _, url in servers]


def live(folder: Path, cache: Path, seconds: float = 3 * GOP / FPS) -> None:
    """Each reads the stream in turn, at its own speed."""
    videos, command = [film(cache, coding) for coding in (HD, SMALL)], edge_run(folder)

    def cost(*command: object) -> tuple[float, float]:
        with ExitStack() as running:
            process = started(running, *command)
            time.sleep(SETTLING)
            before = cpu_seconds_so_far(process)
            time.sleep(seconds)
            return 1000 * (cpu_seconds_so_far(process) - before) / seconds / FPS, peak_megabytes(process)

    with ExitStack() as opened:
        main, small = served(opened, folder, *videos)
        (whole, theirs, paired), peaks = zip(
            cost(*command, "--source", main),
            cost(sys.executable, "-c", READ, main),
            cost(*command, "--source", main, "--substream", small),
        )
    print("CPU ms a frame, from RTSP")
    show(f"{HD.title}, empty", whole, theirs)
    show(f"{HD.title}, empty, with a {SMALL.title} substream", paired, theirs)
    print("peak memory, MB: edge-run {:.0f}, OpenCV {:.0f}, edge-run with the substream {:.0f}".format(*peaks))


def time_to_name(folder: Path, cache: Path, visits: int = 2) -> None:
    """Someone appears just before a key frame, when a substream leaves the most to decode."""
    present, command = range(3 * GOP - 2, 3 * GOP + FPS), edge_run(folder)
    videos = [film(cache, coding, present, 4 * GOP) for coding in (HD, SMALL)]
    with av.open(str(videos[0])) as container:
        ending = [bytes(packet)[-64:] for packet in container.demux()][present.start]
    for paired in (False, True):
        appeared, named = [], []
        with ExitStack() as opened:
            small, main = served(opened, folder, *videos[::-1])
            process = started(opened, *command, "--source", main, *["--substream", small] * paired)
            threading.Thread(target=_note_names, args=(process, named), daemon=True).start()
            for packet in opened.enter_context(av.open(main, options={"rtsp_transport": "tcp"})).demux():
                appeared += [time.monotonic()] * bytes(packet).endswith(ending)
                if len(appeared) == visits and (len(named) == visits or time.monotonic() > appeared[-1] + LATEST):
                    break
        delays = (next((f"{1000 * (t - at):.0f}" for t in named if 0 < t - at < LATEST), "lost") for at in appeared)
        print(f"ms from a face's first packet to its name, {HD.title}{', substream' * paired}: {', '.join(delays)}")


def _note_names(process: subprocess.Popen, times: list[float]) -> None:
    times.extend(time.monotonic() for line in process.stdout if json.loads(line)["event"] == "recognized")
