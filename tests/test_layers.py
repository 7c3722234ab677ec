"""Imports go one way, and the heavy libraries stay in their own layer."""

import ast
import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

import npuops

ROOT = Path(npuops.__file__).parent
# From the bottom up. A module imports from its own layer and from those before it.
CORE = ["_util", "threads", "chips", "advice", "plan", "kernels", "ops", "native", "reference"]
TOOLS = ["catalogue", "routes", "verification", "profile", "ctc", "torch", "samples", "workbook"]
LAYERS = ["__version__", *CORE, *TOOLS, "cli"]
HOMES = {
    "numba": "kernels",
    "llvmlite": "kernels",
    "matplotlib": "workbook",
    "ipywidgets": "workbook",
    "anywidget": "workbook",
    "torch": "torch",
}
MODULES = [
    path
    for path in sorted(ROOT.rglob("*.py"))
    if path.parent != ROOT or not path.stem.startswith("__")
]


def layer_of(module):
    return LAYERS.index(module.split(".")[1])


def imports_of(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_imports_go_one_way(path):
    module = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
    for imported in imports_of(path):
        library = imported.split(".")[0]
        if library == "npuops":
            assert layer_of(imported) <= layer_of(module), imported
        elif library in HOMES:
            assert module.split(".")[1] == HOMES[library], imported


def test_importing_the_package_loads_the_core_alone():
    code = """
import sys, npuops
print(*{name.split(".")[1] for name in sys.modules if name.startswith("npuops.")})
assert set(npuops.__all__) <= set(dir(npuops))
assert npuops.verify is npuops.verification.verify
assert npuops.read_profile is npuops.profile.read_profile
from npuops import *
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == set(CORE)


@pytest.mark.parametrize(
    "folder", [path.parent for path in sorted(ROOT.rglob("__init__.py"))], ids=lambda f: f.name
)
def test_no_module_has_the_name_of_something_that_its_package_exports(folder, request):
    """Whichever was imported last would hide the other."""
    if folder.name == "torch":
        request.getfixturevalue("torch")
    package = import_module(".".join(folder.relative_to(ROOT.parent).parts))
    modules = {module.name for module in pkgutil.iter_modules([str(folder)])}
    exported = {name for name, value in vars(package).items() if not inspect.ismodule(value)}
    # The source also shows the names that load on first use, or that a module has already hidden.
    for node in ast.walk(ast.parse((folder / "__init__.py").read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level and node.module:
            exported |= {alias.asname or alias.name for alias in node.names}
    assert not modules & exported
