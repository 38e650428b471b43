"""The accuracy gate: run the written files in the real runtimes, on held-out photos, beside float."""

import time
from dataclasses import dataclass

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.evaluation.metrics import error_rate, nearest, templates
from pyraface.edge.media.pictures import decode_picture
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.runtimes import open_runtime
from pyraface.edge.vectors import unit
from pyraface.edge.vision.boxes import Box
from pyraface.edge.vision.cascade import DETECTOR_NETS, Cascade
from pyraface.edge.vision.liveness import LIVENESS
from pyraface.edge.vision.model import Model
from pyraface.train.data import TEST, TRAIN, VALIDATION, Dataset
from pyraface.train.detector_score import score_detector

TOLERANCE = 0.005  # of accuracy, or one photo where that is more
LEAST_COSINE = 0.95  # with the float vector: the threshold was calibrated on those, and must still hold


class GateError(PyrafaceError):
    """A written file is less accurate than the float network."""


@dataclass(frozen=True)
class Row:
    file: str
    photos: int
    accuracy: float
    agreement: float  # the share of answers that are the same as float's
    cosine: float | None
    kilobytes: int
    milliseconds: float


def _variants(precision: str) -> list[tuple[str, str]]:
    """Runtimes and precisions: float ONNX, which is the reference, and then each file that a device would run."""
    return list(dict.fromkeys((("onnx", "float"), ("onnx", precision), ("litert", precision))))


def measure_embedder(bundle: Bundle, data: Dataset, precision: str) -> list[Row]:
    """Accuracy is that of the nearest template, as on the device."""
    (known, labels), (held, truth) = data.part(TRAIN), data.part(VALIDATION, TEST)
    rows, reference = [], None
    for runtime, kind in _variants(precision):
        model = Model(bundle, runtime, precision=kind)
        enrolled, start = templates(model.embed_all(known), labels), time.process_time()
        vectors = unit(model.embed_all(held))
        spent = 1000 * (time.process_time() - start) / len(held)
        guesses = nearest(enrolled, vectors)
        reference = reference or (guesses, vectors)
        accuracy, agreement = (1 - error_rate(guesses, other) for other in (truth, reference[0]))
        cosine, size = float((vectors * reference[1]).sum(1).mean()), len(bundle.read(model.file)) // 1000
        rows.append(Row(model.file, len(held), accuracy, agreement, cosine, size, spent))
    return rows


def measure_detector(bundle: Bundle, scenes: np.ndarray, boxes: np.ndarray, precision: str) -> list[Row]:
    """Accuracy is the share of faces found. The scenes are JPEG files' bytes."""
    truth = [[Box(*box) for box in boxes[boxes[:, 0] == index, 1:].tolist()] for index in range(len(scenes))]
    pictures, rows, reference = list(map(decode_picture, scenes)), [], None
    for name, kind in _variants(precision):
        runtime = open_runtime(name, 1)
        files = [bundle.read(f"{net}.{kind}.{runtime.suffix}") for net in DETECTOR_NETS]
        proposer, refiner = map(runtime.load, files)
        detector, start = Cascade(proposer, refiner, bundle.manifest.detector_threshold), time.process_time()
        found = score_detector(detector, zip(pictures, truth)).faces > 0
        spent = 1000 * (time.process_time() - start) / len(scenes)
        reference = found if reference is None else reference
        file, size = f"detector.{kind}.{runtime.suffix}", sum(map(len, files)) // 1000
        rows.append(Row(file, len(found), float(found.mean()), 1 - error_rate(found, reference), None, size, spent))
    return rows


def measure_liveness(bundle: Bundle, views: np.ndarray, live: np.ndarray, precision: str) -> list[Row]:
    """Accuracy is the share of staged views whose odds are on the right side of even."""
    rows, reference = [], None
    for name, kind in _variants(precision):
        runtime = open_runtime(name, 1)
        content = bundle.read(file := f"{LIVENESS}.{kind}.{runtime.suffix}")
        network, start = runtime.load(content), time.process_time()
        odds = np.array([network(view).item() for view in views])
        spent = 1000 * (time.process_time() - start) / len(views)
        reference = odds if reference is None else reference
        accuracy, agreement = (1 - error_rate(odds > 0, other) for other in (live, reference > 0))
        cosine = float(unit(odds) @ unit(reference))
        rows.append(Row(file, len(views), accuracy, agreement, cosine, len(content) // 1000, spent))
    return rows


def check(rows: list[Row]) -> None:
    reference = rows[0]
    for row in rows[1:]:
        if reference.accuracy - row.accuracy > max(TOLERANCE, 1 / row.photos) + 1e-9:
            raise GateError(f"{row.file} is right on {row.accuracy:.1%} of photos, against {reference.accuracy:.1%}")
        if row.cosine is not None and not row.cosine >= LEAST_COSINE:
            raise GateError(f"the vectors of {row.file} have a cosine of only {row.cosine:.3f} with float's")


def table(rows: list[Row]) -> str:
    lines = [f"{'file':24}{'photos':>7}{'accuracy':>10}{'agreement':>11}{'cosine':>8}{'KB':>7}{'ms':>7}"]
    for row in rows:
        cosine = "" if row.cosine is None else f"{row.cosine:.4f}"
        figures = f"{row.accuracy:10.2%}{row.agreement:11.2%}{cosine:>8}{row.kilobytes:7}{row.milliseconds:7.2f}"
        lines.append(f"{row.file:24}{row.photos:7}{figures}")
    return "\n".join(lines)
