"""Where frames and events go. A new one is a file with a subclass of `Sink`, or of `SlowSink` if it may wait."""

import logging
import queue
import threading
import time
from contextlib import suppress

from pyraface.edge.media.rasters import Raster
from pyraface.edge.results import Event, Face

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

    def __init__(self, title: str, room: int, patience: float = 60) -> None:
        """`patience` is how many seconds closing waits for the queue to empty."""
        self.title, self._patience, self._failing = title, patience, False
        self._queue: queue.Queue[Event | None] = queue.Queue(room)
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
        self._queue.put_nowait(event)

    def close(self) -> None:
        self.event(None)
        self._thread.join(self._patience)

    def _work(self) -> None:
        tidy_at = time.monotonic()
        while True:
            try:
                if (wait := tidy_at - time.monotonic()) <= 0:
                    tidy_at = time.monotonic() + 3600
                    self.tidy()
                elif (event := self._queue.get(timeout=wait)) is None:
                    return
                else:
                    self.deliver(event)
                    self._failing = False
            except queue.Empty:
                continue
            except Exception as error:  # whatever goes wrong out there, recognition goes on
                if not self._failing:
                    log.warning("%s: %s; events are dropped until it works again", self.title, error)
                self._failing = True
