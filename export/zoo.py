"""Ready-made models that can be asked for by name. They are downloaded only then, and checked against a pinned sum."""

import os
from pathlib import Path

import pooch

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import data_folder

ZOO = {
    "sface": (
        "opencv/face_recognition_sface",
        "face_recognition_sface_2021dec_int8bq.onnx",
        "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    ),
    "yunet": (
        "opencv/face_detection_yunet",
        "face_detection_yunet_2023mar.onnx",
        "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    ),
}


def obtain(given: str, name: str) -> bytes:
    """The content of the file `given`, or of the model `name` if that is what was given."""
    repository, file, checksum = ZOO[name]
    if given.lower() not in (name, repository):
        if not Path(given).is_file():
            raise PyrafaceError(f"{given}: no such file; give an ONNX file, or the name {name}")
        return Path(given).read_bytes()
    url = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/{repository}/resolve/main/{file}"
    try:
        return Path(pooch.retrieve(url, f"sha256:{checksum}", file, data_folder() / "models")).read_bytes()
    except OSError as error:
        raise PyrafaceError(f"cannot download {url} ({error}); fetch it another way and give the file") from None
    except ValueError:
        raise PyrafaceError(f"{url} does not match its pinned checksum; try again, or give a file") from None
