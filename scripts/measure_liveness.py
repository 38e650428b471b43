"""How often a held-up picture is taken for the person, and a person for a picture, beside the MiniFASNet pair."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pyraface import Recognizer
from pyraface.edge.evaluation.bench import cpu_milliseconds
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.results import VERDICTS, Event
from pyraface.edge.tracking.tracker import Tracker
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.liveness import wide_view
from pyraface.train.degrade import add_noise, compress
from scripts.attack_sets import Recording, other_cameras, webcams
from scripts.data import MINIFASNETS, clips
from scripts.face_sets import REPORTING
from scripts.minifasnets import MiniFASNets

RNG, SHAKES = np.random.default_rng(0), count()
Condition = Callable[[np.ndarray, Box], np.ndarray]  # of a frame, and the face's usual place in the visit


def _far(frame: np.ndarray, face: Box) -> np.ndarray:
    scale = min(46 / face.size, 1)
    return compress(cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), RNG, 70, 71)


def _close(frame: np.ndarray, face: Box) -> np.ndarray:
    x, y, width, height = Box.around(face.centre, 2 * face.size, 2 * face.size).clipped(*frame.shape[1::-1])
    return frame[y : y + height, x : x + width].copy()


def _shaken(frame: np.ndarray, face: Box) -> np.ndarray:
    """As by a camera that is held in the hand."""
    shift = 0.15 * face.size * np.sin(next(SHAKES) / np.array((5, 7)))
    return cv2.warpAffine(frame, np.column_stack([np.eye(2), shift]), frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


CONDITIONS: dict[str, Condition] = {
    "as filmed": lambda frame, _: frame,
    "far": _far,
    "dim": lambda frame, _: compress(add_noise(frame // 4, RNG, 3, grey=True), RNG, 70, 71),
    "grey": lambda frame, _: cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "blurred": lambda frame, face: cv2.GaussianBlur(frame, (0, 0), face.size / 40),
    "compressed": lambda frame, _: compress(frame, RNG, 8, 9),
    "close": _close,
    "shaken": _shaken,
}


class Outcome(NamedTuple):
    recognized: bool
    spoof: bool
    true: bool
    true_at_once: bool  # in the event that reports the visit
    delay: float  # seconds that liveness added to the name; NaN where there was none
    pair: bool  # whether the MiniFASNets take it for live


def _events(recognizer: Recognizer, matcher: Matcher, recording: Recording, liveness: bool) -> list[Event]:
    tracker, events = Tracker(recognizer.model, lambda: matcher, liveness=liveness), []
    for time, frame in zip(recording.times, recording.frames):
        tracker.update(frame, time - recording.times[0])
        events += tracker.events
    return events + tracker.finish()


def outcomes(recognizer: Recognizer, pair: MiniFASNets, recording: Recording, condition: Condition) -> list[Outcome]:
    """Whoever is shown is enrolled from the visit itself, which is the best that an attacker can have.

    A doorway with many people gives an outcome for each of its visits, and every other recording gives one.
    """
    model = recognizer.model
    found = [faces[0] for frame in recording.frames[::8] if (faces := model.find(frame))]
    if not found:
        return []
    usual = Box(*np.median([cutout.detection.box for cutout in found], 0))
    recording = recording._replace(frames=[condition(frame, usual) for frame in recording.frames])
    seen = [(frame, faces[0].detection.box) for frame in recording.frames[::4] if (faces := model.find(frame))]
    if not seen:
        return []
    matcher = Matcher(recognizer.roster.matcher().calibration)
    if recording.camera == "ChokePoint":
        events = _events(recognizer, matcher, recording, True)
        live = {event.visit for event in events if event.live}
        return [
            Outcome(False, e.kind == "spoof", e.visit in live, bool(e.live), np.nan, _pair_at(pair, recording, e))
            for e in events
            if e.kind in VERDICTS
        ]
    matcher.update([Person.of("Ann", [model.embed_steadily(cutout.crop) for cutout in found[::2]])])
    events, without = (_events(recognizer, matcher, recording, liveness) for liveness in (True, False))
    least = np.median([box.size for _, box in seen]) / 2  # smaller faces are of people in the background
    events = [event for event in events if event.box and Box(*event.box).size > least]
    named, sooner = ([recording.times[e.frame] for e in run if e.kind == "recognized"] for run in (events, without))
    spoof, true = any(event.kind == "spoof" for event in events), any(event.live for event in events)
    at_once = any(event.live for event in events if event.kind in VERDICTS)
    delay = named[0] - sooner[0] if named and sooner else np.nan
    return [Outcome(bool(named), spoof, true, at_once, delay, np.mean([pair.chance(*one) for one in seen]) > 0.5)]


def _pair_at(pair: MiniFASNets, recording: Recording, event: Event) -> bool:
    assert event.box and event.began
    return pair.chance(recording.frames[event.frame], Box(*event.box)) > 0.5


def share(flags: list[bool]) -> str:
    """With Wilson's 95% interval."""
    total, hits = len(flags), sum(flags)
    middle, half = hits + 1.92, 1.96 * (hits * (total - hits) / total + 0.96) ** 0.5
    low, high = (100 * (middle + side * half) / (total + 3.84) for side in (-1, 1))
    return f"{hits}/{total} ({abs(low):.0f}-{high:.0f}%)"


