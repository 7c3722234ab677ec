"""The result of a trace, and its report. The record names no chip, so any chip can plan it."""

import linecache
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from .._util.report import Block, Code, Report, plural, shortened
from .._util.shapes import as_flag
from ..catalogue import OPERATORS
from ..chips import Chip, find_chip
from ..ctc.diagnosis import findings
from ..plan import DOUBLE_NOTE, Engine, Plan, explain
from ..routes.rules import Signature, route_call
from ..routes.tables import Route, no_bfloat16

# What keeps a report within a screen.
MAX_FINDINGS_SHOWN = 10
MAX_LINES_QUOTED = 8  # The causes share these. Each quotes one line at least.
MAX_LINES_NAMED = 3  # For each cause, beyond those that it quotes.


Line: TypeAlias = tuple[str, int]  # A `Place` as it is recorded, which is quicker to make.


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
        cell = shell and shell.compile.format_code_name(self.file)  # Such as ("Cell", "In[3]").
        return f"{cell[1] if cell else Path(self.file).name}:{self.line}"


def _place(line: Line | None) -> Place | None:
    return None if line is None else Place(*line)


class PlanArguments(NamedTuple):
    """A call as `explain` takes it, with a Spec for each tensor."""

    operator: str
    arguments: tuple[Any, ...]
    options: tuple[tuple[str, object], ...]


