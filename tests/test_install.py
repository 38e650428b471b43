"""What pip installs on each kind of machine."""

import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from pyraface.commands.settings import tomllib
from pyraface.edge.models.runtimes import open_runtime
from scripts.data import ROOT

RUNTIMES = {"ai-edge-litert", "tflite-runtime", "onnxruntime"}


@pytest.mark.parametrize(
    ("system", "machine", "runtime"),
    [
        ("linux", "x86_64", "ai-edge-litert"),
        ("linux", "aarch64", "ai-edge-litert"),
        ("linux", "armv7l", "tflite-runtime"),
        ("darwin", "arm64", "ai-edge-litert"),
        ("darwin", "x86_64", "onnxruntime"),
        ("win32", "AMD64", "ai-edge-litert"),
    ],
)
def test_each_machine_gets_the_one_runtime_that_has_wheels_for_it(system, machine, runtime):
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    there = {"sys_platform": system, "platform_machine": machine}
    assert {need.name for need in needs if not need.marker or need.marker.evaluate(there)} & RUNTIMES == {runtime}


def test_without_litert_the_default_is_onnx_runtime(monkeypatch):
    monkeypatch.setattr("pyraface.edge.models.runtimes.find_spec", lambda name: name == "onnxruntime" or None)
    assert open_runtime("auto", 1).name.startswith("ONNX")


def wheel(name, version, *needs):
    stem = f"{name.replace('-', '_')}-{version}"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {n}" for n in needs)]
    with zipfile.ZipFile(f"{stem}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", "\n".join(fields))
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")


@pytest.mark.parametrize(
    ("board", "expected"),
    [
        ("pass", "ai-edge-litert-2.0 kit-1 numpy-1.24.2 opencv-python-headless-4.11"),
        ("fit_venv.JETSON_RELEASE = Path()", "ai-edge-litert-2.0 kit-1 numpy-1.24.2"),
        (
            "fit_venv.platform.machine, fit_venv.struct = lambda: 'aarch64', Mock(calcsize=lambda _: 4)",
            "kit-1 numpy-1.24.2 opencv-python-headless-4.11 tflite-runtime-2.14",
        ),
    ],
    ids=["Pi", "Jetson", "32 bits on a 64-bit kernel"],
)
def test_a_fitted_venv_holds_the_systems_packages_in_any_later_install(board, expected):
    """The real pip resolves among made-up wheels that need what the real ones do."""
    wheel("kit", "1", "numpy", "opencv-python-headless>=4.5.4", "ai-edge-litert>=1.2")
    wheel("opencv-python-headless", "4.12", "numpy>=2"), wheel("opencv-python-headless", "4.11", "numpy")
    wheel("numpy", "2.3"), wheel("numpy", "1.24.2"), wheel("ai-edge-litert", "2.0"), wheel("tflite-runtime", "2.14")
    Path("numpy.py").write_text("__version__ = '1.24.2'")
    Path("cv2.py").write_text("__version__ = '4.5.4'")
    Path("pip").symlink_to(Path(find_spec("pip").origin).parent)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "my env"], check=True)

    def python(*words):
        environment = {"PYTHONPATH": str(ROOT / "scripts"), "HOME": "."}
        return subprocess.run(
            ["my env/bin/python", *words], env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    python("-c", f"import fit_venv\nfrom pathlib import Path\nfrom unittest.mock import Mock\n{board}\nfit_venv.main()")
    plan = python("-m", "pip", "install", "--dry-run", "--no-index", "--find-links", ".", "kit")
    assert plan.splitlines()[-1] == f"Would install {expected}"
