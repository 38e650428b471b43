"""Scenes for the detector. Boxes come from a `boxes.csv` where there is one; all else is model-labelled by YuNet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.albums import list_items
from pyraface.edge.vision.align import warp
from pyraface.edge.vision.boxes import Box, Detection, distinct
from pyraface.edge.vision.cascade import CONTEXT, VIEW, view_matrix
from pyraface.edge.vision.yunet import YuNet
from pyraface.train.box_table import published_boxes

NO_LANDMARKS = np.full((5, 2), np.nan)
MIRRORED = [1, 0, 2, 4, 3]
SURE = 0.75  # a label below this is neither a face nor background


@dataclass
class Scene:
    picture: np.ndarray
    faces: list[Detection]
    group: int  # which of the given sets it is from
    split: str
    published: bool  # its boxes were given, and not model-labelled

    @property
    def sure(self) -> list[Detection]:
        return [face for face in self.faces if face.confidence >= SURE]


def split_of(index: int) -> str:
    """Among the first 1,800 scenes of a set, every seventh tests and every fourteenth validates."""
    if index < 1800 and index % 7 == 0:
        return "test"
    return "validation" if index < 1800 and index % 14 == 1 else "train"


def load_scenes(sources: list[Path], teacher: YuNet) -> list[Scene]:
    scenes = []
    for group, source in enumerate(sources):
        items = list_items(source)
        given = published_boxes(source)
        for index, item in enumerate(tqdm(items, f"labelling {source.name}", disable=None)):
            try:
                picture = item.picture()
            except PyrafaceError as error:
                raise PyrafaceError(f"{item.source}: {error}") from None
            if given is None:
                rough = teacher.scan(picture, min(1.5, 1024 / max(picture.shape)))
                faces = distinct(_polish(picture, face, teacher) or face._replace(confidence=0.3) for face in rough)
            else:
                boxes = [Detection(box, NO_LANDMARKS, 1.0) for box in given.get("/".join(item.parts), ())]
                faces = [f._replace(landmarks=(_polish(picture, f, teacher) or f).landmarks) for f in boxes]
            scenes.append(Scene(picture, faces, group, split_of(index), given is not None))
    return scenes


def _polish(picture: np.ndarray, rough: Detection, teacher: YuNet) -> Detection | None:
    """Average the teacher over upright close-ups at two sizes and their mirror images: steadier than any one."""
    if rough.box.size < 16:
        return None
    roll = 0.0 if np.isnan(rough.landmarks).any() else rough.roll
    views = []
    for side, mirror in ((96, False), (96, True), (128, False), (128, True)):
        matrix = view_matrix(rough.box.centre, rough.box.size * 1.8 / CONTEXT, roll)
        matrix = matrix @ np.diag((VIEW / side, VIEW / side, 1))
        if mirror:
            matrix = matrix @ ((-1, 0, side - 1), (0, 1, 0), (0, 0, 1))
        middle = Box.around(complex(side, side) / 2, side / 1.8, side / 1.8)
        for face in teacher.scan(warp(picture, matrix, side), 1.0):
            if face.box.iou(middle) > 0.4:
                centre, landmarks = face.box.centre, face.landmarks[MIRRORED] if mirror else face.landmarks
                points = np.vstack([(centre.real, centre.imag), landmarks]) @ matrix[:, :2].T + matrix[:, 2]
                zoom = rough.box.size * 1.8 / side
                views.append([*points.ravel(), face.box.width * zoom, face.box.height * zoom, face.confidence])
                break
    if len(views) < 3:
        return None
    mean = np.mean(views, 0)
    return Detection(Box.around(complex(*mean[:2]), *mean[12:14].tolist()), mean[2:12].reshape(5, 2), float(mean[14]))
