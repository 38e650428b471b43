"""Train the small CNN on 600 pairs of pictures, and test it on 440: are both faces, or not both?

The faces are Olivetti's and the scenery is cut from rooms and house fronts. No person or room is on both sides.
"""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyraface.edge.evaluation.metrics import error_rate
from pyraface.edge.media.albums import list_items
from pyraface.train.augment import augment
from pyraface.train.data import load_dataset
from pyraface.train.layers import to_input
from pyraface.train.lenet import LeNet, LeNetConfig
from pyraface.train.optimizers import adamw
from pyraface.train.trainer import Phase, Trainer
from scripts.data import DATA


def make_pairs(
    faces: np.ndarray, rooms: list[np.ndarray], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(count, 2, 57, 47, 1) pictures, and whether both are faces. Half are; the rest have one face or none."""

    def scenery() -> np.ndarray:
        room = rooms[rng.integers(len(rooms))]
        side = int(min(room.shape[:2]) * rng.uniform(0.4, 1))
        top, left = (rng.integers(length - side + 1) for length in room.shape[:2])
        grey = cv2.cvtColor(room[top : top + side, left : left + side], cv2.COLOR_BGR2GRAY)
        return cv2.resize(grey, (47, 57), interpolation=cv2.INTER_AREA)

    kinds = np.resize(((1, 1), (1, 0), (1, 1), (0, 1), (1, 1), (0, 0)), (count, 2))
    pictures = [[faces[rng.integers(len(faces))] if face else scenery() for face in pair] for pair in kinds]
    return np.array(pictures)[..., None], kinds.all(1)


def measure(steps: int = 1200, seed: int = 0) -> float:
    faces, rng = load_dataset(DATA / "olivettifaces.gif").crops, np.random.default_rng(seed)
    rooms = [item.picture() for item in list_items(DATA / "scenes-empty.zip")]
    trainer, model = Trainer(seed=seed), LeNet(LeNetConfig(classes=1, maps=(12, 24), hidden=128))
    pairs, both = map(trainer.tensor, make_pairs(faces[:240], rooms[:600], 600, rng))
    held, truth = make_pairs(faces[240:], rooms[600:], 440, rng)
    trainer.place(model)

    def score(x: Tensor) -> Tensor:
        """One network looks at both pictures, and the pair is only as face-like as the lesser."""
        x = (x - x.mean((2, 3), keepdim=True)) / (x.std((2, 3), keepdim=True) + 0.02)
        return -torch.logsumexp(-model.logits(x).view(-1, 2), 1)

    def loss(step: int, rng: np.random.Generator) -> Tensor:
        chosen = trainer.tensor(rng.integers(len(pairs), size=30))
        x = to_input(pairs[chosen].flatten(0, 1))
        # A pair that is not two faces stays so whatever is done to it, which makes much scenery out of little.
        free = ~both[chosen].repeat_interleave(2)[:, None, None, None]
        for change in (x.flip(2), 1 - x, x.roll(tuple(rng.integers(47, size=2).tolist()), (2, 3))):
            x = torch.where(free & trainer.tensor(rng.random((len(x), 1, 1, 1)) < 0.25), change, x)
        x = augment(x)
        return functional.binary_cross_entropy_with_logits(score(x), both[chosen].float())

    trainer.fit(Phase("pairs", model, loss, [adamw(list(model.parameters()), 1e-3, 0.05)], steps))
    with torch.no_grad():
        x = trainer.pixels(held.reshape(-1, 57, 47, 1))
        return error_rate((score(x) + score(x.flip(3))).cpu().numpy() > 0, truth)


if __name__ == "__main__":
    print(f"error on 440 pairs: {measure():.2%}")
