import ast

import pytest

from scripts.data import ROOT
from tests.helpers import execute

LAYERS = (
    *("media", "sources", "models", "vision", "identity", "tracking", "store", "watching", "recognizer"),
    *("sinks", "frigate", "runner", "web", "evaluation"),
)
FORBIDDEN = {
    "edge": ("pyraface.train", "pyraface.export", "pyraface.commands", "torch", "onnx", "matplotlib"),
    "train": ("pyraface.export", "pyraface.commands"),
    "export": ("pyraface.commands",),
}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(".") for alias in node.names)


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_imports_point_one_way(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for name in imports_of(file):
            assert not name.startswith(tuple(f"{module}." for module in FORBIDDEN[folder])), file


def test_a_frame_goes_down_the_layers_once():
    edge = ROOT / "edge"
    assert {path.parent.name for path in edge.glob("*/__init__.py")} <= set(LAYERS)

    def depth(part):
        return LAYERS.index(part) if part in LAYERS else -1

    for file in edge.rglob("*.py"):
        own = depth(file.relative_to(edge).parts[0].removesuffix(".py"))
        for name in imports_of(file):
            assert not name.startswith("pyraface.edge.") or depth(name.split(".")[2]) <= own, (file, name)


def loaded_by(code):
    return set(execute("python", "-c", f"import sys\n{code}\nprint('', *sys.modules)").out.splitlines()[-1].split())


def test_help_loads_no_heavy_library():
    loaded = loaded_by("from pyraface.commands import main, run; main.pyraface_parser(); run.run_parser()")
    assert "argparse" in loaded and not loaded & {"numpy", "cv2", "torch"}


def test_a_plain_run_loads_no_extra(visit_video):
    loaded = loaded_by(f"from pyraface.commands.main import edge_run; edge_run(['--source', {str(visit_video)!r}])")
    assert "ai_edge_litert" in loaded and not loaded & {"torch", "onnxruntime", "aiohttp", "paho", "gpiozero", "PIL"}


def test_packing_needs_no_pytorch():
    loaded = loaded_by("import pyraface.export.pack")
    assert "onnx" in loaded and "torch" not in loaded
