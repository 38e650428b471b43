import logging
import os
import shutil
from functools import cache

import pytest
from hypothesis import settings

from pyraface import Recognizer
from scripts.data import DATA, clips
from tests.helpers import ANN, BEA, portrait, pyraface, scene, write_video

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def _never_the_users_own_folder(tmp_path_factory):
    os.environ["PYRAFACE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PYRAFACE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    logging.getLogger("pyraface").handlers.clear()  # of a command that an earlier test ran
    return tmp_path / "home"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the face data sets; set PYRAFACE_DATA to the folder that holds data/ and models/")
    return DATA


@pytest.fixture(scope="session")
def frames(data):
    return clips()


@pytest.fixture(scope="session")
def program():
    def find(name):
        return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or pytest.skip(f"needs {name} on the PATH")

    return find


@pytest.fixture
def recognizer():
    """The default gallery, with Ann enrolled. Her scenes are made of a portrait, so liveness is off."""
    with Recognizer(liveness=False) as opened:
        opened.enroll("Ann", portrait(ANN))
        yield opened


@pytest.fixture(scope="session")
def visit_video(tmp_path_factory):
    """Ann and a stranger for two seconds."""
    path = tmp_path_factory.mktemp("video") / "visit.mp4"
    write_video(path, (scene((ANN, 170 + n, 220), (BEA, 470, 240 - n // 2)) for n in range(60)))
    return path


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory):
    """Train on the Olivetti mosaic through the command line, once for each set of options."""

    @cache
    def train(network, *options):
        folder = tmp_path_factory.mktemp("run")
        assert pyraface("train", network, data / "olivettifaces.gif", "--out", folder, *options).status == 0
        return folder

    return train
