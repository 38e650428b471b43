"""Rebuild the built-in model: train the detector, distil the PCNN, export through the gate, and install the result.

Each training resumes after a kill, and is skipped once its run is finished.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pyraface.commands.main import pyraface
from pyraface.edge.files import BUILTIN_MODEL
from pyraface.edge.models.bundle import Bundle
from pyraface.export.from_run import ExportOptions, export_run
from pyraface.export.gate import table
from pyraface.export.strangers import calibrate_bundle
from pyraface.train.layers import in_batches
from pyraface.train.pcnn import PCNN
from pyraface.train.runs import DESCRIPTION, PRETRAINED, Run
from scripts.data import DATA, REID, ROOT, YUNET, fairface_half

SCENES = [DATA / f"scenes-{name}.zip" for name in ("wider", "fairface", "people", "empty")]
FACES = [DATA / f"fairface-aligned-train-{part}.zip" for part in (1, 2)]
RECIPES = {
    "detector": [*SCENES, "--teacher", YUNET],
    "distil": [*FACES, "--teacher", REID, "--input-style", "reid-0095", "--hint", "3=add_538", "--hint", "4=add_666"],
}


def install(embedder: Run, detector: Path) -> None:
    strangers, _ = fairface_half(report=False)
    options = ExportOptions(int8=True, closed_set=True, detector=str(detector))
    draft = detector.parent / "draft.pyraface"
    print(table(export_run(embedder, draft, options)))
    bundle = Bundle.open(draft)
    calibrate_bundle(bundle, strangers, np.arange(len(strangers)))
    bundle.save(BUILTIN_MODEL)

    # `train pcnn` recalibrates on the same strangers, from their features before the layers that it trains.
    assert isinstance(embedder.model, PCNN)
    pixels = torch.from_numpy(np.stack([embedder.preprocess(crop) for crop in strangers]))
    features = in_batches(embedder.model.features, pixels)
    scales = np.abs(features).max(0) / 127 + np.float32(1e-9)
    arrays = {"features": (features / scales).round().astype(np.int8), "feature_scales": scales}
    replace(embedder, arrays=arrays).save(PRETRAINED / "pcnn", half=True)
    for file in (BUILTIN_MODEL, *PRETRAINED.glob("*/*")):
        file.chmod(0o644)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=ROOT / "runs" / "builtin")
    runs = parser.parse_args().runs
    for name, recipe in RECIPES.items():
        finished = (runs / name / DESCRIPTION).exists()
        if not finished and (status := pyraface(["train", name, *map(str, recipe), "--out", str(runs / name)])):
            raise SystemExit(status)
    install(Run.load(runs / "distil"), runs / "detector")


if __name__ == "__main__":
    main()
