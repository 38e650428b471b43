"""Everyone who can be named: the people that the bundle carries and those in the gallery, kept up to date."""

import logging
import threading
from contextlib import suppress

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.bundled import carried_people, open_matcher
from pyraface.edge.identity.matching import Matcher
from pyraface.edge.names import name_key
from pyraface.edge.store.database import BusyError, OutdatedError
from pyraface.edge.store.gallery import Gallery, Revision, Sample
from pyraface.edge.vision.model import Model

RETRY = 5.0  # seconds before a gallery that could not be prepared is tried again

log = logging.getLogger(__name__)


class Roster:
    def __init__(self, model: Model, gallery: Gallery, rate: float) -> None:
        self.model, self.gallery, self.rate = model, gallery, rate
        self.embedder = model.bundle.manifest.embedder
        self._matcher = open_matcher(model, rate)
        self._revision: Revision | None = None
        self._samples: dict[str, Sample] = {}
        self._spare: dict[Sample, np.ndarray] = {}  # vectors that the gallery could not store
        self._preparing: threading.Thread | None = None
        self._closed, self._complaint = threading.Event(), ""
        self.carried = {name_key(person.name): person for person in carried_people(model.bundle)}
        self.matcher()

    def close(self) -> None:
        self._closed.set()
        if self._preparing:
            self._preparing.join()

    def sample_of(self, name: str) -> Sample | None:
        """One of the samples that the matcher has this name from. None for someone whom only the bundle carries."""
        return self._samples.get(name_key(name))

    def knows(self, name: str) -> bool:
        """Whether the name is anyone's now. Any thread may ask."""
        return name_key(name) in self.carried or self.gallery.has(name)

    def vectors(self, name: str, marked: bool = False) -> dict[Sample, np.ndarray]:
        """Of a person's photos in the gallery, or of the faces that are marked as not theirs."""
        self.matcher()
        stored = self.gallery.vectors(name, self.embedder, marked).items()
        found = {sample: self._spare.get(sample) if vector is None else vector for sample, vector in stored}
        return {sample: vector for sample, vector in found.items() if vector is not None}

    def matcher(self, wait: bool = True) -> Matcher:
        """The matcher, with whatever any process has changed in the gallery since the last call.

        Without `wait` it neither waits nor fails. A change that is still being written is left for the next call, and
        migrating and embedding go to another thread. While the gallery cannot be read, nobody in it is named.
        """
        if self._preparing and (wait or not self._preparing.is_alive()):
            self._preparing.join()
            self._preparing = self._revision = None
        if wait:
            while unembedded := self._load(wait):
                self._revision = None
                self._embed(self.model, unembedded)
            return self._matcher
        try:
            unprepared = bool(self._load(wait))
        except BusyError:
            return self._matcher
        except (PyrafaceError, OSError) as error:
            if not (unprepared := isinstance(error, OutdatedError)):
                self._complain(error)
            if self._samples or self._revision:
                self._start_afresh()
        if unprepared and not self._preparing:
            self._preparing = threading.Thread(target=self._prepare, daemon=True)
            self._preparing.start()
        return self._matcher

    def _start_afresh(self) -> None:
        self._revision, self._samples = None, {}
        self._matcher.clear()
        self._matcher.update(self.carried.values())

    def _load(self, wait: bool) -> list[Sample]:
        """Take in what has changed, and return the samples that still need vectors."""
        if not (changes := self.gallery.changes(self.embedder, self._revision, self._spare, wait)):
            return []
        if changes.afresh:
            self._start_afresh()
        people = []
        for person, sample in changes.people:
            self._samples[key := name_key(person.name)] = sample
            people.append(self.carried[key].joined(person) if key in self.carried else person)
        self._matcher.update([person for person in people if person.photos])
        self._revision = changes.revision
        return changes.unembedded

    def _embed(self, model: Model, samples: list[Sample]) -> None:
        made = {}
        for sample in samples:
            if self._closed.is_set():
                raise PyrafaceError("the recognizer is closed")
            made[sample] = model.embed_steadily(self.gallery.crop(sample))
        stored: set[Sample] = set()
        with suppress(PyrafaceError):  # read-only, full or busy
            stored.update(self.gallery.cache(self.embedder, made))
        self._spare = self._spare | {sample: vector for sample, vector in made.items() if sample not in stored}

    def _prepare(self) -> None:
        try:
            changes = self.gallery.changes(self.embedder, spare=self._spare)
            if changes and changes.unembedded:
                self._embed(self.model.copy(), changes.unembedded)
        except (PyrafaceError, OSError) as error:
            if not self._closed.is_set():
                self._complain(error)
            self._closed.wait(RETRY)

    def _complain(self, error: Exception) -> None:
        if str(error) != self._complaint:
            log.warning("%s. Until then its people are not named", error)
        self._complaint = str(error)
