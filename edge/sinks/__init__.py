"""Where frames and events go. A new one is a file with a subclass of `Sink`, or of `SlowSink` if it may wait."""

import logging
import math
import queue
import threading
import time
from contextlib import suppress

from pyraface.edge.media.rasters import Raster
from pyraface.edge.results import Event, Face

BEHIND = "it has fallen behind"

log = logging.getLogger(__name__)


class Sink:
    """Called on the recognition thread, so it must return at once."""

    def event(self, event: Event) -> None:
        pass

    def frame(self, camera: str, picture: Raster, faces: list[Face]) -> None:
        pass

    def close(self) -> None:
        pass


class SlowSink(Sink):
    """Delivers events on a thread of its own. When the queue is full the oldest go; a fault is logged once."""

    def __init__(self, title: str, room: int, patience: float = 60, stale: float = math.inf) -> None:
        """In seconds: closing waits with `patience` for each next event to go, and one that is `stale` is dropped."""
        self.title, self._patience, self._stale, self._failing = title, patience, stale, False
        self._queue: queue.Queue[tuple[float, Event | None]] = queue.Queue(room)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def deliver(self, event: Event) -> None:
        raise NotImplementedError

    def tidy(self) -> None:
        """Called at the start, and then every hour."""

    def event(self, event: Event | None) -> None:
        if self._queue.full():
            with suppress(queue.Empty):
                self._queue.get_nowait()
                self._fail(BEHIND)
        self._queue.put_nowait((time.monotonic(), event))

    def close(self) -> None:
        self.event(None)
        waiting = math.inf
        while self._thread.is_alive() and waiting > (waiting := self._queue.qsize()):
            self._thread.join(self._patience)
        if self._thread.is_alive():
            log.warning("%s: it does not answer; events that are dropped: %d", self.title, waiting)

    def _work(self) -> None:
        tidy_at = time.monotonic()
        while True:
            try:
                if (wait := tidy_at - time.monotonic()) <= 0:
                    tidy_at = time.monotonic() + 3600
                    self.tidy()
                    continue
                queued, event = self._queue.get(timeout=wait)
                if event is None:
                    return
                if time.monotonic() - queued > self._stale:
                    raise TimeoutError(BEHIND)
                self.deliver(event)
                self._failing = self._failing and not self._queue.empty()
            except queue.Empty:
                continue
            except Exception as error:  # whatever goes wrong out there, recognition goes on
                self._fail(error)

    def _fail(self, cause: Exception | str) -> None:
        if not self._failing:
            log.warning("%s: %s; events are dropped until it works again", self.title, cause)
        self._failing = True
