"""How quickly the page's requests are answered with 100,000 visits, and what they cost a camera meanwhile."""

import argparse
import json
import tempfile
import threading
import time
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from pyraface.edge.media.albums import list_people
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.store.retention import DAY
from pyraface.edge.web.server import Server
from scripts.data import DATA, clips
from scripts.measure_review import central_crops

PEOPLE, DAYS, STRANGERS = 50, 90, 0.2


def fill(recognizer: Recognizer, visits: int) -> None:
    """An office's visits, each with a real thumbnail. A fifth are of strangers, who are nearly all different."""
    albums = sorted(list_people(DATA / "lfw.zip")[0].values(), key=len, reverse=True)
    crops = partial(central_crops, recognizer.model)
    jpegs = [cycle(map(encode_picture, crops([album[0] for album in albums[PEOPLE : PEOPLE + 1100]])))]
    for number, album in enumerate(albums[:PEOPLE], 1):
        own = crops(album[:10])
        samples = [(crop, recognizer.model.embed_steadily(crop)) for crop in own[:3]]
        recognizer.gallery.add(f"Person {number}", samples, recognizer.roster.embedder)
        jpegs.append(cycle(map(encode_picture, own)))
    random, now = np.random.default_rng(0), time.time()
    with recognizer.visits.database.writing() as db:
        for row, began in enumerate(np.linspace(now - (DAYS - 1) * DAY, now, visits).tolist(), 1):
            person = 0 if random.random() < STRANGERS else int(random.integers(1, PEOPLE + 1))
            values = (row, row, "recognized" if person else "unknown", person or None, began, began + 5)
            query = "INSERT INTO visits (id, key, kind, person, began, ended, camera, born) VALUES (?,?,?,?,?,?,?,?)"
            db.execute(query, (*values, "attic" if row == 1 else ("door", "yard")[row % 2], began - now))
            if person or now - began < 7 * DAY:
                db.execute("INSERT INTO thumbnails (visit, jpeg) VALUES (?, ?)", (row, next(jpegs[person])))


def milliseconds(address: str) -> float:
    start = time.perf_counter()
    with urlopen(address) as response:
        response.read()
    return 1000 * (time.perf_counter() - start)


def frame_milliseconds(recognizer: Recognizer, seconds: float = 5) -> str:
    """From when each frame of a 30-a-second camera is due until it is done."""
    frames, taken = cycle(clips()["a"][0]), []
    for _ in range(round(30 * seconds)):
        due = time.perf_counter() + 1 / 30
        time.sleep(1 / 30)
        recognizer.track(next(frames))
        taken.append(1000 * (time.perf_counter() - due))
    return f"median {np.median(taken):.1f} ms, slowest {max(taken):.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, default=100_000)
    visits = parser.parse_args().visits
    with tempfile.TemporaryDirectory() as folder, Recognizer(gallery=Path(folder, "gallery.db")) as recognizer:
        fill(recognizer, visits)
        print(f"{visits:,} visits take {recognizer.gallery.path.stat().st_size / 1e6:.0f} MB")
        with recognizer.copy() as own, closing(Server(own, "127.0.0.1", 0)) as server:
            base, today = f"http://127.0.0.1:{server.port}/api/", date.today()
            since = {days: f"from={today - timedelta(days - 1)}&to={today}" for days in (1, 7, 30, DAYS)}
            paths = [
                *("status", "history", "visits", f"visits?until={today - timedelta(80)}", "visits?person=Person+7"),
                *("visits?camera=attic", "visits?kind=spoof", "visits?camera=attic&kind=unknown", "visits/9999.jpg"),
                *("people", "person?name=Person+7", "review"),
                *(f"attendance?{span}" for span in since.values()),
                f"attendance.csv?{since[DAYS]}",
            ]
            for path in paths:
                first, *later = (milliseconds(base + path) for _ in range(4))
                print(f"{path}: {first:.0f} ms at first, then {np.median(later):.0f} ms", flush=True)
            with urlopen(base + "review") as response:
                print(f"strangers' groups: {len(json.load(response)['strangers'])}")
            print(f"a camera's frames while the page is idle: {frame_milliseconds(recognizer)}")
            done = threading.Event()

            def browse() -> None:
                for path in cycle(paths):
                    milliseconds(base + path)
                    if done.is_set():
                        return

            (browsing := threading.Thread(target=browse)).start()
            print(f"and while it makes all those requests without a pause: {frame_milliseconds(recognizer)}")
            done.set()
            browsing.join()
        start = time.perf_counter()
        recognizer.remove("Person 7")
        print(f"removing a person, which rewrites the file: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
