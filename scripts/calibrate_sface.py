"""Fit the calibration that `pyraface export --embedder sface` ships with."""

import json

import numpy as np

from pyraface.edge.identity.bundled import add_calibration
from pyraface.export.pack import SFACE_TABLE
from scripts.calibrate import fit
from scripts.references import reference
from scripts.strangers import fairface_half


def main() -> None:
    model = reference("sface")
    model.bundle.manifest.embedder += "-anew"  # so that no vectors of an earlier centre are taken from the cache
    model.centre = np.mean([model.embedder(model.preprocess(crop)).ravel() for crop in fairface_half(False)[0]], 0)
    add_calibration(model.bundle, fit(model))
    cohort, fields = model.bundle.array("cohort"), json.dumps(model.bundle.manifest.calibration)
    assert cohort is not None
    np.savez_compressed(SFACE_TABLE, calibration=fields, centre=model.centre, cohort=cohort.astype(np.int8))


if __name__ == "__main__":
    main()
