"""Make an operator's cases, to suit what a kernel takes."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._util.dtypes import EXACT, FLOATS, INTEGERS, Array, DType, as_dtype, listed, rounded
from .._util.shapes import as_choice, as_dims, as_flag, as_int
from ..catalogue import OPERATORS, example_arguments
from ..chips import Chip, find_chip
from ..plan import explain
from . import array_cases, ctc_cases
from .case import STRIDED, Case, Task
from .factors import Combination, Factor, Level, combine, named
from .own_operator import grad_output_shape
from .tensors import flush_to_zero

Operator = Callable[..., object] | str
Names = str | Case | Iterable[str | Case]
DTypes = DTypeLike | Sequence[DTypeLike] | None

NAMES = ("sum", "logsumexp", "reciprocal", "kl_div", "ctc_loss", "ctc_loss_and_grad")
DEFAULT_DTYPES = ("float32", "float16", "bfloat16")
OPTIONS = ("dim", "keepdim", "reduction", "log_target", "blank", "zero_infinity")


def cases(
    operator: Operator,
    dtypes: DTypes = None,
    *,
    options: Mapping[str, object] | None = None,
    ranks: int | Iterable[int] | None = None,
    strided: bool = True,
    backward: bool = False,
    chip: str | Chip | None = None,
    only: Names | None = None,
    skip: Names = (),
    seed: int = 0,
) -> list[Case]:
    """Make the cases that `verify` runs.

    Parameters
    ----------
    operator, dtypes, options, ranks, strided, backward, chip, only, skip, seed
        As for `npuops.verify`.

    Returns
    -------
    list of Case

    Examples
    --------
    >>> rows = npuops.cases(npuops.sum, "float16", options={"dim": -1}, ranks=[2], only="subnormal")
    >>> rows[0]
    <Case float16-subnormal-no1: sum(float16[3,9], dim=-1, keepdim=False)>
    """
    task = as_task(operator, options, ranks, strided, backward, None, chip, seed)
    return make_cases(task, dtypes, only, skip)


def as_task(
    operator: Operator,
    options: Mapping[str, object] | None,
    ranks: int | Iterable[int] | None,
    strided: bool,
    backward: bool,
    reference: Callable[..., object] | None,
    chip: str | Chip | None,
    seed: int,
) -> Task:
    """Check the arguments that describe a kernel's task."""
    name = operator_name(operator)
    if backward and name == "ctc_loss_and_grad":
        raise ValueError("ctc_loss_and_grad has no backward pass; verify that of npuops.ctc_loss")
    if not isinstance(options, Mapping | None):
        raise TypeError(f'options is {options!r}; pass a dict such as {{"dim": -1}}')
    if reference is not None and not callable(reference):
        raise TypeError(f"the reference is a {type(reference).__name__}; pass a function")
    if ranks is not None:
        ranks = as_dims(list(ranks) if isinstance(ranks, Iterable) else ranks, "a rank")
    flags = as_flag(strided, "strided"), as_flag(backward, "backward")
    found = None if chip is None else find_chip(chip)
    return Task(name, dict(options or {}), ranks, *flags, reference, found, as_int(seed, "seed"))


def operator_name(operator: Operator) -> str:
    """Return the name of an operator that has cases."""
    names = [name for name in NAMES if OPERATORS[name] is operator]
    return as_choice(names[0] if names else operator, "operator", NAMES)


@flush_to_zero(False)
def make_cases(task: Task, dtypes: DTypes, only: Names | None, skip: Names) -> list[Case]:
    """Make the cases that `only` keeps and `skip` does not drop. No others are drawn."""
    planned = {}
    for dtype in _dtypes(task, dtypes):
        for combination in _combinations(task, dtype):
            planned[f"{dtype.name}-{combination.name}"] = combination, dtype
    kinds = {name: _kinds(combination) for name, (combination, _) in planned.items()}
    return [_case(task, name, *planned[name]) for name in selected(kinds, only, skip)]


def selected(kinds: Mapping[str, Sequence[str]], only: Names | None, skip: Names) -> list[str]:
    """Choose among cases, given as each one's name and kinds. Return the names."""

    def matching(patterns: Names) -> set[str]:
        found: set[str] = set()
        for pattern in map(str, [patterns] if isinstance(patterns, str | Case) else patterns):
            matches = {n for n in kinds if pattern in kinds[n] or fnmatchcase(n, pattern)}
            if not matches:
                known = ", ".join(dict.fromkeys(kind for each in kinds.values() for kind in each))
                raise ValueError(
                    f"no case matches {pattern!r}; give a case's name, or a kind: {known}"
                )
            found |= matches
        return found

    kept = (set(kinds) if only is None else matching(only)) - matching(skip)
    return [name for name in kinds if name in kept]


