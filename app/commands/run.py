"""`edge-run`, and `pyraface serve`, which is the same without the need for a camera."""

import argparse
import os
import signal
import threading
from contextlib import ExitStack, closing
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from pyraface.commands.integrations import add_integration_options, broker_sinks, check_integrations
from pyraface.commands.options import (
    PICTURE_OPTIONS,
    Arguments,
    Commands,
    Parser,
    add_camera_options,
    add_model_options,
    log,
    open_recognizer,
    path,
    warn_if_empty,
    within,
)
from pyraface.edge.defaults import DECODERS, KEEP_DAYS
from pyraface.edge.errors import PyrafaceError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from pyraface.edge.recognizer import Recognizer
    from pyraface.edge.sinks import Sink
    from pyraface.edge.sources.feeds import Feed
    from pyraface.edge.store.retention import Keeping

EXAMPLES = """edge-run --camera 0
edge-run --source rtsp://user:password@door.local/stream --web 8080 --mqtt mqtt://homeassistant.local
edge-run --source visit.mp4 --json --video annotated.mp4
edge-run --config door.toml"""
SERVE = "serve the page, with or without cameras", "pyraface serve --web 8080\npyraface serve --config door.toml"


def register(commands: Commands) -> None:
    # No word is an option to this parser, so that all of them reach `parse`, which also reads the settings file.
    parser = commands.subparsers.add_parser(
        "serve", help=SERVE[0], description=SERVE[0], examples=SERVE[1], prefix_chars="\0", add_help=False
    )
    parser.add_argument("words", nargs="*")
    parser.set_defaults(run=lambda arguments: run(parse(arguments.words, serving=True)))


def run_parser(serving: bool = False) -> Parser:
    watching = "edge-run", "Watch cameras, and report who comes and goes.", EXAMPLES
    parser = Parser("pyraface serve", *SERVE) if serving else Parser(*watching)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("--camera", action="append", metavar="N", help="0 is the first: Pi, Jetson CSI or USB; may be repeated")
    add("--source", action="append", metavar="FILE_OR_URL", help="a video or a stream; may be repeated")
    add("--substream", action="append", metavar="URL", help="a smaller stream, watched for motion; one a --source")
    add("--decoder", choices=DECODERS, default="auto", help="for streams; auto takes hardware where some works")
    add("--loop", action="store_true", help="play a video again and again")
    add("--name", help="what events call the camera")
    add("--config", type=path, metavar="FILE", help="a TOML file of these options; those given here win")
    add_camera_options(parser)
    add("--liveness", choices=("on", "off"), default="on", help="refuse a picture that is held up (on)")
    add_model_options(parser)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="write events as JSON Lines")
    add("--window", action="store_true", help="show the annotated picture")
    add("--video", type=path, metavar="FILE", help="write the annotated video")
    add("--web", type=within(int, 0, 65535), metavar="PORT", help="serve the page")
    add("--web-host", default="127.0.0.1", metavar="ADDRESS", help="0.0.0.0 opens it to your network, with a token")
    add("--web-token", metavar="TOKEN", help="(default: PYRAFACE_TOKEN)")
    add("--no-pictures", action="store_true", help="the page keeps visits without their thumbnails")
    add("--no-history", action="store_true", help="the page keeps no visits")
    add("--mqtt", metavar="URL", help="mqtt://user:password@host:1883, or mqtts:// for TLS")
    add("--mqtt-ca", type=path, metavar="FILE", help="the certificate that signed the broker's")
    add("--mqtt-id", metavar="NAME", help="this device in topics and Home Assistant (default: its host name)")
    add("--webhook", metavar="URL", help="POST each event there")
    add("--gpio", type=within(int, 0, 53), metavar="PIN", help="pulse this BCM pin for those in --gpio-for")
    add("--gpio-for", action="append", metavar="NAME", help="may be repeated")
    add("--gpio-seconds", type=within(float, 0.01, 3600), default=2.0, metavar="S", help="(2)")
    add("--lower-gpio", action="store_true", help=argparse.SUPPRESS)
    add("--log", type=path, nargs="?", const=True, metavar="FILE", help="keep the visits (default: in the gallery)")
    add("--keep-strangers", type=path, metavar="FOLDER", help="save a thumbnail of each stranger")
    days = f"how long visits and thumbnails are kept; it is remembered ({KEEP_DAYS})"
    add("--keep-days", type=within(float, 0.001, 36500), metavar="DAYS", help=days)
    add_integration_options(parser)
    return parser


