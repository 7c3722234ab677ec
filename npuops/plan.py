"""A plan: what a chip would launch for one call, or why it would refuse."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

from ._util.arrays import Spec
from ._util.dtypes import FLOAT16, DType
from ._util.report import Block, Report, Table
from ._util.shapes import Shape, as_flag
from .advice import Change, TurnJitOff
from .chips import Chip, find_chip

Engine: TypeAlias = Literal["AiCore", "AiCpu", "compiler"]

DOUBLE_NOTE = (
    "On the device, .double() and .to(torch.float64) silently give float32: torch_npu warns only "
    "the first time. A float64 tensor has to come from the host."
)


class UnsupportedError(ValueError):
    """The chip refuses this call. The message holds the plan's refusal and advice.

    Examples
    --------
    >>> npuops.logsumexp(np.zeros(3), chip="A2")
    Traceback (most recent call last):
    npuops.plan.UnsupportedError: aclnnLogSumExp on A2 refuses float64 input: ...
    """


@dataclass(frozen=True)
class Step:
    """One launch.

    Attributes
    ----------
    kernel : str
        The vendor's name for it.
    engine : {"AiCore", "AiCpu", "compiler"}
        Where it runs. On the legacy path the graph compiler picks that.
    shape : tuple of int
    dtype : numpy.dtype
        Those of its output.
    attrs : mapping
        The kernel's attributes.
    reason : str
        Why it is launched, and why there.

    Examples
    --------
    >>> (step,) = npuops.explain(npuops.sum, npuops.Spec((4, 8)), -1, chip="A2").steps
    >>> step.kernel, step.engine, step.shape
    ('ReduceSum', 'AiCore', (4,))
    """

    kernel: str
    engine: Engine
    shape: Shape
    dtype: DType
    attrs: Mapping[str, object]
    reason: str


@dataclass(frozen=True, repr=False)
class Plan(Report):
    """The launches of one call on one chip. `explain` makes it.

    Attributes
    ----------
    call : str
        The function's name.
    chip : Chip
    outputs : tuple of Spec
        The shape and dtype of each result.
    steps : tuple of Step
        The launches, in order.
    refusal : str or None
        Why the chip cannot run the call.
    changes : tuple
        What gets the call accepted and onto AiCore, as data from `npuops.advice`.
        `advice` has the same in words.
    notes : tuple of str
        Assumptions and quirks that apply to this call.
    jit_compile : bool
        Whether this is the plan for JIT mode.
    other_mode : Plan or None
        The plan for the other mode, on the chips where JIT mode is the default.

    Examples
    --------
    >>> plan = npuops.explain(npuops.sum, npuops.Spec(8, "int32"), chip="910A")
    >>> plan.verdict, plan.on_aicore
    ('AiCore + AiCpu', False)
    >>> plan.changes
    (PassDtype(dtype='int32', cost='That costs range: ...'),)
    """

    call: str
    chip: Chip | None
    outputs: tuple[Spec, ...]
    steps: tuple[Step, ...] = ()
    refusal: str | None = None
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    jit_compile: bool = False
    other_mode: Plan | None = None

    @property
    def advice(self) -> str | None:
        """The changes in words, with what they cost, or None if there are none."""
        return " ".join(map(str, self.changes)) or None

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
        if self.refusal:
            return "refused"
        return " + ".join(sorted({step.engine for step in self.steps})) or "no launch"

    def accepted(self) -> Plan:
        """Return this plan, or raise UnsupportedError if the call is refused."""
        if self.refusal:
            raise UnsupportedError(f"{self.refusal} {self.advice}")
        return self

    def blocks(self) -> list[Block]:
        names_mode = self.jit_compile or self.other_mode
        mode = f" (jit_compile={self.jit_compile})" if names_mode else ""
        blocks: list[Block] = [f"{self.call} on {self.chip}: {self.verdict}{mode}"]
        if self.steps:
            rows = [(s.engine, s.kernel, Spec(s.shape, s.dtype), _why(s)) for s in self.steps]
            blocks.append(Table(("engine", "kernel", "output", "why"), rows))
        if self.refusal:
            blocks.append(self.refusal)
        if self.advice:
            blocks.append(f"Advice: {self.advice}")
        blocks += [f"Note: {note}" for note in self.notes]
        if self.other_mode:
            blocks.append(self._difference(self.other_mode))
        return blocks

    def _difference(self, other: Plan) -> str:
        """What the other mode does, in a sentence or two."""
        if other.jit_compile:
            mode = f"With jit_compile=True, which is the default on {self.chip}"
            launches = [f"{step.kernel} ({step.dtype})" for step in other.steps]
        else:
            mode = "With jit_compile=False"
            launches = [f"{step.kernel} on {step.engine}" for step in other.steps]
        if other.refusal:
            return f"{mode}, the call is refused. {other.refusal}"
        notes = [note for note in other.notes if other.jit_compile and note not in self.notes]
        return " ".join([f"{mode}, it launches {', '.join(launches) or 'nothing'}.", *notes])


def _why(step: Step) -> str:
    attrs = ", ".join(f"{name}={value}" for name, value in step.attrs.items())
    return f"{step.reason} [{attrs}]" if attrs else step.reason


def explain(
    function: Callable[..., object],
    /,
    *args: object,
    chip: str | Chip,
    jit_compile: bool = False,
    **kwargs: object,
) -> Plan:
    """Return what `chip` would launch for ``function(*args, **kwargs)``. Nothing is computed.

    Parameters
    ----------
    function : callable
        An operator of `npuops` or of `npuops.native`.
    *args, **kwargs
        Its arguments. A `Spec` can stand in for any array.
    chip : str or Chip
        A family such as "A2", or a device name such as "Ascend910B3".
    jit_compile : bool
        The mode, as set by ``torch.npu.set_compile_mode``. In JIT mode a call takes the legacy
        acl_op path, where the graph compiler picks each engine.

    Returns
    -------
    Plan
        The launches, or the refusal, with advice.

    Examples
    --------
    >>> counts = npuops.Spec((8, 128), "int32")
    >>> plan = npuops.explain(npuops.sum, counts, -1, chip="910A")
    >>> [(step.kernel, step.engine) for step in plan.steps]
    [('Cast', 'AiCore'), ('ReduceSum', 'AiCpu')]
    """
    planner = getattr(function, "planner", None)
    if planner is None:
        raise TypeError(f"{function!r} is not an npuops operator; pass one such as npuops.sum")
    if chip is None:
        raise ValueError('chip is None, but a plan is for one chip; pass one such as chip="A2"')
    chip = find_chip(chip)
    call = inspect.signature(function).bind(*args, chip=chip, **kwargs)
    call.apply_defaults()
    plan: Plan = planner(*call.arguments.values())
    arguments = call.arguments
    jit_planner = getattr(function, "jit_planner", None)
    if as_flag(jit_compile, "jit_compile") and jit_planner is None:
        raise ValueError(
            f"{plan.call} belongs to one mode, so jit_compile does not apply; "
            "explain the operator above it, such as npuops.sum"
        )
    plans = [_with_notes(plan, chip, arguments)]
    if jit_planner and (jit_compile or chip.jit_by_default):
        in_jit = replace(jit_planner(plan, arguments), jit_compile=True)
        if in_jit.refusal:
            in_jit = replace(in_jit, changes=(TurnJitOff(), *plan.changes))
        plans.insert(0 if jit_compile else 1, _with_notes(in_jit, chip, arguments))
    other_mode = plans[1] if chip.jit_by_default and jit_planner else None
    return copy.deepcopy(replace(plans[0], other_mode=other_mode))  # Planners cache their plans.


def _with_notes(plan: Plan, chip: Chip, arguments: Mapping[str, object]) -> Plan:
    """Add the notes that apply to every operator."""
    notes = list(plan.notes)
    if plan.saturates:
        notes.append(f"{chip} saturates float16: an overflow gives ±65504, and NaN gives 0.")
    dtypes = [getattr(value, "dtype", None) for value in (*arguments.values(), *plan.outputs)]
    if any(str(dtype).endswith("float64") for dtype in dtypes):
        notes.append(DOUBLE_NOTE)
    if not chip.listed:
        notes.append(
            f"The vendor does not list {chip} as supported; "
            "this follows the source's default branches."
        )
    return replace(plan, notes=tuple(notes))
