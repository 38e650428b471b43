"""Checksums, and the checks that tell a damaged file from a whole one."""

import hashlib
import sqlite3
import zlib

CHECKED_WHOLE = 2500  # samples. More are checked piece by piece as they are read, to start quickly


class DamageError(sqlite3.DatabaseError):
    """Says what is wrong with the file. `Database` adds its name and the remedy."""


def digest(png: bytes) -> bytes:
    return hashlib.sha256(png).digest()[:16]


def name_crc(name: str) -> int:
    return zlib.crc32(bytes(name, "utf-8"))


def checked_name(name: str, crc: int) -> str:
    if crc != name_crc(name):
        raise DamageError("a name does not match its checksum")
    return name


def checked_vector(blob: bytes, crc: int) -> bytes:
    if crc != zlib.crc32(blob):
        raise DamageError("a vector does not match its checksum")
    return blob


def checked_crop(png: bytes, expected: bytes) -> bytes:
    if digest(png) != expected:
        raise DamageError("a crop does not match its checksum")
    return png


def check_people(db: sqlite3.Connection) -> None:
    """Visits are left out, so that a long history does not slow every start."""
    if db.execute("SELECT 1 FROM samples LIMIT 1 OFFSET ?", (CHECKED_WHOLE,)).fetchall():
        return
    for table in ("people", "samples", "vectors"):
        if db.execute(f"PRAGMA integrity_check({table})").fetchall() != [("ok",)]:
            raise DamageError("it fails SQLite's integrity check")
    for row in db.execute("SELECT name, crc FROM people"):
        checked_name(*row)
    for row in db.execute("SELECT vector, crc FROM vectors"):
        checked_vector(*row)
    for row in db.execute("SELECT crop, digest FROM samples"):
        checked_crop(*row)
