"""The two entry points."""

from pyraface import __version__
from pyraface.commands import checks, export, people, run, service, train
from pyraface.commands.guard import guarded
from pyraface.commands.options import Parser


def pyraface_parser() -> Parser:
    parser = Parser("pyraface", "Face recognition for small devices. `edge-run` watches a camera.", "pyraface demo")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_commands("command")
    for module in (people, run, train, export, checks, service):
        module.register(commands)
    return parser


def pyraface(argv: list[str] | None = None) -> int:
    return guarded("pyraface", lambda: pyraface_parser().parse_args(argv))


def edge_run(argv: list[str] | None = None) -> int:
    return guarded("edge-run", lambda: run.parse(argv))
