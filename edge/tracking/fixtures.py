"""Places in a camera's view where pictures keep being seen: a portrait on the wall, or a television."""

from dataclasses import dataclass

from pyraface.edge.vision.boxes import Box

SETTLED, DAY = 30.0, 86_400.0  # seconds of pictures that make a fixture, and over which they are counted
REACH = 1.5  # in face sizes, each way


@dataclass
class Place:
    face: Box
    seconds: float
    seen: float

    def holds(self, box: Box, exactly: bool = False) -> bool:
        """A television's faces come anywhere near, and a portrait's is exactly where it was."""
        if exactly:
            return box.iou(self.face) > 0.8
        return abs(box.centre - self.face.centre) < REACH * self.face.size and box.size < 2 * self.face.size


class Fixtures:
    def __init__(self) -> None:
        self._places: list[Place] = []

    def note(self, box: Box, seconds: float, now: float) -> None:
        """A face that seems a picture has been here for so many more seconds."""
        self._places = [place for place in self._places if now - place.seen < DAY]
        holding = [place for place in self._places if place.holds(box)]
        for place in holding:
            place.seconds, place.seen = place.seconds * (1 - (now - place.seen) / DAY) + seconds, now
        if not holding:
            self._places.append(Place(box, seconds, now))

    def hold(self, *boxes: Box, exactly: bool = False) -> bool:
        """Whether all these places of a face lie in fixtures. Someone who walks past one comes from elsewhere."""
        settled = [place for place in self._places if place.seconds >= SETTLED]
        return all(any(place.holds(box, exactly) for place in settled) for box in boxes)
