"""Sum up a profile: the time on AiCpu, its causes, and where the model disagrees."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .._util.report import Block, Report, Table, plural
from ..chips import CHIPS, Chip, find_chip
from ..plan import Engine
from ..routes.tables import NO_ROUTE, Route
from .kinds import VECTOR_TASKS, LaunchKind, kind_of, route
from .table import LaunchRow, find_file, read_launches

HOW_TO_RECORD = (
    "To record them, give torch_npu.profiler.profile an experimental_config with "
    "profiler_level=torch_npu.profiler.ProfilerLevel.Level1, and record_shapes=True; "
    "or run msprof with --task-time=l1."
)


@dataclass(frozen=True, slots=True)
class Launch:
    """One row of a profile, or in a summary, several alike.

    Attributes
    ----------
    name, kernel : str
        The launch's name in the profile, and its kernel's. A summary has the slowest one's name.
    dtype : str
        That of its data, as in "int64" or "int64 to float32". Empty if it was not recorded.
    engine : {"AiCore", "AiCpu", None}
        Where it ran. None is for communication and the like, and for what was not recorded.
    microseconds : float
        NaN if it was not recorded.
    predicted : {"AiCore", "AiCpu", None}
        Where the model sends it. None without a chip, and for what npuops does not model.
    reason : str
        Why the model sends it there, or why it does not say. Without a chip, a reason is given
        only if the chips that fit agree on it.
    advice : str or None
        What would keep it on AiCore.
    count : int
        The number of rows that it stands for.

    Examples
    --------
    >>> from npuops import samples
    >>> worst = npuops.read_profile(samples.PROFILE, chip="910A").on_aicpu[0]
    >>> worst.kernel, worst.dtype, worst.count
    ('CTCLossV2Grad', 'float32', 2)
    """

    name: str
    kernel: str
    dtype: str
    engine: Engine | None
    microseconds: float
    predicted: Engine | None
    reason: str
    advice: str | None
    count: int = 1


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Report):
    """What a device recorded, and what the model says about it. `read_profile` makes it.

    Attributes
    ----------
    path : pathlib.Path
        The file that was read.
    chip : Chip or None
    launches : tuple of Launch
        One for each row, in the file's order.
    on_aicpu : tuple of Launch
        A summary for each kernel and dtype that ran on AiCpu, the most time first.
    disagreements : tuple of Launch
        The same, for those that the chip's rules send elsewhere or refuse.
    fitting_chips : tuple of Chip
        The chips whose rules and cores agree with every row.

    Examples
    --------
    >>> from npuops import samples
    >>> profile = npuops.read_profile(samples.PROFILE)
    >>> [chip.name for chip in profile.fitting_chips]
    ['910A', '310B', '610Lite']
    """

    path: Path
    chip: Chip | None
    _rows: list[LaunchRow]
    _microseconds: list[float]

    @cached_property
    def launches(self) -> tuple[Launch, ...]:
        kinds = {row: kind for kind, rows in self._kinds.items() for row in rows}
        pairs = zip(self._rows, self._microseconds, strict=True)
        return tuple(self._launch(kinds[row], row.name, time, 1) for row, time in pairs)

    @cached_property
    def on_aicpu(self) -> tuple[Launch, ...]:
        return self._summaries(kind for kind in self._kinds if kind.engine == "AiCpu")

    @cached_property
    def disagreements(self) -> tuple[Launch, ...]:
        return self._summaries(self._misfits(self.chip)) if self.chip else ()

    @cached_property
    def fitting_chips(self) -> tuple[Chip, ...]:
        return tuple(chip for chip in CHIPS if not (self._lacks(chip) or self._misfits(chip)))

    @cached_property
    def microseconds(self) -> float:
        """The time of all launches. Those on different streams may have overlapped."""
        return math.fsum(map(self._time, self._kinds))

    @cached_property
    def _times(self) -> dict[LaunchRow, list[float]]:
        """The durations of each distinct row. A missing one counts as 0."""
        times = defaultdict(list)
        for row, time in zip(self._rows, self._microseconds, strict=True):
            times[row].append(0 if math.isnan(time) else time)
        return dict(times)

    @cached_property
    def _kinds(self) -> dict[LaunchKind, list[LaunchRow]]:
        kinds = defaultdict(list)
        for row in self._times:
            kinds[kind_of(row)].append(row)
        return dict(kinds)

    @cached_property
    def _routes(self) -> dict[LaunchKind, Route]:
        chips = [self.chip] if self.chip else self.fitting_chips or CHIPS
        return {kind: _agreed({route(kind, chip) for chip in chips}) for kind in self._kinds}

    def _time(self, kind: LaunchKind) -> float:
        return math.fsum(math.fsum(self._times[row]) for row in self._kinds[kind])

    def _count(self, kinds: Iterable[LaunchKind]) -> int:
        return sum(len(self._times[row]) for kind in kinds for row in self._kinds[kind])

    def _launch(self, kind: LaunchKind, name: str, microseconds: float, count: int) -> Launch:
        engine, reason, advice, _ = self._routes[kind]
        record = name, kind.kernel, kind.dtype, kind.engine, microseconds
        return Launch(*record, engine if self.chip else None, reason, advice, count)

    def _summaries(self, kinds: Iterable[LaunchKind]) -> tuple[Launch, ...]:
        """Add up each kernel and dtype. For CTC, the costliest size gives the reason."""
        groups = defaultdict(list)
        for kind in sorted(kinds, key=self._time, reverse=True):
            groups[kind.kernel, kind.dtypes, kind.engine].append(kind)
        summaries = []
        for group in groups.values():
            time = math.fsum(map(self._time, group))
            slowest = max(self._kinds[group[0]], key=lambda row: max(self._times[row])).name
            summaries.append(self._launch(group[0], slowest, time, self._count(group)))
        return tuple(sorted(summaries, key=lambda summary: -summary.microseconds))

    def _compared(self, chip: Chip) -> dict[LaunchKind, Route]:
        """The kinds for which both the record and the model have an answer."""
        answers = {kind: route(kind, chip) for kind in self._kinds if kind.engine}
        return {kind: a for kind, a in answers.items() if a.engine or a.refused}

    def _misfits(self, chip: Chip) -> list[LaunchKind]:
        return [kind for kind, a in self._compared(chip).items() if a.engine != kind.engine]

    def _lacks(self, chip: Chip) -> list[str]:
        """What the profile shows and the chip does not have."""
        lacks = []
        if not chip.vector_cores and any(row.core.upper() in VECTOR_TASKS for row in self._times):
            lacks.append("vector cores")
        if not chip.bfloat16 and any("bfloat16" in kind.dtypes for kind in self._kinds):
            lacks.append("bfloat16")
        return lacks

    def blocks(self) -> list[Block]:
        return [self._headline(), *self._causes(), *self._agreement(), *self.gaps]

    def _headline(self) -> str:
        whole = f"{self.path.name}: {len(self._rows):,} launches in {_ms(self.microseconds)}"
        if not self.on_aicpu:
            return f"{whole}, none {'known to be ' if self._unplaced else ''}on AiCpu"
        count = sum(summary.count for summary in self.on_aicpu)
        time = math.fsum(summary.microseconds for summary in self.on_aicpu)
        share = f" ({time / self.microseconds:.1%})" if time else ""
        return f"{whole}, of which {count:,} on AiCpu in {_ms(time)}{share}"

    def _causes(self) -> list[Block]:
        if not self.on_aicpu:
            return []
        rows = [
            (_ms(s.microseconds), f"{s.count:,}", s.kernel, s.dtype, _why(s)) for s in self.on_aicpu
        ]
        return [Table(("time", "count", "kernel", "dtype", "why on AiCpu"), rows)]

    def _agreement(self) -> list[Block]:
        chip, fitting = self.chip, ", ".join(map(str, self.fitting_chips)) or "none"
        if len(self.fitting_chips) == len(CHIPS) and not any(map(self._compared, CHIPS)):
            return ["No launch can be checked against the model, so any chip fits."]
        if chip is None:
            return [f"Chips that fit: {fitting}."]
        compared = self._count(self._compared(chip))
        scope = f"{compared:,} of {len(self._rows):,} launches"
        agreeing = compared - self._count(self._misfits(chip))
        blocks: list[Block] = [f"The model of {chip} covers {scope}, and agrees with {agreeing:,}."]
        if self.disagreements:
            rows = [
                (f"{s.count:,}", s.kernel, s.dtype, s.engine, s.predicted or "refused", s.reason)
                for s in self.disagreements
            ]
            blocks.append(Table(("count", "kernel", "dtype", "recorded", "model", "why"), rows))
            blocks.append("The cause may be another chip, another version of CANN, or JIT mode.")
        if lacks := self._lacks(chip):
            blocks.append(f"The profile shows {' and '.join(lacks)}, which {chip} does not have.")
        if chip not in self.fitting_chips:
            blocks.append(f"Chips that fit: {fitting}.")
        return blocks

    @cached_property
    def _unplaced(self) -> int:
        """The number of launches whose engine the profile does not tell."""
        rows = (row for kind, rows in self._kinds.items() if not kind.engine for row in rows)
        return sum(len(self._times[row]) for row in rows if row.core in ("", "N/A"))

    @cached_property
    def gaps(self) -> tuple[str, ...]:
        """What the file lacks, in sentences."""
        gaps = []
        if not any(kind.dtypes for kind in self._kinds):
            gaps.append(
                "The file has no dtypes or shapes, as at profiler level 0, so no launch can be "
                f"explained. {HOW_TO_RECORD}"
            )
        if self._unplaced:
            gaps.append(
                f"It does not tell the engine of {plural(self._unplaced, 'row')}, "
                "so more may have run on AiCpu."
            )
        if untimed := sum(map(math.isnan, self._microseconds)):
            gaps.append(f"It has no duration for {plural(untimed, 'row')}.")
        return tuple(gaps)


def _agreed(routes: set[Route]) -> Route:
    """Return what several chips' routes share. A chip that has none for a kernel has no say."""
    first, *rest = routes - {NO_ROUTE} or routes
    if any(other.reason != first.reason for other in rest):
        return Route(None, "It depends on the chip; name the one that ran it.")
    return first._replace(advice=None) if rest else first


