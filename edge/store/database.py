"""The one place where SQLite is opened: transactions, plain errors, and following whichever file is at the path.

The journal is SQLite's default one. A write-ahead log would be replayed into a backup that is copied over the file.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import unless_full
from pyraface.edge.store.checks import DamageError, check_people
from pyraface.edge.store.migrations import APPLICATION, FORMAT, VISIT_LOG, migrate, pragma

PATIENCE = 30_000  # milliseconds to wait for another process
STAND_IN_CACHE = 64 * 1024  # kilobytes of a stand-in that stay in memory; the rest goes to a nameless scratch file
UNWRITABLE = ("full", "I/O", "readonly", "unable to open")


class BusyError(PyrafaceError):
    """Another thread or process has the file. Trying again will do."""


class OutdatedError(PyrafaceError):
    """The file needs migrating, which a caller who will not wait has no time for."""


class Database:
    """Any number of threads and processes may use one file. `":memory:"` keeps nothing.

    Where the file is missing, or is older and cannot be written, a private stand-in in today's format is read instead.
    """

    def __init__(self, path: str | Path, log: bool = False) -> None:
        """With `log`, it is a file for visits, which may be a visit log of 0.1.0."""
        self.on_disk, self._log = str(path) != ":memory:", log
        self.path = Path(path).absolute() if self.on_disk else Path(path)
        self._lock, self._closed = threading.RLock(), False
        self._db: sqlite3.Connection | None = None
        self._seen: tuple[int, ...] | None = None
        self._writes = 0
        self._waits: bool | None = None  # as the connection was last told
        self._obstacle: str | None = None  # why a stand-in is in use
        try:
            with self._held(create=True), self.reading() as db:
                check_people(db)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def reading(self, wait: bool = True) -> AbstractContextManager[sqlite3.Connection]:
        """One consistent view. Without `wait`, it raises `BusyError` or `OutdatedError` rather than take any time."""
        return self._transaction(False, wait)

    def writing(self, attached: Path | None = None) -> AbstractContextManager[sqlite3.Connection]:
        """All or nothing, also in an `attached` store, whose tables are under `other`."""
        return self._transaction(True, True, attached)

    def stamp(self) -> str:
        """It differs after any change, by any process. Asking waits for nothing."""
        return f"{self._writes} {self._signature()}"

    def scrub(self) -> None:
        """Deleted rows are zeros already. This clears any copy that rebalancing a page left, if there is room."""
        with self._held() as db, suppress(sqlite3.OperationalError):
            db.execute("VACUUM")

    @contextmanager
    def _transaction(self, write: bool, wait: bool, attached: Path | None = None) -> Iterator[sqlite3.Connection]:
        with self._held(wait, create=write) as db:
            if db.in_transaction:
                yield db
                return
            if write and self._obstacle:
                raise sqlite3.OperationalError(self._obstacle)
            if attached:
                db.execute("ATTACH ? AS other", (str(attached),))
            try:
                with db:
                    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield db
            finally:
                self._writes += write
                if attached:
                    db.execute("DETACH other")

    @contextmanager
    def _held(self, wait: bool = True, create: bool = False) -> Iterator[sqlite3.Connection]:
        if not self._lock.acquire(wait):
            raise BusyError(f"{self.path}: is in use")
        try:
            if self._closed:
                raise PyrafaceError("the gallery is closed; use the recognizer inside its `with` block")
            if self._db is None or not self._db.in_transaction:
                if self._db is None or self._seen != self._signature() or (create and self._obstacle):
                    self._disconnect()
                    self._db, self._waits = self._connect(wait, create), None
                if wait != self._waits:
                    self._db.execute(f"PRAGMA busy_timeout = {PATIENCE * wait}")
                    self._waits = wait
            yield self._db
        except (sqlite3.DatabaseError, TypeError, UnicodeDecodeError, IndexError) as error:  # or an ill-typed row
            raise self._explained(error) from error
        finally:
            self._lock.release()

    def _signature(self) -> tuple[int, ...] | None:
        """It changes when the file is written, replaced or moved. SQLite itself notices only its own writes."""
        if self.on_disk:
            with suppress(FileNotFoundError, NotADirectoryError):
                found = self.path.stat()
                return found.st_size, found.st_dev, found.st_ino, found.st_mtime_ns, found.st_ctime_ns
        return None

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
        self._db = None

    def _connect(self, wait: bool, create: bool) -> sqlite3.Connection:
        self._obstacle = None
        if not self.on_disk:
            return _stand_in(":memory:")
        if create:
            self._make_file()
        self._seen = self._signature()
        if self._seen is None or not (self._seen[0] or create):  # an empty file may be the start of a copy
            self._obstacle = "the disk is full, or the file is gone"
            return _stand_in(":memory:")
        db = _open(f"{self.path.as_uri()}?mode=rw", wait)
        try:
            if self._is_current(db, wait):
                return db
            try:
                migrate(db)
                return db
            except sqlite3.OperationalError as error:
                if not any(word in str(error) for word in UNWRITABLE):
                    raise
                self._obstacle, self._seen = str(error), self._signature()
            with closing(db):
                return _stand_in("", db)
        except BaseException:
            db.close()
            raise

    def _is_current(self, db: sqlite3.Connection, wait: bool) -> bool:
        """Whether it needs no migration. What is damaged, newer or not a store is refused before any write."""
        with db:
            db.execute("BEGIN")
            pages, kind, version = (pragma(db, name) for name in ("page_count", "application_id", "user_version"))
            size = (self._signature() or (0,))[0]
            if size < pages * pragma(db, "page_size") or size == 1:  # SQLite takes one byte for none
                raise DamageError("its end is missing")
            if pages and not (kind == APPLICATION and version > 0) and not (self._log and kind == VISIT_LOG):
                raise DamageError("it is another kind of database")
            if version > FORMAT:
                raise PyrafaceError(f"{self.path}: has format {version}, newer than {FORMAT}; upgrade Pyraface")
            if version < FORMAT and not wait:
                raise OutdatedError(f"{self.path}: has format {version}")
            if 0 < version < FORMAT:
                check_people(db)
        return version == FORMAT

    def _make_file(self) -> None:
        if os.path.isdir(self.path):
            raise PyrafaceError(f"{self.path}: is a folder; give {self._option} a file in it")
        try:
            with unless_full():
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                if not self.path.exists():
                    self.path.touch(0o600)
                elif self.path.is_file() and not self.path.stat().st_size:
                    self.path.chmod(0o600)
        except OSError as error:
            raise PyrafaceError(f"{self.path}: {error.strerror}; check its folder, or use {self._option}") from None

    @property
    def _option(self) -> str:
        return "--log" if self._log else "--gallery"

    def _explained(self, error: Exception) -> PyrafaceError:
        if isinstance(error, sqlite3.OperationalError):
            if "locked" in str(error):
                return BusyError(f"{self.path}: another program keeps it locked, and nothing was changed; try again")
            if any(word in str(error) for word in UNWRITABLE):
                remedy = "check the disk's free space and the file's permissions"
                return PyrafaceError(f"{self.path}: {error}, and nothing was changed; {remedy}")
        kind, remedy = "visit log" if self._log else "gallery", f"restore a backup, or choose another {self._option}"
        return PyrafaceError(f"{self.path}: truncated, altered or not a Pyraface {kind} ({error}); {remedy}")


def _open(address: str, wait: bool = True) -> sqlite3.Connection:
    db = sqlite3.connect(address, PATIENCE * wait / 1000, isolation_level=None, check_same_thread=False, uri=True)
    db.execute("PRAGMA foreign_keys = ON")
    db.execute("PRAGMA secure_delete = ON")
    return db


def _stand_in(address: str, original: sqlite3.Connection | None = None) -> sqlite3.Connection:
    db = _open(address)
    if original:
        db.execute(f"PRAGMA cache_size = -{STAND_IN_CACHE}")
        original.backup(db)
    migrate(db)
    return db
