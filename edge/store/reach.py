"""Changes to a person or a visit, carried to all that is kept: the gallery, logs, thumbnails and MQTT brokers."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import STRANGER_FILES, default_visit_log
from pyraface.edge.identity.template import Template
from pyraface.edge.media.pictures import read_picture
from pyraface.edge.names import name_key
from pyraface.edge.store import places
from pyraface.edge.store.faces import Faces
from pyraface.edge.store.gallery import Gallery
from pyraface.edge.store.roster import Roster
from pyraface.edge.store.visits import Visits


def history_path(gallery: Gallery) -> Path:
    """Where a gallery's visits are kept: in it, or if it is read-only, in the data folder."""
    path = gallery.path
    read_only = gallery.database.on_disk and any(p.exists() and not os.access(p, os.W_OK) for p in (path, path.parent))
    return default_visit_log() if read_only else path


class Reach:
    """One change. A place that fails does not keep it from the others, and is reported at the end."""

    def __init__(self, roster: Roster) -> None:
        self.roster, self.gallery = roster, roster.gallery
        self._failures: list[str] = []

    def rename(self, old: str, new: str) -> None:
        self.gallery.rename(old, new)
        self._in_logs(partial(_relabel, old=old, new=new))
        self._finish()

    def merge(self, keep: str, other: str) -> None:
        if not self.roster.knows(keep):
            raise self.gallery.nobody_called(keep)
        self.gallery.merge(keep, other, self._disowned(keep, by=other) + self._disowned(other, by=keep))
        self._in_logs(partial(_relabel, old=other, new=keep))
        self._finish()

    def correct(self, visits: Sequence[str], name: str | None) -> None:
        if name is not None and not self.roster.knows(name):
            raise self.gallery.nobody_called(name)
        found = Visits(self.gallery.database).correct(visits, name)
        self._in_logs(lambda log: found.extend(Visits(log.database).correct(visits, name)))
        self._finish()
        if visits and not found:
            raise PyrafaceError(f"no visit {visits[0][:40]!r} is kept; give the `visit` of an event that was recorded")

    def remove(self, name: str) -> None:
        """It may be repeated, for a place that was out of reach the first time."""
        matcher = self.roster.matcher()
        found: list[str | None] = []
        person, disowned = matcher.find(name), self._disowned(name)

        def is_them(vector: np.ndarray) -> bool:
            return person is not None and matcher.match(vector).name == person.name

        def shows_them(vector: np.ndarray) -> bool:
            """A face of theirs that got no name is most often a near miss."""
            return is_them(vector) or (person is not None and matcher.likeliest(Template.of([vector])) == person.name)

        visits = Visits(self.gallery.database)
        faces = Faces(self.roster, visits).of(visits.nameless() if person else ())
        likely = {visit.key: vector for visit, vector in faces.items() if shows_them(vector)}
        unnamed = [key for key, vector in likely.items() if is_them(vector)]

        def erase(store: Gallery, samples: list[int]) -> None:
            if likely:
                Visits(store.database).erase(unnamed, thumbnails=likely)
            if store.has(name):
                store.remove(name, samples)
                found.append(name)

        for note in self._notes("strangers") if person else ():  # first, while their face is still known
            for file in Path(note["place"]).glob(STRANGER_FILES):
                with self._noting_failure(f"{file}: "):
                    if shows_them(self.roster.model.embed_steadily(read_picture(file))):
                        file.unlink()
        erase(self.gallery, disowned)
        self._in_logs(partial(erase, samples=[]))
        for note in self._notes("broker"):
            with self._noting_failure():
                found.extend(_clear_broker(note, lambda n: name_key(n) != name_key(name) and self.roster.knows(n)))
        self._finish()
        if name_key(name) not in map(name_key, filter(None, found)):
            raise self.gallery.nobody_called(name)

    def _disowned(self, name: str, by: str | None = None) -> list[int]:
        """This person's faces among those that were marked "that is not me", by anyone or by one other."""
        matcher = self.roster.matcher()
        person, others = matcher.find(name), [by] if by else self.gallery.with_marks()
        marked = (pair for other in others for pair in self.roster.vectors(other, marked=True).items())
        return [sample.id for sample, vector in marked if person and matcher.match(vector).name == person.name]

    def _notes(self, kind: places.Kind) -> list[dict[str, str]]:
        return places.recall(kind, self.gallery.path) if self.gallery.database.on_disk else []

    def _in_logs(self, change: Callable[[Gallery], None]) -> None:
        for path in places.logs("log", self.gallery.path) if self.gallery.database.on_disk else ():
            with self._noting_failure(), closing(Gallery(path, log=True)) as log:
                change(log)

    @contextmanager
    def _noting_failure(self, subject: str = "") -> Iterator[None]:
        try:
            yield
        except (PyrafaceError, OSError) as error:
            self._failures.append(f"{subject}{error}")

    def _finish(self) -> None:
        if self._failures:
            raise PyrafaceError(f"done in the gallery, but not everywhere. {'. '.join(self._failures)}")


def _relabel(log: Gallery, old: str, new: str) -> None:
    if log.has(old):
        if log.has(new) and name_key(old) != name_key(new):
            log.merge(new, old)
        else:
            log.rename(old, new)


def _clear_broker(note: dict[str, str], known: Callable[[str], bool]) -> list[str]:
    from pyraface.edge.broker import Broker

    try:
        return Broker(note["url"], Path(note["ca"]) if note["ca"] else None).clear_unless(note["topic"], known)
    except OSError as error:
        remedy = f"run this again when it is back, or if it is gone for good, delete {note['note']}"
        raise PyrafaceError(f"MQTT {note['place']}: {error}, and it may still hold the name; {remedy}") from None
