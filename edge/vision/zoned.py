"""A detector for pictures that are blanked outside a zone."""

from collections.abc import Iterable

import numpy as np

from pyraface.edge.media.rasters import Pixels
from pyraface.edge.media.zones import Zone
from pyraface.edge.vision.boxes import Box, Detection, Detector


class Zoned:
    """It leaves out a face that the zone's edge cuts, which would otherwise be taken for a stranger."""

    def __init__(self, detector: Detector, zone: Zone) -> None:
        self._detector, self._zone, self.threshold = detector, zone, detector.threshold

    def detect(
        self, picture: Pixels, min_face: float, region: Box | None = None, known: Iterable[Box] = ()
    ) -> list[Detection]:
        return [face for face in self._detector.detect(picture, min_face, region, known) if self._whole(face, picture)]

    def follow(self, picture: Pixels, last: Detection, others: Iterable[Box] = ()) -> Detection | None:
        face = self._detector.follow(picture, last, others)
        return face if face and self._whole(face, picture) else None

    def _whole(self, face: Detection, picture: Pixels) -> bool:
        """The box's sides count too, since the landmarks of a cut face crowd into the part that is left."""
        x, y, width, height = face.box
        sides = np.array(((0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1))) * (width, height) + (x, y)
        return self._zone.holds(np.vstack([face.landmarks, sides]), picture)
