"""`eval`, `bench` and `doctor`."""

from pathlib import Path

from pyraface.commands.options import Arguments, Commands, add_model_options, log, open_recognizer, path, show


def register(commands: Commands) -> None:
    examples = "pyraface eval people/\npyraface eval lfw/ --pairs pairs.txt --roc lfw.png"
    parser = commands.add("eval", evaluate, "measure accuracy on a labelled folder or on LFW's pairs", examples)
    parser.add_argument("data", type=path, help="a folder or zip, one subfolder a person")
    parser.add_argument("--pairs", type=path, metavar="FILE", help="LFW's pairs.txt (default: the one in DATA, if any)")
    parser.add_argument("--roc", type=path, default=Path("roc.png"), metavar="FILE", help="the plots (roc.png)")
    add_model_options(parser, gallery=False)

    parser = commands.add("bench", bench, "time each stage on this device", "pyraface bench\npyraface bench door.mp4")
    parser.add_argument("source", nargs="?", metavar="PHOTO_OR_VIDEO", help="also time the whole path on this")
    add_model_options(parser)

    parser = commands.add("doctor", doctor, "check the cameras, runtimes, bundle and gallery", "pyraface doctor")
    parser.add_argument("--model", type=path, metavar="FILE")
    parser.add_argument("--gallery", type=path, metavar="FILE")


def evaluate(arguments: Arguments) -> None:
    from pyraface.edge.evaluation.plots import draw_plots
    from pyraface.edge.evaluation.protocols import evaluate

    with open_recognizer(arguments) as recognizer:
        figures, curve, strangers = evaluate(recognizer, arguments.data, arguments.pairs)
    lines = (f"{k.replace('_', ' '):40}{f'{v:.2%}' if isinstance(v, float) else v:>9}" for k, v in figures.items())
    show(arguments, figures, "\n".join(lines))
    draw_plots(curve, strangers, arguments.roc)
    log.info("wrote %s", arguments.roc)


def bench(arguments: Arguments) -> None:
    from pyraface.edge.evaluation.bench import time_stages

    with open_recognizer(arguments, create=False) as recognizer:
        log.info("%s; CPU milliseconds", recognizer.model.description)
        for stage, milliseconds in time_stages(recognizer, arguments.source):
            show(arguments, {"stage": stage, "ms": round(milliseconds, 4)}, f"{stage:40}{milliseconds:9.3f}")


def doctor(arguments: Arguments) -> int:
    from pyraface.doctor import examine

    failed = False
    for finding in examine(arguments.model, arguments.gallery):
        remedy = f"\n{'':16}remedy: {finding.remedy}" if finding.remedy else ""
        show(arguments, finding._asdict(), f"{finding.state:6}{finding.check:10}{finding.detail}{remedy}")
        failed |= finding.state == "FAIL"
    return int(failed)
