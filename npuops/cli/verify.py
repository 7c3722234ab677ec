"""npuops cases and npuops verify: test a kernel through raw files, or by its Python name."""

import pkgutil
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from .._util.report import plural
from ..verification import STANDARDS, Case, Outcome, Verification, cases, verify
from ..verification.folder import MANIFEST, verify_folder, write_cases
from ..verification.suite import RECIPES
from .common import print_json
from .compare import as_data


def add_to(commands: Any) -> None:
    """Add the two commands."""
    parser = commands.add_parser("cases", help="list an operator's test cases, or write them")
    parser.add_argument("operator", choices=RECIPES, metavar="OPERATOR", help=", ".join(RECIPES))
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="write raw files and a manifest there"
    )
    _add_selection(parser)
    parser.set_defaults(run=_run_cases)

    parser = commands.add_parser("verify", help="test a kernel and name its bug; exit 1 on failure")
    add = parser.add_argument
    add("kernel", metavar="KERNEL", help="a folder of cases with outputs, or module:function")
    add("operator", nargs="?", choices=RECIPES, metavar="OPERATOR", help="what a function computes")
    add("--device", help="give the function torch tensors there, such as cpu or npu")
    add("--standard", choices=STANDARDS, help="a vendor's rule (default: what rounding explains)")
    add("--chip", help="expect this chip's saturation")
    _add_selection(parser)
    parser.set_defaults(run=_run_verify)


def _add_selection(parser: ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--dtype", **several, help="default: float32 float16 bfloat16")
    add("--only", **several, metavar="CASE", help="a kind, a name, or a pattern of names")
    add("--skip", **several, metavar="CASE", default=[], help="likewise")
    add("--seed", type=int, default=0, help="for other random values")
    add("--json", action="store_true", help="print JSON")


def _run_cases(options: Namespace) -> int:
    chosen = cases(
        options.operator, options.dtype, only=options.only, skip=options.skip, seed=options.seed
    )
    if options.output:
        count, manifest = write_cases(chosen, options.output), options.output / MANIFEST
        if options.json:
            print_json({"cases": count, "manifest": manifest})
        else:
            print(f"Wrote {plural(count, 'case')}. {manifest} lists the outputs to add.")
    elif options.json:
        print_json([{"name": c.name, "kind": c.kind, "call": c.call()} for c in chosen])
    else:
        for case in chosen:
            print(f"{case.name}  {case.call()}")
    return 0


def _run_verify(options: Namespace) -> int:
    shared = {name: getattr(options, name) for name in ("standard", "chip", "only", "skip")}
    if Path(options.kernel).is_dir():
        if options.dtype or options.device or options.seed:
            raise ValueError("a folder's cases are fixed; choose among them with --only and --skip")
        report = verify_folder(Path(options.kernel), **shared)
        if options.operator not in (None, report.operator):
            raise ValueError(f"{options.kernel} holds the cases of {report.operator}")
    else:
        with redirect_stdout(sys.stderr):  # What the kernel prints must not spoil the JSON.
            function = _imported(options.kernel)
            if options.operator is None:
                raise ValueError(f"name the operator after the function: {', '.join(RECIPES)}")
            arguments = function, options.operator, options.dtype, options.device
            report = verify(*arguments, seed=options.seed, **shared)
    report = report.repeated_by(partial(_command, options))
    if options.json:
        print_json(_report_as_data(report))
    else:
        print(report)
    return int(not report.passed)


def _command(options: Namespace, case: Case) -> str:
    """The command that runs one case again."""
    words = ["npuops", "verify", options.kernel]
    if not Path(options.kernel).is_dir():
        words += [case.operator, "--dtype", case.dtype.name]
    for name in ("device", "standard", "chip", "seed"):
        if value := getattr(options, name):
            words += [f"--{name}", str(value)]
    return shlex.join([*words, "--only", case.name])


def _imported(name: str) -> Callable[..., object]:
    """module:function, where the module may be in the current folder or be a path to a .py file."""
    module, colon, function = name.rpartition(":")
    if not colon:
        raise ValueError(f"{name} is neither a folder nor module:function")
    file = Path(module)
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
    sys.path.insert(0, str(folder.resolve()))
    try:
        return pkgutil.resolve_name(f"{module}:{function}")
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise ValueError(f"{name} cannot be imported: {type(error).__name__}: {error}") from None


def _report_as_data(report: Verification) -> dict[str, object]:
    def failure(outcome: Outcome) -> dict[str, object]:
        return {
            "case": outcome.case.name,
            "call": outcome.case.call(),
            "cause": outcome.cause,
            "repeat": outcome.repeat,
            "comparison": as_data(outcome.comparison),
        }

    return {
        "operator": report.operator,
        "passed": report.passed,
        "cases": len(report.outcomes),
        "causes": report.causes,
        "failures": list(map(failure, report.failures)),
        "skipped": [outcome.case.name for outcome in report.skipped],
    }
