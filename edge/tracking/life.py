"""Whether a sighting is of a person or of a picture: three kinds of sign, added up as log odds."""

import math

from pyraface.edge.vision.liveness import Surroundings, movement

KEPT = 0.75  # of the looks' sum at a view, so that a picture that takes a person's place outweighs them in a few
ENOUGH, SURPRISE = 10, 3.0  # views that agree; and the odds by which one disagrees with those before it
ALIVE, PICTURE = 1.5, -2.0  # the odds beyond which it is one or the other
CHANGED, BLURRED = 0.2, 0.6  # a change within the face that a print does not show: at rest, and as it is moved
POINTS = 10  # seen to move with an unchanged face, over several views, that show it to be flat
FLAT, STILL = 5.0, 2.0  # the odds against a face that moves as one plane with its surroundings, or that never changes
BLINK = 10.0  # seconds within which a live face changes
FOLLOWED, RENEWED = 0.1, 1.0  # the movement in face sizes, and the seconds, over which two views are compared


class Life:
    def __init__(self) -> None:
        self._looks = self._weight = self._flat = self._still = 0.0
        self._changed = self._clear = False
        self._anchor: tuple[float, Surroundings] | None = None
        self.views, self.tick, self._latest = 0, -math.inf, 0.0

    def add(self, view: Surroundings, tick: int, now: float, usable: bool = True) -> None:
        """An unusable face is one that is turned away, covered or blurred, and shows no life."""
        surprise = self._weight and abs(view.odds - self._looks / self._weight) > SURPRISE
        self.views, self.tick = 1 if surprise else self.views + 1, tick
        self._latest, self._looks, self._weight = view.odds, KEPT * self._looks + view.odds, KEPT * self._weight + 1
        since, anchor = self._anchor = self._anchor or (now, view)
        if anchor is not view:
            carried, change = movement(anchor, view)
            changed = change > (BLURRED if carried > 1 else CHANGED)
            self._changed = self._changed or changed
            self._flat = min(max((self._flat / 2 if changed else self._flat + carried / POINTS), -0.1), 1)
            if changed or now - since > RENEWED or abs(view.box.centre - anchor.box.centre) > FOLLOWED * view.box.size:
                self._anchor, self._still = (now, view), 0 if changed else self._still + now - since
        self._clear = usable and view.clear

    @property
    def odds(self) -> float:
        """One view alone counts for less than the mean of many."""
        return self._looks / (self._weight + 0.5) - FLAT * self._flat - STILL * min(self._still / BLINK, 1)

    @property
    def lifeless(self) -> bool:
        """Whether it leans towards being a picture, or has not changed for longer than anyone keeps still."""
        return self.odds < 0 or self._still > BLINK

    @property
    def alive(self) -> bool:
        """Looks are not enough: a picture that fills the frame looks like the scene that it shows."""
        return self._changed and self.odds > ALIVE and self._latest > 0

    @property
    def promising(self) -> bool:
        """Whether a blink or a word is all that it lacks to be live."""
        return self._clear and self.odds > ALIVE

    @property
    def settled(self) -> bool:
        """Whether more views soon would tell little."""
        return self.views > (1 if self.alive else ENOUGH)

    @property
    def suspect(self) -> bool:
        """Whether it is a picture, or has just now looked like one."""
        return min(self.odds, self._latest) < PICTURE

    @property
    def live(self) -> bool | None:
        return False if self.odds < PICTURE else True if self.alive and self._clear else None
