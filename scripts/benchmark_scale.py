"""Start-up, memory, large inputs and training time, through the commands that users run."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

from pyraface.edge.evaluation.bench import cpu_milliseconds
from pyraface.edge.media.albums import list_people
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.backups import back_up
from pyraface.edge.vectors import unit
from scripts.benchmark_peers import freed, video_milliseconds
from scripts.data import CLIP, DATA, ROOT, YUNET, clips, write_visits
from scripts.processes import BIN, peak_megabytes


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([BIN / "pyraface", *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - start


def start_up(title: str, *command: object) -> None:
    firsts = []
    for attempt in range(5):
        start = time.perf_counter()
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdout.readline()
            firsts.append(time.perf_counter() - start)
            time.sleep(3 * (attempt == 4))
            peak = peak_megabytes(process)
            process.kill()
    print(f"{title}: first result after {np.median(firsts):.2f} s; peak memory {peak:.0f} MB")


def long_run(frames: int) -> None:
    command = [BIN / "edge-run", "--source", write_visits(Path("visits.mp4")), "--loop", "--json"]
    marks = [frames // 10, frames]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        while marks:
            if int(process.stdout.readline().partition('"frame": ')[2].partition(",")[0]) >= marks[0]:
                now = psutil.Process(process.pid).memory_info().rss / 2**20
                print(f"after {marks.pop(0):,} frames: {now:.1f} MB, peak {peak_megabytes(process):.1f} MB")
        process.terminate()


def larger_inputs() -> None:
    clip = clips()["c"][1]
    ten = [np.tile(frame[20:260, 256:384], (2, 5, 1)) for frame in clip]
    wide = [cv2.copyMakeBorder(frame, 300, 300, 640, 640, cv2.BORDER_REPLICATE) for frame in clip]
    with Recognizer() as recognizer:
        for title, frames in (("640x480, one face", clip), ("1080p, one face", wide), ("640x480, ten faces", ten)):
            times = cpu_milliseconds(recognizer.identify, frames[::6]), video_milliseconds(recognizer, [frames])
            print(
                f"{title} ({len(recognizer.identify(frames[0]))} found):",
                "identify {:.2f} ms, track {:.2f} ms".format(*times),
            )


def galleries(folder: Path) -> None:
    """The clip's person among made-up others: what a photo costs, and `edge-run` on 640x480 video."""
    clip = clips()["c"][1]
    for size in (10, 10_000):
        with Recognizer(gallery=":memory:") as recognizer:
            recognizer.enroll("c", clip[0])
            vectors = unit(np.random.default_rng(0).standard_normal((size - 1, 256), np.float32))
            for number, vector in enumerate(vectors):
                recognizer.gallery.add(str(number), [(clip[0][:8, :8], vector)], recognizer.roster.embedder)
            back_up(recognizer.gallery, gallery := folder / f"{size}.db")
            match = cpu_milliseconds(recognizer.roster.matcher().match, vectors[:9])
            photo = cpu_milliseconds(recognizer.identify, clip[::6])
        print(f"{size:,} people: match {match:.2f} ms, identify {photo:.2f} ms")
        start_up("  edge-run at 640x480", BIN / "edge-run", "--source", CLIP, "--loop", "--gallery", gallery)


def training() -> None:
    for name, items in list(list_people(DATA / "pointing04.zip")[0].items())[:10]:
        Path("family", name).mkdir(parents=True)
        for number, item in enumerate(items[:40:2]):
            cv2.imwrite(f"family/{name}/{number}.jpg", item.picture())
    print(
        f"10 people x 20 photos: train {seconds('train', 'pcnn', 'family'):.0f} s,",
        f"export {seconds('export', '--int8'):.0f} s",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sface", type=lambda text: Path(text).resolve(), help="SFace's ONNX file")
    parser.add_argument("--frames", type=int, default=100_000)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PYRAFACE_HOME"] = folder
        seconds("enroll", "--name", "c", DATA / "clips/c/learn.mkv")
        print(f"--help: {min(seconds('--help') for _ in range(3)):.2f} s")
        if arguments.sface:
            sface = freed(arguments.sface, Path(folder), any_size=False)
            start_up("OpenCV YuNet + SFace", sys.executable, ROOT / "scripts/peers.py", YUNET, sface, CLIP)
        larger_inputs()
        galleries(Path(folder))
        training()
        long_run(arguments.frames)


if __name__ == "__main__":
    main()
