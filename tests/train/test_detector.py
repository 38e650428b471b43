"""What the proposer is taught from. `test_networks.py` trains and exports a whole detector."""

import numpy as np
import pytest
import torch

from pyraface.edge.vision.cascade import BLOCK
from pyraface.train.detector import DetectorNets
from pyraface.train.detector_data import Sampler, Spot
from pyraface.train.detector_hints import MAPS, Hints, YuNetMaps
from pyraface.train.layers import as_network
from pyraface.train.scenes import Scene
from scripts.data import YUNET
from tests.helpers import ANN, scene


def test_the_proposer_answers_for_every_block():
    assert as_network(DetectorNets().proposer.eval())(np.zeros((48, 80, 3), np.uint8)).shape == (3, 5, 16)


def test_the_teachers_maps_lie_on_the_proposers_blocks(data):
    pictures = np.stack([scene((ANN, x, 200), size=40) for x in (200, 392)])
    maps = YuNetMaps(YUNET.read_bytes())(pictures)
    assert maps.shape == (2, 5 * MAPS, 480 // BLOCK, 640 // BLOCK)
    row, first, second = 200 // BLOCK, 200 // BLOCK, 392 // BLOCK
    face, moved, gone = maps[0, :, row, first], maps[1, :, row, second], maps[1, :, row, first]
    assert np.linalg.norm(face - moved) < 0.5 * np.linalg.norm(face - gone)


def test_hints_cost_the_share_of_the_teachers_variance_that_is_not_explained():
    hints, features = Hints(8), torch.randn(4, 8, 6, 6)
    maps = 7 * features.repeat(1, 5 * MAPS // 8, 1, 1) + 3
    torch.nn.init.zeros_(hints.adapter.bias)
    assert hints(features, maps).item() == pytest.approx(1, abs=0.01)
    hints.adapter.weight.data = torch.eye(8).repeat(5 * MAPS // 8, 1)[:, :, None, None]
    assert hints(features, maps).item() < 0.05


def test_a_mistake_is_shown_to_the_proposer_as_no_face():
    picture, rng = np.zeros((480, 640, 3), np.uint8), np.random.default_rng(0)
    picture[30:90, 500:560] = 255
    room = Scene(picture, [], 0, "train", False)
    sampler = Sampler([room])
    sampler.face = lambda rng: pytest.fail("a face was drawn")
    sampler._cover = lambda *_: None
    for _ in range(20):
        crop, target = sampler.patch(rng, Spot(room, 530 + 60j, 60, 0.0))
        assert np.ptp(crop) > 30 and not target[0].any() and target[1].all()
