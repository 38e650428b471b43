"""`pyraface train distil|detector`: the two runs that the built-in model is exported from."""

import hashlib
import logging
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.albums import list_items
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.input_styles import InputStyle
from pyraface.edge.models.preprocess import CROP, Preprocess
from pyraface.edge.vision.cascade import PLAUSIBLE, Cascade
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores
from pyraface.edge.vision.yunet import YuNet
from pyraface.train.data import TEST, TRAIN
from pyraface.train.degrade import degrade, jitter
from pyraface.train.detector import DetectorConfig, DetectorNets, train_detector
from pyraface.train.detector_data import Sampler
from pyraface.train.detector_score import SIDE, Outcome, at_camera_size, score_detector
from pyraface.train.distil import DistilConfig, distil
from pyraface.train.layers import as_network
from pyraface.train.pcnn import LARGE, PCNN
from pyraface.train.report import draw_report
from pyraface.train.runs import Run
from pyraface.train.scenes import Scene, load_scenes
from pyraface.train.teacher import Teacher
from pyraface.train.trainer import Trainer
from pyraface.train.whiten import whiten

FALSE_BOXES = 2.0  # in 100 validation scenes; the detector's threshold is the lowest that stays within it

log = logging.getLogger(__name__)


def load_faces(sources: list[Path]) -> np.ndarray:
    """Aligned faces from folders or zips: 112x112 pictures as they are, and every usable face in any other."""
    faces, whole = [], []
    for item in (item for source in sources for item in list_items(source)):
        try:
            picture = item.picture()
        except PyrafaceError as error:
            log.warning("%s: %s", item.source, error)
            continue
        if picture.shape[:2] == (CROP, CROP):
            faces.append(picture)
        else:
            whole.append(item)
    if whole:
        for cutouts in on_all_cores(Model(Bundle.open()), lambda model, item: model.find(item.picture()), whole):
            faces += [cutout.crop for cutout in cutouts if not cutout.problem]
    if len(faces) < 100:
        raise PyrafaceError(f"found {len(faces)} faces, and distilling needs 100 at the least; give tens of thousands")
    return np.stack(faces)


def distil_run(
    faces: np.ndarray,
    teacher: tuple[Path, InputStyle, dict[int, str]],
    config: DistilConfig,
    folder: Path,
    seed: int = 0,
    start: Path | None = None,
    loaders: int | None = None,
    device: str | None = None,
) -> Run:
    job = f"{config} {teacher} {start} {hashlib.sha256(faces[::16].tobytes()).hexdigest()}"
    trainer = Trainer(folder, seed, job, save_seconds=60, loaders=loaders, device=device)
    labeller = Teacher(*teacher, Preprocess(), 1 if trainer.loaders else torch.get_num_threads())
    model = PCNN(replace(LARGE, dimensions=labeller.dimensions)) if start is None else Run.load(start).model
    if not isinstance(model, PCNN) or model.config.channels != 3:
        raise PyrafaceError(f"{start}: not a distilled PCNN; give a run of `pyraface train distil`")
    cosine = distil(model, faces, labeller, config, trainer, refit=start is not None)
    run = embedder_run(model, faces, trainer)
    run.settings, run.metrics = asdict(config), {"teacher_cosine": cosine, "history": trainer.history}
    return _finish(run, folder, trainer, f"cosine with the teacher on held-out faces: {cosine:.3f}")


def embedder_run(model: PCNN, faces: np.ndarray, trainer: Trainer) -> Run:
    """Finish a distilled model. Its faces have no names, so export checks that a degraded copy finds its original."""
    whiten(model, faces, trainer)
    rng, originals = np.random.default_rng(0), faces[-400:]
    crops = np.concatenate([originals, [degrade(jitter(face, rng, 2), rng, smallest=0.25) for face in originals]])
    labels, split = np.tile(np.arange(len(originals)), 2), np.repeat((TRAIN, TEST), len(originals))
    return Run("pcnn", model, arrays={"crops": crops, "labels": labels, "split": split})


def detector_run(
    sources: list[Path],
    teacher: Path,
    config: DetectorConfig,
    folder: Path,
    seed: int = 0,
    loaders: int | None = None,
    device: str | None = None,
) -> Run:
    scenes = load_scenes(sources, YuNet(teacher.read_bytes()))
    if not all(any(scene.sure for scene in scenes if scene.split == split) for split in ("train", "validation")):
        raise PyrafaceError("too few scenes with faces to train and validate a detector; give hundreds at the least")
    trainer = Trainer(
        folder, seed, f"{config} {sources} {len(scenes)}", save_seconds=60, loaders=loaders, device=device
    )
    nets = DetectorNets()
    train_detector(nets, scenes, config, trainer)
    run = scored_detector(nets, scenes)
    run.settings |= asdict(config)
    run.metrics["history"] = trainer.history
    return _finish(run, folder, trainer, f"{run.metrics['recall']:.1%} of held-out faces found")


def scored_detector(nets: DetectorNets, scenes: list[Scene]) -> Run:
    """Choose the threshold on the validation scenes, and measure on the test scenes."""
    published = [scene for scene in scenes if scene.published] or scenes
    detector = Cascade(as_network(nets.proposer), as_network(nets.refiner), PLAUSIBLE)

    def scored(split: str, *sides: int) -> Outcome:
        held = [(s.picture, [face.box for face in s.faces]) for s in published if s.split == split]
        return score_detector(detector, (at_camera_size(*scene, side) for scene in held for side in sides))

    # False boxes are so few that one size of each scene would leave the threshold to chance.
    validation, test = scored("validation", *range(SIDE - 80, SIDE + 81, 40)), scored("test", SIDE)
    threshold = _threshold(validation)
    metrics = {"recall": test.recall(threshold), "false_boxes_in_100_scenes": test.false_per_100(threshold)}
    sampler, rng = Sampler([scene for scene in scenes if scene.split == "train"]), np.random.default_rng(0)
    gate = [at_camera_size(s.picture, [face.box for face in s.sure]) for s in scenes if s.split == "validation"]
    arrays = {
        "proposer": np.stack([sampler.patch(rng)[0] for _ in range(300)]),
        "refiner": np.stack([sampler.positive(rng)[0] for _ in range(300)]),
        "scenes": np.array([encode_picture(picture) for picture, _ in gate]),
        "boxes": np.array([(index, *box) for index, (_, boxes) in enumerate(gate) for box in boxes]).reshape(-1, 5),
    }
    return Run("detector", nets, settings={"threshold": threshold}, metrics=metrics, arrays=arrays)


def _threshold(outcome: Outcome) -> float:
    candidates = [step / 100 for step in range(50, 100)]
    return next((value for value in candidates if outcome.false_per_100(value) <= FALSE_BOXES), 0.99)


def _finish(run: Run, folder: Path, trainer: Trainer, title: str) -> Run:
    if not trainer.rank:
        run.save(folder)
        draw_report(folder / "report.png", trainer.history, title, [])
    trainer.finish()
    return run
