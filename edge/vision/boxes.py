"""Boxes, and the detections that carry them."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from pyraface.edge.media.rasters import Pixels


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: complex, width: float, height: float) -> "Box":
        return cls(centre.real - width / 2, centre.imag - height / 2, width, height)

    @property
    def centre(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)

    def enlarged(self, factor: float) -> "Box":
        return Box.around(self.centre, self.width * factor, self.height * factor)

    def within(self, other: "Box") -> "Box":
        """The part that lies in another box, which may have no area."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def shared(self, other: "Box") -> float:
        """The area that two boxes have in common."""
        return self.within(other).area

    def iou(self, other: "Box") -> float:
        shared = self.shared(other)
        return shared and shared / (self.area + other.area - shared)

    def covers(self, other: "Box") -> bool:
        """Whether two boxes are on one face: most of the smaller lies inside the larger."""
        return self.shared(other) > 0.5 * min(self.area, other.area)

    def clipped(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Whole pixels inside a picture."""
        x, y, across, down = self
        left, top, right, bottom = round(x), round(y), round(x + across), round(y + down)
        if left < 0 or top < 0 or right > width or bottom > height:
            left, right = (min(max(side, 0), width) for side in (left, right))
            top, bottom = (min(max(side, 0), height) for side in (top, bottom))
        return left, top, right - left, bottom - top


class Detection(NamedTuple):
    box: Box
    landmarks: np.ndarray  # (5, 2): eyes, nose, mouth corners, the picture's left first
    confidence: float

    @property
    def roll(self) -> float:
        """The face's tilt in radians, clockwise on the screen."""
        (x1, y1), (x2, y2), _, (x3, y3), (x4, y4) = self.landmarks.tolist()
        return math.atan2(x1 + x2 - x3 - x4, y3 + y4 - y1 - y2)

    def scaled(self, scale: float) -> "Detection":
        """In a copy of the picture that is so many times larger."""
        shift = (scale - 1) / 2  # pixels are numbered at their centres
        x, y, width, height = (side * scale for side in self.box)
        return self._replace(box=Box(x + shift, y + shift, width, height), landmarks=self.landmarks * scale + shift)


class Detector(Protocol):
    threshold: float  # the confidence that a new face needs

    def detect(
        self, picture: Pixels, min_face: float, region: Box | None = None, known: Iterable[Box] = ()
    ) -> list[Detection]:
        """Faces of `min_face` pixels or more within `region`, but for those at the `known` boxes."""

    def follow(self, picture: Pixels, last: Detection, others: Iterable[Box] = ()) -> Detection | None:
        """The face that was at `last` a frame ago, if it is still near there. `others` are the faces in view."""


def distinct(detections: Iterable[Detection], known: Iterable[Box] = ()) -> list[Detection]:
    """The most confident detection of each face."""
    kept, taken = [], list(known)
    for detection in sorted(detections, key=lambda d: -d.confidence):
        if not any(map(detection.box.covers, taken)):
            kept.append(detection)
            taken.append(detection.box)
    return kept
