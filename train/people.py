"""`pyraface train lenet|pcnn`: from a set of people to a run."""

import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.evaluation.metrics import error_rate, nearest, templates
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.thresholds import Thresholds, calibrate
from pyraface.edge.models.preprocess import CROP, Preprocess
from pyraface.edge.vectors import unit
from pyraface.train.data import TEST, TRAIN, TWIN_PEOPLE, VALIDATION, Dataset
from pyraface.train.layers import in_batches
from pyraface.train.lenet import DIGITS, LeNet, LeNetConfig, train_lenet
from pyraface.train.pcnn import PCNN, SMALL
from pyraface.train.report import draw_report
from pyraface.train.runs import PRETRAINED, Run
from pyraface.train.siamese import Siamese
from pyraface.train.trainer import Trainer

LIGHTING = {"lenet": "tan-triggs", "pcnn": "tan-triggs"}  # from scratch; docs/training.md has the measurements


@dataclass(frozen=True)
class Recipe:
    network: str
    seed: int = 0
    classic: bool = False
    scratch: bool = False
    joint: bool = False
    lighting: str | None = None
    effort: float = 1.0  # scales the number of steps
    calibrate: bool = True

    @property
    def pretrained(self) -> bool:
        return self.network == "pcnn" and not (self.scratch or self.joint)


class Learner:
    """A network trained on one dataset."""

    def __init__(self, data: Dataset, recipe: Recipe, trainer: Trainer, name: str) -> None:
        self.data, self.recipe, self.trainer = data, recipe, trainer
        self.preprocess = _preprocess(data, recipe)
        self.parts = [self._tensors(split) for split in (TRAIN, VALIDATION, TEST)]
        self.labels = [labels.cpu().numpy() for _, labels in self.parts]
        self.cohort: Tensor | None = None  # strangers' features, before the heads' output layers
        self.comparison: dict[str, Any] = {}
        self.model: LeNet | PCNN
        torch.manual_seed(recipe.seed)
        train, validation, _ = self.parts
        if recipe.network == "lenet":
            self.model = LeNet(DIGITS if data.digits else LeNetConfig(len(data.names)))
            trainer.place(self.model)
            train_lenet(self.model, train, validation, trainer, name, recipe.classic, not data.digits, recipe.effort)
        elif recipe.pretrained:
            self._adapt(name)
        else:
            self.model = PCNN(SMALL)
            trainer.place(self.model)
            siamese = Siamese(self.model, train, validation, trainer, name, recipe.effort)
            (siamese.joint if recipe.joint else siamese.greedy)()

    def pixels(self, crops: np.ndarray) -> Tensor:
        return self.trainer.tensor(np.stack([self.preprocess(crop) for crop in crops]))

    def vectors(self, pixels: Tensor) -> np.ndarray:
        return in_batches(self.model, pixels)

    def enrolled(self) -> np.ndarray:
        return templates(self.vectors(self.parts[TRAIN][0]), self.labels[TRAIN])

    def predict(self, split: int) -> np.ndarray:
        pixels = self.parts[split][0]
        return (
            self.model.predict(pixels)
            if isinstance(self.model, LeNet)
            else nearest(self.enrolled(), self.vectors(pixels))
        )

    def cohort_thresholds(self) -> Thresholds:
        assert isinstance(self.model, PCNN) and self.cohort is not None
        weight, bias = self.model.output_layer()
        strangers = unit((self.cohort @ weight.T + bias).cpu().numpy())
        return calibrate(strangers, np.arange(len(strangers)), self.enrolled(), "the built-in cohort", cohort=True)

    def _tensors(self, split: int) -> tuple[Tensor, Tensor]:
        crops, labels = self.data.part(split)
        return self.pixels(crops), self.trainer.tensor(labels)

    def _adapt(self, name: str) -> None:
        """Train the built-in model's heads, and keep them only if they do better on the validation photos."""
        builtin = Run.load(PRETRAINED / "pcnn")
        assert isinstance(builtin.model, PCNN)
        self.trainer.place(builtin.model)
        self.cohort = self.trainer.tensor(builtin.arrays["features"] * builtin.arrays["feature_scales"])
        models = {"built-in": builtin.model, "trained": copy.deepcopy(builtin.model)}
        train, validation, _ = self.parts
        Siamese(models["trained"], train, validation, self.trainer, name, self.recipe.effort).heads_only(self.cohort)
        for title, self.model in models.items():
            self.comparison[title] = self._scores()
        kept = min(
            models, key=lambda t: (self.comparison[t]["validation_error"], -self.comparison[t]["validation_named"])
        )
        self.model, self.comparison["kept"] = models[kept], kept

    def _scores(self) -> dict[str, float]:
        """The error among the people trained on, and the share of photos named at the default false-accept rate."""
        vectors = [unit(self.vectors(pixels)) for pixels, _ in self.parts]
        matcher, names = Matcher(self.cohort_thresholds()), self.data.names
        own = (vectors[TRAIN][self.labels[TRAIN] == label] for label in range(len(names)))
        matcher.update(Person.of(name, list(photos)) for name, photos in zip(names, own))
        scores = {}
        for title, split in (("validation", VALIDATION), ("test", TEST)):
            verdicts = [matcher.match(vector) for vector in vectors[split]]
            truth = [names[label] for label in self.labels[split]]
            scores[f"{title}_error"] = float(np.mean([v.nearest != name for v, name in zip(verdicts, truth)]))
            scores[f"{title}_named"] = float(np.mean([v.name == name for v, name in zip(verdicts, truth)]))
        return scores


