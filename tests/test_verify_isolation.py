"""A verdict that can be trusted: kernels that exit, crash or hang, stale files, flush-to-zero."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import npuops
from npuops import verify
from npuops.cli import main

PORT = """
import os, signal, sys, time

def with_fault(fault):
    def kernel(x):
        print("launching")
        if x.shape == (17,):
            fault()
        return 1 / x
    return kernel

exits = with_fault(sys.exit)
exits_at_once = with_fault(lambda: os._exit(0))
crashes = with_fault(lambda: signal.raise_signal(signal.SIGSEGV))
hangs = with_fault(lambda: time.sleep(1000))
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(Path(npuops.__file__).parents[1]), *sys.path])


@pytest.mark.parametrize("name", ["exits", "exits_at_once", "crashes", "hangs"])
def test_a_kernel_that_dies_fails_that_case_alone(name, capsys):
    Path("port.py").write_text(PORT)
    command = f"verify port:{name} reciprocal --dtype float32 --timeout 2 --only length --json"
    assert main(command.split()) == 1
    data = json.loads(capsys.readouterr().out)
    [failure] = data["failures"]
    assert (failure["case"], failure["cause"]) == ("float32-length-17", name.split("_")[0])
    assert data["cases"] > 50
    assert main(shlex.split(failure["repeat"])[1:]) == 1


@pytest.mark.parametrize("line", ["import sys; sys.exit()", "import os; os._exit(0)"])
def test_a_module_that_exits_is_an_error(line, capsys):
    Path("leaves.py").write_text(line)
    assert main(["verify", "leaves:kernel", "reciprocal"]) == 2
    assert "npuops verify: " in capsys.readouterr().err


def test_isolation_in_python():
    def kernel(x):
        class LocalError(Exception):
            pass

        if x.ndim == 5:
            raise LocalError("no")
        return 1 / x if x.size else os.abort()

    report = verify(kernel, npuops.reciprocal, "float16", isolate=True)
    assert {f.case.size for f in report.failures if f.cause == "crashes"} == {0}
    assert "LocalError: no" in repr(report)
    assert report.failures[0].repeat.endswith("isolate=True)")
    lock = threading.Lock()
    with pytest.raises(TypeError, match="module:function"):
        verify(lambda x: lock, npuops.reciprocal, isolate=True)


def test_a_kernel_that_always_hangs_is_given_up_on():
    report = verify(lambda x: time.sleep(1000), npuops.reciprocal, isolate=True, timeout=0.05)
    assert (report.causes, len(report.failures)) == (("hangs",), 10)


def test_an_exit_in_this_process_fails_its_case():
    assert verify(lambda x: sys.exit(), npuops.reciprocal, only="0-d").causes == ("exits",)


def test_an_output_passes_once(capsys):
    def harness():
        (1 / np.fromfile(case / "input.bin", "f4")).tofile(case / "output.bin")

    case = Path("cases", "float32-length-9")
    main(["cases", "reciprocal", "-o", "cases", "--only", case.name])
    harness()
    assert [main(["verify", "cases", *more]) for more in ([], [], ["--again"])] == [0, 1, 0]
    assert "[stale-output]" in capsys.readouterr().out
    time.sleep(0.02)
    harness()
    assert main(["verify", "cases"]) == 0


FLUSHING = """
import npuops, torch
if torch.set_flush_denormal(True):
    for isolate in (False, True):
        report = npuops.verify(torch.reciprocal, "reciprocal", "float32", "cpu", isolate=isolate)
        assert report.causes == ("flushes-subnormals",), report
    assert torch.tensor(1e-40).item() == 0, "the caller's setting is gone"
"""


def test_flush_to_zero_does_not_reach_the_golden(torch):
    # PyTorch's threads would keep the setting for all later tests.
    subprocess.run([sys.executable, "-c", FLUSHING], check=True, cwd=sys.path[0])
