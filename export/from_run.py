"""`pyraface export RUN`: convert, quantise, pass the gate, calibrate, and only then write the bundle."""

import hashlib
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.identity.bundled import add_people, read_calibration
from pyraface.edge.identity.matching import Person
from pyraface.edge.models.bundle import Bundle, Manifest
from pyraface.edge.vision.model import Model
from pyraface.export import gate
from pyraface.export.convert import convert
from pyraface.export.pack import add_detector, add_liveness
from pyraface.export.quantise import CALIBRATIONS
from pyraface.export.strangers import calibrate_bundle, load_strangers
from pyraface.export.to_onnx import to_onnx
from pyraface.train.data import TRAIN, TWIN_PEOPLE
from pyraface.train.runs import Run

CALIBRATION_PHOTOS = 200
LEAST_QUALITY = 0.65  # below it, a member's usual score is under a household's threshold
UNCALIBRATED = f"""this run has no threshold, so it would name strangers: calibrating one takes people who were not \
trained on, and a set of fewer than {TWIN_PEOPLE} has none to spare. Choose one:
  --strangers FOLDER      calibrate on photos of other people
  pyraface train pcnn     start from the pretrained PCNN, which needs no strangers
  --closed-set            always name the nearest person, where no stranger can come"""


@dataclass(frozen=True)
class ExportOptions:
    int8: bool = False
    strangers: Path | None = None
    closed_set: bool = False
    people: bool = True
    detector: str | None = None  # a detector's run, a YuNet file, or "yunet"
    liveness: Path | None = None  # a liveness network's run
    methods: tuple[str, ...] = tuple(CALIBRATIONS)  # of quantising, tried in this order


def export_run(run: Run, out: Path, options: ExportOptions) -> list[gate.Row]:
    """Write the bundle, and return what the gate measured. On any error, `out` is left as it was."""
    if run.network in ("detector", "liveness"):
        raise PyrafaceError(
            f"this run is a {run.network} network; give it as --{run.network}, beside an embedder's run"
        )
    if not (run.calibration or options.strangers or options.closed_set):
        raise PyrafaceError(UNCALIBRATED)
    strangers = load_strangers(options.strangers) if options.strangers else None
    data, precision = run.dataset, "int8" if options.int8 else "float"
    crops, labels = data.part(TRAIN)
    pictures = [run.preprocess(crop) for crop in crops[:: -(-len(crops) // CALIBRATION_PHOTOS)]]
    graph = to_onnx(run.model, pictures[0].shape)
    identity = b"".join(tensor.raw_data for tensor in graph.graph.initializer) + repr(run.preprocess).encode()
    bundle = Bundle(Manifest(run.network, run.preprocess, hashlib.sha256(identity).hexdigest()[:16]))
    bundle.manifest.closed_set = options.closed_set
    if run.network == "gated":
        bundle.manifest.least_quality = LEAST_QUALITY
    networks = {"embedder": (graph, pictures)}
    measure = partial(gate.measure_embedder, data=data, precision=precision)
    rows = convert(bundle, networks, options.int8, measure, options.methods)
    rows += add_detector(bundle, options.detector, options.int8) + add_liveness(bundle, options.liveness, options.int8)
    model = Model(bundle)
    people = [Person.of(n, list(map(model.embed_steadily, crops[labels == i]))) for i, n in enumerate(run.people)]
    if people and options.people:
        add_people(bundle, people)
    calibration = read_calibration(run.calibration, run.arrays.get("cohort"))
    calibrate_bundle(bundle, calibration, strangers, [person.template for person in people])
    bundle.manifest.accuracy = {"test_error": run.metrics.get("test_error"), "files": [asdict(row) for row in rows]}
    bundle.save(out)
    return rows
