"""`pyraface train lenet|pcnn`: from a set of people to a run."""

import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.evaluation.metrics import error_rate, nearest
from pyraface.edge.identity.bundled import read_calibration
from pyraface.edge.identity.calibration import Calibration, Likeness
from pyraface.edge.identity.fitting import with_strangers
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.template import Template
from pyraface.edge.models.preprocess import CROP, Preprocess
from pyraface.edge.vectors import unit
from pyraface.edge.vision.quality import QUALITY_OUTPUTS, predicted
from pyraface.train.data import TEST, TRAIN, TWIN_PEOPLE, VALIDATION, Dataset
from pyraface.train.gated import INPUT, GatedPyramid
from pyraface.train.layers import in_batches
from pyraface.train.lenet import DIGITS, LeNet, LeNetConfig, train_lenet
from pyraface.train.pcnn import PCNN, SMALL
from pyraface.train.report import by_person, draw_report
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
        self.calibration: Calibration | None = None  # where it starts from the built-in model
        self._frozen: dict[Tensor, np.ndarray] = {}
        self.comparison: dict[str, Any] = {}
        self.model: LeNet | PCNN | GatedPyramid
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
        """As the device makes them: each has its quality for its length."""
        if not isinstance(self.model, GatedPyramid):
            return unit(in_batches(self.model, pixels))
        if pixels not in self._frozen:  # only the output layer is trained, so the rest runs once
            self._frozen[pixels] = in_batches(self.model.features_and_quality, pixels)
        features, outputs = np.split(self._frozen[pixels], [-QUALITY_OUTPUTS], axis=1)
        return self._through(features) * np.array([[predicted(row)[0]] for row in outputs], np.float32)

    def _through(self, features: np.ndarray) -> np.ndarray:
        assert isinstance(self.model, GatedPyramid)
        weight, bias = (part.cpu().numpy() for part in self.model.output_layer())
        return unit(features @ weight.T + bias)

    def enrolled(self) -> list[Template]:
        vectors = self.vectors(self.parts[TRAIN][0])
        return [Template.of(vectors[self.labels[TRAIN] == label]) for label in range(len(self.data.names))]

    def predict(self, split: int) -> np.ndarray:
        pixels = self.parts[split][0]
        return (
            self.model.predict(pixels)
            if isinstance(self.model, LeNet)
            else nearest(unit(np.stack([own.total for own in self.enrolled()])), self.vectors(pixels))
        )

    def _tensors(self, split: int) -> tuple[Tensor, Tensor]:
        crops, labels = self.data.part(split)
        return self.pixels(crops), self.trainer.tensor(labels)

    def _adapt(self, name: str) -> None:
        """Train the built-in model's heads, and keep them only if they do better on the validation photos."""
        builtin = Run.load(PRETRAINED / "pcnn")
        assert isinstance(builtin.model, GatedPyramid)
        self.trainer.place(builtin.model)
        features = builtin.arrays["features"] * builtin.arrays["feature_scales"]  # the cohort's
        models = {"built-in": builtin.model, "trained": copy.deepcopy(builtin.model)}
        train, validation, _ = self.parts
        siamese = Siamese(models["trained"], train, validation, self.trainer, name, self.recipe.effort)
        siamese.heads_only(self.trainer.tensor(features))
        calibrations = {}
        for title, model in models.items():
            self.model = model
            enrolled, cohort = self.enrolled(), self._through(features) * builtin.arrays["qualities"][:, None]
            calibration = read_calibration(builtin.calibration, cohort)
            assert calibration
            if title == "trained":
                people = np.arange(len(cohort))
                calibration = with_strangers(calibration, cohort, people, enrolled, "the built-in cohort", cohort=True)
            calibrations[title], self.comparison[title] = calibration, self._scores(calibration, enrolled)
        kept = min(
            models, key=lambda t: (self.comparison[t]["validation_error"], -self.comparison[t]["validation_named"])
        )
        self.model, self.calibration, self.comparison["kept"] = models[kept], calibrations[kept], kept

    def _scores(self, calibration: Calibration, enrolled: list[Template]) -> dict[str, float]:
        """The error among the people trained on, and the share of photos named at the default false-accept rate."""
        matcher, names = Matcher(calibration), self.data.names
        matcher.update(map(Person, names, enrolled))
        scores = {}
        for title, split in (("validation", VALIDATION), ("test", TEST)):
            verdicts = [matcher.match(vector) for vector in self.vectors(self.parts[split][0])]
            truth = [names[label] for label in self.labels[split]]
            scores[f"{title}_error"] = float(np.mean([v.nearest != name for v, name in zip(verdicts, truth)]))
            scores[f"{title}_named"] = float(np.mean([v.name == name for v, name in zip(verdicts, truth)]))
        return scores


