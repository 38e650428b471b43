"""`train`."""

import argparse
import os
import re
from pathlib import Path
from typing import Any

from pyraface.commands.options import Arguments, Commands, Parser, path, show, within
from pyraface.edge.models.input_styles import STYLES

STEPS = within(int, 1, 1e8)
WHERE = ("loaders", "device")


def register(commands: Commands) -> None:
    examples = "pyraface train pcnn people/ --out runs/family\npyraface train lenet olivettifaces.gif --out runs/lenet"
    networks = commands.add("train", None, "train a network on the workstation", examples).add_commands("network")

    def add(name: str, run: Any, summary: str, example: str) -> Parser:
        parser = networks.add(name, run, summary, f"pyraface train {name} {example} --out runs/{name}")
        parser.add_argument("--out", type=_folder, default=Path("runs", name), metavar="RUN", help=f"(runs/{name})")
        parser.add_argument("--seed", type=within(int, 0, 2**32 - 1), default=0, metavar="N")
        parser.add_argument("--device", type=_device, help="cpu, cuda or cuda:N (default: a GPU if there is one)")
        parser.set_defaults(heavy=True)
        return parser

    lenet = add("lenet", people, "LeNet, from scratch", "olivettifaces.gif")
    lenet.add_argument("--classic", action="store_true", help="the original recipe: plain SGD, no augmentation")
    pcnn = add("pcnn", people, "a Pyramid CNN, by default from the built-in weights", "people/")
    pcnn.add_argument("--scratch", action="store_true", help="start from nothing, and train level by level")
    pcnn.add_argument("--joint", action="store_true", help="start from nothing, and train all levels at once")
    for parser in (lenet, pcnn):
        option = parser.add_argument
        option("data", type=path, help="a folder or zip of people, the Olivetti mosaic, or a folder of MNIST files")
        option("--lighting", choices=("none", "clahe", "tan-triggs"), help="(default: the best one measured)")
        option("--align", action="store_true", help="detect and align faces even in a ready-cropped set")
        option("--trust", action="store_true", help="take each one-face photo as labelled")
        option("--rotation", type=within(int, 0, 9), default=0, metavar="N", help="hold out other photos")
        option("--effort", type=within(float, 0.001, 1000), default=1.0, help="scales the number of steps (1)")

    example = "faces.zip --teacher teacher.onnx --input-style arcface"
    distiller = add("distil", distil, "a gated pyramid that imitates an ONNX embedder, on faces with no names", example)
    option = distiller.add_argument
    option("data", type=path, nargs="+", help="folders or zips of photos or of aligned 112x112 faces")
    option("--teacher", type=path, required=True, metavar="FILE")
    option("--input-style", choices=STYLES, required=True, help="how the teacher wants its input")
    option("--hint", type=_hint, action="append", default=[], metavar="LEVEL=TENSOR", help="an inner map to learn too")
    option("--start", type=path, metavar="RUN", help="go on from a distilled run's weights")
    option("--steps", type=STEPS, metavar="N")
    option("--batch", type=within(int, 2, 8192), metavar="N")
    option("--fresh", type=within(int, 1, 8192), metavar="N", help="new faces in a batch; earlier ones fill the rest")
    option("--memory", type=within(int, 32, 1e7), metavar="N", help="faces kept for the last layers, 120 KB each")

    finder = add("detector", detector, "the face detector", "scenes/ --teacher yunet.onnx")
    option = finder.add_argument
    option("data", type=path, nargs="+", help="folders or zips of scenes, with or without a boxes.csv")
    option("--teacher", type=path, required=True, metavar="FILE", help="YuNet, which labels them")
    option("--proposer-steps", type=STEPS, metavar="N")
    option("--refiner-steps", type=STEPS, metavar="N")

    stager = add("liveness", liveness, "the network that tells a person from a picture", "people.zip rooms/")
    option = stager.add_argument
    option("data", type=path, nargs="+", help="folders or zips of scenes with people, and of scenes without")
    option("--steps", type=STEPS, metavar="N")
    option("--memory", type=within(int, 32, 1e7), metavar="N", help="views that are made and kept, 12 KB each")
    for parser in (distiller, finder, stager):
        summary = "processes that make batches, on Linux (default: with a GPU, one for each spare core)"
        parser.add_argument("--loaders", type=within(int, 0, 256), metavar="N", help=summary)


