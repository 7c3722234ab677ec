"""One item as the debugger holds it: aligned, reviewed and diagnosed, as far as that succeeds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._util.arrays import as_array
from .._util.audio import Audio
from .._util.dtypes import Array
from ..ctc import Alignment, Edit, Finding, Review, diagnose
from ..ctc.batch import Source
from ..ctc.edits import review_alignment
from .look import binned

LEAD = 0.06  # Seconds by which a sound begins before the model's spike.


@dataclass(frozen=True, eq=False)
class Examined:
    """If the transcript cannot be aligned, `problem` says why, and the alignment is of no text."""

    review: Review
    findings: tuple[Finding, ...]
    audio: Audio | None
    text: str
    problem: str | None = None

    @property
    def alignment(self) -> Alignment:
        """The best path."""
        return self.review.alignment

    @property
    def has_error(self) -> bool:
        """Whether a mistake in the call makes the words' review meaningless."""
        return any(f.severity == "error" and f.code != "missing-delimiter" for f in self.findings)

    @cached_property
    def best(self) -> Array:
        """The likeliest class of each frame."""
        return self.alignment.log_probs.argmax(1)

    @cached_property
    def suspects(self) -> tuple[Edit, ...]:
        """The edits that are worth a look: the judged ones, or all if none is."""
        edits = () if self.problem or self.has_error else self.review.edits
        return tuple(edit for edit in edits if edit.verdict != "unsure") or edits

    @cached_property
    def loudness(self) -> Array:
        """The audio's largest amplitude in every 10 ms, which spares a wide view the samples."""
        if self.audio is None:
            return np.zeros(1)
        count = max(1, round(self.audio.seconds * 100))
        highs, lows = (
            binned(self.audio.samples, extreme, count)[1] for extreme in (np.maximum, np.minimum)
        )
        return np.maximum(highs, -lows)

    def stretch_at(self, frame: int) -> tuple[int, int]:
        """The frames from the start of the suspect or word here, up to the next word."""
        cuts = np.r_[0, self.alignment.word_edges[:, 0], len(self.best)]
        suspect = next((edit for edit in self.suspects if edit.start <= frame < edit.end), None)
        if suspect:
            return suspect.start, cuts[cuts.searchsorted(suspect.end)]
        at = cuts.searchsorted(frame, "right")
        return cuts[at - 1], cuts[at]

    @property
    def audio_mismatch(self) -> str | None:
        """A warning, if the audio is not as long as the frames."""
        expected = len(self.alignment.path) * (self.alignment.frame_seconds or 0)
        if self.audio is None or abs(self.audio.seconds - expected) <= 0.1 + 0.02 * expected:
            return None
        return (
            f"The audio lasts {self.audio.seconds:.1f} s, and the frames {expected:.1f} s: "
            "check the recording, its sample rate and frame_seconds."
        )


def one_line(text: str) -> str:
    """Text for a one-line box, in which a browser would drop line ends and so join words."""
    return " ".join(text.split())


def examine(source: Source, alignment: Alignment | None = None) -> Examined:
    """Align, review and diagnose. Only emissions or a vocabulary that cannot be read raise."""
    problem, targets = None, source.transcript
    try:
        alignment = alignment or source.aligned(source.transcript)
        targets = targets if isinstance(targets, str) else alignment.transcript.labels
    except ValueError as error:
        alignment, problem = source.aligned([]), f"Cannot align: {error}."
    findings: tuple[Finding, ...] = ()
    if alignment.vocabulary.wildcard not in alignment.transcript.labels:
        scores = np.reshape(as_array(source.emissions), alignment.log_probs.shape)
        found = diagnose(scores, targets, blank=alignment.blank, vocab=source.vocab).findings
        # The debugger takes logits and probabilities as they come.
        findings = tuple(
            replace(f, item=None) for f in found if f.code not in ("logits", "probabilities")
        )
    text = source.transcript if isinstance(source.transcript, str) else alignment.transcript.text
    return Examined(review_alignment(alignment), findings, source.audio, one_line(text), problem)
