"""What is not a face and looks like one to the proposer: what both networks then learn from."""

import cmath

import cv2
import numpy as np
from torch import nn
from tqdm import trange

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.vision import cascade
from pyraface.edge.vision.align import similarity
from pyraface.edge.vision.boxes import Box
from pyraface.train.degrade import degrade
from pyraface.train.detector_data import Sampler, Spot
from pyraface.train.layers import as_network

SIDE = 128  # of a view, at the proposer's scale
LEAST = 0.015  # far weaker proposals than the device looks at


def mistakes(proposer: nn.Module, sampler: Sampler, views: int) -> tuple[list[Spot], np.ndarray]:
    """Proposals that are on no face, and their odds. Upright scenes hold too few, so half the views are turned."""
    network, rng = as_network(proposer), np.random.default_rng(0)
    spots, odds = [], []
    for _ in trange(views, desc="mining", disable=None):
        scene = sampler.scene(rng)
        height, width = scene.picture.shape[:2]
        roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.5 else rng.normal(0, 0.15)
        turn = cmath.rect(3.5 ** rng.random(), roll)
        origin = complex(*(rng.uniform(0.2, 0.8, 2) * (width, height))) - turn * complex(SIDE, SIDE) / 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(scene.picture, similarity(turn, origin), (SIDE, SIDE), flags=flags)
        for logit, box in cascade.propose(network, degrade(view, rng, smallest=0.7), cascade.SMALLEST, LEAST):
            centre, size = origin + turn * box.centre, box.size * abs(turn)
            square = Box.around(centre, size, size)
            inside = 0 < centre.real < width and 0 < centre.imag < height
            if inside and not any(square.iou(face.box) > 0.12 for face in scene.faces):
                spots.append(Spot(scene, centre, size, roll))
                odds.append(logit)
    if not spots:
        raise PyrafaceError("the scenes hold nothing but faces; add some with bodies, rooms and streets")
    return spots, np.array(odds)
