"""What the snapshots of one event say about who it is."""

from dataclasses import dataclass, field

import numpy as np

from pyraface.edge.identity.matching import Matcher
from pyraface.edge.tracking.sequential import Sum
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.cutouts import Observation, cut_out
from pyraface.edge.vision.model import Model


def face_of(person: Box, picture: np.ndarray, model: Model, min_face: float) -> Observation | None:
    """The one face in a person's box, if it is where their head is. Of two faces, either could be theirs."""
    region = Box(*person.clipped(*picture.shape[1::-1]))
    if min(region.width, region.height) < min_face / 2:
        return None
    faces = [face for face in model.detector.detect(picture, min_face, region) if face.box.covers(region)]
    if len(faces) != 1 or faces[0].box.y - person.y > faces[0].box.height:
        return None
    return model.observe(cut_out(picture, faces[0]))


@dataclass
class Tally:
    total: Sum = field(default_factory=Sum)
    frame_time: float | None = None  # of the last snapshot that was fetched
    usable: bool = False  # whether any view could have been named by itself
    names: set[str] = field(default_factory=set)  # that the evidence has pointed to
    label: str = ""  # as Frigate was last told

    def add(self, face: Observation, matcher: Matcher) -> None:
        """An event often has one snapshot only, so the first gets half of the rate, and the growing sum the rest."""
        self.total, self.usable = self.total.added(face.vector), self.usable or not face.problem
        share = 0.5 if self.total.observations == 1 else 0.5 * self.total.share
        if self.usable and (name := matcher.weigh(matcher.calibration.profiles([self.total.template]), share).name):
            self.names.add(name)

    @property
    def name(self) -> str:
        """Empty for a stranger, and where Frigate's track has passed from one known person to another."""
        return min(self.names) if len(self.names) == 1 else ""
