"""Places in a camera's view where pictures keep being seen: a portrait on the wall, or a television."""

from dataclasses import dataclass

from pyraface.edge.vision.boxes import Box

PORTRAIT, SCREEN, DAY = 20.0, 600.0, 86_400.0  # seconds of pictures that make each a fixture, and in which they fade
REACH = 1.5  # of a screen, in face sizes each way


@dataclass
class Place:
    """A portrait's face is exactly where it was, and a screen's come anywhere near."""

    face: Box
    exact: bool
    seen: float
    seconds: float = 0.0

    def holds(self, box: Box) -> bool:
        if self.exact:
            return box.iou(self.face) > 0.8
        return abs(box.centre - self.face.centre) < REACH * self.face.size and box.size < 2 * self.face.size

    def left(self, now: float) -> float:
        return self.seconds * max(1 - (now - self.seen) / DAY, 0)

    def settled(self, now: float) -> bool:
        return self.left(now) >= (PORTRAIT if self.exact else SCREEN)


class Fixtures:
    def __init__(self) -> None:
        self._places: list[Place] = []

    def note(self, box: Box, exact: bool, seconds: float, now: float) -> None:
        """A face has been here for so many more seconds: motionless if `exact`, or else seeming a picture."""
        self._places = [place for place in self._places if place.settled(now) or now - place.seen < SCREEN]
        holding = [place for place in self._places if place.exact == exact and place.holds(box)]
        for place in holding:
            place.seconds, place.seen = place.left(now) + seconds, now
        if not holding:
            self._places.append(Place(box, exact, now, seconds))

    def hold(self, boxes: tuple[Box, ...], now: float, screens: bool) -> bool:
        """Whether all these places of a face lie in fixtures. Someone who walks past one comes from elsewhere."""
        settled = [place for place in self._places if (place.exact or screens) and place.settled(now)]
        return all(any(place.holds(box) for place in settled) for box in boxes)
