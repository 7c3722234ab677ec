"""What `diagnose` reports."""

import math
from dataclasses import astuple, dataclass
from typing import Literal

from ..._util.report import Block, Report, Table, nats, plural

Severity = Literal["error", "note"]


@dataclass(frozen=True)
class Finding:
    """One cause, with its evidence and its cure.

    Attributes
    ----------
    code, message, fix : str
    item : int or None
        None where it concerns the whole batch.
    position : int or None
        The first frame or label concerned.
    loss_after : float or None
        The item's loss, or the batch's sum, with this and the other fixes made. None if that takes
        something that the arguments do not hold.
    severity : {"error", "note"}
        An error makes the loss wrong. A note does not.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> (finding,) = ctc.diagnose(clip.emissions, clip.targets).findings
    >>> finding.code, finding.severity, round(finding.loss_after, 2)
    ('logits', 'error', 0.03)
    """

    code: str
    message: str
    fix: str
    item: int | None = None
    position: int | None = None
    loss_after: float | None = None
    severity: Severity = "error"

    def __str__(self) -> str:
        where, after = "" if self.item is None else f", item {self.item}", ""
        changes_loss = self.severity == "error" or self.code == "missing-delimiter"
        if changes_loss and self.loss_after is not None:
            after = f" The loss is then {nats(self.loss_after)}."
        return f"{self.severity} [{self.code}{where}] {self.message} Fix: {self.fix}{after}"


@dataclass(frozen=True)
class ItemSummary:
    """One item of the batch, with the fixes made."""

    item: int
    frames: int
    labels: int
    spare_frames: int  # Negative if the target cannot fit.
    loss: float | None

    @property
    def hidden(self) -> bool:
        """Whether zero_infinity=True would count this item as 0, and never learn from it."""
        return self.loss == math.inf


@dataclass(frozen=True, repr=False)
class Diagnosis(Report):
    """What is wrong with a call to the loss. `diagnose` makes one.

    Attributes
    ----------
    findings : tuple of Finding
        Errors first.
    items : tuple
        Each item's `frames`, `labels`, `spare_frames` and `loss`, worst first.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> ctc.diagnose(clip.log_probs, clip.targets).ok
    True
    """

    findings: tuple[Finding, ...]
    items: tuple[ItemSummary, ...]

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings that are errors."""
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return not self.errors

    @property
    def hidden(self) -> tuple[int, ...]:
        """The items that zero_infinity=True would hide."""
        return tuple(sorted(row.item for row in self.items if row.hidden))

    def raise_for_errors(self) -> None:
        """Raise ValueError with every error, if there is one."""
        if self.errors:
            raise ValueError("\n".join(map(str, self.errors)))

    def blocks(self) -> list[Block]:
        notes = len(self.findings) - len(self.errors)
        blocks: list[Block] = [
            f"{plural(len(self.errors), 'error')}, {plural(notes, 'note')}",
            *map(str, self.findings[:10]),
        ]
        if len(self.findings) > 10:
            blocks.append(f"... and {len(self.findings) - 10:,} more in .findings")
        if self.hidden:
            blocks.append(
                f"zero_infinity=True would hide {plural(len(self.hidden), 'item')}: "
                f"{', '.join(map(str, self.hidden[:30]))}."
            )
        mended = not self.ok or any(f.code == "missing-delimiter" for f in self.findings)
        header = "item", "frames", "labels", "spare frames", "loss" + " after the fixes" * mended
        rows = [
            (*astuple(row)[:-1], "unknown" if row.loss is None else nats(row.loss))
            for row in self.items
        ]
        return [*blocks, Table(header, rows, most=8)] if rows else blocks
