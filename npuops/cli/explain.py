"""npuops explain: the launches of a call, from shapes and dtypes."""

import inspect
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from .._util.arrays import Spec
from ..catalogue import OPERATORS
from ..chips import CHIPS
from ..plan import Plan, explain
from .common import print_json, whole_numbers

_PARAMETERS = {  # The option, and the names that operators have for it.
    "dim": ("dim", "axes"),
    "keepdim": ("keepdim", "keep_dim"),
    "out_dtype": ("dtype",),
    "reduction": ("reduction",),
    "log_target": ("log_target",),
    "zero_infinity": ("zero_infinity",),
    "target_shape": ("target",),
    "target_dtype": ("target", "targets"),
    "target_length": ("targets",),
}


def add_to(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "explain",
        help="show where a chip runs a call",
        epilog="example: npuops explain sum --shape 8,128 --dtype int32 --dim -1 --chip 910A",
    )
    add = parser.add_argument
    add("operator", choices=OPERATORS, metavar="OPERATOR", help=", ".join(OPERATORS))
    add(
        "--shape",
        type=whole_numbers,
        default=(100, 8, 32),
        help="the input's shape; T,N,C for CTC (default: 100,8,32)",
    )
    add("--dtype", default="float32", help="the input's dtype (default: float32)")
    add("--chip", help="a family or a device name (default: a line for every chip)")
    add("--dim", type=whole_numbers, nargs="*", help="the axes to reduce")
    add("--keepdim", action="store_true", default=None, help="keep the reduced axes")
    add("--out-dtype", help="the dtype argument of sum, or of cast (default there: float32)")
    add("--reduction", help="none, sum, mean or batchmean")
    add("--log-target", action="store_true", default=None, help="kl_div's target is in log space")
    add("--zero-infinity", action="store_true", default=None, help="CTC's zero_infinity")
    add("--target-shape", type=whole_numbers, help="kl_div's target (default: as the input)")
    add("--target-dtype", help="default: as the input for kl_div, and int64 for CTC")
    add("--target-length", type=int, help="CTC's longest target (default: 30)")
    add("--jit-compile", action="store_true", help="plan for JIT mode")
    add("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _arguments(options: Namespace, parameters: Any) -> dict[str, Any]:
    """The operator's arguments by name, with a Spec for each array."""
    x = Spec(options.shape, options.dtype)
    options.dim = None if options.dim is None else [axis for axes in options.dim for axis in axes]
    given: dict[str, Any] = {next(iter(parameters)): x} | {
        name: [] for name in _PARAMETERS["dim"] if name in parameters
    }
    for option, names in _PARAMETERS.items():
        if (value := getattr(options, option)) is not None:
            if not (known := [name for name in names if name in parameters]):
                raise ValueError(
                    f"{options.operator} has no --{option.replace('_', '-')}; leave it out"
                )
            given[known[0]] = value
    if options.operator == "cast":
        given.setdefault("dtype", "float32")
    if "target" in parameters:
        given["target"] = Spec(
            x.shape if options.target_shape is None else options.target_shape,
            options.target_dtype or x.dtype,
        )
    if "targets" in parameters:
        items, labels = (
            x.shape[1] if len(x.shape) == 3 else 1,
            30 if options.target_length is None else options.target_length,
        )
        given["targets"] = Spec((items, labels), options.target_dtype or "int64")
        given |= {"input_lengths": Spec(items, "int64"), "target_lengths": [labels] * items}
    return given


def _as_data(plan: Plan) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(plan).items() if name != "changes"}
    fields["other_mode"] = plan.other_mode and _as_data(plan.other_mode)
    return fields | {"advice": plan.advice, "chip": str(plan.chip), "verdict": plan.verdict}


def _run(options: Namespace) -> int:
    function = OPERATORS[options.operator]
    arguments = _arguments(options, inspect.signature(function).parameters)
    plans = [
        explain(function, chip=chip, jit_compile=options.jit_compile, **arguments)
        for chip in ([options.chip] if options.chip else CHIPS)
    ]
    if options.json:
        print_json(_as_data(plans[0]) if options.chip else [*map(_as_data, plans)])
    elif options.chip:
        print(plans[0])
    else:
        for plan in plans:
            print(
                f"{plan.chip!s:9}",
                ", ".join(f"{s.kernel} on {s.engine}" for s in plan.steps) or plan.verdict,
            )
        if not options.jit_compile and (chips := [str(p.chip) for p in plans if p.other_mode]):
            print(f"That is with jit_compile=False. JIT mode is the default on {', '.join(chips)}.")
    return 0
