"""The one place where an error becomes a message."""

import argparse
import logging
import os
import sys
from collections.abc import Callable

from pyraface.edge.errors import PyrafaceError

EXTRAS = {
    "train": ("torch", "safetensors", "tqdm", "matplotlib", "onnxscript", "skimage"),
    "pack": ("onnx", "pooch"),
    "distil": ("openvino",),
    "web": ("aiohttp", "prometheus_client"),
    "mqtt": ("paho",),
    "gpio": ("gpiozero",),
}


class UsageError(Exception):
    """The words given to a command do not parse."""

    def __init__(self, command: str, problem: str) -> None:
        super().__init__(f"{command}: {problem}; see `{command} --help`")
        self.problem = problem


def guarded(program: str, parse: Callable[[], argparse.Namespace]) -> int:
    log = logging.getLogger("pyraface")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = argparse.Namespace()
    try:
        arguments = parse()
        if not getattr(arguments, "heavy", False):  # idle BLAS threads only spin
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return arguments.run(arguments) or 0
    except UsageError as error:
        print(error, file=sys.stderr)
        return 2
    except PyrafaceError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        extra = next((extra for extra, modules in EXTRAS.items() if missing in modules), None)
        if extra == "pack" and not getattr(arguments, "embedder", None) and not getattr(arguments, "detector", None):
            extra = "train"  # which holds it, and is needed next
        remedy = f'pip install ".[{extra}]"' if extra else "pip install ."
        message = f"this needs {missing}, which is not installed; run `{remedy}` in the checkout"
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # as if SIGPIPE had ended it
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        message = f"{place}{error.strerror or error}; check the path, its permissions and the disk's free space"
    except MemoryError:
        message = "out of memory; use smaller pictures, or fewer at once"
    print(f"{program}: {message}", file=sys.stderr)
    return 1