def _preprocess(data: Dataset, recipe: Recipe) -> Preprocess:
    if recipe.pretrained:
        return Preprocess(ready_size=data.ready_size)
    plain = recipe.classic or data.digits
    lighting = recipe.lighting or ("none" if plain else LIGHTING[recipe.network])
    grey = Preprocess(channels=1, lighting=lighting, ready_size=data.ready_size, mirror=not plain)
    return replace(grey, size=DIGITS.size if data.digits else LeNetConfig.size) if recipe.network == "lenet" else grey


def _twin_thresholds(data: Dataset, recipe: Recipe, trainer: Trainer) -> Thresholds:
    order = np.random.default_rng(recipe.seed).permutation(len(data.names))
    count = max(len(order) // 4, 8)
    twin = Learner(data.only(np.sort(order[count:])), recipe, trainer, "twin")
    strangers = data.only(np.sort(order[:count]))
    some = slice(None, None, -(-len(strangers.crops) // 2500))
    vectors = unit(twin.vectors(twin.pixels(strangers.crops[some])))
    source = f"{count} people whom a twin of this network was not trained on"
    return replace(calibrate(vectors, strangers.labels[some], twin.enrolled(), source, cohort=False), same_set=True)


def _check(data: Dataset, recipe: Recipe) -> None:
    if data.digits and recipe.network != "lenet":
        raise PyrafaceError("MNIST is for LeNet; run `pyraface train lenet`")
    if len(data.names) < 2 and not recipe.pretrained:
        raise PyrafaceError("training from scratch needs two people or more; add a subfolder, or use `train pcnn`")
    if recipe.pretrained and recipe.lighting not in (None, "none"):
        raise PyrafaceError("the built-in model learnt lighting from raw pixels; use --lighting with --scratch")


def train_people(data: Dataset, recipe: Recipe, folder: Path | None = None, device: str | None = None) -> Run:
    """Train, test and calibrate. With a folder, the run is written there, and resumes from it after a kill."""
    _check(data, recipe)
    trainer = Trainer(folder, recipe.seed, f"{recipe} {data.digest()}", device=device)
    learner = Learner(data, recipe, trainer, recipe.network)
    history, thresholds = dict(trainer.history), None
    # The cohort is of aligned faces, so it says little of strangers who are cropped another way.
    if recipe.calibrate and len(data.names) >= TWIN_PEOPLE and (data.ready_size or not recipe.pretrained):
        thresholds = _twin_thresholds(data, recipe, trainer)
    elif recipe.pretrained and data.ready_size in (None, (CROP, CROP)):
        thresholds = learner.cohort_thresholds()
    (crops, truth), guesses = data.part(TEST), learner.predict(TEST)
    metrics = {
        "test_error": error_rate(guesses, truth),
        "validation_error": error_rate(learner.predict(VALIDATION), learner.labels[VALIDATION]),
        "photos": dict(zip(("train", "validation", "test"), map(len, learner.labels))),
        "comparison": learner.comparison or None,
        "history": history,
    }
    arrays = {"crops": data.crops, "labels": data.labels, "split": data.split}
    if thresholds and len(thresholds.cohort):
        arrays["cohort"] = thresholds.cohort.astype(np.float16)
    table = thresholds.to_json() if thresholds else None
    run = Run(recipe.network, learner.model, learner.preprocess, data.names, table, asdict(recipe), metrics, arrays)
    if folder and not trainer.rank:
        run.save(folder)
        wrong = [(crops[i], data.names[truth[i]], data.names[guesses[i]]) for i in np.flatnonzero(guesses != truth)]
        draw_report(folder / "report.png", history, f"{recipe.network}: {len(wrong)} of {len(truth)} wrong", wrong)
    trainer.finish()
    return run
