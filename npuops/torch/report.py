"""What a trace holds, and how it reads. A record names no chip, so any chip can plan it."""

import linecache
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .._util.report import Block, Report, Table, plural, shortened
from .._util.shapes import as_flag
from ..catalogue import OPERATORS
from ..chips import Chip, find_chip
from ..ctc.diagnosis import findings
from ..plan import DOUBLE_NOTE, Plan, explain

MAX_FINDINGS_SHOWN = 10


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
        cell = shell and shell.compile.format_code_name(self.file)  # Such as ("Cell", "In[3]").
        return f"{cell[1] if cell else Path(self.file).name}:{self.line}"


class Event(NamedTuple):
    """A call as `explain` takes it, with a Spec for each tensor."""

    operator: str
    arguments: tuple[Any, ...]
    options: tuple[tuple[str, object], ...]
    place: Place
    origin: Place | None


@dataclass(frozen=True)
class Call:
    """One call of a modelled operator.

    Attributes
    ----------
    operator : str
        "sum", "logsumexp", "reciprocal", "kl_div", "ctc_loss", "ctc_loss_backward" or "cast".
    plan : Plan
    file : str
    line : int
        The innermost line outside torch. In a backward pass, that which started the pass.
    origin : (str, int) or None
        In a backward pass, the file and line of the forward call that it differentiates.
    """

    operator: str
    plan: Plan = field(repr=False)
    file: str
    line: int
    origin: Place | None = None


@dataclass(frozen=True, kw_only=True)
class Finding(findings.Finding):
    """A `npuops.ctc.Finding` about a loss, with the `operator`, `file` and `line` of its call."""

    operator: str
    file: str
    line: int

    @property
    def severity(self) -> Literal["error", "note"]:
        """An error makes the loss wrong. A note does not."""
        return "note" if self.code == "reduction" else super().severity


@dataclass
class Record:
    """All that was seen of a step. It holds no tensors."""

    events: list[Event] = field(default_factory=list)
    promotions: list[Event] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    others: Counter[str] = field(default_factory=Counter)


