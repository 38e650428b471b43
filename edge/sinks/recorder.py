"""Visits into a store, strangers' thumbnails into a folder, and both out again when they are old."""

import logging
import math
import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import STRANGER_FILES, unless_full, write_whole
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.results import VERDICTS, Event
from pyraface.edge.sinks import SlowSink
from pyraface.edge.store.database import BusyError
from pyraface.edge.store.gallery import Sample
from pyraface.edge.store.roster import Roster
from pyraface.edge.store.visits import Visits

log = logging.getLogger(__name__)


class Recorder(SlowSink):
    def __init__(
        self,
        roster: Roster,
        visits: Visits,
        days: float | None = None,
        *,
        rows: bool = True,
        thumbnails: bool = False,
        strangers: Path | None = None,
        inherited: Path | None = None,
    ) -> None:
        """Without `days`, the store's own period holds. The visits of an `inherited` log are moved in first."""
        self.roster, self.visits, self.rows, self.thumbnails = roster, visits, rows, thumbnails
        self.strangers, self._days, self._inherited = strangers and strangers.resolve(), days, inherited
        self._samples: WeakKeyDictionary[Event, Sample] = WeakKeyDictionary()
        self._closing = self._given_up = False
        if strangers:
            with unless_full():
                strangers.mkdir(0o700, parents=True, exist_ok=True)
        super().__init__("cannot record visits", 10_000)

    def event(self, event: Event | None) -> None:
        if event and event.subject and (sample := self.roster.sample_of(event.subject)):
            self._samples[event] = sample
        super().event(event)

    def close(self) -> None:
        self._closing = True
        super().close()

    def deliver(self, event: Event) -> None:
        if self.strangers and event.kind == "unknown" and event.crop is not None:
            visit = zlib.crc32(f"{event.camera} {event.track}".encode())
            file = self.strangers / STRANGER_FILES.replace("*", f"{event.time.astimezone():%Y%m%d-%H%M%S}-{visit:08x}")
            write_whole(file, encode_picture(event.crop))
            self._patiently(self.visits.track_files, {file: time.time()})
        if self.rows and event.kind in (*VERDICTS, "live", "left"):
            self._patiently(self._record, event)

    def tidy(self) -> None:
        self._patiently(self._tidy)

    def _record(self, event: Event) -> None:
        """While the event waited, its person may have been renamed, merged or removed. Their sample shows which."""
        with self.visits.database.writing():
            sample = self._samples.get(event)
            if owner := sample and self.roster.gallery.owner(sample):
                event = replace(event, name=event.name and owner, resembles=event.resembles and owner)
            elif event.subject and not self.roster.knows(event.subject):
                if event.kind in VERDICTS:
                    return
                event = replace(event, resembles=None)
            if event.kind in VERDICTS:
                self.visits.begin(event, self.thumbnails)
            else:
                self.visits.update(event)

    def _tidy(self) -> None:
        if self._days is not None:
            self.visits.keep_for(self._days)
        self._days = None  # so that a later choice, by another process, stands
        if self.strangers:
            self.visits.track_files({file: file.stat().st_mtime for file in self.strangers.glob(STRANGER_FILES)})
        if self._inherited and self._inherited.is_file():
            try:
                self.visits.absorb(self._inherited)
            except PyrafaceError as error:  # its visits stay where they are, and are still listed
                log.warning("%s", error)
        if self.visits.period() == math.inf:
            notice = "%s: holds visits that outlived the default period, so all are kept until you give --keep-days"
            log.warning(notice, self.visits.database.path)
        self.visits.expire()

    def _patiently(self, write: Callable[..., None], *values: object) -> None:
        """However long another program keeps the store locked, the events wait in the queue."""
        while not self._given_up:
            last_try = self._closing  # read first: closing gets one whole try of its own
            try:
                return write(*values)
            except BusyError:
                if last_try:
                    self._given_up = True
                    raise