def parse(argv: list[str] | None, serving: bool = False) -> Arguments:
    parser = run_parser(serving)
    arguments, tables = parser.parse_args(argv), []
    if arguments.config:
        from pyraface.commands.settings import read_settings

        settings = read_settings(arguments.config, parser)
        if arguments.gpio_for:
            settings.pop("gpio_for", None)
        if arguments.frigate_zone:
            settings.pop("frigate_zone", None)
        if arguments.camera or arguments.source:
            settings |= {"camera": None, "source": None, "cameras": []}
        if arguments.camera or arguments.source or arguments.substream:
            settings.pop("substream", None)
        tables = settings.pop("cameras")
        arguments = parser.parse_args(argv, Arguments(**settings))
    sources, substreams = arguments.source or [], arguments.substream or []
    if substreams and len(substreams) != len(sources):
        raise PyrafaceError("give one --substream for each --source, in their order, or one in a [[cameras]] table")
    given = [{"camera": camera} for camera in arguments.camera or ()]
    given += [{"source": source, "substream": small} for source, small in zip_longest(sources, substreams)] + tables
    if serving and arguments.web is None:
        raise PyrafaceError("say where to serve, as in `pyraface serve --web 8080`")
    if not (given or serving) or any(("camera" in table) == ("source" in table) for table in given):
        raise PyrafaceError("give --camera 0 or --source FILE_OR_URL; a [[cameras]] table takes one of the two")
    if (arguments.gpio is None) != (not arguments.gpio_for):
        raise PyrafaceError("--gpio PIN and --gpio-for NAME go together; say whom the pin is for")
    if arguments.log not in (None, True) and arguments.log.suffix.lower() == ".csv":
        raise PyrafaceError("--log keeps a database; leave the name out, and get CSV from `pyraface visits`")
    shared = {key: getattr(arguments, key) for key in ("name", "loop", "decoder", *PICTURE_OPTIONS)}
    arguments.sources = [shared | table for table in given]
    check_integrations(arguments)
    return arguments


def run(arguments: Arguments) -> None:
    stop = threading.Event()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), lambda *_: stop.set())
    from pyraface import systemd
    from pyraface.commands.streams import never_blocking
    from pyraface.edge import runner
    from pyraface.edge.sources import SourceSpec
    from pyraface.edge.sources.feeds import open_feeds

    if arguments.lower_gpio:
        if arguments.gpio is not None:
            _gpio(arguments).close()
        return
    watched = arguments.window or arguments.web is not None
    with never_blocking(stop), open_recognizer(arguments) as recognizer, ExitStack() as opened:
        log.info("runtime: %s", recognizer.model.description)
        warn_if_empty(recognizer, arguments)
        if not recognizer.liveness:
            log.info("liveness is off: a picture that is held up is named like the person")
        if recognizer.roster.matcher().closed_set:
            if arguments.gpio is not None:
                raise PyrafaceError("a closed-set bundle names every stranger, so it may not drive --gpio")
            log.warning("this bundle is closed-set: every face gets the nearest person's name")
        for name in arguments.gpio_for or ():
            if not recognizer.roster.matcher().find(name):
                log.warning("--gpio-for %s: nobody of that name is enrolled yet", name)
        feeds = open_feeds([SourceSpec(**fields) for fields in arguments.sources], paced=watched)
        sinks = [opened.enter_context(closing(sink)) for sink in _sinks(arguments, recognizer, feeds, stop, opened)]
        alive = systemd.notifier()
        if feeds:
            runner.run(recognizer, feeds, sinks, stop, alive)
        while not feeds and not stop.wait(0.2):
            alive()
    if any(feed.busy for feed in feeds):  # returning from a decoder while Python shuts down would abort the process
        os._exit(0)


def _gpio(arguments: Arguments) -> Any:
    from pyraface.edge.sinks.gpio import Gpio

    return Gpio(arguments.gpio, arguments.gpio_for, arguments.gpio_seconds, arguments.liveness == "on")


