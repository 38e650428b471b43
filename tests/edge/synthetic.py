"""Generated vectors that behave as faces do, and a calibration fitted to them."""

from dataclasses import replace
from functools import cache

import numpy as np

from pyraface.edge.identity.calibration import Calibration, Likeness
from pyraface.edge.identity.fitting import Trial, fit_genuine, fit_impostors
from pyraface.edge.identity.template import singly
from pyraface.edge.vectors import unit

DIMENSIONS, GENUINE = 128, 0.7
MASK = np.eye(DIMENSIONS, dtype=np.float32)[0]


class Faces:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def people(self, count):
        return unit(self.rng.standard_normal((count, DIMENSIONS), np.float32))

    def near(self, vectors, cosine):
        """Unit vectors at about this cosine from each of those given."""
        return unit(cosine * vectors + (1 - cosine**2) ** 0.5 * self.people(len(vectors)))

    def seen(self, people, quality=1.0, masked=False):
        """A photo of each, on a day of its own."""
        clean = self.near(people, GENUINE**0.5 + self.rng.uniform(-0.1, 0.1, (len(people), 1)).astype(np.float32))
        return 0.6 * unit(self.near(clean, 0.85) + MASK) if masked else quality * self.near(clean, quality)

    def photos(self, person, count, **how):
        return self.seen(np.tile(person, (count, 1)), **how)

    def strangers(self, count, **how):
        return self.seen(self.people(count), **how)


@cache
def calibration():
    faces = Faces(0)
    fitted = Calibration(
        [],
        GENUINE,
        1,
        Likeness(0.1, 0.05),
        unit(np.vstack([faces.strangers(400), faces.strangers(100, masked=True)])),
    )
    people, numbers = faces.people(700), np.arange(700)

    def trial(probes, templates):
        sides = (fitted.profiles(singly(faces.seen(people, **how))) for how in (probes, templates))
        return Trial(next(sides), numbers, next(sides), numbers)

    trials = [trial({}, {}), trial({"quality": 0.6}, {}), trial({"masked": True}, {"masked": True})]
    genuine, spread = fit_genuine(trials[:2])
    return replace(fitted, genuine=genuine, spread=spread, impostors=[fit_impostors(trials, "generated")])