def summary(title: str, live: bool, results: list[Outcome]) -> str:
    recognized, spoof, true, at_once, delays, pair = map(list, zip(*results))
    if not live:
        return f"{title}: recognized {share(recognized)}, true {share(true)}; the pair passes {share(pair)}"
    line = f"{title}: spoof {share(spoof)}, true {share(true)}, at once {sum(at_once)}"
    line += f"; the pair refuses {share([not passed for passed in pair])}"
    if not np.isnan(delays).all():
        line += f"; a name waits {np.nanmean(delays):.2f} s, nine in ten {np.nanpercentile(delays, 90):.2f}"
    return line


def costs(recognizer: Recognizer, pair: MiniFASNets) -> Iterator[str]:
    model, frame = recognizer.model, clips()["a"][0][0]
    box = model.find(frame)[0].detection.box
    own, theirs = cpu_milliseconds(model.liveness, [wide_view(frame, box)[0]] * 200), pair.milliseconds()
    yield f"an inference: {own:.3f} ms; the pair's {theirs:.3f}"
    matcher, recordings = recognizer.roster.matcher(), [one for one in other_cameras(False) if one.camera == "clips"]
    matcher.update(Person.of(n, [model.embed(model.find(f)[0].crop) for f in c[0][::10]]) for n, c in clips().items())
    rounds = [
        [cpu_milliseconds(lambda one, on=on: _events(recognizer, matcher, one, on), recordings) for on in (True, False)]
        for _ in range(5)
    ]
    yield f"a video frame: {np.median([on / off - 1 for on, off in rounds]):.0%} more"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conditions", nargs="*", metavar="CONDITION", help=f"of {', '.join(CONDITIONS)} (default: all)")
    parser.add_argument("--model", type=Path)
    arguments, pair = parser.parse_args(), MiniFASNets(MINIFASNETS)
    cv2.setNumThreads(1)
    groups: dict[tuple[str, bool, str], list[Outcome]] = defaultdict(list)
    with Recognizer(arguments.model, ":memory:") as recognizer:
        cameras = chain(((one, True) for one in webcams(REPORTING)), ((one, False) for one in other_cameras(REPORTING)))
        for recording, webcam in cameras:
            for name in arguments.conditions or CONDITIONS:
                if webcam or recording.camera == "clips" or name == "as filmed":
                    results = outcomes(recognizer, pair, recording, CONDITIONS[name])
                    titles = {"webcams" if webcam else recording.camera}
                    titles |= {recording.camera, recording.shows} - {"live"} if name == "as filmed" else set()
                    for title in titles if results else ():
                        groups[name, recording.shows == "live", title] += results
        for (name, live, title), results in sorted(groups.items()):
            print(summary(f"{name}, {'people' if live else 'pictures'}, {title}", live, results))
        print(*costs(recognizer, pair), sep="\n")


if __name__ == "__main__":
    main()
