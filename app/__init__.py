"""Face recognition for small devices. Start with `Recognizer`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyraface.edge.errors import PyrafaceError, UnusableFaceError
    from pyraface.edge.identity.verification import Verification
    from pyraface.edge.media.drawing import draw
    from pyraface.edge.media.pictures import read_picture
    from pyraface.edge.recognizer import Recognizer
    from pyraface.edge.results import Event, Face

__version__ = "0.1.0"
__all__ = ["Event", "Face", "PyrafaceError", "Recognizer", "UnusableFaceError", "Verification", "draw", "read_picture"]

_HOMES = {
    "Event": "results",
    "Face": "results",
    "PyrafaceError": "errors",
    "Recognizer": "recognizer",
    "UnusableFaceError": "errors",
    "Verification": "identity.verification",
    "draw": "media.drawing",
    "read_picture": "media.pictures",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` does not wait for OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module 'pyraface' has no attribute {name!r}")
    return getattr(import_module(f"pyraface.edge.{_HOMES[name]}"), name)
