"""A pin that goes high for a while when a chosen person is recognised, and is no picture."""

import os
import threading
import warnings

from gpiozero import DigitalOutputDevice

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.names import name_key
from pyraface.edge.results import Event
from pyraface.edge.sinks import Sink


class Gpio(Sink):
    def __init__(self, pin: int, people: list[str], seconds: float, liveness: bool = True) -> None:
        """Without `liveness` no face is ever shown to be live, and a name is enough."""
        self.people, self.seconds, self.liveness = set(map(name_key, people)), seconds, liveness
        self._timer = threading.Timer(0, lambda: None)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # one for each pin library that gpiozero tries and lacks
                self.device = DigitalOutputDevice(pin, initial_value=False)
        except Exception as error:  # each pin library has errors of its own, which gpiozero passes on
            remedy = "use a free BCM number, as a user in the gpio group"
            if not os.access(".", os.W_OK):
                remedy = "lgpio needs a working folder that it can write in, as a new `pyraface service` unit has"
            raise PyrafaceError(f"GPIO {pin}: {error}; {remedy}") from None

    def event(self, event: Event) -> None:
        arrived = event.kind in ("recognized", "live") and (event.live or not self.liveness)
        if arrived and event.name and name_key(event.name) in self.people:
            self._timer.cancel()
            self.device.on()
            self._timer = threading.Timer(self.seconds, self.device.off)
            self._timer.start()

    def close(self) -> None:
        self._timer.cancel()
        self.device.off()
        self.device.close()
