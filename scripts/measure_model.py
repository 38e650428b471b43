"""The figures in docs/model-card.md, for the built-in model or any bundle, with default settings."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.defaults import MIN_FACE
from pyraface.edge.evaluation.metrics import fold_accuracy
from pyraface.edge.evaluation.protocols import pair_scores, read_pairs
from pyraface.edge.media.albums import list_items, list_people
from pyraface.edge.recognizer import Recognizer
from pyraface.edge.vision.textures import texture
from pyraface.edge.vision.yunet import YuNet
from pyraface.train.box_table import published_boxes
from pyraface.train.detector_score import at_camera_size, score_detector
from pyraface.train.scenes import split_of
from scripts import households
from scripts.data import DATA, YUNET, clips, lfw_pairs
from scripts.face_sets import photos_of, samples_of
from scripts.references import REFERENCES, reference


def lfw(recognizer: Recognizer) -> Iterator[str]:
    for name, model in {"this model": recognizer.model, **{name: reference(name) for name in REFERENCES}}.items():
        samples = {}
        for half in (False, True):
            embedded = (sample for own in samples_of(model, "lfw", half).values() for sample in own)
            samples |= dict(zip((photo.file for photo in photos_of(model, "lfw", half)), embedded))
        pairs, same = read_pairs(list_people(DATA / "lfw.zip")[0], lfw_pairs())
        sides = [(samples["/".join(first.parts)], samples["/".join(second.parts)]) for first, second in pairs]
        accuracy, error = fold_accuracy(pair_scores(sides), same)
        yield f"LFW, {name}: {accuracy:.2%} ± {error:.2%}"


def detector(recognizer: Recognizer) -> Iterator[str]:
    def held_out(archive: str) -> list:
        boxes, items = published_boxes(DATA / archive) or {}, enumerate(list_items(DATA / archive))
        return [at_camera_size(i.picture(), boxes.get(i.parts[-1], ())) for n, i in items if split_of(n) == "test"]

    scenes, rooms = held_out("scenes-wider.zip"), held_out("scenes-empty.zip")
    yunet = YuNet(YUNET.read_bytes())
    finders = {
        "detector": (recognizer.model.detector, MIN_FACE),
        "YuNet at half size": (yunet, MIN_FACE),
        "YuNet at full size": (yunet, MIN_FACE / 2),
    }
    for title, (finder, min_face) in finders.items():
        busy, empty = score_detector(finder, scenes, min_face), score_detector(finder, rooms, min_face)
        yield (
            f"{title}: {busy.recall():.1%} of {len(busy.faces)} faces found; false boxes: {len(busy.false)} in"
            f" {busy.scenes} scenes, {len(empty.false)} in {empty.scenes} empty rooms"
        )


def range_of_faces(recognizer: Recognizer) -> Iterator[str]:
    def tilted(picture: np.ndarray, degrees: float) -> np.ndarray:
        return cv2.warpAffine(picture, cv2.getRotationMatrix2D((192, 144), degrees, 1), (384, 288))

    def night(picture: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) * 0.2 + rng.normal(0, 3, picture.shape[:2])
        return grey.clip(0, 255).astype(np.uint8)

    rng, items = np.random.default_rng(0), list_items(DATA / "pointing04.zip")
    frontal = [item.picture() for item in items if "pan+0" in item.source]
    cases: dict[str, list[np.ndarray]] = {
        "turned 45 degrees": [item.picture() for item in items if item.source.endswith("45.webp")],
        "tilted 30 degrees": [tilted(picture, 30 * (-1) ** n) for n, picture in enumerate(frontal)],
        "grey, at a fifth of the light, with noise": [night(picture) for picture in frontal],
        "filling 12 megapixels": [cv2.resize(p[40:240, 117:267], (3000, 4000)) for p in frontal[::4]],
    }
    for title, pictures in cases.items():
        yield f"found, {title}: {sum(bool(recognizer.identify(picture)) for picture in pictures)} of {len(pictures)}"


def textures(recognizer: Recognizer) -> Iterator[str]:
    """How near two people come to passing for one unchanged picture, which the tracker would not embed again."""
    sets = {
        name: [(who, item.picture()) for who, own in list_people(DATA / f"{name}.zip")[0].items() for item in own]
        for name in ("pointing04", "orl", "yaleb")
    }
    sets["clips"] = [(who, frame) for who, own in clips().items() for clip in own for frame in clip]
    for name, photos in sets.items():
        faces = ((who, photo, face) for who, photo in photos for face in recognizer.model.find(photo)[:1])
        found = [(who, texture(photo, face.detection)) for who, photo, face in faces]
        people, vectors = map(np.array, zip(*found))
        cosines = (vectors @ vectors.T)[np.triu(people[:, None] != people)]
        spread = f"one in 100 over {np.quantile(cosines, 0.99):.2f}, and at most {cosines.max():.2f}"
        yield f"textures, {name}: {spread}, in {len(cosines):,} pairs of different people"


STUDIES: dict[str, Callable[[Recognizer], Iterator[str]]] = {
    "lfw": lfw,
    "web": households.web,
    "dial": households.dial,
    "families": households.families,
    "masks": households.real_masks,
    "enrolment": households.enrolment,
    "visits": households.stranger_visits,
    "same-camera": households.same_camera,
    "textures": textures,
    "groups": households.groups,
    "detector": detector,
    "range": range_of_faces,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"of {', '.join(STUDIES)} (default: all)")
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for study in arguments.studies or STUDIES:
        with Recognizer(arguments.model, ":memory:") as recognizer:
            for line in STUDIES[study](recognizer):
                print(line, flush=True)


if __name__ == "__main__":
    main()
