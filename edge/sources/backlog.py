"""Packets wait undecoded until a frame that depends on them is wanted. A key frame makes those before it needless."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import av

from pyraface.edge.sources import Demand
from pyraface.edge.sources.decoders import Decoder, Packet

REACH = 1.0  # seconds before a stream is woken from which its frames are still given
MOST_PACKETS, MOST_BYTES = 300, 16 * 2**20  # beyond either, the oldest are decoded, so that waking is never slow
REORDERED = 64  # packets that a decoder may take in before it gives the frame of the first


class Held(NamedTuple):
    packet: Packet
    arrived: float
    kept: bool  # by the frame rate


class Backlog:
    def __init__(self, decoder: Decoder, demand: Demand) -> None:
        self._awaited: float | None = None  # the timestamp of a wanted frame that the decoder has yet to give
        self.delay = 0.0  # the seconds for which the packet last decoded was held
        self._decoder, self._demand = decoder, demand
        self._held: deque[Held] = deque()
        self._bytes, self._cut, self._begun = 0, False, False
        self._wanted: dict[int | None, bool] = {}  # by timestamp, for the packets last decoded

    @property
    def resting(self) -> bool:
        """Whether it has given a frame, and owes none."""
        return self._begun and self._awaited is None

    def add(self, packet: Packet, now: float, kept: bool) -> Iterator[av.VideoFrame | None]:
        """The wanted frames that can now be had, and None for each packet that gives none."""
        self._held.append(Held(packet, now, kept))
        self._bytes += packet.size
        since = now - REACH
        if self._demand.awake or not self._begun:
            first = next((held for held in self._held if held.kept and held.arrived >= since), None)
        elif self._demand.key_frame and packet.is_keyframe:
            first, since, self._demand.key_frame = Held(packet, now, True), now, False
            self._held[-1] = first
        else:
            first = None
        if first or self._awaited is not None:
            if first and self._awaited is None:
                self._skip_to(first)
            while self._held:
                yield from self._decode_oldest(now, since if first else math.inf)
        elif packet.is_keyframe:
            self._skip_to(next(held for held in self._held if held.arrived >= since))
        if self._held:
            yield None
        while len(self._held) > MOST_PACKETS or self._bytes > MOST_BYTES:
            yield from self._decode_oldest(now, math.inf)

    def drain(self) -> list[av.VideoFrame]:
        """At the stream's end."""
        return self._chosen(self._decoder.decode(None))

    def _chosen(self, frames: list[av.VideoFrame]) -> list[av.VideoFrame]:
        return [frame for frame in frames if self._wanted.get(frame.pts, True)]

    def _skip_to(self, target: Held) -> None:
        """Drop what precedes the last key frame from which the target can be decoded."""
        needless = 0
        for index, held in enumerate(self._held):
            if held.packet.is_keyframe and not _stamp(held.packet) > _stamp(target.packet):
                needless = index
            if held is target:
                break
        for _ in range(needless):
            self._bytes -= self._held.popleft().packet.size
            self._cut = True

    def _decode_oldest(self, now: float, since: float) -> Iterator[av.VideoFrame | None]:
        packet, arrived, kept = self._held.popleft()
        self._bytes, self.delay = self._bytes - packet.size, now - arrived
        if self._cut:
            self._decoder.restart()
            self._cut = False
        self._wanted[packet.pts] = wanted = kept and arrived >= since
        if len(self._wanted) > REORDERED:
            del self._wanted[next(iter(self._wanted))]
        if wanted:
            self._awaited = _stamp(packet) if self._awaited is None else max(_stamp(packet), self._awaited)
        frames = self._decoder.decode(packet, wanted)
        if frames and self._awaited is not None and not _stamp(frames[-1]) < self._awaited:
            self._awaited = None
        frames = self._chosen(frames)
        self._begun |= bool(frames)
        yield from frames
        if not frames:
            yield None


def _stamp(timed: "Packet | av.VideoFrame") -> float:
    return math.nan if timed.pts is None else timed.pts
