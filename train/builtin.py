"""`pyraface train distil|detector|liveness`: the three runs that the built-in model is exported from."""

import hashlib
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.albums import list_items
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.input_styles import InputStyle
from pyraface.edge.models.preprocess import CROP
from pyraface.edge.vision.cascade import PLAUSIBLE, Cascade
from pyraface.edge.vision.model import Model
from pyraface.edge.vision.parallel import on_all_cores
from pyraface.edge.vision.yunet import YuNet
from pyraface.train.data import TEST, TRAIN
from pyraface.train.detector import DetectorConfig, DetectorNets, train_detector
from pyraface.train.detector_data import Sampler
from pyraface.train.detector_score import SIDE, Outcome, at_camera_size, score_detector
from pyraface.train.distil import DistilConfig, Distiller
from pyraface.train.door import at_the_door
from pyraface.train.equalise import equalise
from pyraface.train.gated import INPUT, GatedConfig, GatedPyramid
from pyraface.train.layers import as_network, to_input
from pyraface.train.liveness.learning import LivenessConfig, load_stage, train_liveness
from pyraface.train.report import draw_report
from pyraface.train.runs import Run
from pyraface.train.scenes import Scene, load_scenes
from pyraface.train.teacher import Teacher
from pyraface.train.trainer import Trainer

FALSE_BOXES = 2.0  # in 100 validation scenes; the detector's threshold is the lowest that stays within it
VISITS = 4  # of each held-out face at the door; with one, chance alone moves accuracy by the gate's tolerance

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
    file, style, hints = teacher
    dimensions = Teacher(file, style, list(hints.values()), trainer.device).dimensions
    model = GatedPyramid(GatedConfig(dimensions=dimensions)) if start is None else Run.load(start).model
    if not isinstance(model, GatedPyramid) or model.config.dimensions != dimensions:
        raise PyrafaceError(f"{start}: not a gated pyramid of this teacher's {dimensions} values; leave --start out")
    distiller = Distiller(model, faces, (file, style), Model(Bundle.open()).detector, config, trainer)
    distiller.run(hints, afresh=start is None)
    cosine, run = distiller.cosine(), embedder_run(distiller.model, faces)
    run.settings, run.metrics = asdict(config), {"teacher_cosine": cosine, "history": trainer.history}
    return _finish(run, folder, trainer, f"cosine with the teacher on held-out faces: {cosine:.3f}")


def embedder_run(model: GatedPyramid, faces: np.ndarray) -> Run:
    """Ready for int8. Its faces have no names, so export checks that a face at the door finds its original."""
    rng, originals = np.random.default_rng(0), faces[-400:]
    crops = np.stack([*originals, *(at_the_door(face, rng, None, 0.5)[0] for face in [*originals] * VISITS)])
    labels = np.tile(np.arange(len(originals)), 1 + VISITS)
    split = np.repeat((TRAIN, *[TEST] * VISITS), len(originals))
    equalise(
        model.cpu().eval(), to_input(torch.from_numpy(np.stack([INPUT(crop) for crop in crops[:: 2 + 2 * VISITS]])))
    )
    return Run("gated", model, INPUT, arrays={"crops": crops, "labels": labels, "split": split})


def detector_run(
    sources: list[Path],
    teacher: Path,
    config: DetectorConfig,
    folder: Path,
    seed: int = 0,
    loaders: int | None = None,
    device: str | None = None,
) -> Run:
    yunet = teacher.read_bytes()
    scenes = load_scenes(sources, YuNet(yunet))
    if not all(any(scene.sure for scene in scenes if scene.split == split) for split in ("train", "validation")):
        raise PyrafaceError("too few scenes with faces to train and validate a detector; give hundreds at the least")
    trainer = Trainer(
        folder, seed, f"{config} {sources} {len(scenes)}", save_seconds=60, loaders=loaders, device=device
    )
    nets = DetectorNets()
    train_detector(nets, scenes, config, trainer, yunet)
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


def liveness_run(
    sources: list[Path],
    config: LivenessConfig,
    folder: Path,
    seed: int = 0,
    loaders: int | None = None,
    device: str | None = None,
) -> Run:
    trainer = Trainer(folder, seed, f"{config} {sources}", save_seconds=60, loaders=loaders, device=device)
    run = train_liveness(load_stage(sources), config, trainer)
    return _finish(run, folder, trainer, f"wrong on {run.metrics['test_error']:.1%} of held-out views")


def _threshold(outcome: Outcome) -> float:
    candidates = [step / 100 for step in range(50, 100)]
    return next((value for value in candidates if outcome.false_per_100(value) <= FALSE_BOXES), 0.99)


def _finish(run: Run, folder: Path, trainer: Trainer, title: str) -> Run:
    if not trainer.rank:
        run.save(folder)
        draw_report(folder / "report.png", trainer.history, title, [])
    trainer.finish()
    return run
