"""Fit a new `--system-site-packages` venv to a Pi or a Jetson, so that no later `pip install` in it breaks the camera.

usage: python scripts/fit_venv.py        (with the venv's Python, before installing anything)
"""

import platform
import struct
import subprocess
import sys
import sysconfig
from importlib import import_module
from pathlib import Path

JETSON_RELEASE = Path("/etc/nv_tegra_release")


def stand_in(name: str, version: str, needs: str | None = None) -> None:
    """Tell pip that a package is installed, where something else does its work. `pip uninstall` takes it back."""
    folder = Path(sysconfig.get_path("purelib"), f"{name.replace('-', '_')}-{version}.dist-info")
    folder.mkdir(exist_ok=True)
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        *[f"Requires-Dist: {needs}"] * bool(needs),
    ]
    (folder / "METADATA").write_text("\n".join(fields) + "\n")
    (folder / "RECORD").write_text(f"{folder.name}/METADATA,,\n{folder.name}/RECORD,,\n")


def system_version(module: str, package: str) -> str:
    try:
        return import_module(module).__version__.partition("-")[0]
    except ImportError:
        sys.exit(f"{module} does not load; run `sudo apt install {package}`, and use --system-site-packages")


def main() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit("activate the venv first")
    if JETSON_RELEASE.exists():  # pip's OpenCV would hide JetPack's, which has GStreamer and is built for numpy 1
        stand_in("opencv-python-headless", version := system_version("cv2", "nvidia-opencv"))
        pins = ["numpy<2", f"opencv-python-headless=={version}"]
    else:  # picamera2's compiled parts are built for exactly this one
        pins = [f"numpy=={system_version('numpy', 'python3-numpy')}"]
    if platform.machine() == "aarch64" and struct.calcsize("P") == 4:  # pip goes by the kernel, which has 64 bits
        stand_in("ai-edge-litert", "1.2", needs="tflite-runtime>=2.13")
    file = Path(sys.prefix, "pins.txt")
    file.write_text("\n".join(pins) + "\n")
    setting = ["config", "--quiet", "--site", "set", "install.constraint", file.as_uri()]
    subprocess.run([sys.executable, "-m", "pip", *setting], check=True)
    print(f"pip now holds {', '.join(pins)} in this venv; see {file}")


if __name__ == "__main__":
    main()
