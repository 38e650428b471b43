"""What is not a face and looks like one to the detector so far: the refiner's negatives."""

import cv2
import numpy as np
import torch
from torch import nn
from tqdm import tqdm, trange

from pyraface.edge import cascade
from pyraface.edge.align import warp
from pyraface.edge.boxes import Box
from pyraface.train.degrade import degrade
from pyraface.train.detector_data import Sampler
from pyraface.train.layers import as_network, in_batches
from pyraface.train.scenes import Scene

Mistake = tuple[np.ndarray, Box]


def _off_faces(proposals: list[tuple[float, Box]], faces: list[Box]) -> list[Box]:
    return [box for _, box in proposals if not any(box.iou(face) > 0.12 for face in faces)]


def proposer_mistakes(proposer: nn.Module, scenes: list[Scene]) -> list[Mistake]:
    """Proposals that are not on a face, down to far weaker ones than the device looks at."""
    network = as_network(proposer)
    return [
        (scene.picture, box)
        for scene in tqdm(scenes, "mining", disable=None)
        for min_face in (16, 30)
        for box in _off_faces(cascade.propose(network, scene.picture, min_face, 0.015), [f.box for f in scene.faces])
    ]


def refiner_mistakes(proposer: nn.Module, refiner: nn.Module, sampler: Sampler, views: int) -> list[Mistake]:
    """The refiner learns the scenes' few hard spots by heart, so new ones are sought in turned, recoloured scenes."""
    network, rng, device = as_network(proposer), np.random.default_rng(0), next(refiner.parameters()).device
    mistakes = []
    for _ in trange(views, desc="mining again", disable=None):
        picture, faces = _disguised(sampler.scene(rng), rng)
        boxes = _off_faces(cascade.propose(network, picture, rng.uniform(20, 44), 0.02), faces)
        if not boxes:
            continue
        crops = np.stack([warp(picture, cascade.view_matrix(box.centre, box.size, 0), cascade.VIEW) for box in boxes])
        for box, output in zip(boxes, in_batches(refiner, torch.from_numpy(crops).to(device))):
            seen = cascade.decode(output, box, 0.0)
            if seen.confidence > 0.02 and _off_faces([(0, seen.box)], faces):
                for where, roll in ((box, 0.0), (seen.box, seen.roll)):  # as the first look meets it, and the second
                    matrix = cascade.view_matrix(where.centre, where.size, roll) @ ((1, 0, -12), (0, 1, -12), (0, 0, 1))
                    size = cascade.VIEW / cascade.CONTEXT
                    mistakes.append((warp(picture, matrix, cascade.VIEW + 24), Box.around(35.5 + 35.5j, size, size)))
    return mistakes


def _disguised(scene: Scene, rng: np.random.Generator) -> tuple[np.ndarray, list[Box]]:
    height, width = scene.picture.shape[:2]
    angle, zoom = rng.uniform(-180, 180) if rng.random() < 0.6 else rng.normal(0, 15), rng.uniform(0.9, 1.6)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, zoom)
    matrix[0] *= rng.uniform(0.75, 1.3)
    matrix[:, 2] = (160, 160) - matrix[:, :2] @ (rng.uniform(0.35, 0.65, 2) * (width, height))
    picture = degrade(cv2.warpAffine(scene.picture, matrix, (320, 320)), rng, grey=0.15, smallest=0.7)
    centres = (complex(*(matrix @ (face.box.centre.real, face.box.centre.imag, 1))) for face in scene.faces)
    return picture, [Box.around(c, face.box.size * zoom, face.box.size * zoom) for c, face in zip(centres, scene.faces)]
