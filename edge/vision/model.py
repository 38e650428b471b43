"""A bundle, loaded into a runtime: the detector and the embedder, ready to call."""

from collections.abc import Iterable
from functools import cached_property

import cv2
import numpy as np

from pyraface.edge.defaults import MIN_FACE, PRECISIONS
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.rasters import Pixels
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.models.preprocess import CROP
from pyraface.edge.models.runtimes import Network, open_runtime
from pyraface.edge.vectors import unit
from pyraface.edge.vision.boxes import Box, Detector
from pyraface.edge.vision.cascade import Cascade
from pyraface.edge.vision.cutouts import Cutout, Observation, as_ready_crop, find_faces
from pyraface.edge.vision.liveness import LIVENESS, WIDER, Surroundings, rough_view, wide_view
from pyraface.edge.vision.quality import NO_VECTOR, QUALITY_OUTPUTS, measured, predicted
from pyraface.edge.vision.yunet import YuNet

YUNET = "yunet.float.onnx"


class Model:
    """Not thread-safe: give each thread its own."""

    def __init__(self, bundle: Bundle, runtime: str = "auto", threads: int = 1, precision: str = "auto") -> None:
        if threads < 1:
            raise PyrafaceError(f"threads must be 1 or more, not {threads}")
        if precision not in PRECISIONS:
            raise PyrafaceError(f"there is no precision {precision!r}; choose from {', '.join(PRECISIONS)}")
        self.bundle, self.precision, self._choice = bundle, precision, runtime
        self.preprocess = bundle.manifest.preprocess
        has_tflite = any(f"embedder.{kind}.tflite" in bundle.names for kind in self._precisions())
        self.runtime = open_runtime(runtime, threads, has_tflite)
        # Only the embedder gains from a GPU. The detector is tiny, and each new input size would rebuild its engine.
        on_gpu = self.runtime.accelerated and precision != "int8"
        self.file = self._file("embedder", on_gpu)
        self.embedder = self.runtime.load(bundle.read(self.file), on_gpu)
        self.centre = bundle.array("centre")

    def copy(self) -> "Model":
        """The same model for another thread."""
        return Model(self.bundle, self._choice, 1, self.precision)

    @property
    def description(self) -> str:
        return f"{self.runtime.name}, {self.file}"

    @cached_property
    def detector(self) -> Detector:
        manifest = self.bundle.manifest
        if manifest.detector == "yunet":
            return YuNet(self.bundle.read(YUNET), manifest.detector_threshold)
        return Cascade(self._load("proposer"), self._load("refiner"), manifest.detector_threshold)

    @cached_property
    def liveness(self) -> Network:
        if any(name.startswith(LIVENESS) for name in self.bundle.names):
            return self._load(LIVENESS)
        return self.runtime.load(Bundle.open().read(f"{LIVENESS}.int8.{self.runtime.suffix}"))

    def surroundings(self, picture: Pixels, box: Box, wider: bool = False) -> Surroundings:
        view, grey = wide_view(picture, box)
        farther = self.liveness(rough_view(picture, box.enlarged(WIDER))).item() if wider else None
        return Surroundings(box, grey, self.liveness(view).item(), farther)

    def find(self, picture: Pixels, min_face: float = MIN_FACE) -> list[Cutout]:
        ready = as_ready_crop(picture, self.preprocess)
        return [ready] if ready else find_faces(picture, self.detector, min_face)

    def observe(self, cutout: Cutout) -> Observation:
        vector, cause = self._embed(cutout.crop)
        quality, least = float(vector @ vector) ** 0.5, self.bundle.manifest.least_quality or 0.5
        if cutout.crop.shape[:2] != (CROP, CROP):  # ready-cropped, as small and as poor as the set it was calibrated on
            least = 1e-6
        if cutout.problem and quality > least:  # the embedder sees only the crop, which does not show this
            vector = vector * np.float32(least / quality)
        return Observation(
            cutout.detection, cutout.crop, vector, cutout.problem or (cause if quality < least else None)
        )

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """A crop's vector, whose length is its quality; zeros where the network gives nothing, which match no one."""
        return self._embed(crop)[0]

    def embed_steadily(self, crop: np.ndarray) -> np.ndarray:
        return self.steadied(self.embed(crop), crop)

    def steadied(self, vector: np.ndarray, crop: np.ndarray) -> np.ndarray:
        """A crop's vector with that of its mirror image: twice the cost, paid once at enrolment."""
        if not self.preprocess.mirror:
            return vector
        both = np.stack([vector, self.embed(cv2.flip(crop, 1))])
        return unit(both.sum(0)) * np.linalg.norm(both, axis=1).mean()

    def embed_all(self, crops: Iterable[np.ndarray]) -> np.ndarray:
        return np.stack([self.embed(crop) for crop in crops])

    def _embed(self, crop: np.ndarray) -> tuple[np.ndarray, str]:
        """The vector, and what most lowers its quality."""
        vector = self.embedder(self.preprocess(crop)).ravel()
        if self.bundle.manifest.least_quality is not None:
            vector, (quality, cause) = vector[:-QUALITY_OUTPUTS], predicted(vector[-QUALITY_OUTPUTS:])
        else:
            quality, cause = measured(crop) if crop.shape == (CROP, CROP, 3) else (1.0, NO_VECTOR)
        if self.centre is not None:
            vector = vector - self.centre
        length = float(vector @ vector) ** 0.5
        return (vector * (quality / length), cause) if 0 < length < np.inf else (np.zeros_like(vector), NO_VECTOR)

    def _load(self, network: str) -> Network:
        return self.runtime.load(self.bundle.read(self._file(network)))

    def _precisions(self, on_gpu: bool = False) -> list[str]:
        order = ("float", "int8") if on_gpu else ("int8", "float")
        return [kind for kind in order if self.precision in ("auto", kind)]

    def _file(self, network: str, on_gpu: bool = False) -> str:
        names = [f"{network}.{kind}.{self.runtime.suffix}" for kind in self._precisions(on_gpu)]
        for name in names:
            if name in self.bundle.names:
                return name
        held = ", ".join(name for name in self.bundle.names if name.startswith(network))
        raise PyrafaceError(f"the bundle has no {' or '.join(names)}, only {held}; change --runtime or --precision")
