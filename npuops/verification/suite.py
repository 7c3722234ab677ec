"""Each operator's cases, in the dtypes that are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import DTypeLike

from .._util.dtypes import EXACT, FLOATS, INTEGERS, Array, DType, as_dtype, listed, rounded
from .._util.shapes import as_choice, as_int
from ..catalogue import OPERATORS
from . import array_cases, ctc_cases
from .case import Case, Recipe

Operator = Callable[..., object] | str
Names = str | Case | Iterable[str | Case]

DEFAULT_DTYPES = ("float32", "float16", "bfloat16")
RECIPES = {
    "sum": array_cases.sum_cases,
    "logsumexp": array_cases.logsumexp_cases,
    "reciprocal": array_cases.reciprocal_cases,
    "kl_div": array_cases.kl_div_cases,
    "ctc_loss": ctc_cases.loss_cases,
    "ctc_loss_and_grad": ctc_cases.gradient_cases,
}


def cases(
    operator: Operator,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    *,
    only: Names | None = None,
    skip: Names = (),
    seed: int = 0,
) -> list[Case]:
    """The cases that `verify` runs.

    Parameters
    ----------
    operator : function or str
        `npuops.sum`, `logsumexp`, `reciprocal`, `kl_div`, `ctc_loss` or `ctc_loss_and_grad`.
    dtypes : dtype or sequence of dtype, optional
        By default float32, float16 and bfloat16. float64 works too, and for sum, integers and bool.
    only, skip : str or sequence of str, optional
        Keep or drop cases by kind ("empty"), by name, or by a pattern of names ("*-length-4*").
    seed : int
        Another seed gives the same cases with other random values.

    Returns
    -------
    list of Case

    Examples
    --------
    >>> [case.name for case in npuops.cases(npuops.reciprocal, "float16", only="subnormal")]
    ['float16-subnormal-inputs', 'float16-subnormal-results']
    """
    name, chosen = operator_name(operator), []
    for dtype in _dtypes(name, dtypes):
        recipes = RECIPES[name](np.random.default_rng(as_int(seed, "seed")), dtype)
        chosen += [_case(name, recipe, dtype) for recipe in recipes]
    return selected(chosen, only, skip)


def selected(candidates: list[Case], only: Names | None, skip: Names) -> list[Case]:
    """The cases that `only` keeps and `skip` does not drop."""
    kept = candidates if only is None else _matching(candidates, only)
    dropped = set(_matching(candidates, skip))
    return [case for case in kept if case not in dropped]


def operator_name(operator: Operator) -> str:
    """The name of an operator that has cases."""
    names = [name for name in RECIPES if OPERATORS[name] is operator]
    return as_choice(names[0] if names else operator, "operator", tuple(RECIPES))


def _dtypes(operator: str, dtypes: DTypeLike | Sequence[DTypeLike] | None) -> list[DType]:
    if dtypes is None:
        dtypes = DEFAULT_DTYPES
    several = dtypes if isinstance(dtypes, list | tuple | set) else [dtypes]
    chosen = list(dict.fromkeys(map(as_dtype, several)))
    known = (*FLOATS, *INTEGERS, "bool") if operator == "sum" else FLOATS
    for dtype in chosen:
        if dtype.name not in known:
            raise ValueError(f"{operator} has no cases in {dtype}; use {listed(known)}")
    return chosen


def _case(operator: str, recipe: Recipe, dtype: DType) -> Case:
    arrays = tuple(_stored(array, dtype) for array in recipe.arrays)
    name = f"{dtype.name}-{recipe.kind}-{recipe.detail}"
    return Case(operator, name, recipe.kind, arrays, recipe.options, recipe.layouts)


def _stored(array: Array, dtype: DType) -> Array:
    if array.dtype.kind != "f":
        stored = np.array(array, order="C")
    elif dtype.name in EXACT:
        stored = np.array(np.rint(array).astype(np.int64), dtype, order="C")
    else:
        stored = np.asarray(rounded(array, dtype), order="C")
    stored.flags.writeable = False
    return stored


def _matching(candidates: list[Case], names: Names) -> list[Case]:
    found: set[Case] = set()
    for pattern in map(str, [names] if isinstance(names, str | Case) else names):
        matches = {c for c in candidates if c.kind == pattern or fnmatchcase(c.name, pattern)}
        if not matches:
            kinds = ", ".join(dict.fromkeys(case.kind for case in candidates))
            raise ValueError(f"no case matches {pattern!r}; give a case's name, or a kind: {kinds}")
        found |= matches
    return [case for case in candidates if case in found]
