"""One item as the debugger holds it: aligned, reviewed and diagnosed, as far as that succeeds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from ..._util.audio import Audio, FrameLengthError, fit_to_frames, read_audio
from ..._util.report import plural
from ...ctc import Alignment, Edit, Finding, Review, diagnose
from ...ctc.batch import Source
from ...ctc.edits import review_alignment
from ...ctc.text.transcript import as_text_or_row, read_transcript
from .images import along_frames, read_image

_GRAVEST_FIRST = "wrong", "check", "unsure"
_OF_EMISSIONS_ALONE = "half-precision", "zero-probability"  # No edit changes these findings.
_HANDLED_BY_ALIGN = "logits", "probabilities", "reversed"
_BAD_INPUT = OSError, TypeError, ValueError


@dataclass(frozen=True, eq=False)
class Given:
    """What the user gave for one item. It is checked when it is examined, and stops no other."""

    source: Source
    audio: Any = None
    image: Any = None
    sample_rate: int = 16_000
    padded_width: int | None = None


@dataclass(frozen=True, eq=False)
class Examined:
    """The item that a debugger shows.

    Attributes
    ----------
    text : str
        The transcript as it stands, character for character.
    problem : str or None
        Why there is no alignment of that text.
    findings : tuple of Finding
        What `ctc.diagnose` finds.
    dismissed : tuple of Edit
        The suggestions that the user has turned down.
    source : Source or None
        The emissions. None if they cannot be read.
    audio : Audio or None
    image : PIL.Image.Image or None
    errors : tuple of Exception
        What kept the emissions, the audio or the image from being read.
    """

    text: str
    problem: str | None = None
    findings: tuple[Finding, ...] = ()
    dismissed: tuple[Edit, ...] = ()
    source: Source | None = None
    audio: Audio | None = None
    image: Image.Image | None = None
    errors: tuple[Exception, ...] = ()
    _review: Review | None = None

    @property
    def review(self) -> Review:
        """The review. If the text cannot be aligned, it is that of an empty text."""
        if self._review is None:
            raise ValueError(f"there is no alignment. {self.problem}")
        return self._review

    @property
    def alignment(self) -> Alignment:
        """The best path."""
        return self.review.alignment

    @property
    def frames(self) -> int:
        """The number of frames, or 0 if the emissions cannot be read."""
        return len(self.alignment.path) if self.source else 0

    @property
    def has_error(self) -> bool:
        """Whether a mistake in the call makes the review of the words meaningless."""
        errors = {finding.code for finding in self.findings if finding.severity == "error"}
        return bool(errors - {"missing-delimiter", "too-short"})  # An edit can fix those.

    @cached_property
    def suspects(self) -> tuple[Edit, ...]:
        """The suggested edits, worst first. A model that cannot judge the text suggests none."""
        if self.problem or self.has_error or self.review.unsure:
            return ()
        return suspects_among(self.review.edits, self.dismissed)

    @property
    def headline(self) -> str:
        """The number of words, the loss of the text as it stands, and the verdict."""
        if self.problem:
            return self.problem
        size = (
            f"{plural(len(self.alignment.words), 'word')}, loss {self.alignment.forced_loss:.2f}."
        )
        if self.has_error:
            return f"{size} Fix the error first."
        edits = self.review.edits
        dismissed = len(edits) - len(suspects_among(edits, self.dismissed))
        return f"{size} {self.review.headline}" + (
            f"; {dismissed} dismissed." if dismissed else "."
        )

    @property
    def notes(self) -> list[str]:
        """What was assumed, and the findings that do not bear on the verdict."""
        others = [str(f) for f in self.findings if f.code in _OF_EMISSIONS_ALONE]
        return others if self.problem else [*self.alignment.notes, *others]

    @property
    def warnings(self) -> list[str]:
        """The findings that bear on the verdict, and why any audio or image is left out."""
        findings = [str(f) for f in self.findings if f.code not in _OF_EMISSIONS_ALONE]
        left_out = [f"Shown without its audio or image: {error}." for error in self.errors]
        return findings + left_out if self.source else findings


def suspects_among(edits: Iterable[Edit], dismissed: tuple[Edit, ...]) -> tuple[Edit, ...]:
    """Return the edits that have not been dismissed, worst first."""
    kept = (edit for edit in edits if not any(is_same_edit(edit, old) for old in dismissed))
    return tuple(sorted(kept, key=lambda edit: _GRAVEST_FIRST.index(edit.verdict)))


def is_same_edit(a: Edit, b: Edit) -> bool:
    """Recognise an edit after a realignment, which moves its characters and its frames."""
    return (a.old, a.new) == (b.old, b.new) and a.start <= b.end and b.start <= a.end


def examine(given: Given, text: str | None = None, alignment: Alignment | None = None) -> Examined:
    """Read, align, review and diagnose an item, with its own transcript unless a text is passed."""
    source, audio, image, errors = given.source, None, None, []
    try:
        source = source.resolved()
        try:
            if given.audio is not None:
                audio = read_audio(_found(given.audio), given.sample_rate)
                audio, seconds = fit_to_frames(audio, len(source.emissions), source.frame_seconds)
                source = replace(source, frame_seconds=seconds)
        except _BAD_INPUT as error:
            if isinstance(error, FrameLengthError):  # No time in seconds can be trusted.
                source = replace(source, frame_seconds=None)
            audio, errors = None, [error]
        item = _aligned(Examined("", source=source, audio=audio), source, text, alignment)
    except _BAD_INPUT as error:
        own = source.transcript if isinstance(source.transcript, str) else ""
        problem = f"Cannot read this item: {error}."
        return Examined(own if text is None else text, problem, errors=(error,))
    try:
        if given.image is not None:
            line = read_image(_found(given.image))
            image = along_frames(line, item.alignment, given.padded_width)
    except _BAD_INPUT as error:
        errors.append(error)
    return replace(item, image=image, errors=tuple(errors))


def _found(value: Any) -> Any:
    if isinstance(value, Exception):
        raise value
    return value


def realigned(before: Examined, text: str, is_original: bool) -> Examined:
    """Return the item with another text. A call without findings is not diagnosed again."""
    if before.source is None:
        return replace(before, text=text)
    is_clean = not before.problem and all(f.code in _OF_EMISSIONS_ALONE for f in before.findings)
    return _aligned(before, before.source, None if is_original else text, diagnosed=is_clean)


def _aligned(
    item: Examined,
    source: Source,
    text: str | None,
    alignment: Alignment | None = None,
    diagnosed: bool = False,
) -> Examined:
    own = source.with_text(text).transcript
    transcript, problem = as_text_or_row("" if own is None else own), None
    try:
        alignment = alignment or source.aligned(transcript)
        text, targets = alignment.transcript.text, alignment.transcript.labels
    except ValueError as error:
        alignment, problem = source.aligned([]), f"Cannot align: {error}."
        text, targets = _as_text(transcript, alignment), np.asarray(transcript)
    if alignment.forced_loss == np.inf:  # It fits only with a passage left out.
        targets, diagnosed = np.asarray(transcript), False
    findings = item.findings
    if problem or alignment.disagrees or not diagnosed:
        # Text gets the delimiters that it needs.
        handled = {*_HANDLED_BY_ALIGN, isinstance(transcript, str) and "missing-delimiter"}
        found = diagnose(
            source.emissions,
            targets,
            blank=alignment.blank,
            vocab=source.vocab,
            ignore=source.ignore,
        )
        findings = tuple(replace(f, item=None) for f in found.findings if f.code not in handled)
    review = review_alignment(alignment)
    return replace(item, text=text, problem=problem, findings=findings, _review=review)


def _as_text(transcript: str | list[Any], empty: Alignment) -> str:
    """Turn tokens or ids that have no path into text that the user can edit."""
    try:
        return read_transcript(transcript, empty.vocabulary, empty.emissions.best).text
    except ValueError:
        return transcript if isinstance(transcript, str) else " ".join(map(str, transcript))
