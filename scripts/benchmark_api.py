"""What a request costs beyond decoding and `identify`, against `pyraface serve` in a process of its own."""

import argparse
import http.client
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
from urllib3 import encode_multipart_formdata

from pyraface import Recognizer
from pyraface.edge.media.pictures import encode_picture
from scripts.data import clips
from scripts.servers import Server, free_port

PROTOCOLS = {
    "CompreFace": ("/api/v1/recognition/recognize", "file"),
    "DeepStack": ("/v1/vision/face/recognize", "image"),
}
ROUNDS = 5


def milliseconds(job: Callable[[], object], count: int) -> float:
    began = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - began) / count


def send(port: int, path: str, body: bytes, kind: str, count: int, name: str) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for _ in range(count):
        connection.request("POST", path, body, {"Content-Type": kind})
        assert json.dumps(name).encode() in connection.getresponse().read()
    connection.close()


def together(clients: int, job: Callable[[], None]) -> None:
    with ThreadPoolExecutor(clients) as pool:
        for done in [pool.submit(job) for _ in range(clients)]:
            done.result()


def measure(recognizer: Recognizer, port: int, jpeg: bytes, name: str, count: int) -> None:
    """Rounds alternate, so that a change in the machine's speed meets both sides."""
    for protocol, (path, field) in PROTOCOLS.items():
        body, kind = encode_multipart_formdata({field: ("door.jpg", jpeg)})
        for clients in (1, 8):
            served = partial(together, clients, partial(send, port, path, body, kind, count // clients, name))
            rounds = [
                (
                    milliseconds(lambda: [recognizer.identify(jpeg) for _ in range(count)], count),
                    milliseconds(served, count),
                )
                for _ in range(ROUNDS + 1)
            ][1:]
            direct, whole = map(statistics.median, zip(*rounds))
            print(f"  {protocol:11}{clients} client(s){direct:8.2f}{whole:8.2f}{whole - direct:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=10, help="requests a round for each of eight clients")
    count = 8 * parser.parse_args().each
    cv2.setNumThreads(1)
    name, own = next(iter(clips().items()))
    frame, port = own[0][len(own[0]) // 2], free_port()
    wide = cv2.copyMakeBorder(cv2.resize(frame, (1440, 1080)), 0, 0, 240, 240, cv2.BORDER_REPLICATE)
    os.environ.pop("PYRAFACE_TOKEN", None)
    with tempfile.TemporaryDirectory() as folder, Recognizer(gallery=Path(folder, "gallery.db")) as recognizer:
        os.environ["PYRAFACE_HOME"] = folder
        recognizer.enroll(name, frame)
        with Server(port, Path(folder), [sys.executable, "-m", "pyraface", "serve", "--web", str(port)]):
            for picture in (cv2.resize(frame, (640, 480)), wide):
                print(
                    "{}x{}: ms a picture for identify, for a request, and the difference".format(*picture.shape[1::-1])
                )
                measure(recognizer, port, encode_picture(picture), name, count)


if __name__ == "__main__":
    main()
