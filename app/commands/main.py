"""The two entry points. They import the rest themselves, so that Ctrl-C is quiet from the first moment."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyraface.commands.options import Parser


def pyraface_parser() -> "Parser":
    from pyraface import __version__
    from pyraface.commands import checks, export, people, run, service, train, verify, visits
    from pyraface.commands.options import Parser

    parser = Parser("pyraface", "Face recognition for small devices. `edge-run` watches a camera.", "pyraface demo")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_commands("command")
    for module in (people, verify, visits, run, train, export, checks, service):
        module.register(commands)
    return parser


def pyraface(argv: list[str] | None = None) -> int:
    try:
        from pyraface.commands.guard import guarded

        return guarded("pyraface", lambda: pyraface_parser().parse_args(argv))
    except KeyboardInterrupt:
        return 130


def edge_run(argv: list[str] | None = None) -> int:
    try:
        from pyraface.commands.guard import guarded
        from pyraface.commands.run import parse

        return guarded("edge-run", lambda: parse(argv))
    except KeyboardInterrupt:
        return 130
