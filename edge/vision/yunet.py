"""OpenCV's YuNet as the detector, for bundles that pack it and for labelling scenes."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.rasters import Pixels, as_raster
from pyraface.edge.sources.capture import quiet
from pyraface.edge.vision.boxes import Box, Detection, distinct

SMALLEST = 20  # what a face of `min_face` pixels is shrunk to
LARGEST = 240  # YuNet misses faces much larger than this


class YuNet:
    def __init__(self, model: bytes, threshold: float = 0.8) -> None:
        self.threshold = threshold
        quiet()
        try:
            with tempfile.TemporaryDirectory() as folder:  # before 4.9, OpenCV takes only a path
                (file := Path(folder, "yunet.onnx")).write_bytes(model)
                self.network = cv2.FaceDetectorYN.create(str(file), "", (32, 32), 0.3)
            self.network.detect(np.zeros((32, 32, 3), np.uint8))
        except cv2.error:
            remedy = "use OpenCV Zoo's 2023mar one, with OpenCV 4.8 or newer"
            raise PyrafaceError(f"the detector is not a YuNet ONNX file that this OpenCV reads; {remedy}") from None

    def scan(self, picture: Pixels, scale: float, region: Box | None = None) -> list[Detection]:
        """One pass over a region at one scale, weak detections included."""
        left, top, width, height = (region or Box(0, 0, *picture.shape[1::-1])).clipped(*picture.shape[1::-1])
        columns, rows = round(width * scale), round(height * scale)
        if not columns or not rows:
            return []
        small = as_raster(picture).resized((columns, rows), (left, top, width, height))
        self.network.setInputSize((columns, rows))
        found = self.network.detect(small)[1]
        detections = []
        for row in () if found is None else found:
            points = row[:14].reshape(7, 2) * (width / columns, height / rows)
            box = Box(*(points[0] + (left, top)).tolist(), *points[1].tolist())
            detections.append(Detection(box, np.add(points[2:], (left, top)), float(row[14])))
        return detections

    def detect(
        self, picture: Pixels, min_face: float, region: Box | None = None, known: Iterable[Box] = ()
    ) -> list[Detection]:
        scale = SMALLEST / min_face
        found = self.scan(picture, scale, region)
        while min(picture.shape[:2]) * scale > LARGEST:
            scale /= 6
            found += self.scan(picture, scale, region)
        closer = (self.follow(picture, rough) for rough in distinct(found, known) if rough.confidence > 0.6)
        return distinct((face for face in closer if face and face.confidence >= self.threshold), known)

    def follow(self, picture: Pixels, last: Detection, others: Iterable[Box] = ()) -> Detection | None:
        side = 2 * last.box.size
        near = self.scan(picture, 128 / side, Box.around(last.box.centre, side, side))
        best = max(near, key=lambda face: face.box.iou(last.box), default=None)
        return best if best and best.box.iou(last.box) > 0.25 and best.confidence > 0.5 else None
