"""Rebuild the built-in model: train the detector and the liveness network, distil the embedder, export and install.

Each training resumes after a kill, and is skipped once its run is finished.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from pyraface.commands.main import pyraface
from pyraface.edge.files import BUILTIN_MODEL
from pyraface.edge.identity.bundled import add_calibration
from pyraface.edge.identity.world import SIDE, WORLD
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vision.model import Model
from pyraface.export.from_run import ExportOptions, export_run
from pyraface.export.gate import table
from pyraface.train.builtin import load_faces
from pyraface.train.gated import GatedPyramid
from pyraface.train.layers import in_batches
from pyraface.train.morph import Morpher
from pyraface.train.runs import DESCRIPTION, PRETRAINED, Run
from scripts import calibrate
from scripts.data import DATA, REID, ROOT, YUNET
from scripts.strangers import cohort_crops

SCENES = [DATA / f"scenes-{name}.zip" for name in ("wider", "fairface", "people", "empty")]
FACES = [DATA / f"fairface-aligned-train-{part}.zip" for part in (1, 2)]
FACTORS, SLOW_AND_BEST = 160, ("99.999th percentile",)
RECIPES = {
    "detector": [*SCENES, "--teacher", YUNET],
    "liveness": SCENES,
    "distil": [*FACES, "--teacher", REID, "--input-style", "reid-0095"],
}


def fit_world(faces: np.ndarray) -> None:
    """The main factors of the sharper faces' grey pixels."""
    morpher = Morpher(faces)
    chosen = [faces[index] for index in morpher.sharpest if not morpher.padded[index]]
    grey = [cv2.resize(cv2.cvtColor(f, cv2.COLOR_BGR2GRAY), (SIDE, SIDE), interpolation=cv2.INTER_AREA) for f in chosen]
    pixels = np.concatenate([grey, np.flip(grey, 2)]).reshape(-1, SIDE**2).astype(np.float32)
    _, spreads, axes = torch.pca_lowrank(torch.from_numpy(pixels), FACTORS, niter=4)
    factors = (axes * spreads).T.numpy() / len(pixels) ** 0.5
    scales = np.abs(factors).max(1) / 127
    np.savez_compressed(
        WORLD, centre=pixels.mean(0), factors=(factors.T / scales).T.round().astype(np.int8), scales=scales
    )


def install(embedder: Run, detector: Path | None, liveness: Path, draft: Path) -> None:
    """Without a `detector`, the built-in one is kept."""
    embedder.model.half().float()  # as it is shipped for `train pcnn`
    options = ExportOptions(
        int8=True,
        closed_set=True,
        detector=str(detector) if detector else None,
        liveness=liveness,
        methods=SLOW_AND_BEST,
    )
    print(table(export_run(embedder, draft, options)))
    bundle = Bundle.open(draft)
    calibration = calibrate.fit(Model(bundle))
    add_calibration(bundle, calibration)
    bundle.manifest.closed_set = False
    bundle.save(BUILTIN_MODEL)

    # `train pcnn` recalibrates on the same cohort, from its features before the layer that it trains.
    assert isinstance(embedder.model, GatedPyramid)
    crops = cohort_crops()
    features = in_batches(embedder.model.features, torch.from_numpy(np.stack(list(map(embedder.preprocess, crops)))))
    scales = np.abs(features).max(0) / 127 + np.float32(1e-9)
    arrays = {"features": (features / scales).round().astype(np.int8), "feature_scales": scales}
    arrays["qualities"] = np.linalg.norm(Model(bundle).embed_all(crops), axis=1)
    replace(embedder, arrays=arrays, calibration=calibration.to_json()).save(PRETRAINED / "pcnn", half=True)
    for file in (BUILTIN_MODEL, WORLD, *PRETRAINED.glob("*/*")):
        file.chmod(0o644)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=ROOT / "runs" / "builtin")
    runs = parser.parse_args().runs
    for name, recipe in RECIPES.items():
        finished = (runs / name / DESCRIPTION).exists()
        if not finished and (status := pyraface(["train", name, *map(str, recipe), "--out", str(runs / name)])):
            raise SystemExit(status)
    fit_world(load_faces(FACES))
    install(Run.load(runs / "distil"), runs / "detector", runs / "liveness", runs / "draft.pyraface")


if __name__ == "__main__":
    main()