def _dtypes(task: Task, dtypes: DTypes) -> list[DType]:
    if dtypes is None:
        dtypes = [name for name in DEFAULT_DTYPES if _runs_on_chip(task, name)]
    several = dtypes if isinstance(dtypes, list | tuple | set) else [dtypes]
    chosen = list(dict.fromkeys(map(as_dtype, several)))
    has_integers = task.operator == "sum" and not task.backward
    known = (*FLOATS, *INTEGERS, "bool") if has_integers else FLOATS
    for dtype in chosen:
        if dtype.name not in known:
            raise ValueError(f"{task.operator} has no cases in {dtype}; use {listed(known)}")
    return chosen


def _runs_on_chip(task: Task, dtype: str) -> bool:
    arguments = example_arguments(task.operator, dtype)
    return (
        not task.chip or not explain(OPERATORS[task.operator], *arguments, chip=task.chip).refusal
    )


def _combinations(task: Task, dtype: DType) -> list[Combination]:
    module = ctc_cases if task.operator.startswith("ctc_loss") else array_cases
    factors = module.factors(task, dtype)
    if task.backward:
        factors["grad_layout"] = named("contiguous", "offset", *STRIDED[:3])
    for option, taken in task.options.items():
        if option not in OPTIONS or option not in factors:
            known = ", ".join(name for name in OPTIONS if name in factors) or "none"
            raise ValueError(f"{task.operator} has no option {option!r}; it has {known}")
        values = taken if isinstance(taken, list) else [taken]
        factors[option] = tuple(_level(option, value, factors[option]) for value in values)
    if task.ranks is not None:
        if unknown := set(task.ranks) - {level.value for level in factors["rank"]}:
            known = ", ".join(map(str, sorted(level.value for level in factors["rank"])))
            raise ValueError(f"{task.operator} has no cases of rank {min(unknown)}; use {known}")
        factors["rank"] = tuple(level for level in factors["rank"] if level.value in task.ranks)
    for name in factors:
        if name.endswith("layout") and not task.strided:
            factors[name] = named("contiguous", "offset")
    extras = tuple(tuple(extra.items()) for extra in module.extras(factors))
    if not (combinations := combine(tuple(factors.items()), extras, module.allowed, module.cheap)):
        raise ValueError(f"no call has the options {task.options} and the ranks {task.ranks}")
    return combinations


def _level(option: str, value: Any, factor: Factor) -> Level:
    """Check a value that the user gives an option, and make it a kind of its own if it is new."""
    if option == "dim":
        dims = as_dims(value)
        value = dims if isinstance(value, Sequence) else dims[0] if dims else None
    elif option == "reduction":
        as_choice(value, option, tuple(level.value for level in factor))
    else:
        value = as_int(value, option) if option == "blank" else as_flag(value, option)
    kind = "-".join([option, *re.findall(r"\w+", str(value).replace("-", "minus"))])
    alone = [level for level in factor if [x.kind for x in factor].count(level.kind) == 1]
    return next((level for level in alone if level.value == value), Level(kind, value))


def _kinds(combination: Combination) -> tuple[str, ...]:
    kinds = [combination.kind, *(level.kind for level in combination.choice.values())]
    return tuple(dict.fromkeys(kinds + ["strided"] * any(kind in STRIDED for kind in kinds)))


@np.errstate(all="ignore")
def _case(task: Task, name: str, combination: Combination, dtype: DType) -> Case:
    # A case's values depend on its name alone, so that it can be run again by itself.
    rng = np.random.default_rng([task.seed, zlib.crc32(combination.name.encode())])
    chosen = {factor: level.value for factor, level in combination.choice.items()}
    module = ctc_cases if task.operator.startswith("ctc_loss") else array_cases
    arrays, layouts, options, result_shape = module.build(task, chosen, dtype, rng)
    if task.backward:
        shape = grad_output_shape(task, arrays, options, result_shape)
        arrays.append(np.asarray(rng.uniform(0.25, 3, shape) * rng.choice([-1, 1], shape)))
        layouts.append(chosen["grad_layout"])
    # An array with too few axes for its layout is contiguous.
    layouts = [
        layout if array.ndim > (layout == "transposed") else "contiguous"
        for array, layout in zip(arrays, layouts, strict=True)
    ]
    stored = [_stored(*pair, dtype) for pair in zip(arrays, layouts, strict=True)]
    grad_output = stored.pop() if task.backward else None
    views = () if set(layouts) == {"contiguous"} else tuple(layouts)
    kinds = _kinds(combination)
    return Case(task, name, combination.kind, kinds, tuple(stored), options, grad_output, views)


def _stored(array: Array, layout: str, dtype: DType) -> Array:
    """Round an array to the case's dtype, read-only. CTC's labels and lengths stay integers."""
    if layout == "expanded" and array.size:  # Of the slices, repeat one with any NaN or infinity.
        first = (~np.isfinite(array)).reshape(len(array), -1).any(1).argmax()
        array = np.broadcast_to(array[first], array.shape)
    if dtype.name in EXACT:
        array = np.asarray(array.round().astype(np.int64)).astype(dtype)
    elif array.dtype.kind == "f":
        array = rounded(array, dtype)
    stored = np.array(array, order="C")
    stored.flags.writeable = False
    return stored
