"""The faces in a client's picture, with similarities that make its own threshold keep our false-accept rate."""

import math
from typing import NamedTuple

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.matching import Evidence
from pyraface.edge.identity.shots import Shot, shoot
from pyraface.edge.identity.verification import compare
from pyraface.edge.media.pictures import read_picture
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.vision.cutouts import Observation
from pyraface.edge.web.apis.gate import Refusal

# No similarity lies between these, and clients' thresholds do: 0.4 and 0.6 in Double Take, 0.67 and 0.7 in DeepStack's.
UNNAMED, NAMED = 0.39, 0.9


def similarity(evidence: Evidence, rate: float) -> float:
    """On either side of the gap it rises as the chance of a false accept falls."""
    surprise = math.log(min(max(evidence.chance, 1e-300), 1)) / math.log(rate)  # 1 at the stated rate
    return round(1 - (1 - NAMED) / max(surprise, 1) if evidence.name else UNNAMED * min(abs(surprise), 1), 5)


class Found(NamedTuple):
    observation: Observation
    corners: dict[str, int]

    @property
    def probability(self) -> float:
        return round(float(self.observation.detection.confidence), 5)

    def identity(self, recognizer: Recognizer) -> tuple[str | None, float]:
        """The nearest enrolled person, and the similarity."""
        if (matcher := recognizer.roster.matcher()).closed_set:
            raise Refusal("a closed-set bundle names every stranger; serve another --model", 500, 41)
        evidence = matcher.match(self.observation.vector)
        return evidence.nearest, self._similarity(evidence, matcher.rate)

    def likeness(self, reference: np.ndarray, recognizer: Recognizer) -> float:
        matcher = recognizer.roster.matcher()
        return self._similarity(compare(reference, self.observation.vector, matcher), matcher.rate)

    def as_reference(self) -> np.ndarray:
        if problem := self.observation.problem:
            raise Refusal(f"the face to compare with is {problem}", code=28)
        return self.observation.vector

    def _similarity(self, evidence: Evidence, rate: float) -> float:
        return similarity(evidence._replace(name=None) if self.observation.problem else evidence, rate)


def decoded(content: bytes) -> np.ndarray:
    try:
        return read_picture(content)
    except PyrafaceError as error:
        raise Refusal(f"invalid image: {error}", code=21) from None


def find(recognizer: Recognizer, content: bytes, least: float = 0.0) -> list[Found]:
    """The largest first, if the detector gives them that probability."""
    picture, faces = decoded(content), []
    for observation in recognizer.observe(picture):
        x, y, width, height = observation.detection.box.clipped(*picture.shape[1::-1])
        faces.append(Found(observation, {"x_min": x, "y_min": y, "x_max": x + width, "y_max": y + height}))
    return [face for face in faces if face.probability >= least]


def enrol(recognizer: Recognizer, name: str, contents: list[bytes]) -> list[Shot]:
    """The shots that are now the person's. It is refused if there are none."""
    shots = [shoot(recognizer.model, decoded(content), f"photo {n}") for n, content in enumerate(contents, 1)]
    recognizer.enroll_shots(name, shots)
    if not (taken := [shot for shot in shots if not shot.problem]):
        first = shots[0]
        raise Refusal(str(first.problem), code=28 if not first.crops else 31 if first.crowded else 36)
    return taken
