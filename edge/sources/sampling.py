"""A few frames of a video, to enrol or train on."""

from collections.abc import Iterator

import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.sources.capture import open_capture

VIDEO_FRAMES = 24  # taken from each video, evenly spread


def spread_frames(path: str, count: int = VIDEO_FRAMES) -> Iterator[tuple[int, np.ndarray]]:
    video = open_capture(path)
    try:
        total = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
        step, number = -(-total // count) if total > 0 else 15, 0
        while number < 2 * count * step and video.grab():
            if number % step == 0 and (picture := video.retrieve()[1]) is not None:
                yield number, picture
                if step > 120 and video.set(cv2.CAP_PROP_POS_FRAMES, number + step):
                    number += step - 1
            number += 1
        if not number:
            raise PyrafaceError("empty, truncated or not a video; copy it again")
    finally:
        video.release()
