"""New faces from a set of aligned ones, for a teacher to label: distillation runs out of people before time."""

import cv2
import numpy as np
import torch

from pyraface.edge.models.preprocess import CROP

NEIGHBOURS = 48
_GRID = np.stack(np.meshgrid(np.arange(CROP), np.arange(CROP)), -1).astype(np.float32)


class Morpher:
    """Draws faces, leaning on sharp and frontal ones, then grafts and reshapes them into people who do not exist."""

    def __init__(self, faces: np.ndarray) -> None:
        self.faces = faces  # (N, 112, 112, 3)
        sharpness, layouts = zip(*map(_describe, faces))
        self.padded = np.array([_is_padded(face) for face in faces])
        layout = np.stack(layouts)
        symmetry = (layout * layout[:, :, ::-1]).sum((1, 2))
        weight = (0.15 + _rank(np.array(sharpness))) * (0.4 + _rank(symmetry)) * np.where(self.padded, 1, 2)
        self.sharpest = np.argsort(sharpness)[len(faces) * 2 // 3 :]
        self.cumulative = np.cumsum(weight / weight.sum())
        # Faces with a like pose and light graft without a seam or a double edge.
        flat = torch.from_numpy(layout.reshape(len(faces), -1))
        self.partners = _nearest(flat, weight >= np.quantile(weight, 0.4))
        self.foreheads = _nearest(flat, ~self.padded | self.padded.all())

    def draw(self, rng: np.random.Generator, sharp: bool = False) -> np.ndarray:
        index = min(int(np.searchsorted(self.cumulative, rng.random())), len(self.faces) - 1)
        index = rng.choice(self.sharpest) if sharp else index
        face = self.faces[index]
        for _ in range(rng.choice(3, p=(0.4, 0.4, 0.2))):
            face = _graft(face, self.faces[rng.choice(self.partners[index])], rng)
        if self.padded[index] or rng.random() < 0.3:
            face = _crown(face, self.faces[rng.choice(self.foreheads[index])], rng)
        if rng.random() < 0.75:
            face = _reshape(face, rng)
        if rng.random() < 0.4:
            amount = rng.uniform(0.2, 1.0)
            face = cv2.addWeighted(face, 1 + amount, cv2.GaussianBlur(face, (0, 0), rng.uniform(1, 3)), -amount, 0)
        return cv2.flip(face, 1) if rng.random() < 0.5 else face


def _describe(face: np.ndarray) -> tuple[float, np.ndarray]:
    """How sharp a face is, and a unit-length thumbnail of where its features lie."""
    grey = cv2.cvtColor(face[36:108, 24:88], cv2.COLOR_BGR2GRAY).astype(np.float32)
    sharpness = float(np.abs(cv2.Laplacian(grey, -1)).mean() / (grey.std() + 20))
    small = cv2.resize(grey, (16, 18), interpolation=cv2.INTER_AREA)
    small = cv2.subtract(small, cv2.GaussianBlur(small, (0, 0), 2.5))
    return sharpness, small / (np.linalg.norm(small) + 1e-6)


def _is_padded(face: np.ndarray) -> bool:
    """Whether the top rows are streaks of one direction, as where alignment has reached past a tight crop."""
    top = cv2.GaussianBlur(cv2.cvtColor(face[:16, 16:96], cv2.COLOR_BGR2GRAY).astype(np.float32), (0, 0), 1)
    slopes = np.stack(np.gradient(top)).reshape(2, -1)
    weaker, stronger = np.linalg.eigvalsh(slopes @ slopes.T / top.size)
    return bool(weaker < 0.04 * (stronger + 1))


def _nearest(layouts: torch.Tensor, among: np.ndarray) -> np.ndarray:
    donors = torch.from_numpy(np.flatnonzero(among))
    count, candidates = min(NEIGHBOURS, len(donors)), layouts[donors].T
    return torch.cat([donors[(rows @ candidates).topk(count).indices] for rows in layouts.split(512)]).numpy()


def _rank(values: np.ndarray) -> np.ndarray:
    return values.argsort().argsort() / len(values)


def _shading(face: np.ndarray) -> np.ndarray:
    small = cv2.resize(face, (14, 14), interpolation=cv2.INTER_AREA).astype(np.float32)
    return cv2.GaussianBlur(small, (0, 0), 1.6) + 12


def _graft(face: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take smooth, mirrored regions from the donor, in the face's own colour and light."""
    relit = cv2.multiply(donor, cv2.resize(_shading(face) / _shading(donor), (CROP, CROP)), dtype=cv2.CV_8U)
    half = rng.normal(0, 1, (6, 1)) + rng.normal(0, 0.7, (6, 3))
    field = np.hstack([half, half[:, 1::-1]]).astype(np.float32)
    share = (cv2.resize(field, (CROP, CROP), interpolation=cv2.INTER_CUBIC) * 0.8 + 0.5).clip(0, 1)
    return cv2.blendLinear(relit, face, share, 1 - share)


def _crown(face: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take the forehead and hair from the donor, in the face's own colour."""
    skin = np.s_[30:40, 40:72]
    own, theirs = (np.array(cv2.mean(picture[skin])) + 12 for picture in (face, donor))
    share = ((rng.uniform(34, 42) - _GRID[..., 1]) / 12).clip(0, 1)
    return cv2.blendLinear(cv2.transform(donor, np.diag((own / theirs)[:3].clip(0.5, 2))), face, share, 1 - share)


def _reshape(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change a face's proportions with a smooth and nearly mirrored displacement."""
    cells = int(rng.integers(5, 11))
    field = rng.normal(0, rng.uniform(4, 12) / cells, (cells, cells, 2))
    field = (field + field[:, ::-1] * (-1, 1)) * 0.7 + field * 0.25
    shift = cv2.resize(field.astype(np.float32), (CROP, CROP), interpolation=cv2.INTER_CUBIC)
    shift -= shift[48:96, 36:76].mean((0, 1))
    return cv2.remap(face, _GRID + shift, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
