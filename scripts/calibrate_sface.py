"""Measure the threshold table that `pyraface export --embedder sface` ships with."""

import argparse
import json

import numpy as np

from pyraface.export.pack import SFACE_TABLE, calibrate_foreign, foreign_embedder
from scripts.data import fairface_half


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default="sface", help="SFace's int8bq file (default: download it)")
    bundle = foreign_embedder(parser.parse_args().file, None, None, closed_set=True)
    crops, _ = fairface_half(report=False)
    calibrate_foreign(bundle, crops, np.arange(len(crops)))
    cohort, centre = bundle.array("cohort"), bundle.array("centre")
    assert cohort is not None and centre is not None
    table = json.dumps(bundle.manifest.thresholds)
    np.savez_compressed(SFACE_TABLE, thresholds=table, centre=centre, cohort=cohort.astype(np.int8))


if __name__ == "__main__":
    main()
