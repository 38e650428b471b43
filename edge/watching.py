"""Frames from feeds, through a tracker each: the loop behind `edge-run` and `Recognizer.watch`."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import fields, replace
from typing import Any, NamedTuple

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.rasters import Raster
from pyraface.edge.media.zones import Zone
from pyraface.edge.results import Event, Face
from pyraface.edge.sources import SourceError, SourceSpec
from pyraface.edge.sources.feeds import Feed, open_feeds
from pyraface.edge.tracking.lookout import Lookout
from pyraface.edge.tracking.tracker import Tracker

NewTracker = Callable[[Zone | None], Tracker]

log = logging.getLogger(__name__)


class Tracked(NamedTuple):
    camera: str
    picture: Raster
    faces: list[Face]


def follow(
    feeds: list[Feed], new_tracker: NewTracker, wanted: Callable[[], bool] = lambda: True
) -> Generator[Event | Tracked, None, None]:
    """Each frame, after its events, until every file has ended. `wanted` is asked at least twice a second."""
    trackers = {feed: new_tracker(feed.zone) for feed in feeds}
    lookouts = {feed: Lookout(feed, feed.substream, trackers[feed].min_face) for feed in feeds if feed.substream}
    ready, reported, with_faces = feeds[0].ready, set(), set()

    def at(feed: Feed, events: Iterable[Event]) -> list[Event]:
        return [replace(event, camera=feed.name) for event in events]

    try:
        for feed in feeds:
            feed.start()
        while trackers and wanted():
            with ready:
                ready.wait_for(lambda: any(feed.waiting or feed.ended for feed in trackers), 0.2)
            if all(feed.failure for feed in feeds):
                raise SourceError("; ".join(f"{feed.name}: {feed.failure}" for feed in feeds))
            for feed, tracker in list(trackers.items()):
                if feed.failure and feed not in reported:
                    reported.add(feed)
                    log.warning("%s: %s; going on with the others", feed.name, feed.failure)
                while feed.notices:
                    yield from at(feed, [*tracker.finish(), Event(feed.notices.popleft(), frame=max(tracker.frame, 0))])
                ended = feed.ended  # read first: its last frame is in place by then
                if frame := feed.take():
                    if faces := tracker.update(*frame):
                        with_faces.add(feed)
                    yield from at(feed, tracker.events)
                    yield Tracked(feed.name, frame.picture, faces)
                elif ended:
                    yield from at(feed, trackers.pop(feed).finish())
                    if feed not in with_faces and not feed.failure:
                        log.info("%s: no face was seen; if there was one, try --rotate or --min-face", feed.name)
                if feed in lookouts and (picture := lookouts[feed].watch(tracker.visited)):
                    yield Tracked(feed.name, picture, [])
        for feed, tracker in trackers.items():
            yield from at(feed, tracker.finish())
    finally:
        for feed in feeds:
            feed.close()


def events_of(source: "int | str | os.PathLike[str]", new_tracker: NewTracker, **options: Any) -> Iterator[Event]:
    """A number or a video device is a camera. The options are those of `SourceSpec`."""
    if unknown := sorted(options.keys() - {field.name for field in fields(SourceSpec)}):
        raise PyrafaceError(f"{unknown[0]} is no option of a source; those of recognition go to `Recognizer`")
    kind = "camera" if isinstance(source, int) or str(source).startswith("/dev/video") else "source"
    options[kind] = str(source) if isinstance(source, int) else os.fspath(source)
    with closing(follow(open_feeds([SourceSpec(**options)]), new_tracker)) as steps:
        yield from (step for step in steps if isinstance(step, Event))
