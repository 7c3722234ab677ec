"""One item as the debugger holds it: aligned, reviewed and diagnosed, as far as that succeeds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from ..._util.audio import Audio
from ..._util.dtypes import Array
from ..._util.report import plural
from ...ctc import Alignment, Edit, Finding, Review, diagnose
from ...ctc.batch import Source
from ...ctc.edits import review_alignment
from ...ctc.text.transcript import as_text_or_row, read_transcript
from .given import Given, read_image

_GRAVEST_FIRST = "wrong", "check", "unsure"
_OF_EMISSIONS_ALONE = "half-precision", "zero-probability"  # No edit changes these findings.
_AUDIO_SLACK_SECONDS, _AUDIO_SLACK_SHARE = 0.1, 0.02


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
        The emissions and the sound. None if the item cannot be read at all.
    image : PIL.Image.Image or None
    error : Exception or None
        What kept the item from being read.
    """

    text: str
    problem: str | None = None
    findings: tuple[Finding, ...] = ()
    dismissed: tuple[Edit, ...] = ()
    source: Source | None = None
    image: Image.Image | None = None
    error: Exception | None = None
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
        """The number of frames, or 0 if the item cannot be read."""
        return len(self.alignment.path) if self.source else 0

    @property
    def audio(self) -> Audio | None:
        """The sound, if any was given."""
        return self.source.audio if self.source else None

    @property
    def has_error(self) -> bool:
        """Whether a mistake in the call makes the words' review meaningless."""
        return any(f.severity == "error" and f.code != "missing-delimiter" for f in self.findings)

    @cached_property
    def suspects(self) -> tuple[Edit, ...]:
        """The edits on offer, worst first. A model that cannot judge the text offers none."""
        if self.problem or self.has_error or self.review.unsure:
            return ()
        edits = [edit for edit in self.review.edits if not self._is_dismissed(edit)]
        return tuple(sorted(edits, key=lambda edit: _GRAVEST_FIRST.index(edit.verdict)))

    def _is_dismissed(self, edit: Edit) -> bool:
        """Other edits move its characters, and its frames a little, so it is known by overlap."""
        return any(
            (old.old, old.new) == (edit.old, edit.new)
            and old.start <= edit.end
            and edit.start <= old.end
            for old in self.dismissed
        )

    @property
    def headline(self) -> str:
        """The size, the loss and the verdict, in a line."""
        if self.problem:
            return self.problem
        size = f"{plural(len(self.alignment.words), 'word')}, loss {self.alignment.loss:.2f}."
        if self.has_error:
            return f"{size} Mend the error first."
        dismissed = sum(map(self._is_dismissed, self.review.edits))
        return f"{size} {self.review.headline}" + (
            f"; {dismissed} dismissed." if dismissed else "."
        )

    @property
    def notes(self) -> list[str]:
        """What was assumed, and the other findings."""
        others = [str(f) for f in self.findings if f.code in _OF_EMISSIONS_ALONE]
        return others if self.problem else [*self.alignment.notes, *others]

    @property
    def warnings(self) -> list[str]:
        """The findings that bear on the verdict, and whether the sound fits the frames."""
        warnings = [str(f) for f in self.findings if f.code not in _OF_EMISSIONS_ALONE]
        if self.audio:
            expected = self.frames * (self.alignment.frame_seconds or 0)
            slack = _AUDIO_SLACK_SECONDS + _AUDIO_SLACK_SHARE * expected
            if abs(self.audio.seconds - expected) > slack:
                warnings.append(
                    f"The audio lasts {self.audio.seconds:.1f} s, and the frames {expected:.1f} s: "
                    "check the recording, its sample rate and frame_seconds."
                )
        return warnings


def examine(given: Given, transcript: Any = None, alignment: Alignment | None = None) -> Examined:
    """Read, align, review and diagnose an item, with its own transcript unless one is passed."""
    source = given.source
    try:
        source = source.resolved()
        image = None if given.image is None else read_image(given.image)
        transcript = as_text_or_row(source.transcript if transcript is None else transcript)
        return _aligned(Examined("", source=source, image=image), transcript, alignment)
    except (OSError, TypeError, ValueError) as error:
        text = source.transcript if isinstance(source.transcript, str) else ""
        return Examined(text, f"Cannot read this item: {error}.", error=error)


def realigned(before: Examined, transcript: str | list[Any]) -> Examined:
    """The item with another transcript. A call that was sound is not diagnosed again."""
    sound = not before.problem and all(f.code in _OF_EMISSIONS_ALONE for f in before.findings)
    return _aligned(before, transcript, diagnosed=sound)


def _aligned(
    item: Examined,
    transcript: str | list[Any],
    alignment: Alignment | None = None,
    diagnosed: bool = False,
) -> Examined:
    source, problem = item.source, None
    if source is None:
        raise ValueError(f"there are no emissions to align to. {item.problem}")
    targets: str | list[Any] | Array
    try:
        alignment = alignment or source.aligned(transcript, progress=False)
        text, targets = alignment.transcript.text, alignment.spelled.labels
    except ValueError as error:
        alignment, problem = source.aligned([], progress=False), f"Cannot align: {error}."
        text, targets = _as_text(transcript, alignment), transcript
    findings = item.findings
    if problem or alignment.disagrees or not diagnosed:
        findings = _findings(source, targets, alignment.blank, isinstance(transcript, str))
    review = review_alignment(alignment)
    return replace(item, text=text, problem=problem, findings=findings, _review=review)


def _findings(
    source: Source, targets: str | list[Any] | Array, blank: int, from_text: bool
) -> tuple[Finding, ...]:
    # Logits and probabilities are taken as they come, and text gets the delimiters that it needs.
    seen_to = {"logits", "probabilities", *(["missing-delimiter"] if from_text else [])}
    row = targets if isinstance(targets, str) else np.asarray(targets)
    found = diagnose(source.emissions, row, blank=blank, vocab=source.vocab).findings
    return tuple(replace(f, item=None) for f in found if f.code not in seen_to)


def _as_text(transcript: str | list[Any], empty: Alignment) -> str:
    """Tokens or ids that have no path, as text that the user can mend."""
    try:
        return read_transcript(transcript, empty.vocabulary, empty.emissions.best).text
    except ValueError:
        return transcript if isinstance(transcript, str) else " ".join(map(str, transcript))
