"""`edge-run`: what the feeds show, handed to the sinks."""

import threading
from collections.abc import Callable
from contextlib import closing

from pyraface.edge.recognizer import Recognizer
from pyraface.edge.results import Event
from pyraface.edge.sinks import Sink
from pyraface.edge.sources.feeds import Feed
from pyraface.edge.watching import follow


def run(
    recognizer: Recognizer,
    feeds: list[Feed],
    sinks: list[Sink],
    stop: threading.Event,
    alive: Callable[[], None] = lambda: None,
) -> None:
    """Run until `stop` is set or every file has ended. `alive` is called at least twice a second."""

    def wanted() -> bool:
        alive()
        return not stop.is_set()

    with closing(follow(feeds, recognizer.new_tracker, wanted)) as steps:
        for step in steps:
            for sink in sinks:
                if isinstance(step, Event):
                    sink.event(step)
                else:
                    sink.frame(*step)
