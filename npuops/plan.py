"""A plan: what a chip would launch for one call, or why it would refuse."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

from ._util.arrays import Spec
from ._util.dtypes import COMPLEX, FLOAT16, DType, listed
from ._util.report import Block, Report, Table
from ._util.shapes import Shape
from .chips import Chip, find_chip

Engine = Literal["AiCore", "AiCpu", "compiler"]
ChipName = str | Chip | None
Function = TypeVar("Function", bound=Callable[..., Any])

MOST_DIMS = 8


class UnsupportedError(ValueError):
    """The chip refuses this call. The message holds the plan's refusal and advice."""


@dataclass(frozen=True)
class Step:
    """One launch. The shape and dtype are those of its output."""

    kernel: str
    engine: Engine
    shape: Shape
    dtype: DType
    attrs: Mapping[str, Any]
    reason: str


@dataclass(frozen=True, repr=False)
class Plan(Report):
    """The launches of one call on one chip, in order."""

    call: str
    chip: Chip | None
    outputs: tuple[Spec, ...]
    steps: tuple[Step, ...] = ()
    refusal: str | None = None
    advice: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def on_aicore(self) -> bool:
        """Whether the chip accepts the call and runs every launch on AiCore."""
        return self.refusal is None and all(step.engine == "AiCore" for step in self.steps)

    @cached_property
    def saturates(self) -> bool:
        """Whether the result is float16 from a chip that has no infinity and no NaN there."""
        if self.chip is None or not self.chip.saturates or not self.steps:
            return False
        return bool(self.outputs[0].dtype == FLOAT16) and self.steps[-1].engine != "AiCpu"

    @property
    def verdict(self) -> str:
        """Where the call runs, in a word or two."""
        engines = sorted({step.engine for step in self.steps})
        return "refused" if self.refusal else " + ".join(engines) or "no launch"

    def accepted(self) -> "Plan":
        """This plan, or UnsupportedError if it is a refusal."""
        if self.refusal:
            raise UnsupportedError(f"{self.refusal} {self.advice}")
        return self

    def blocks(self) -> list[Block]:
        rows = [(s.engine, s.kernel, Spec(s.shape, s.dtype), _why(s)) for s in self.steps]
        return [
            f"{self.call} on {self.chip}: {self.verdict}",
            *([Table(("engine", "kernel", "output", "why"), rows)] if rows else []),
            *([self.refusal] if self.refusal else []),
            *([f"Advice: {self.advice}"] if self.advice else []),
            *(f"Note: {note}" for note in self.notes),
        ]


def _why(step: Step) -> str:
    attrs = ", ".join(f"{name}={value}" for name, value in step.attrs.items())
    return f"{step.reason} [{attrs}]" if attrs else step.reason


def optional_chip(chip: ChipName) -> Chip | None:
    """The named chip. None stands for the mathematics alone, with no device's limits."""
    return None if chip is None else find_chip(chip)


def cast(chip: Chip, source: Spec, dtype: DType, purpose: str) -> list[Step]:
    """The Cast that gives `source` this dtype, if it needs one. Cast has its own routing."""
    if source.dtype == dtype:
        return []
    pair = source.dtype.name, dtype.name
    on_aicore = pair in chip.casts_on_aicore
    attrs: dict[str, Any] = {"dst_type": dtype.name}
    if not on_aicore and source.dtype.name in COMPLEX:
        attrs = {"SrcT": pair[0], "DstT": pair[1], "Truncate": False}
    reason = (
        f"{purpose}; {' to '.join(pair)} is {'on' if on_aicore else 'not on'} Cast's AiCore list."
    )
    return [Step("Cast", "AiCore" if on_aicore else "AiCpu", source.shape, dtype, attrs, reason)]


def refuse_dtype(
    chip: Chip, api: str, role: str, dtype: DType, accepted: tuple[str, ...]
) -> str | None:
    """The refusal, if `api` does not take this dtype on this chip."""
    if dtype.name in chip.has(accepted):
        return None
    return f"{api} on {chip} refuses {dtype.name} {role}: it takes {listed(chip.has(accepted))}."


def require_dtype(call: str, dtype: DType, computable: tuple[str, ...]) -> None:
    """Without a chip there is no refusal, but some dtypes still make no sense for an operator."""
    if dtype.name not in computable:
        raise TypeError(
            f"{call} is not defined for {dtype.name}; convert to one of {listed(computable)}"
        )


def refuse_rank(api: str, *inputs: Spec) -> str | None:
    """The refusal, if an input has more dimensions than aclnn takes."""
    rank = max(len(spec.shape) for spec in inputs)
    return f"{api} refuses {rank} dimensions: it takes {MOST_DIMS}." if rank > MOST_DIMS else None


def planned_by(planner: Callable[..., Plan]) -> Callable[[Function], Function]:
    """Give a public function its planner, which takes the same arguments and computes nothing."""

    def attach(function: Function) -> Function:
        function.planner = planner  # type: ignore[attr-defined]
        return function

    return attach


def explain(function: Callable[..., Any], /, *args: Any, chip: str | Chip, **kwargs: Any) -> Plan:
    """What `chip` would launch for `function(*args, **kwargs)`. Nothing is computed.

    `function` is an operator of `npuops` or `npuops.native`. A `Spec` can stand in for any array.
    """
    planner = getattr(function, "planner", None)
    if planner is None:
        raise TypeError(f"{function!r} is not an npuops operator; pass one such as npuops.sum")
    if chip is None:
        raise ValueError('chip is None, but a plan is for one chip; pass one such as chip="A2"')
    call = inspect.signature(function).bind(*args, chip=find_chip(chip), **kwargs)
    call.apply_defaults()
    plan: Plan = planner(*call.arguments.values())
    notes = list(plan.notes)
    if plan.saturates:
        notes.append(f"{plan.chip} saturates float16: an overflow gives ±65504, and NaN gives 0.")
    if not find_chip(chip).listed:
        notes.append(
            f"The vendor does not list {plan.chip} as supported; "
            "this follows the source's default branches."
        )
    return copy.deepcopy(replace(plan, notes=tuple(notes)))  # Planners cache their plans.
