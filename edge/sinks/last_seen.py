"""When each person was last seen, under a key that stays theirs through renames and merges."""

import json
import zlib
from contextlib import suppress
from typing import NamedTuple

from pyraface.edge.names import name_key
from pyraface.edge.store.directory import Directory
from pyraface.edge.store.examples import Examples
from pyraface.edge.store.gallery import Sample
from pyraface.edge.store.roster import Roster
from pyraface.edge.topics import PERSON

HOUSEHOLD = 100  # in a larger gallery, a person is listed only once they have been seen


class Seen(NamedTuple):
    name: str
    time: str | None = None  # ISO 8601, in UTC
    sample: Sample | None = None  # one of their photos, whose owner shows what they are called now

    @classmethod
    def from_json(cls, payload: bytes) -> "Seen | None":
        with suppress(ValueError, TypeError, KeyError):
            fields = json.loads(payload)
            name_key(fields["name"])
            sample = fields["photo"] and Sample(int(fields["photo"][0]), bytes.fromhex(fields["photo"][1]))
            return cls(fields["name"], fields["time"] and str(fields["time"]), sample)
        return None

    def to_json(self) -> str:
        photo = self.sample and [self.sample.id, self.sample.digest.hex()]
        return json.dumps({"name": self.name, "time": self.time, "photo": photo})


def updated(people: dict[str, Seen], sightings: dict[str, str], roster: Roster) -> dict[str, Seen]:
    """The people by key as the gallery now has them, with the times of these sightings by name."""
    gallery, examples = roster.gallery, Examples(roster.gallery)
    directory = Directory(gallery, roster.carried)
    listed: dict[str, tuple[str, Seen]] = {}  # by the name's key

    def note(name: str, time: str | None, key: str | None = None) -> None:
        if (entry := directory.entry(name)) is None:
            return
        if earlier := listed.get(name_key(name)):
            key, time = earlier[0], max(time or "", earlier[1].time or "") or None
        sample = next((example.sample for example in examples.listed(name, most=1)), None)
        made = f"{sample.id}_{sample.digest[:4].hex()}" if sample else f"{zlib.crc32(name_key(name).encode()):08x}"
        listed[name_key(name)] = key or PERSON + made, Seen(entry.name, time, sample)

    with gallery.database.reading():
        names = {key: (seen.sample and gallery.owner(seen.sample)) or seen.name for key, seen in people.items()}
        for key in sorted(people, key=lambda key: names[key] != people[key].name):  # of two merged, the kept one's
            note(names[key], people[key].time, key)
        for name, time in sightings.items():
            note(name, time)
        for name in directory.names(enrolled=True) if gallery.size() + len(roster.carried) <= HOUSEHOLD else ():
            note(name, None)
    return dict(listed.values())
