"""Runs and bundles that the first release's own code wrote."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pyraface import Recognizer
from pyraface.edge.media.albums import list_items
from pyraface.train.data import TEST, load_dataset
from scripts.data import ROOT
from tests.helpers import ANN, BEA, QUICK, execute, portrait, pyraface, scene

RELEASE = "c7add74"


@pytest.fixture(scope="module")
def released(tmp_path_factory, program):
    """That release's package, as it is laid out when installed."""
    folder = tmp_path_factory.mktemp("released")
    if subprocess.run([program("git"), "-C", ROOT, "archive", "-o", folder / "old.tar", RELEASE]).returncode:
        pytest.skip("needs the project's history")
    subprocess.run(["tar", "-xf", "old.tar"], cwd=folder, check=True)
    (folder / "app").rename(folder / "pyraface")
    for part in ("edge", "train", "export"):
        shutil.move(folder / part, folder / "pyraface")
    return folder / "pyraface"


def test_its_built_in_bundle_still_names_members_and_no_stranger(released):
    with Recognizer(released / "edge" / "builtin.pyraface") as recognizer:
        recognizer.enroll("Ann", portrait(ANN))
        assert [recognizer.identify(scene((who, 320, 240)))[0].name for who in (ANN, BEA)] == ["Ann", None]
    with Recognizer() as today:  # the gallery's crops are embedded again
        assert today.identify(scene((ANN, 320, 240)))[0].name == "Ann"


def test_its_lenet_keeps_its_people_and_no_longer_names_outsiders(released, data):
    """As it was written, the bundle named a sixth of LFW."""
    old = {"env": os.environ | {"PYTHONPATH": str(released.parent)}}
    mosaic = data / "olivettifaces.gif"
    assert execute("python", "-m", "pyraface", "train", "lenet", mosaic, "--out", "run", *QUICK, **old).status == 0
    assert execute("python", "-m", "pyraface", "export", "run", "--out", "old.pyraface", **old).status == 0
    assert '"format": 1' in Path("run/run.json").read_text()
    assert pyraface("export", "run", "--int8", "--out", "new.pyraface").status == 0
    olivetti, outsiders = load_dataset(mosaic), [item.picture() for item in list_items(data / "lfw.zip")[::25]]
    for bundle in ("old.pyraface", "new.pyraface"):
        with Recognizer(bundle, ":memory:") as recognizer:
            assert recognizer.people() == dict.fromkeys(olivetti.names, 8)
            named = [(recognizer.identify(crop)[0].name, olivetti.names[n]) for crop, n in zip(*olivetti.part(TEST))]
            assert all(name in (None, truth) for name, truth in named) and sum(bool(name) for name, _ in named) > 3
            assert not any(face.name for photo in outsiders for face in recognizer.identify(photo))
