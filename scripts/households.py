"""Galleries and their visitors, from the reporting halves of the face sets, for scripts/measure_model.py.

Each photo goes through the networks once, and is then matched against many galleries.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations

import numpy as np

from pyraface.edge.evaluation.open_set import Outcome, People, leave_one_out, named, probes_of
from pyraface.edge.evaluation.samples import Sample, sample_of
from pyraface.edge.identity.enrolment import sort_out
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.shots import Shot
from pyraface.edge.media.albums import list_people
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.tracking.tracker import Tracker
from pyraface.edge.vectors import unit
from pyraface.edge.vision.cutouts import central
from pyraface.edge.vision.model import Model
from pyraface.train.degrade import degrade, jitter
from scripts.conditions import COVERED, DOOR
from scripts.data import DATA, clips
from scripts.face_sets import ENROLLED, REPORTING, reports, samples_of
from scripts.references import REFERENCES, reference
from scripts.strangers import fairface_half, fairface_samples, groups_of

HOUSEHOLD, OFFICE = 10, 60
RATES = (0.001, 0.01, 0.1)


def share(rates: Sequence[float], asked: float) -> str:
    return f"{named(rates, asked):.3%} of {len(rates):,}"


def summary(outcome: Outcome, asked: float) -> str:
    members = f"members named {share(outcome.members, asked)}, misnamed {named(outcome.misnamed, asked):.3%}"
    return f"{members}; strangers named {share(outcome.strangers, asked)}"


def _galleries(names: Sequence[str], size: int, count: int) -> list[list[str]]:
    rng = np.random.default_rng(0)
    return [rng.choice(names, size, False).tolist() for _ in range(count)]


def _later(people: People) -> People:
    return {name: own[ENROLLED:] for name, own in people.items()}


def identified(matcher: Matcher, enrolled: People, others: People, galleries: list[list[str]], photos: int) -> Outcome:
    """Each gallery's members are enrolled from their first photos; everyone's `others` are then identified."""
    outcome, probes = Outcome(), probes_of(matcher.calibration, others)
    for names in galleries:
        outcome.add(matcher, {name: enrolled[name][:photos] for name in names}, probes)
    return outcome


def at_best(enrolled: People, others: People, galleries: list[list[str]], photos: int, rate: float) -> float:
    """The members named by plain cosines, with the threshold set on these very strangers so that `rate` are named."""
    seen = [(name, sample.vector) for name, own in others.items() for sample in own]
    blank = 0 * next(vector for _, vector in seen if vector is not None)
    truth, probes = np.array([name for name, _ in seen]), unit(np.stack([blank if v is None else v for _, v in seen]))
    members, strangers = [], []
    for names in galleries:
        totals = [sum((s.steady for s in enrolled[name][:photos] if s.steady is not None), blank) for name in names]
        cosines, inside = probes @ unit(np.stack(totals)).T, np.isin(truth, names)
        members.append(np.where(np.array(names)[cosines.argmax(1)] == truth, cosines.max(1), -1)[inside])
        strangers.append(cosines.max(1)[~inside])
    return float(np.mean(np.concatenate(members) > np.quantile(np.concatenate(strangers), 1 - rate)))


def web(recognizer: Recognizer) -> Iterator[str]:
    """CFP's frontal photos. Members enrol clean, but for masks and dark glasses, which both sides wear."""
    matcher = recognizer.roster.matcher()
    cases = [("household", None), ("office", None), *((condition, condition) for condition in (*DOOR, *COVERED))]
    for title, condition in cases:
        size, photos, count = (OFFICE, 1, 40) if title == "office" else (HOUSEHOLD, ENROLLED, 200)

        def sides(model: Model, condition: str | None = condition) -> tuple[People, People]:
            enrolled = samples_of(model, "cfp", REPORTING, condition if condition in COVERED else None)
            return enrolled, _later(samples_of(model, "cfp", REPORTING, condition))

        galleries = _galleries(list(sides(recognizer.model)[0]), size, count)
        outcome = identified(matcher, *sides(recognizer.model), galleries, photos)
        models = {"its own": recognizer.model} | {name: reference(name) for name in REFERENCES}
        bests = (
            f"{name} {at_best(*sides(model), galleries, photos, matcher.rate):.1%}" for name, model in models.items()
        )
        yield f"{title}: {summary(outcome, matcher.rate)}; at the best threshold: {', '.join(bests)}"


