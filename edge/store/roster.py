"""Everyone who can be named: the people that the bundle carries and those in the gallery, kept up to date."""

from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.thresholds import Thresholds
from pyraface.edge.names import name_key
from pyraface.edge.store.gallery import Gallery
from pyraface.edge.vision.model import Model


class Roster:
    def __init__(self, model: Model, gallery: Gallery, rate: float) -> None:
        self.model, self.gallery = model, gallery
        self.embedder = model.bundle.manifest.embedder
        self._matcher = Matcher(Thresholds.of(model.bundle), rate)
        self._revision = -1
        totals, entries = model.bundle.array("people"), model.bundle.manifest.people
        carried = (Person(total=total, **entry) for entry, total in zip(entries, () if totals is None else totals))
        self.carried = {name_key(person.name): person for person in carried}
        self.matcher()

    def matcher(self, wait: bool = True) -> Matcher:
        """The matcher, with whatever any process has changed in the gallery since the last call.

        Without `wait`, a change that is still being written is left for the next call.
        """
        revision, reshaped = self.gallery.state(wait) or (self._revision, 0)
        if revision != self._revision:
            afresh = reshaped > self._revision or revision < self._revision
            changed = self.gallery.people(self.embedder, self.model.embed_steadily, 0 if afresh else self._revision)
            if afresh:
                self._matcher.clear()
                self._matcher.update(self.carried.values())
            joined = (self.carried[key].joined(p) if (key := name_key(p.name)) in self.carried else p for p in changed)
            self._matcher.update([person for person in joined if person.photos])
            self._revision = revision
        return self._matcher
