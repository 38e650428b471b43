"""`pyraface bench`: each stage's CPU time on this device."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import cycle, islice
from typing import Any

import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.bundled import open_matcher
from pyraface.edge.identity.matching import Person
from pyraface.edge.media.albums import list_items
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.sources.video import Video
from pyraface.edge.vectors import unit
from pyraface.edge.vision.align import TEMPLATE
from pyraface.edge.vision.boxes import Box, Detection
from pyraface.edge.vision.cutouts import cut_out

VIDEO_FRAMES = 900


def cpu_milliseconds(job: Callable[[Any], object], inputs: Sequence[Any], seconds: float = 0.5) -> float:
    """The mean over the inputs, taken in turn for about this long, after one call to warm up."""
    job(inputs[0])
    start = time.process_time()
    for calls, one in enumerate(cycle(inputs), 1):
        job(one)
        if calls % len(inputs) == 0 and (spent := time.process_time() - start) > seconds:
            break
    return 1000 * spent / calls


def noisy_frames(scene: np.ndarray, count: int = 30, noise: float = 3) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [(scene + rng.normal(0, noise, scene.shape)).clip(0, 255).astype(np.uint8) for _ in range(count)]


def time_stages(recognizer: Recognizer, source: str | None) -> Iterator[tuple[str, float]]:
    items = list_items(source)[:1] if source else []
    model, rng = recognizer.model, np.random.default_rng(0)
    frames = noisy_frames(cv2.resize(rng.integers(60, 200, (6, 8, 3), np.uint8), (640, 480)))
    face = Detection(Box(218, 115, 76, 95), TEMPLATE + np.array((200, 100)), 1.0)
    crop = cut_out(frames[0], face).crop
    yield "search a 640x480 frame", cpu_milliseconds(lambda f: model.detector.detect(f, recognizer.min_face), frames)
    yield "follow a face", cpu_milliseconds(lambda f: model.detector.follow(f, face), frames)
    yield "align a face", cpu_milliseconds(lambda frame: cut_out(frame, face), frames)
    yield "embed a face", cpu_milliseconds(model.embed, [crop] * 10)
    vector = model.embed(crop)
    for count in (10, 10_000):
        matcher, vectors = open_matcher(model), unit(rng.standard_normal((count, 1, len(vector)), np.float32))
        matcher.update(Person.of(str(number), own) for number, own in enumerate(vectors))
        yield f"match among {count:,} people", cpu_milliseconds(matcher.match, [vector] * 10)
    yield "track an empty, still scene", cpu_milliseconds(recognizer.new_tracker().update, frames)
    for item in items:
        try:
            if item.is_video:
                with item.on_disk() as path:
                    yield "track a frame of the video", _track(recognizer, path)
            else:
                yield "identify the photo", cpu_milliseconds(recognizer.identify, [item.picture()])
        except PyrafaceError as error:
            raise PyrafaceError(f"{item.source}: {error}") from None


def _track(recognizer: Recognizer, path: str) -> float:
    tracker, spent = recognizer.new_tracker(), [0.0]
    with closing(Video(path)) as video:
        for frame in islice(filter(None, video), VIDEO_FRAMES):
            start = time.thread_time()  # the decoder has threads of its own
            tracker.update(*frame)
            spent.append(time.thread_time() - start)
    return 1000 * sum(spent) / max(len(spent) - 1, 1)
