"""The known mistakes: their words, which are in causes.toml, and their form as a variant."""

import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .case import Case, Outputs

CAUSES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
RAISES: Outputs = ()


class Variant(NamedTuple):
    """An operator with a known mistake.

    `compute` returns its first outputs, in which a masked element may be anything. It returns
    RAISES where the mistake raises an error, and None where it does not apply.
    """

    cause: str
    detail: str
    compute: Callable[[Case], Outputs | None]


def each(
    cause: str, detail: str, values: Iterable[Any], compute: Callable[[Any, Case], Outputs | None]
) -> Iterator[Variant]:
    """Make a variant for each value of a parameter. The value, or its key, fills in the detail."""
    pairs = values.items() if isinstance(values, dict) else ((value, value) for value in values)
    for key, value in pairs:
        yield Variant(cause, detail.format(key), partial(compute, value))
