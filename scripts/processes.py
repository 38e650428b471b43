"""Running the commands that users run, and what they cost."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import cv2

BIN = Path(sys.executable).parent


def keep_to_one_core() -> None:
    """This process, and those that it starts."""
    cv2.setNumThreads(1)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_seconds(*command: object) -> tuple[float, str]:
    """Of a whole process, with all of its threads; and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def cpu_seconds_so_far(process: subprocess.Popen) -> float:
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def peak_megabytes(process: subprocess.Popen) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
