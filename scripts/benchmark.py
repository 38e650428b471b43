"""Every speed and memory target, on one core, in about five minutes. docs/benchmarks.md says how to set it up."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scripts import benchmark_peers, benchmark_photos, benchmark_scale, benchmark_streams
from scripts.data import ROOT
from scripts.processes import keep_to_one_core


def script(name: str, *options: str) -> None:
    subprocess.run([sys.executable, "-m", f"scripts.{name}", *options], check=True, cwd=ROOT)


def parts(folder: Path, cache: Path) -> dict[str, Callable[[], None]]:
    return {
        "peers": partial(benchmark_peers.compare, [benchmark_peers.DEFAULT], rounds=5),
        "files": partial(benchmark_streams.files, folder, cache),
        "live": partial(benchmark_streams.live, folder, cache),
        "naming": partial(benchmark_streams.time_to_name, folder, cache),
        "photos": partial(benchmark_photos.photos, cache),
        "galleries": partial(benchmark_scale.galleries, folder),
        "api": partial(script, "benchmark_api", "--each", "2"),
        "page": partial(script, "benchmark_page", "--visits", "10000"),
    }


def processor() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"(?im)^model(?: name)?\s*: (\D.*)", text)
    features = sorted(set(re.findall(r"\b(avx2|avx512_vnni|avx_vnni|avx512_bf16|asimddp|i8mm)\b", text)))
    return f"{name[1] if name else os.uname().machine} ({', '.join(features)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts(Path(), Path())), help="these parts alone")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the videos and photos for the next run")
    arguments = parser.parse_args()
    keep_to_one_core()
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        (cache := (arguments.cache or Path(folder)).resolve()).mkdir(parents=True, exist_ok=True)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an install has its bytecode compiled
        os.environ |= {"PYRAFACE_HOME": folder, "PYTHONPYCACHEPREFIX": str(cache / "bytecode")}
        for name, part in parts(Path(folder), cache).items():
            if name in (arguments.only or [name]):
                print(f"\n== {name}", flush=True)
                part()
                sys.stdout.flush()


if __name__ == "__main__":
    main()
