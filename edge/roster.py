"""Everyone who can be named: the people that the bundle carries and those in the gallery, kept up to date."""

from pyraface.edge.gallery import Gallery
from pyraface.edge.matching import Matcher, Person
from pyraface.edge.model import Model
from pyraface.edge.names import name_key


class Roster:
    def __init__(self, model: Model, gallery: Gallery, rate: float) -> None:
        self.model, self.gallery = model, gallery
        self.embedder = model.bundle.manifest.embedder
        self._matcher = Matcher(model.thresholds, rate)
        self._revision = -1
        totals, counts = model.bundle.array("people"), model.bundle.manifest.people
        self.carried = {
            name_key(name): Person(name, total, photos)
            for (name, photos), total in zip(counts.items(), () if totals is None else totals)
        }
        self.matcher()

    def matcher(self) -> Matcher:
        """The matcher, with whatever any process has changed in the gallery since the last call."""
        revision, reshaped = self.gallery.state()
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
