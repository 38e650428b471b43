"""Whether two faces are one person's: identification, in a gallery of one."""

from dataclasses import dataclass

import numpy as np

from pyraface.edge.errors import UnusableFaceError
from pyraface.edge.identity.matching import Evidence, Matcher, Person
from pyraface.edge.vision.cutouts import Observation
from pyraface.edge.vision.quality import NO_FACE


@dataclass(frozen=True)
class Verification:
    same: bool  # at the recognizer's false-accept rate
    score: float  # the cosine
    chance: float  # that someone else is as alike

    def __bool__(self) -> bool:
        return self.same


def compare(reference: np.ndarray, probe: np.ndarray, like: Matcher) -> Evidence:
    """Two samples' vectors, at that matcher's rate. The evidence has a name if they are one person's."""
    matcher = Matcher(like.calibration, like.rate)
    matcher.update([Person.of("reference", [reference])])
    return matcher.match(probe)


def verify(first: list[Observation], second: list[Observation], like: Matcher) -> Verification:
    """The largest face in each of two pictures."""
    for which, faces in (("first", first), ("second", second)):
        if not faces or faces[0].problem:
            problem = f"the face is {faces[0].problem}" if faces else NO_FACE
            raise UnusableFaceError(f"the {which} picture: {problem}")
    evidence = compare(first[0].vector, second[0].vector, like)
    return Verification(evidence.name is not None, evidence.score, min(evidence.chance, 1.0))
