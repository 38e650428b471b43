"""Events on standard output."""

import json

from pyraface.edge.results import Event
from pyraface.edge.sinks import Sink


class Console(Sink):
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json

    def event(self, event: Event) -> None:
        print(json.dumps(event.to_json()) if self.as_json else _sentence(event), flush=True)


def _sentence(event: Event) -> str:
    picture = f"picture of {event.resembles or 'an unknown person'}"
    life = "live" if event.live else "not shown to be live"
    what = {
        "recognized": f"{event.name} recognized (score {event.score:.2f}, {life})",
        "unknown": "unknown person",
        "spoof": f"{picture} refused",
        "live": f"{event.name} is live",
        "left": f"{event.name or (picture if event.live is False else 'unknown person')} left",
    }.get(event.kind, event.kind.replace("_", " "))
    return f"{event.time.astimezone():%H:%M:%S}  {event.camera}: {what}"
