"""SHA-256, without the 4 MB of memory that `hashlib` takes to load OpenSSL."""

from importlib import import_module
from importlib.util import find_spec

LARGE = 2**22  # bytes, from which OpenSSL's speed is worth its memory
_LEAN = next(filter(find_spec, ("_sha2", "_sha256", "hashlib")))  # CPython's own, by either name, if it was built


def sha256(content: bytes) -> bytes:
    return import_module(_LEAN if len(content) < LARGE else "hashlib").sha256(content).digest()
