import ast
from graphlib import TopologicalSorter

from scripts.data import ROOT
from tests.helpers import PORTRAITS, execute

PACKAGES = {"app": "pyraface", "edge": "pyraface.edge", "train": "pyraface.train", "export": "pyraface.export"}
FILES = {
    ".".join([package, *file.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(".__init__"): file
    for folder, package in PACKAGES.items()
    for file in (ROOT / folder).rglob("*.py")
}


def needs(node):
    """The package's modules that are imported anywhere below `node`, except for type checking alone."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in FILES)
    elif isinstance(node, ast.ImportFrom) and node.module in FILES:
        yield from (name if (name := f"{node.module}.{alias.name}") in FILES else node.module for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from needs(child)


def test_no_module_is_in_an_import_circle():
    graph = {module: set(needs(ast.parse(file.read_text("utf-8")))) for module, file in FILES.items()}
    order = list(TopologicalSorter(graph).static_order())  # a circle raises CycleError, which names it
    assert order.index("pyraface.commands.run") < order.index("pyraface.commands.service")


def test_the_command_in_installed_units_runs_and_reports_errors(visit_video):
    result = execute("python", "-m", "pyraface.commands.run", "--source", visit_video, *PORTRAITS, "--json")
    assert result.status == 0 and result.lines[-1]["event"] == "left"
    result = execute("python", "-m", "pyraface.commands.run", "--config", "missing.toml")
    assert result.status == 1 and result.err.startswith("edge-run: missing.toml")