def _ms(microseconds: float) -> str:
    return f"{microseconds / 1000:,.3f} ms"


def _why(launch: Launch) -> str:
    if launch.predicted == "AiCore":
        return "The model expects AiCore: see below."
    advice = f" Advice: {launch.advice}" if launch.advice else ""
    source = launch.name.partition("_")[0] if launch.name.startswith("aclnn") else launch.name
    return f"{launch.reason}{advice} The slowest is from {source}."


def read_profile(path: str | os.PathLike[str], chip: str | Chip | None = None) -> Profile:
    """Read what the Ascend profiler recorded, and explain the time on AiCpu.

    Parameters
    ----------
    path : str or path
        The folder that the profiler wrote, or its kernel_details.csv or op_summary_*.csv, also as
        a spreadsheet saves it.
    chip : str or Chip, optional
        The chip that ran it, which the file does not name. With a chip, each launch is checked
        against the model. Without one, the result says which chips fit.

    Returns
    -------
    Profile

    Examples
    --------
    The sample is made up, in the profiler's format. It is not device output.

    >>> from npuops import samples
    >>> profile = npuops.read_profile(samples.PROFILE, chip="910A")
    >>> first = next(launch for launch in profile.launches if launch.engine == "AiCpu")
    >>> first.kernel, first.dtype, first.predicted
    ('Cast', 'float32 to int64', 'AiCpu')
    """
    found = None if chip is None else find_chip(chip)
    file = find_file(Path(path)) if Path(path).is_dir() else Path(path)
    return Profile(file, found, *read_launches(file))
