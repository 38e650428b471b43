"""What the page's offers and corrections achieve, with one LFW photo standing for each visit."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from pyraface.edge.media.albums import Item, list_people
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.results import Event
from pyraface.edge.store.history import History
from pyraface.edge.store.review import Review
from pyraface.edge.vision.cutouts import central
from pyraface.edge.vision.model import Model
from pyraface.edge.web.corrections import Correction
from scripts.data import DATA

HOUSEHOLD, VISITS, PHOTOS = 10, 4, 8  # people; each one's visits before the taps; and their photos in all
Albums = dict[str, list[np.ndarray]]


class Door:
    def __init__(self, recognizer: Recognizer) -> None:
        self.recognizer, self.truth = recognizer, dict[str, str]()
        self.review = Review(recognizer.roster, recognizer.visits)

    def start(self, albums: Albums) -> None:
        self.recognizer.gallery.drop_samples(s.id for n in self.recognizer.people() for s in self.photos(n))
        History(self.recognizer.visits).erase()
        for name, crops in albums.items():
            samples = [(crop, self.recognizer.model.embed_steadily(crop)) for crop in crops]
            self.recognizer.gallery.add(name, samples, self.recognizer.roster.embedder)

    def photos(self, name: str) -> list:
        return [*self.recognizer.roster.vectors(name), *self.recognizer.roster.vectors(name, marked=True)]

    def name(self, crop: np.ndarray) -> str | None:
        return self.recognizer.roster.matcher().match(self.recognizer.model.embed(crop)).name

    def visit(self, person: str, crop: np.ndarray) -> str:
        name, key = self.name(crop), str(len(self.truth))
        self.truth[key] = person
        self.recognizer.visits.begin(Event("recognized" if name else "unknown", name, crop=crop, visit=key), True)
        return key

    def tap(self) -> None:
        """For each person, accept one offer that is right: a near miss if there is one."""
        tapped = set()
        for visits, name in self.review.strangers() + self.review.new_photos():
            if name not in tapped and all(self.truth[visit.key] == name for visit in visits):
                tapped.add(name)
                Correction(self.recognizer, [visit.key for visit in visits], name).apply([])

    def correct(self, visit: str, name: str | None) -> None:
        """As a user who leaves the page's ticks as they are."""
        correction = Correction(self.recognizer, [visit], name)
        correction.apply([photo for photo, plainly in correction.misfiled.items() if plainly])


def central_crops(model: Model, items: list[Item]) -> list[np.ndarray]:
    pictures = (item.picture() for item in items)
    return [face.crop for picture in pictures if (face := central(model.find(picture), picture))]


def households(albums: Albums) -> Iterator[Albums]:
    people = list(albums.items())
    return (dict(people[at : at + HOUSEHOLD]) for at in range(0, len(people) - HOUSEHOLD + 1, HOUSEHOLD))


def id_photo(crop: np.ndarray) -> np.ndarray:
    """Grey, and at a third of the size, as on a badge."""
    small = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(cv2.resize(small, crop.shape[1::-1]), cv2.COLOR_GRAY2BGR)


def two_taps(door: Door, albums: Albums, strangers: list[np.ndarray]) -> None:
    named, offered = Counter[tuple[int, bool]](), 0
    for household in (chosen := list(households(albums))):
        door.start({name: [id_photo(crops[0])] for name, crops in household.items()})
        for name, crops in household.items():
            for crop in crops[1 : 1 + VISITS]:
                door.visit(name, crop)
        for taps in range(3):
            later = ((name, crop) for name, crops in household.items() for crop in crops[1 + VISITS :])
            named.update((taps, door.name(crop) == name) for name, crop in later)
            door.tap() if taps < 2 else History(door.recognizer.visits).erase()
        for number, crop in enumerate(strangers):
            door.visit(f"stranger {number}", crop)
        offered += sum(len(visits) for visits, name in door.review.strangers() if name)
    shares = (f"{named[taps, True] / (named[taps, True] + named[taps, False]):.1%}" for taps in range(3))
    print(f"{len(chosen) * HOUSEHOLD} people with one ID photo, named after 0, 1 and 2 taps: {', '.join(shares)}")
    print(f"strangers offered as near misses: {offered} of {len(chosen) * len(strangers)}")


def grouping(door: Door, albums: Albums, strangers: list[np.ndarray]) -> None:
    door.start({})
    for name, crops in [*list(albums.items())[:30], *((str(number), [crop]) for number, crop in enumerate(strangers))]:
        for crop in crops[:6]:
            door.visit(name, crop)
    groups = [Counter(door.truth[visit.key] for visit in offer.visits) for offer in door.review.strangers()]
    largest = sum(max(group[name] for group in groups) for name in list(albums)[:30])
    mixed, several = sum(len(group) > 1 for group in groups), sum(group.total() > 1 for group in groups)
    print(f"30 strangers came 6 times, and {len(strangers)} once: a person's largest group has {largest / 30:.1f}")
    print(f"groups that hold two people: {mixed} of {several}")


def mistakes(door: Door, albums: Albums) -> None:
    """A stranger's visit is named as someone, and the next that gets that name is corrected."""
    tried, still, own_lost, people = 0, 0, 0, list(albums.items())
    for (name, own), (_, other) in zip(people[::2], people[1::2]):
        door.start({name: own[:1]})
        first = set(door.recognizer.roster.vectors(name))
        door.correct(door.visit("other", other[0]), name)
        if wrong := [crop for crop in other[1:] if door.name(crop) == name]:
            door.correct(door.visit("other", wrong[0]), None)
            tried, still = tried + 1, still + any(door.name(crop) == name for crop in other)
            own_lost += not first <= set(door.recognizer.roster.vectors(name))
    print(f'after "that is not me", of {tried} mistakes: {still} still get the name, and {own_lost} lost a right photo')


def main() -> None:
    with Recognizer(gallery=":memory:") as recognizer:
        crops = partial(central_crops, recognizer.model)
        people = list_people(DATA / "lfw.zip")[0]
        albums = {name: crops(items[:PHOTOS]) for name, items in people.items() if len(items) >= PHOTOS}
        strangers, door = crops([items[0] for items in people.values() if len(items) == 1][:200]), Door(recognizer)
        two_taps(door, albums, strangers)
        grouping(door, albums, strangers)
        mistakes(door, albums)


if __name__ == "__main__":
    main()
