"""`export` and `demo`."""

from dataclasses import asdict
from pathlib import Path

from pyraface.commands.options import Arguments, Commands, log, path, show
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.models.input_styles import STYLES


def register(commands: Commands) -> None:
    examples = (
        "pyraface export --int8 --out door.pyraface\n"
        "pyraface export runs/lenet --int8 --strangers others/ --out lenet.pyraface\n"
        "pyraface export --embedder sface --detector yunet --out sface.pyraface"
    )
    parser = commands.add("export", export, "write a bundle for the device, from a run or ready-made models", examples)
    parser.set_defaults(heavy=True)
    add = parser.add_argument
    add("folder", nargs="?", type=path, metavar="RUN", help="(default: the latest run)")
    add("--out", type=path, default=Path("model.pyraface"), metavar="FILE", help="(model.pyraface)")
    add("--int8", action="store_true", help="quantise, and check that accuracy holds")
    add("--no-people", action="store_true", help="leave out the people that the run was trained on")
    threshold = parser.add_mutually_exclusive_group().add_argument
    threshold("--strangers", type=path, metavar="FOLDER", help="calibrate the threshold on photos of other people")
    threshold("--closed-set", action="store_true", help="no threshold: every face gets the nearest person's name")
    add("--embedder", metavar="FILE|sface|builtin", help="pack a ready-made ONNX embedder, in place of a run")
    add("--input-style", choices=STYLES, help="how that embedder wants its input")
    add("--detector", metavar="FILE|yunet|RUN", help="pack YuNet or a trained detector, in place of the built-in one")
    add("--liveness", type=path, metavar="RUN", help="pack a trained liveness network, in place of the built-in one")

    parser = commands.add(
        "demo", demo, "enrol a face and run a clip, with no camera", "pyraface demo\npyraface demo --train"
    )
    parser.add_argument("--out", type=path, default=Path("pyraface-demo"), metavar="FOLDER", help="(pyraface-demo)")
    parser.add_argument("--train", action="store_true", help="train and export too, on public-domain portraits")


def export(arguments: Arguments) -> None:
    from pyraface.edge.files import latest_run

    out, strangers, detector = arguments.out, arguments.strangers, arguments.detector
    liveness = arguments.liveness
    if out.is_dir():
        raise PyrafaceError(f"{out} is a folder; give --out a file name, such as door.pyraface")
    if arguments.folder and arguments.embedder:
        raise PyrafaceError("a bundle has one embedder; give either a RUN or --embedder")
    folder = None if arguments.embedder else arguments.folder or latest_run()
    if folder is None:
        if not (arguments.embedder or detector or liveness):
            raise PyrafaceError("nothing has been trained yet; run `pyraface train` first, or name a RUN")
        from pyraface.export.pack import pack

        if arguments.int8:
            log.info("ready-made networks are packed as they are, without --int8")
        embedder = None if arguments.embedder == "builtin" else arguments.embedder
        pack(out, embedder, detector, arguments.input_style, strangers, arguments.closed_set, liveness)
    else:
        from pyraface.export.from_run import ExportOptions, export_run
        from pyraface.export.gate import table
        from pyraface.train.runs import Run

        log.info("exporting %s", folder)
        options = ExportOptions(
            arguments.int8, strangers, arguments.closed_set, not arguments.no_people, detector, liveness
        )
        rows = export_run(Run.load(folder), out, options)
        show(arguments, {"bundle": str(out), "files": [asdict(row) for row in rows]}, table(rows))
    log.info("wrote %s; run it with `edge-run --model %s --camera 0`", out, out)


def demo(arguments: Arguments) -> None:
    if arguments.train:
        from pyraface.demo.trained import run_demo
    else:
        from pyraface.demo.drawn import run_demo

    run_demo(arguments.out, getattr(arguments, "json", False))
