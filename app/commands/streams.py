"""Standard output and error for a process that must go on, and stop when told, whatever their readers do."""

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from pyraface.edge.errors import PyrafaceError

BACKLOG = 50_000  # lines that wait for a reader who has paused; beyond that the oldest go
WAIT = 0.2  # seconds for which a write is awaited, before its reader counts as paused
GRACE = 2.0  # seconds that a paused reader is given, once the process has been told to stop

log = logging.getLogger("pyraface")


class Outlet:
    """A text stream whose `flush` does not wait for a full pipe, since a thread of its own does the writing."""

    def __init__(self, stream: TextIO, on_failure: Callable[[], None] = lambda: None) -> None:
        self.stream, self._on_failure = stream, on_failure
        self.failure: OSError | None = None
        self.dropped = 0
        self._unflushed = ""
        self._lines: deque[str] = deque()
        self._writer: threading.Thread | None = None  # while there is anything to write
        self._lock = threading.Lock()

    def write(self, text: str) -> None:
        self._unflushed += text

    def flush(self) -> None:
        with self._lock:
            if len(self._lines) >= BACKLOG:
                self._lines.popleft()
                self.dropped += 1
            self._lines.append(self._unflushed)
            self._unflushed = ""
            if self._writer:
                return
            self._writer = threading.Thread(target=self._write_all, daemon=True)
            self._writer.start()
        self.drained()

    def drained(self) -> bool:
        """Whether all is written, after a short wait."""
        if writer := self._writer:
            writer.join(WAIT)
        return self._writer is None

    def _write_all(self) -> None:
        while True:
            with self._lock:
                if not self._lines:
                    self._writer = None
                    return
                line = self._lines.popleft()
            try:
                self.stream.write(line)
                self.stream.flush()
            except OSError as error:
                self.failure = error
                with open(os.devnull, "w") as nowhere:  # or Python would try again as it exits
                    os.dup2(nowhere.fileno(), self.stream.fileno())
                self._on_failure()


@contextmanager
def never_blocking(stop: threading.Event) -> Iterator[None]:
    """Send `print` and the log through outlets. Leaving waits for their readers, but only until `stop` is set."""
    if sys.stdout is None:
        raise PyrafaceError("standard output is closed; to discard the events, send it to /dev/null")
    events: Any = Outlet(sys.stdout, stop.set)
    handlers = [handler for handler in log.handlers if type(handler) is logging.StreamHandler and handler.stream]
    notes: list[Any] = [Outlet(handler.stream) for handler in handlers]
    for handler, outlet in zip(handlers, notes):
        handler.setStream(outlet)
    status = 1
    try:
        with redirect_stdout(events):
            yield
        status = 0
    finally:
        if events.dropped:
            log.warning("%d events were dropped, as nothing was reading standard output", events.dropped)
        grace = GRACE
        while not all(outlet.drained() for outlet in (events, *notes)):
            if stop.is_set() and (grace := grace - WAIT) < 0:  # Python's own exit would wait for the stream too
                os._exit(status)
        for handler, outlet in zip(handlers, notes):
            handler.stream = outlet.stream
    if events.failure:
        remedy = "keep its reader running, or send it to /dev/null"
        raise PyrafaceError(f"events cannot be written to standard output ({events.failure.strerror}); {remedy}")
