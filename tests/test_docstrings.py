"""Every example in a docstring runs, and every public function and result has one.

An example may use `np` and `npuops` without importing them.
"""

import doctest
import inspect
import pkgutil
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import npuops

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MODULES = [
    import_module(module.name)
    for module in pkgutil.walk_packages(npuops.__path__, "npuops.")
    if module.name != "npuops.__main__" and (module.name != "npuops.torch" or find_spec("torch"))
]
EXAMPLES = [
    test
    for module in (npuops, *MODULES)
    for test in doctest.DocTestFinder().find(module, globs={"np": np, "npuops": npuops})
    if test.examples
]
PUBLIC = {
    f"{namespace.__name__}.{name}": getattr(namespace, name)
    for namespace in (npuops, npuops.native, npuops.reference, npuops.ctc, npuops.workbook)
    for name in namespace.__all__
    if callable(getattr(namespace, name))
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda test: test.name)
def test_the_example_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(example).failed == 0


@pytest.mark.parametrize("name", PUBLIC)
def test_shift_tab_shows_types_the_result_and_an_example(name):
    public = PUBLIC[name]
    text = inspect.getdoc(public)
    assert "Examples\n--------\n" in text
    assert ">>> " in text
    if inspect.isfunction(public):
        signature = inspect.signature(public)
        assert "Any" not in str(signature)
        assert "Returns\n-------\n" in text or signature.return_annotation in (None, "None")
