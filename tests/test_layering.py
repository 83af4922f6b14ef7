import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "napari_edgerefine"
LAYERS = [
    {"errors", "deferred", "options", "progress", "arrays", "units", "buffers", "devices"}
    | {"numerals"},
    {"problem", "operators", "metrics", "measures", "memory"},
    {"fitting"},
    {"imaging"},
    {"refinement", "reconstruction", "topology"},
    {"samples", "image", "correction", "region", "robustness"},
    {"settings", "files", "pipeline", "repairing", "batch", "tiling"},
    {"widgets", "cli", "commands"},
]
CORE_LAYERS = 6
CORE_LIBRARIES = {"numpy", "scipy", "skimage", "torch", "lazy_loader", "safetensors", "psutil"}
WINDOW_LIBRARIES = {"napari", "magicgui", "qtpy", "superqt", "pyqtgraph", "PyQt6", "PySide6"}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer(name):
    (found,) = (number for number, names in enumerate(LAYERS) if name in names)
    return found


def test_imports_point_one_way():
    faults = []
    for path in MODULES:
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for library, *names in imports(path):
            if library == "napari_edgerefine":
                allowed = layer(names[0]) <= layer(part)
            elif layer(part) < CORE_LAYERS:
                allowed = library in CORE_LIBRARIES | sys.stdlib_module_names
            else:
                allowed = part == "widgets" or library not in WINDOW_LIBRARIES
            if not allowed:
                faults.append((str(path.relative_to(PACKAGE)), library, *names[:1]))
    assert faults == []


@pytest.mark.parametrize(
    "code",
    [
        "import napari_edgerefine",
        "from napari_edgerefine import LevelSet, Problem, Settings, operators, refine",
        "import napari_edgerefine.cli",
    ],
)
def test_importing_loads_neither_torch_nor_qt(code):
    probe = f"{code}; import sys; print(sorted({{'torch', 'qtpy', 'napari'}} & set(sys.modules)))"
    printed = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    )
    assert printed.stdout.strip() == "[]"


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and for type checking count too."""
    names = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in MODULES}
    graph = {
        name: {
            target
            for library, *parts in imports(path)
            for target in (".".join(parts), ".".join(parts[:-1]))
            if library == "napari_edgerefine" and target in names
        }
        for name, path in names.items()
    }
    assert "refinement.run" in graph["pipeline"]
    graphlib.TopologicalSorter(graph).prepare()


def test_generic_code_names_no_physics():
    physics = {"blur", "xray", "diffusion", "acoustics"}
    named = {
        path.relative_to(PACKAGE).as_posix()
        for path in MODULES
        if path.relative_to(PACKAGE).parts[0] in ("fitting", "refinement", "tiling")
        for names in imports(path)
        if names[1:2] == ["operators"] and names[2] in physics
    }
    assert named == {"refinement/calibration/psf_width.py"}
