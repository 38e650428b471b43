"""Options and value types that several commands share."""

import argparse
import json
import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from pyraface.commands.guard import UsageError
from pyraface.edge.corners import Corners, corners_of
from pyraface.edge.defaults import FALSE_ACCEPT_RATE, MIN_FACE, PRECISIONS, RUNTIMES
from pyraface.edge.errors import PyrafaceError
from pyraface.edge.urls import is_address, shown

if TYPE_CHECKING:
    from pyraface.edge.recognizer import Recognizer

Arguments = argparse.Namespace
PICTURE_OPTIONS = ("rotate", "mirror", "resolution", "aspect", "fps", "zone")  # those of `add_camera_options`
log = logging.getLogger("pyraface")


class Parser(argparse.ArgumentParser):
    """Its help ends with examples. Its errors are one line, and quote no value, since any may be a password."""

    def __init__(self, prog: str, description: str, examples: str, **more: Any) -> None:
        epilog = "examples:\n  " + examples.replace("\n", "\n  ")
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, description=description, epilog=epilog, formatter_class=formatter, **more)

    def parse_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        arguments, extra = self.parse_known_args(args, namespace)
        if extra:
            options = [word.partition("=")[0] for word in extra if word.startswith("--")]
            self.error(f"unrecognized arguments: {shown(options[0] if options else extra[0])}")
        return arguments

    def error(self, message: str) -> NoReturn:
        quoting = r"(?s)(invalid choice|invalid \w+ value|explicit argument|ambiguous option: [\w-]+)[:= ].*?"
        problem = re.sub(quoting + r"(?= \(choose from | could match |$)", r"\1", message, count=1)
        raise UsageError(self.prog, problem)

    def add_commands(self, name: str) -> "Commands":
        return Commands(self.add_subparsers(dest=name, required=True, metavar=name.upper()))


class Commands:
    def __init__(self, subparsers: Any) -> None:
        self.subparsers = subparsers

    def add(self, name: str, run: Callable[[Arguments], int | None] | None, summary: str, examples: str) -> Parser:
        parser = self.subparsers.add_parser(name, help=summary, description=summary, examples=examples)
        parser.set_defaults(run=run)
        parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="write JSON Lines")
        return parser


def within(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        number = "whole number" if kind is int else "number"
        raise argparse.ArgumentTypeError(f"expected a {number} from {low:g} to {high:g}")

    return convert


def rate(text: str) -> float:
    return within(float, 1e-4, 10)(text[:-1]) / 100 if text.endswith("%") else within(float, 1e-6, 0.1)(text)


def resolution(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([1-9]\d{1,3})\s*[xX×*]\s*([1-9]\d{1,3})\s*", text)):
        raise argparse.ArgumentTypeError("expected WIDTHxHEIGHT, such as 1280x720")
    return int(match[1]), int(match[2])


def aspect(text: str) -> float:
    match = re.fullmatch(r"\s*([1-9]\d{0,3})\s*[:/]\s*([1-9]\d{0,3})\s*", text)
    if not match or not 1 / 4 <= (ratio := int(match[1]) / int(match[2])) <= 4:
        raise argparse.ArgumentTypeError("expected WIDTH:HEIGHT from 1:4 to 4:1, such as 16:9")
    return ratio


def zone(text: str) -> Corners:
    try:
        return corners_of(text)
    except PyrafaceError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def path(text: str) -> Path:
    if is_address(text):
        raise argparse.ArgumentTypeError("expected a file or folder, not a URL")
    return Path(text).expanduser()


def add_model_options(parser: argparse.ArgumentParser, gallery: bool = True) -> None:
    group = parser.add_argument_group("recognition")
    add = group.add_argument
    add("--model", type=path, metavar="FILE", help="a bundle (default: the built-in one)")
    if gallery:
        add("--gallery", type=path, metavar="FILE", help="the people (default: gallery.db in your data folder)")
    add("--false-accept-rate", type=rate, default=FALSE_ACCEPT_RATE, metavar="RATE", help="of strangers (%(default)s)")
    add("--min-face", type=within(int, 16, 2000), default=MIN_FACE, metavar="PIXELS", help="(%(default)s)")
    add("--runtime", choices=RUNTIMES, default="auto")
    add("--precision", choices=PRECISIONS, default="auto")
    add("--threads", type=within(int, 1, 256), default=1, metavar="N", help="for each network (1)")


def add_camera_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("picture").add_argument
    add("--rotate", type=int, choices=(0, 90, 180, 270), default=0, help="degrees clockwise")
    add("--mirror", action="store_true", help="swap left and right")
    add("--resolution", type=resolution, metavar="WxH", help="asked of a camera; larger frames are scaled down to it")
    add("--aspect", type=aspect, metavar="W:H", help="the true shape of a squeezed picture, such as 16:9")
    add("--fps", type=within(float, 0.5, 240), help="frames a second, at most")
    add("--zone", type=zone, metavar="X,Y,X,Y...", help="blank all but this rectangle or polygon, such as 0.3,0,1,1")


def open_recognizer(arguments: Arguments, create: bool = True) -> "Recognizer":
    """Without `create`, a gallery that does not exist is taken as empty, and no file is made."""
    import cv2

    from pyraface.edge.files import default_gallery
    from pyraface.edge.recognizer import Recognizer

    cv2.setNumThreads(arguments.threads)
    options = {key: getattr(arguments, key) for key in ("false_accept_rate", "min_face", "runtime", "precision")}
    options["liveness"] = getattr(arguments, "liveness", "on") == "on"
    gallery = getattr(arguments, "gallery", Path(":memory:")) or default_gallery()
    return Recognizer(
        arguments.model, gallery if create or gallery.exists() else ":memory:", arguments.threads, **options
    )


def warn_if_empty(recognizer: "Recognizer", arguments: Arguments) -> None:
    if not recognizer.roster.matcher().people:
        place = arguments.gallery or "your gallery"
        log.warning("nobody is enrolled in %s, so every face is unknown; see `pyraface enroll`", place)


def show(arguments: Arguments, fields: dict[str, Any], text: str) -> None:
    print(json.dumps(fields) if getattr(arguments, "json", False) else text, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