def _sinks(
    arguments: Arguments, recognizer: "Recognizer", feeds: "list[Feed]", stop: threading.Event, opened: ExitStack
) -> "Iterator[Sink]":
    """Each sink's library is imported only if it was asked for."""
    from pyraface.edge.sinks.console import Console

    if arguments.gpio is not None:
        yield _gpio(arguments)
    yield Console(arguments.json)
    if arguments.window:
        from pyraface.edge.sinks.window import Window

        yield Window(stop.set)
    if file := arguments.video:
        from pyraface.edge.sinks.video import VideoFile

        if file.exists() and any(os.path.realpath(feed.spec.source or "") == str(file.resolve()) for feed in feeds):
            raise PyrafaceError(f"{file} is the source too; give --video another name")
        for number, feed in enumerate(feeds, 1):
            own_file = file.with_stem(f"{file.stem}-{number}") if len(feeds) > 1 else file
            yield VideoFile(own_file, feed.name, feed.fps, partial(getattr, feed, "time"))
    if arguments.web is not None:
        from pyraface.edge.web.server import Server

        token, names = arguments.web_token or os.environ.get("PYRAFACE_TOKEN") or None, [feed.name for feed in feeds]
        own = opened.enter_context(recognizer.copy()) if feeds else recognizer
        yield Server(
            own, arguments.web_host, arguments.web, token, names, _keeping(arguments, recognizer), arguments.web_proxy
        )
    if arguments.mqtt:
        yield from broker_sinks(arguments, recognizer, [feed.name for feed in feeds])
    if arguments.webhook:
        from pyraface.edge.sinks.webhook import Webhook

        yield Webhook(arguments.webhook)
    if arguments.log or arguments.keep_strangers or arguments.web is not None:
        yield from _recorders(arguments, recognizer, opened)


def _logs_at_home(arguments: Arguments, recognizer: "Recognizer") -> bool:
    home = recognizer.visits.database.path.resolve()
    return arguments.log is True or (arguments.log is not None and arguments.log.resolve() == home)


def _keeping(arguments: Arguments, recognizer: "Recognizer") -> "Keeping":
    from pyraface.edge.store.retention import Keeping

    history = arguments.web is not None and not arguments.no_history
    pictures = history and not arguments.no_pictures
    return Keeping(history or _logs_at_home(arguments, recognizer), pictures, bool(arguments.keep_strangers))


def _recorders(arguments: Arguments, recognizer: "Recognizer", opened: ExitStack) -> "Iterator[Sink]":
    import numpy as np

    from pyraface.edge.sinks.recorder import Recorder
    from pyraface.edge.store.database import Database
    from pyraface.edge.store.places import left_behind, remember
    from pyraface.edge.store.visits import Visits

    # LiteRT mutes standard error as it starts its first network, just when a recorder would say that it cannot write.
    recognizer.model.embed(np.zeros((112, 112, 3), np.uint8))
    gallery, home, paged = recognizer.gallery, recognizer.visits.database.path.resolve(), arguments.web is not None
    earlier = left_behind(gallery.path) if arguments.log is True and gallery.database.on_disk else None
    at_home, keeping = _logs_at_home(arguments, recognizer), _keeping(arguments, recognizer)
    if arguments.log and not at_home:
        own = opened.enter_context(closing(Database(arguments.log, log=True)))
        remember(gallery.path, "log", own.path)
        yield Recorder(recognizer.roster, Visits(own), arguments.keep_days)
    if keeping.visits:
        remember(gallery.path, "history", home)
    if arguments.keep_strangers:
        remember(gallery.path, "strangers", arguments.keep_strangers)
    if at_home or paged or arguments.keep_strangers:
        yield Recorder(
            recognizer.roster,
            recognizer.visits,
            arguments.keep_days,
            rows=keeping.visits,
            thumbnails=keeping.pictures,
            strangers=arguments.keep_strangers,
            inherited=None if earlier == home else earlier,
        )


if __name__ == "__main__":
    from pyraface.commands.guard import guarded

    raise SystemExit(guarded("edge-run", lambda: parse(None)))