def _preprocess(data: Dataset, recipe: Recipe) -> Preprocess:
    if recipe.pretrained:
        return replace(INPUT, ready_size=data.ready_size)
    plain = recipe.classic or data.digits
    lighting = recipe.lighting or ("none" if plain else LIGHTING[recipe.network])
    grey = Preprocess(channels=1, lighting=lighting, ready_size=data.ready_size, mirror=not plain)
    return replace(grey, size=DIGITS.size if data.digits else LeNetConfig.size) if recipe.network == "lenet" else grey


def _with_twin(calibration: Calibration | None, data: Dataset, recipe: Recipe, trainer: Trainer) -> Calibration:
    order = np.random.default_rng(recipe.seed).permutation(len(data.names))
    count = max(len(order) // 4, 8)
    twin = Learner(data.only(np.sort(order[count:])), recipe, trainer, "twin")
    strangers = data.only(np.sort(order[:count]))
    some = slice(None, None, -(-len(strangers.crops) // 2500))
    vectors = twin.vectors(twin.pixels(strangers.crops[some]))
    source = f"{count} people whom a twin of this network was not trained on"
    fitted = with_strangers(twin.calibration, vectors, strangers.labels[some], twin.enrolled(), source)
    if not (calibration and twin.calibration):
        return replace(fitted, likeness=Likeness())  # these strangers share the members' camera already
    return replace(calibration, impostors=calibration.impostors + fitted.impostors[len(twin.calibration.impostors) :])


def _check(data: Dataset, recipe: Recipe) -> None:
    if data.digits and recipe.network != "lenet":
        raise PyrafaceError("MNIST is for LeNet; run `pyraface train lenet`")
    if len(data.names) < 2 and not recipe.pretrained:
        raise PyrafaceError("training from scratch needs two people or more; add a subfolder, or use `train pcnn`")
    if recipe.pretrained and recipe.lighting not in (None, "none"):
        raise PyrafaceError("the built-in model has a way of its own with lighting; use --lighting with --scratch")


def train_people(data: Dataset, recipe: Recipe, folder: Path | None = None, device: str | None = None) -> Run:
    """Train, test and calibrate. With a folder, the run is written there, and resumes from it after a kill."""
    _check(data, recipe)
    trainer = Trainer(folder, recipe.seed, f"{recipe} {data.digest()}", device=device)
    learner = Learner(data, recipe, trainer, recipe.network)
    history, calibration = dict(trainer.history), learner.calibration
    # The cohort is of aligned faces, so it says little of strangers who are cropped another way.
    if recipe.calibrate and len(data.names) >= TWIN_PEOPLE and (data.ready_size or not recipe.pretrained):
        calibration = _with_twin(calibration, data, recipe, trainer)
    elif data.ready_size not in (None, (CROP, CROP)):
        calibration = None
    (crops, truth), guesses = data.part(TEST), learner.predict(TEST)
    results = by_person(data.names, truth, guesses)
    metrics = {
        "test_error": error_rate(guesses, truth),
        "validation_error": error_rate(learner.predict(VALIDATION), learner.labels[VALIDATION]),
        "photos": dict(zip(("train", "validation", "test"), map(len, learner.labels))),
        "comparison": learner.comparison or None,
        "history": history,
        "people": results,
    }
    arrays = {"crops": data.crops, "labels": data.labels, "split": data.split}
    if calibration and len(calibration.cohort):
        arrays["cohort"] = calibration.cohort.astype(np.float16)
    network, fields = "gated" if recipe.pretrained else recipe.network, calibration.to_json() if calibration else None
    run = Run(network, learner.model, learner.preprocess, data.names, fields, asdict(recipe), metrics, arrays)
    if folder and not trainer.rank:
        run.save(folder)
        wrong = [(crops[i], data.names[truth[i]], data.names[guesses[i]]) for i in np.flatnonzero(guesses != truth)]
        draw_report(
            folder / "report.png", history, f"{recipe.network}: {len(wrong)} of {len(truth)} wrong", wrong, results
        )
    trainer.finish()
    return run
