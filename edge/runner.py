"""The loop of `edge-run`: frames from the feeds, through a tracker each, to the sinks."""

import logging
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from pyraface.edge.recognizer import Recognizer
from pyraface.edge.results import Event
from pyraface.edge.sinks import Sink
from pyraface.edge.sources import SourceError
from pyraface.edge.sources.feeds import Feed

log = logging.getLogger(__name__)


def run(
    recognizer: Recognizer,
    feeds: list[Feed],
    sinks: list[Sink],
    stop: threading.Event,
    alive: Callable[[], None] = lambda: None,
) -> None:
    """Run until `stop` is set or every file has ended. `alive` is called at least twice a second."""
    trackers = {feed: recognizer.new_tracker() for feed in feeds}
    ready, reported, with_faces = feeds[0].ready, set(), set()

    def publish(feed: Feed, events: Iterable[Event]) -> None:
        for event in events:
            for sink in sinks:
                sink.event(replace(event, camera=feed.name))

    try:
        for feed in feeds:
            feed.start()
        while trackers and not stop.is_set():
            alive()
            with ready:
                ready.wait_for(lambda: any(feed.waiting or feed.ended for feed in trackers), 0.2)
            if all(feed.failure for feed in feeds):
                raise SourceError("; ".join(f"{feed.name}: {feed.failure}" for feed in feeds))
            for feed, tracker in list(trackers.items()):
                if feed.failure and feed not in reported:
                    reported.add(feed)
                    log.warning("%s: %s; going on with the others", feed.name, feed.failure)
                while feed.notices:
                    publish(feed, [*tracker.finish(), Event(feed.notices.popleft(), frame=max(tracker.frame, 0))])
                ended = feed.ended  # read first: its last frame is in place by then
                if frame := feed.take():
                    if faces := tracker.update(*frame):
                        with_faces.add(feed)
                    publish(feed, tracker.events)
                    for sink in sinks:
                        sink.frame(feed.name, frame.picture, faces)
                elif ended:
                    publish(feed, trackers.pop(feed).finish())
                    if feed not in with_faces and not feed.failure:
                        log.info("%s: no face was seen; if there was one, try --rotate or --min-face", feed.name)
        for feed, tracker in trackers.items():
            publish(feed, tracker.finish())
    finally:
        for feed in feeds:
            feed.close()