def _folder(text: str) -> Path:
    if (folder := path(text)).exists() and not folder.is_dir():
        raise argparse.ArgumentTypeError(f"{folder} is a file; give a folder")
    return folder


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", text):
        raise argparse.ArgumentTypeError("expected cpu, cuda or cuda:N")
    return text


def _hint(text: str) -> tuple[int, str]:
    level, _, tensor = text.partition("=")
    if level not in ("1", "2", "3", "4") or not tensor:
        raise argparse.ArgumentTypeError(
            f"expected a level from 1 to 4 and a tensor's name, as 4=add_666, not {text!r}"
        )
    return int(level), tensor


def _given(arguments: Arguments, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def _report(arguments: Arguments, metrics: dict[str, Any], lines: list[str]) -> None:
    from pyraface.edge.files import remember_run

    if os.environ.get("RANK", "0") == "0":
        if arguments.network not in ("detector", "liveness"):
            remember_run(arguments.out)
        fields = {"run": str(arguments.out), **{key: value for key, value in metrics.items() if key != "history"}}
        show(arguments, fields, "\n".join([*lines, f"wrote {arguments.out}"]))


def people(arguments: Arguments) -> None:
    from pyraface.train.data import load_dataset
    from pyraface.train.people import Recipe, train_people

    recipe = Recipe(**_given(arguments, "network", "seed", "classic", "scratch", "joint", "lighting", "effort"))
    data = load_dataset(arguments.data, arguments.rotation, arguments.align, arguments.trust, recipe.pretrained)
    metrics = train_people(data, recipe, arguments.out, arguments.device).metrics
    lines = [f"test error {metrics['test_error']:.2%} on {metrics['photos']['test']} held-out photos"]
    if comparison := metrics["comparison"]:
        lines.append(f"{'':10}{'validation: error':>18}{'named':>8}{'test: error':>14}{'named':>8}")
        for title in ("built-in", "trained"):
            figures = zip(comparison[title].values(), (18, 8, 14, 8))
            lines.append(f"{title:10}" + "".join(f"{value:{width}.1%}" for value, width in figures))
        better = "better" if comparison["kept"] == "trained" else "no better"
        lines.append(f"training did {better} on validation, so the run keeps the {comparison['kept']} heads")
    _report(arguments, metrics, lines)


def distil(arguments: Arguments) -> None:
    from pyraface.train.builtin import distil_run, load_faces
    from pyraface.train.distil import DistilConfig

    config = DistilConfig(**_given(arguments, "steps", "batch", "fresh", "memory"))
    teacher = (arguments.teacher, STYLES[arguments.input_style], dict(arguments.hint))
    faces = load_faces(arguments.data)
    run = distil_run(
        faces, teacher, config, arguments.out, arguments.seed, arguments.start, **_given(arguments, *WHERE)
    )
    _report(arguments, run.metrics, [f"cosine with the teacher on held-out faces: {run.metrics['teacher_cosine']:.3f}"])


def detector(arguments: Arguments) -> None:
    from pyraface.train.builtin import detector_run
    from pyraface.train.detector import DetectorConfig

    config = DetectorConfig(**_given(arguments, "proposer_steps", "refiner_steps"))
    run = detector_run(
        arguments.data, arguments.teacher, config, arguments.out, arguments.seed, **_given(arguments, *WHERE)
    )
    metrics = run.metrics
    line = f"{metrics['recall']:.1%} found, with {metrics['false_boxes_in_100_scenes']:.1f} false boxes in 100 scenes"
    _report(arguments, metrics, [line])


def liveness(arguments: Arguments) -> None:
    from pyraface.train.builtin import liveness_run
    from pyraface.train.liveness.learning import LivenessConfig

    config = LivenessConfig(**_given(arguments, "steps", "memory"))
    metrics = liveness_run(arguments.data, config, arguments.out, arguments.seed, **_given(arguments, *WHERE)).metrics
    _report(arguments, metrics, [f"wrong on {metrics['test_error']:.1%} of staged views of held-out people"])
