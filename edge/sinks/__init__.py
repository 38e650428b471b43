"""Where frames and events go. A new one is a file with a subclass of `Sink`, or of `SlowSink` if it may wait."""

import logging
import queue
import threading
from contextlib import suppress

import numpy as np

from pyraface.edge.faces import Face
from pyraface.edge.visits import Event

log = logging.getLogger(__name__)


class Sink:
    """Called on the recognition thread, so it must return at once."""

    def event(self, event: Event) -> None:
        pass

    def frame(self, camera: str, picture: np.ndarray, faces: list[Face]) -> None:
        pass

    def close(self) -> None:
        pass


class SlowSink(Sink):
    """Delivers events on a thread of its own. When the queue is full the oldest go; a fault is logged once."""

    def __init__(self, title: str, room: int) -> None:
        self.title, self._failing = title, False
        self._queue: queue.Queue[Event | None] = queue.Queue(room)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def deliver(self, event: Event) -> None:
        raise NotImplementedError

    def tidy(self) -> None:
        """Called at the start, and after each idle hour."""

    def event(self, event: Event | None) -> None:
        if self._queue.full():
            with suppress(queue.Empty):
                self._queue.get_nowait()
        self._queue.put_nowait(event)

    def close(self) -> None:
        self.event(None)
        self._thread.join(2)

    def _work(self) -> None:
        patience = 0
        while True:
            try:
                try:
                    if (event := self._queue.get(timeout=patience)) is None:
                        return
                    self.deliver(event)
                except queue.Empty:
                    self.tidy()
                self._failing = False
            except Exception as error:  # whatever goes wrong out there, recognition goes on
                if not self._failing:
                    log.warning("%s: %s; events are dropped until it works again", self.title, error)
                self._failing = True
            patience = 3600