@dataclass(frozen=True)
class Call:
    """One call of the five operators, or a cast.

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


class OtherCall(NamedTuple):
    """One call outside the five operators, routed by the kernel that does its work.

    Attributes
    ----------
    operator : str
        PyTorch's name for it, such as "cumsum".
    engine : {"AiCore", "AiCpu", None}
        None if it is unknown, or if the chip refuses the call.
    reason : str
    advice : str or None
        What would keep it on AiCore.
    refused : bool
    file, line, origin
        As for `Call`.
    """

    operator: str
    engine: Engine | None
    reason: str
    advice: str | None
    refused: bool
    file: str
    line: int
    origin: Place | None = None


@dataclass(frozen=True, kw_only=True)
class Finding(findings.Finding):
    """A `npuops.ctc.Finding` about a loss, with the `operator`, `file` and `line` of its call."""

    operator: str
    file: str
    line: int


@dataclass
class Record:
    """All that was seen of a step: each call with its place and origin. It holds no tensors."""

    calls: list[tuple[PlanArguments, Line, Line | None]] = field(default_factory=list)
    others: list[tuple[Signature, Line, Line | None]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@lru_cache(maxsize=4096)
def _plan(call: PlanArguments, chip: Chip, jit_compile: bool) -> Plan:
    def plan_of(operator: str) -> Plan:
        options: dict[str, Any] = dict(call.options, chip=chip, jit_compile=jit_compile)
        return explain(OPERATORS[operator], *call.arguments, **options)

    try:
        if call.operator != "ctc_loss_backward":
            return plan_of(call.operator)
        forward, both = plan_of("ctc_loss"), plan_of("ctc_loss_and_grad")
    except (TypeError, ValueError) as error:  # A loss is recorded before torch checks it.
        return Plan(call.operator, chip, (), refusal=f"The call is wrong: {error}.")
    steps = both.steps[len(forward.steps) :]
    return replace(both, call=call.operator, outputs=both.outputs[1:], steps=steps, other_mode=None)


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Report):
    """A step's calls, planned for one chip. `trace` makes it.

    It prints each cause of leaving AiCore once, with its lines, and then the losses' findings.

    Attributes
    ----------
    chip : Chip
    jit_compile : bool
    calls : tuple of Call
        The five operators and the casts, in the order in which they ran.
    others : tuple of OtherCall
        All other calls, in order. Views launch nothing, and are left out.
    unmodelled : collections.Counter
        By operator, the number of those other calls whose engine is unknown.
    findings : tuple of Finding
        The mistakes in the losses' arguments, errors first.
    """

    chip: Chip
    jit_compile: bool
    _record: Record

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(
            Call(call.operator, _plan(call, self.chip, self.jit_compile), *line, _place(origin))
            for call, line, origin in self._record.calls
        )

    @property
    def others(self) -> tuple[OtherCall, ...]:
        @cache  # Layers and loops repeat their calls.
        def routed(call: Signature, line: Line, origin: Line | None) -> OtherCall:
            route = route_call(call, self.chip, self.jit_compile)
            return OtherCall(call.operator.partition(".")[0], *route, *line, _place(origin))

        return tuple(starmap(routed, self._record.others))

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(sorted(self._record.findings, key=lambda found: found.severity == "note"))

    @property
    def unmodelled(self) -> Counter[str]:
        return _unknown(self.others)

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

    def blocks(self) -> list[Block]:
        calls, others = self.calls, self.others
        unknown = _unknown(others)
        routed = [_as_other(call, self.chip) for call in calls] + list(others)
        flagged = [call for call in routed if call.refused or call.engine == "AiCpu"]
        refused = sum(call.refused for call in flagged)
        start = f"On {self.chip}, of {plural(len(routed), 'call')}:"
        if self.jit_compile:
            headline = f"{start} {refused:,} refused; in JIT mode the compiler places the others"
        else:
            on_aicpu = f"{len(flagged) - refused:,} on AiCpu"
            headline = f"{start} {on_aicpu}, {refused:,} refused, {unknown.total():,} unknown"
        blocks = [headline, *_causes(flagged), *self._findings(), *self._notes(calls, flagged)]
        if unknown and not self.jit_compile:
            commonest = ", ".join(name for name, _ in unknown.most_common(3))
            blocks.append(f"Unknown calls may run on AiCpu too. The most frequent: {commonest}.")
        return blocks

    def _findings(self) -> list[Block]:
        groups = defaultdict(list)
        for found in self.findings:
            groups[Place(found.file, found.line), found.operator, found.code].append(found)
        blocks: list[Block] = []
        for (place, operator, _), group in groups.items():
            alike = f" ({len(group):,} alike)" if len(group) > 1 else ""
            blocks.append(f"{place}, {operator}{alike}: {group[0]}")
        if (hidden := len(blocks) - MAX_FINDINGS_SHOWN) > 0:
            blocks[MAX_FINDINGS_SHOWN:] = [f"... and {hidden:,} more in .findings"]
        return blocks

    def _notes(self, calls: Iterable[Call], flagged: Iterable[OtherCall]) -> list[Block]:
        notes = []
        of_float64 = any(call.reason.startswith("float64") for call in flagged)
        if of_float64 or any(DOUBLE_NOTE in call.plan.notes for call in calls):
            notes.append(DOUBLE_NOTE)
        if self.jit_compile:
            notes += dict.fromkeys(n for c in calls for n in c.plan.notes if n.startswith("JIT"))
        elif self.chip.jit_by_default:
            notes.append(f"This is with jit_compile=False. JIT mode is the default on {self.chip}.")
        return [f"Note: {note}" for note in notes]


def _unknown(calls: Iterable[OtherCall]) -> Counter[str]:
    return Counter(call.operator for call in calls if not (call.engine or call.refused))


def _as_other(call: Call, chip: Chip) -> OtherCall:
    """Sum up a plan as one engine and reason, so that the report treats all calls alike."""
    plan = call.plan
    on_aicpu = [step.reason for step in plan.steps if step.engine == "AiCpu"]
    route = Route("AiCpu" if on_aicpu else None, " ".join(on_aicpu), plan.advice)
    if plan.refusal:
        lacks_dtype = not chip.bfloat16 and "bfloat16" in plan.refusal
        route = no_bfloat16(chip) if lacks_dtype else Route(None, plan.refusal, plan.advice, True)
    return OtherCall(call.operator, *route, call.file, call.line, call.origin)


def _causes(calls: Iterable[OtherCall]) -> list[Block]:
    """Describe each cause with its lines: refusals first, and then the most frequent."""
    groups = defaultdict(list)
    for call in calls:  # Reasons that differ only in their sizes are one cause.
        groups[re.sub(r"\b\d[\d,.]*\b", "", call.reason)].append(call)
    ordered = sorted(groups.values(), key=lambda group: (not group[0].refused, -len(group)))
    blocks: list[Block] = []
    for group in ordered[:MAX_FINDINGS_SHOWN]:
        first, operators = group[0], [*dict.fromkeys(call.operator for call in group)]
        outcome = "Refused" if first.refused else "On AiCpu"
        which = f" of {' and '.join(operators)}" if len(operators) <= 2 else ""
        advice = f" Advice: {first.advice}" if first.advice else ""
        blocks.append(f"{outcome}, {plural(len(group), 'call')}{which}: {first.reason}{advice}")
        blocks += _lines(group, quoted=max(1, MAX_LINES_QUOTED // len(groups)))
    if rarer := [group[0].operator for group in ordered[MAX_FINDINGS_SHOWN:]]:
        blocks.append(f"... and rarer causes in {', '.join(rarer)}: see .calls and .others")
    return blocks


def _lines(calls: Iterable[OtherCall], quoted: int) -> list[Block]:
    """Quote the lines that make the most of these calls, and name the next ones."""
    counts = Counter(call.origin or Place(call.file, call.line) for call in calls)
    places = [place for place, _ in counts.most_common()]
    lines = [f"{p}  {shortened(linecache.getline(*p).strip(), 60)}" for p in places[:quoted]]
    if rest := places[quoted:]:
        hidden = len(rest) - MAX_LINES_NAMED
        more = f" and {hidden:,} more" if hidden > 0 else ""
        lines.append(f"also {', '.join(map(str, rest[:MAX_LINES_NAMED]))}{more}")
    return [Code(line.rstrip()) for line in lines]
