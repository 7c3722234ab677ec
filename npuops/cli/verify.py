"""npuops cases and npuops verify: test a kernel through raw files, or by its Python name."""

import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from ast import literal_eval
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from .._util.report import plural
from ..verification import STANDARDS, Case, Outcome, Verification, cases, verify
from ..verification.folder import MANIFEST, verify_folder, write_cases
from ..verification.isolation import imported
from ..verification.runner import TIMEOUT
from ..verification.suite import NAMES
from .common import print_json
from .compare import as_data


def add_to(commands: Any) -> None:
    """Add the two commands."""
    parser = commands.add_parser("cases", help="list an operator's test cases, or write them")
    parser.add_argument("operator", choices=NAMES, metavar="OPERATOR", help=", ".join(NAMES))
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="write raw files and a manifest there"
    )
    _add_selection(parser)
    parser.set_defaults(run=_run_cases)

    parser = commands.add_parser("verify", help="test a kernel and name its bug; exit 1 on failure")
    add = parser.add_argument
    add("kernel", metavar="KERNEL", help="a folder of cases with outputs, or module:function")
    add("operator", nargs="?", choices=NAMES, metavar="OPERATOR", help="what a function computes")
    add("--device", help="give the function torch tensors there, such as cpu or npu")
    add("--standard", choices=STANDARDS, help="a vendor's rule (default: what rounding explains)")
    add("--reference", metavar="MODULE:FUNCTION", help="your own operator, in NumPy")
    add("--timeout", type=float, metavar="SECONDS", help=f"for each call (default: {TIMEOUT})")
    add("--again", action="store_true", help="accept a folder's outputs that were judged before")
    _add_selection(parser)
    parser.set_defaults(run=_run_verify)


def _add_selection(parser: ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--dtype", **several, help="default: float32 float16 bfloat16")
    add(
        "--option", **several, type=_option, metavar="NAME=VALUE", help="pin it, or list its values"
    )
    add("--rank", **several, type=int, help="the numbers of axes that the kernel takes")
    add("--contiguous", action="store_true", help="the kernel takes no strided input")
    add("--backward", action="store_true", help="test the gradient")
    add("--chip", help="use this chip's dtypes, and expect its saturation")
    add("--only", **several, metavar="CASE", help="a kind, a name, or a pattern of names")
    add("--skip", **several, metavar="CASE", default=[], help="likewise")
    add("--seed", type=int, default=0, help="for other random values")
    add("--json", action="store_true", help="print JSON")


def _option(text: str) -> tuple[str, object]:
    """Read dim=-1, reduction=sum or dim=[0,1]."""
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} has no value; write it as in dim=-1")
    try:
        return name, literal_eval(value.capitalize() if value in ("true", "false") else value)
    except (ValueError, SyntaxError):
        return name, value.strip("[]").split(",") if value.startswith("[") else value


def _selection(options: Namespace) -> dict[str, Any]:
    """Gather the arguments that `cases` and `verify` share."""
    return {
        "options": dict(options.option or ()),
        "ranks": options.rank,
        "strided": not options.contiguous and not getattr(options, "output", None),
        **{name: getattr(options, name) for name in ("backward", "chip", "only", "skip", "seed")},
    }


def _run_cases(options: Namespace) -> int:
    chosen = cases(options.operator, options.dtype, **_selection(options))
    if options.output:
        write_cases(chosen, options.output)
        count, manifest = len(chosen), options.output / MANIFEST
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
    if Path(options.kernel).is_dir():
        fixed = "dtype", "device", "seed", "option", "rank", "backward", "reference"
        if any(getattr(options, name) for name in fixed):
            raise ValueError("a folder's cases are fixed; choose among them with --only and --skip")
        names = "standard", "chip", "only", "skip", "again"
        report = verify_folder(Path(options.kernel), **{n: getattr(options, n) for n in names})
        if options.operator not in (None, report.operator):
            raise ValueError(f"{options.kernel} holds the cases of {report.operator}")
    elif ":" not in options.kernel:
        raise ValueError(f"{options.kernel} is neither a folder nor module:function")
    elif options.operator is None:
        raise ValueError(f"name the operator after the function: {', '.join(NAMES)}")
    else:
        with redirect_stdout(sys.stderr):  # What the reference prints must not spoil the JSON.
            report = verify(
                options.kernel,
                options.operator,
                options.dtype,
                options.device,
                reference=options.reference and imported(options.reference),
                standard=options.standard,
                timeout=TIMEOUT if options.timeout is None else options.timeout,
                **_selection(options),
            )
    report = report.repeated_by(partial(_command, options))
    if options.json:
        print_json(_report_as_data(report))
    else:
        print(report)
    return int(not report.passed)


def _command(options: Namespace, case: Case) -> str:
    """Write the command that runs one case again."""
    words = ["npuops", "verify", options.kernel]
    if not Path(options.kernel).is_dir():
        words += [case.operator, "--dtype", case.dtype.name]
    for name in ("device", "reference", "standard", "chip", "seed", "timeout", "rank", "skip"):
        if value := getattr(options, name):
            words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
    for name, value in options.option or ():
        words += ["--option", f"{name}={value}"]
    words += [f"--{name}" for name in ("contiguous", "backward", "again") if getattr(options, name)]
    return shlex.join([*words, "--only", case.name])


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
