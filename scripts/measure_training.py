"""The figures in docs/training.md."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.media.albums import list_people
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.preprocess import LIGHTING
from pyraface.edge.vision.model import Model
from pyraface.train.data import TEST, TRAIN, VALIDATION, Dataset, from_people, load_dataset
from pyraface.train.people import Recipe, train_people
from scripts.data import DATA

RECIPES = {
    "lenet": Recipe("lenet", calibrate=False),
    "greedy": Recipe("pcnn", scratch=True, calibrate=False),
    "joint": Recipe("pcnn", joint=True, calibrate=False),
    "classic": Recipe("lenet", classic=True, calibrate=False),
    "pretrained": Recipe("pcnn", calibrate=False),
}


def report(title: str, sets: list[Dataset], recipe: Recipe) -> None:
    start = time.process_time()
    runs = [train_people(data, replace(recipe, seed=seed)).metrics for seed, data in enumerate(sets)]
    validation, test = (np.mean([run[f"{split}_error"] for run in runs]) for split in ("validation", "test"))
    seconds = (time.process_time() - start) / len(sets)
    print(f"{title:44} validation {validation:6.2%}  test {test:6.2%}  {seconds:4.0f} CPU s a run", flush=True)


def split_by(data: Dataset, trains: list[bool]) -> Dataset:
    """What does not train goes by turns to validation and test."""
    return replace(data, split=np.where(trains, TRAIN, np.resize((VALIDATION, TEST), len(trains))))


def yale() -> Dataset:
    """Train on light from within 25 degrees of the camera, and hold out all the rest."""
    people = {n: [i for i in own if "Ambient" not in i.source] for n, own in list_people(DATA / "yaleb.zip")[0].items()}
    stems = [Path(item.source).stem for own in people.values() for item in own]
    data = from_people({name: [item.picture() for item in own] for name, own in people.items()})
    return split_by(data, [max(abs(int(stem[12:16])), abs(int(stem[17:20]))) <= 25 for stem in stems])


def pointing(aligned: bool) -> Dataset:
    """Train on the first series, and hold out the second. Without alignment, a crop is the detector's box."""
    model, crops, trains = Model(Bundle.open()), {}, []
    for name, own in list_people(DATA / "pointing04.zip")[0].items():
        crops[name] = []
        for item in own:
            picture = item.picture()
            for face in model.find(picture)[:1]:
                x, y, width, height = face.detection.box.clipped(*picture.shape[1::-1])
                crops[name].append(
                    face.crop if aligned else cv2.resize(picture[y : y + height, x : x + width], (80, 96))
                )
                trains.append("series1" in item.source)
    return split_by(from_people(crops), trains)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=[*RECIPES, "preprocessing", "mnist"])
    parser.add_argument("--mnist", type=Path, help="the folder of idx files")
    arguments = parser.parse_args()
    for study in arguments.studies:
        if study == "mnist":
            report("MNIST", [load_dataset(arguments.mnist)], RECIPES["lenet"])
        elif study == "preprocessing":
            sets = {"yaleb": yale(), "pointing04 aligned": pointing(True), "pointing04 boxes": pointing(False)}
            for network in ("lenet", "greedy"):
                for title, data in sets.items():
                    for lighting in LIGHTING:
                        recipe = replace(RECIPES[network], lighting=lighting, effort=0.5)
                        report(f"{network}, {title}, {lighting}", [data], recipe)
        else:
            sets10 = [load_dataset(DATA / "olivettifaces.gif", rotation) for rotation in range(10)]
            report(f"Olivetti, ten rotations, {study}", sets10, RECIPES[study])


if __name__ == "__main__":
    main()