@lru_cache(maxsize=4096)
def _plan(operator: str, arguments: Any, options: Any, chip: Chip, jit_compile: bool) -> Plan:
    def plan_of(function: Callable[..., object]) -> Plan:
        return explain(function, *arguments, **dict(options), chip=chip, jit_compile=jit_compile)

    if operator == "ctc_loss_backward":
        forward, both = plan_of(OPERATORS["ctc_loss"]), plan_of(OPERATORS["ctc_loss_and_grad"])
        steps = both.steps[len(forward.steps) :]
        return replace(both, call=operator, outputs=both.outputs[1:], steps=steps, other_mode=None)
    return plan_of(OPERATORS[operator])


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Report):
    """A step's calls, planned for one chip. `trace` makes it.

    It prints the lines that leave AiCore or are refused, the findings, and what is not modelled.

    Attributes
    ----------
    chip : Chip
    jit_compile : bool
    calls : tuple of Call
        In the order in which they ran.
    findings : tuple of Finding
        The mistakes in the losses' arguments, errors first.
    promotions : tuple of Call
        The Casts that we assume for arithmetic on mixed dtypes, as in ``loss / count``.
    unmodelled : collections.Counter
        The number of calls of each other operator. Views launch nothing, and are left out.
    """

    chip: Chip
    jit_compile: bool
    _record: Record

    @property
    def calls(self) -> tuple[Call, ...]:
        return self._planned(self._record.events)

    @property
    def promotions(self) -> tuple[Call, ...]:
        return self._planned(self._record.promotions)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(sorted(self._record.findings, key=lambda found: found.severity == "note"))

    @property
    def unmodelled(self) -> Counter[str]:
        return self._record.others.copy()

    def on(self, chip: str | Chip, *, jit_compile: bool = False) -> "Trace":
        """The same step, planned for another chip or mode. Nothing runs again.

        Examples
        --------
        >>> import torch
        >>> with npuops.torch.trace("910A") as t:
        ...     scale = 1 / torch.tensor(5)
        >>> t.calls[0].plan.verdict, t.on("A2").calls[0].plan.verdict
        ('AiCore + AiCpu', 'AiCore')
        """
        return Trace(find_chip(chip), as_flag(jit_compile, "jit_compile"), self._record)

    def _planned(self, events: Iterable[Event]) -> tuple[Call, ...]:
        calls = []
        for operator, arguments, options, place, origin in events:
            try:
                plan = _plan(operator, arguments, options, self.chip, self.jit_compile)
            except (TypeError, ValueError) as error:  # A loss is recorded before torch checks it.
                plan = Plan(operator, self.chip, (), refusal=f"The call is wrong: {error}.")
            calls.append(Call(operator, plan, *place, origin))
        return tuple(calls)

    def blocks(self) -> list[Block]:
        calls = self.calls
        flagged = _flagged(calls)
        return [
            self._headline(len(calls), flagged),
            *_lines(flagged),
            *self._promotions(),
            *self._findings(),
            *self._notes(calls),
            self._coverage(len(calls)),
        ]

    def _headline(self, count: int, flagged: list[Call]) -> str:
        refused = sum(call.plan.refusal is not None for call in flagged)
        start = f"On {self.chip}, of {plural(count, 'modelled call')}:"
        if self.jit_compile:
            return f"{start} {refused:,} refused; in JIT mode the compiler places the others"
        return f"{start} {len(flagged) - refused:,} on AiCpu, {refused:,} refused"

    def _promotions(self) -> list[Block]:
        if not (flagged := _flagged(self.promotions)):
            return []
        return ["These lines mix dtypes. We assume that a device casts first:", *_lines(flagged)]

    def _findings(self) -> list[Block]:
        groups = defaultdict(list)
        for found in self.findings:
            groups[Place(found.file, found.line), found.operator, found.code].append(found)
        blocks: list[Block] = [
            f"{place}, {operator}{_alike(len(group))}: {group[0]}"
            for (place, operator, _), group in groups.items()
        ]
        if (hidden := len(blocks) - MAX_FINDINGS_SHOWN) > 0:
            blocks[MAX_FINDINGS_SHOWN:] = [f"... and {hidden:,} more in .findings"]
        return blocks

    def _notes(self, calls: Iterable[Call]) -> list[Block]:
        notes = []
        if any(DOUBLE_NOTE in call.plan.notes for call in calls):
            notes.append(DOUBLE_NOTE)
        if self.chip.jit_by_default and not self.jit_compile:
            notes.append(
                f"This is with jit_compile=False. torch_npu's built-in default on {self.chip} is "
                f'JIT mode: see .on("{self.chip}", jit_compile=True).'
            )
        if self.jit_compile:
            notes += dict.fromkeys(n for c in calls for n in c.plan.notes if n.startswith("JIT"))
        return [f"Note: {note}" for note in notes]

    def _coverage(self, modelled: int) -> str:
        others = self._record.others
        total = modelled + others.total()
        share = f" ({others.total() / total:.0%})" if total else ""
        coverage = f"Not modelled: {others.total():,} of {plural(total, 'call')}{share}"
        if not others:
            return f"{coverage}."
        commonest = ", ".join(name for name, _ in others.most_common(4))
        return f"{coverage}, such as {commonest}. Any of those may run on AiCpu too."


def _alike(count: int) -> str:
    return f" ({count:,} alike)" if count > 1 else ""


def _flagged(calls: Iterable[Call]) -> list[Call]:
    return [call for call in calls if call.plan.refusal or "AiCpu" in call.plan.verdict]


def _lines(calls: Iterable[Call]) -> list[Block]:
    """A row for each line and cause: the refused first, and then the most frequent."""
    groups = defaultdict(list)
    for call in calls:
        place = call.origin or Place(call.file, call.line)
        off_aicore = tuple((s.kernel, s.dtype) for s in call.plan.steps if s.engine == "AiCpu")
        key = call.operator, bool(call.origin), off_aicore or call.plan.refusal
        groups[place, key].append(call)
    ordered = sorted(groups.items(), key=lambda item: (not item[1][0].plan.refusal, -len(item[1])))
    rows = [(place, f"{len(group):,}", _story(place, group[0])) for (place, _), group in ordered]
    return [Table(("line", "calls", "what happens"), rows, most=40)] if rows else []


def _story(place: Place, call: Call) -> str:
    code = shortened(linecache.getline(*place).strip(), 60)
    operator = f"{call.operator}, in the backward pass" if call.origin else call.operator
    plan = call.plan
    causes = [f"{s.kernel} on AiCpu. {s.reason}" for s in plan.steps if s.engine == "AiCpu"]
    outcome = f"Refused. {plan.refusal}" if plan.refusal else " ".join(causes)
    advice = f" Advice: {plan.advice}" if plan.advice else ""
    subject = f"`{code}` ({operator})" if code else operator
    return f"{subject}: {outcome}{advice}"
