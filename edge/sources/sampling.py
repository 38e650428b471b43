"""A few frames of a video, to enrol or train on."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

import numpy as np

from pyraface.edge.sources import SourceError

VIDEO_FRAMES = 24  # taken from each video, evenly spread
LONG = 120  # frames between those taken, beyond which only key frames are decoded


def spread_frames(path: str, count: int = VIDEO_FRAMES) -> Iterator[tuple[int, np.ndarray]]:
    """Each with its number. Packets are counted, as a stated length may be wrong; a long video gives key frames."""
    from pyraface.edge.sources.video import NOT_A_VIDEO, Video  # PyAV is loaded only where there is a video

    keys: list[int] = []
    total, found = 0, False
    with closing(Video(path)) as video, suppress(SourceError):
        for packet in video.packets():
            keys += [total] * packet.is_keyframe
            total += packet.size > 0
    with closing(Video(path)) as video, suppress(SourceError):
        if total > LONG * count and len(keys) >= count:
            numbers = keys[:: -(-len(keys) // count)]
            packets = (packet for number, packet in enumerate(video.packets()) if number in numbers)
            frames = zip(numbers, (frame for packet in packets for frame in video.decode_alone(packet)))
        else:
            numbers = list(range(0, total, step := -(-total // count) or 1))
            frames = zip(numbers, islice(filter(None, video.decoded()), 0, None, step))
        for number, frame in frames:
            found = True
            yield number, video.picture(frame).whole()
    if not found:
        raise SourceError(NOT_A_VIDEO)
