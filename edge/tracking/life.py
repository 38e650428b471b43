"""Whether a sighting is of a person or of a picture: three kinds of sign, added up as log odds."""

import math

from pyraface.edge.vision.liveness import Surroundings, movement

KEPT = 0.75  # of the looks' sum at a view, so that a picture that takes a person's place outweighs them in a few
ENOUGH, SURPRISE = 10, 3.0  # views that agree; and the odds by which one disagrees with those before it
ALIVE, PICTURE = 1.5, -2.0  # the odds beyond which it is one or the other
WIDER = 4  # one look in so many takes in more of the scene too
RIM = -2.3  # the wider look's odds at which a picture's rim is as likely as a door frame; it can only count against
CHANGED, BLURRED = 0.2, 0.6  # a change within the face that a print does not show: at rest, and as it is moved
CHANGES = 2  # that life needs, since one may be a jolt, a glint, or another face in its place
POINTS = 10  # seen to move with an unchanged face, over several views, that show it to be flat
FLAT, STILL = 5.0, 2.0  # the odds against a face that moves as one plane with its surroundings, or that never changes
PAUSE, BLINK = 3.0, 10.0  # seconds within which a live face most often changes, and surely does
FOLLOWED, RENEWED = 0.1, 1.0  # the movement in face sizes, and the seconds, over which two views are compared


class Life:
    def __init__(self) -> None:
        self._looks = self._weight = self._latest = self._flat = self._still = 0.0
        self._changes, self._clear = 0, False
        self._farther: float | None = None
        self._anchor: tuple[float, Surroundings, bool] | None = None
        self.views, self.tick, self.odds = 0, -math.inf, 0.0

    def add(self, view: Surroundings, tick: int, now: float, usable: bool = True) -> None:
        """An unusable face is one that is turned away, covered or blurred, and shows no life."""
        surprise = self.is_surprised_by(view)
        self.views, self.tick, self._clear = 1 if surprise else self.views + 1, tick, usable and view.clear
        self._latest, self._looks, self._weight = view.odds, KEPT * self._looks + view.odds, KEPT * self._weight + 1
        self._farther = None if surprise else self._farther
        if view.farther is not None:
            self._farther = view.farther if self._farther is None else (self._farther + view.farther) / 2
        self._compare(view, now, usable)
        # One view alone counts for less than the mean of many.
        looks = min(self._looks / (self._weight + 0.5), ALIVE if self._farther is None else 2 * (self._farther - RIM))
        self.odds = looks - FLAT * self._flat - STILL * min(self._still / BLINK, 1)

    def is_surprised_by(self, view: Surroundings) -> bool:
        return self._weight > 0 and abs(view.odds - self._looks / self._weight) > SURPRISE

    def _compare(self, view: Surroundings, now: float, usable: bool) -> None:
        since, anchor, was_usable = self._anchor = self._anchor or (now, view, usable)
        if anchor is view:
            return
        carried, change = movement(anchor, view)
        changed = change > (BLURRED if carried > 1 else CHANGED)
        self._flat = min(max(self._flat * (0.75 if changed else 1) + carried / POINTS, -0.1), 1)
        if changed or now - since > RENEWED or abs(view.box.centre - anchor.box.centre) > FOLLOWED * view.box.size:
            self._anchor, self._still = (now, view, usable), 0 if changed else self._still + now - since
        self._changes = 0 if self._still > BLINK else self._changes + (changed and usable and was_usable)

    @property
    def wants_wider(self) -> bool:
        return self._farther is None or self.views % WIDER == 0

    @property
    def motionless(self) -> bool:
        return self._still > PAUSE

    @property
    def alive(self) -> bool:
        """Looks are not enough: a picture that fills the frame looks like the scene that it shows."""
        return self._changes >= CHANGES and self.odds > ALIVE and self._latest > 0

    @property
    def promising(self) -> bool:
        """Whether a blink or a word is all that it lacks to be live, and it is still looked at often for one."""
        return self._clear and self.odds > ALIVE and not self.settled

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