def real_masks(recognizer: Recognizer) -> Iterator[str]:
    """MFR2: most photos show a real mask. Members enrol from their first two, whatever those show."""
    matcher, people = recognizer.roster.matcher(), samples_of(recognizer.model, "mfr2", REPORTING)
    others = {name: own[2:] for name, own in people.items()}
    outcome = identified(matcher, people, others, _galleries(list(people), HOUSEHOLD, 300), 2)
    yield f"MFR2: {summary(outcome, matcher.rate)}"


def dial(recognizer: Recognizer) -> Iterator[str]:
    """LFW. Members have up to four photos, and a thousand others are the strangers."""
    matcher, people = recognizer.roster.matcher(), samples_of(recognizer.model, "lfw", REPORTING)
    names = np.random.default_rng(0).permutation(list(people)).tolist()
    for size, count in ((1, 400), (10, 200), (100, 40), (1000, 16)):
        outcome = Outcome()
        for turn in range(2):
            pool, visitors = names[turn::2], {name: people[name] for name in names[1 - turn :: 2]}
            probes = probes_of(matcher.calibration, {name: own[:2] for name, own in visitors.items()})
            for gallery in _galleries(pool, size, count // 2):
                outcome.add(matcher, {name: people[name][:ENROLLED] for name in gallery}, probes)
        ratios = (f"{rate:.1%}: {named(outcome.strangers, rate):.3%}" for rate in RATES)
        yield f"{size} people, asked for {'; '.join(ratios)}; of {len(outcome.strangers):,}"


def families(recognizer: Recognizer) -> Iterator[str]:
    """Each family's members with six photos or more, but for one in turn, are enrolled from four. The rest visit."""
    matcher, outcome = recognizer.roster.matcher(), Outcome()
    kin: dict[str, dict[str, list[Sample]]] = {}
    for name, own in samples_of(recognizer.model, "families", REPORTING).items():
        kin.setdefault(name.partition("/")[0], {})[name] = own
    for family in kin.values():
        known = [name for name, own in family.items() if len(own) >= ENROLLED + 2]
        for absent in known if len(known) > 2 else ():
            enrolled = {name: family[name][:ENROLLED] for name in known if name != absent}
            others = {name: own[ENROLLED * (name in enrolled) :] for name, own in family.items()}
            outcome.add(matcher, enrolled, probes_of(matcher.calibration, others))
    yield f"families, where the strangers are relatives: {summary(outcome, matcher.rate)}"


def groups(recognizer: Recognizer) -> Iterator[str]:
    """Households of ten of one group, a photo each, and strangers of that group."""
    matcher, samples = recognizer.roster.matcher(), fairface_samples(recognizer.model, REPORTING)
    for group, members in groups_of(fairface_half(REPORTING)[1]).items():
        people = {str(index): [samples[index]] for index in members}
        galleries = _galleries(list(people), HOUSEHOLD, 60_000 // min(len(people), 600))
        outcome = identified(matcher, people, dict(islice(people.items(), 600)), galleries, 1)
        yield f"FairFace, {group}: strangers named {share(outcome.strangers, matcher.rate)}"


def same_camera(recognizer: Recognizer) -> Iterator[str]:
    """Everyone is enrolled at the camera that then sees them, and each is left out in turn."""
    model, matcher = recognizer.model, recognizer.roster.matcher()

    def filmed(frames: Sequence[np.ndarray], steady: bool = False) -> list[Sample]:
        return [sample_of(model, central(model.find(frame), frame), steady) for frame in frames]

    others = {name: filmed([frame for clip in own for frame in clip]) for name, own in clips().items()}
    for count in (8, 1):
        enrolled = {name: filmed(own[0][:: len(own[0]) // 8][-count:], True) for name, own in clips().items()}
        outcome = leave_one_out(matcher, enrolled, others)
        yield f"clips, from {count} of the first one's frames: {summary(outcome, matcher.rate)}"
    for name in ("pointing04", "orl", "yaleb"):
        people = samples_of(model, name, REPORTING)
        outcome = leave_one_out(matcher, {who: own[:ENROLLED] for who, own in people.items()}, _later(people))
        yield f"{name}: {summary(outcome, matcher.rate)}"


def stranger_visits(recognizer: Recognizer, households: int = 4, visitors: int = 400) -> Iterator[str]:
    """A visit is made from an LFW stranger's photo: 45 frames that drift and are degraded anew every few frames."""
    people = {name: own for name, own in list_people(DATA / "lfw.zip")[0].items() if reports(name) == REPORTING}
    rng, given = np.random.default_rng(0), []
    others = [own[0] for own in people.values() if len(own) < ENROLLED]
    for names in _galleries([name for name, own in people.items() if len(own) >= ENROLLED], HOUSEHOLD, households):
        for name in recognizer.people():
            recognizer.remove(name)
        list(recognizer.enroll_files({name: people[name][:ENROLLED] for name in names}))
        for index in rng.choice(len(others), visitors, False):
            photo, tracker, kinds = (
                others[index].picture(),
                Tracker(recognizer.model, recognizer.roster.matcher, liveness=False),
                set(),
            )
            for frame in (degrade(jitter(photo, rng, 1.5), rng) for _ in range(9)):
                for _ in range(5):
                    tracker.update(frame)
                    kinds |= {event.kind for event in tracker.events}
            given.append("recognized" in kinds)
    yield f"visits: strangers named in {sum(given)} of {len(given):,}"


def enrolment(recognizer: Recognizer) -> Iterator[str]:
    """CFP's frontal photos, four a person, through the code that vets them; and ORL's, which share a camera."""
    matcher, people = recognizer.roster.matcher(), samples_of(recognizer.model, "cfp", REPORTING)
    poor = samples_of(recognizer.model, "cfp", REPORTING, "walking")

    def taken(samples: Sequence[Sample], earlier: Sequence[Sample] = ()) -> list[bool]:
        shots = [Shot(str(n), vectors=[s.steady], problem=None if s.usable else "poor") for n, s in enumerate(samples)]
        matcher.clear()
        matcher.update([Person.of("Ann", vectors)] if (vectors := [s.steady for s in earlier if s.usable]) else [])
        sort_out("Ann", shots, matcher)
        return [not shot.problem for shot in shots]

    names, firsts = list(people), [own[:ENROLLED] for own in people.values()]
    filmed = [own[:ENROLLED] for own in samples_of(recognizer.model, "orl", REPORTING).values()]
    pairs = np.random.default_rng(0).integers(len(names), size=(2000, 2))
    cases = {
        "good photos taken, four at once": [taken(own) for own in firsts],
        "taken one by one": [taken(own[n : n + 1], own[:n]) for own in firsts for n in range(1, ENROLLED)],
        "taken after a blurred one": [taken([s], poor[name][:1]) for name in names for s in people[name][1:ENROLLED]],
        "two photos each of two people merged": [all(taken(firsts[a][:2] + firsts[b][:2])) for a, b in pairs if a != b],
        "a stranger's among three taken": [taken(firsts[a][:3] + firsts[b][:1])[-1] for a, b in pairs if a != b],
        "at one camera, two people merged": [all(taken(a[:2] + b[:2])) for a, b in permutations(filmed, 2)],
        "at one camera, a stranger's taken": [taken(a[:3] + b[:1])[-1] for a, b in permutations(filmed, 2)],
    }
    yield from (f"{title}: {np.mean(results):.2%} of {np.size(results):,}" for title, results in cases.items())
