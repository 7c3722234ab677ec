"""What an edit saves in loss, and the verdict that this earns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .._util.dtypes import INT64
from .alignment import Alignment
from .decode import SURE
from .forward_backward import loss_of

Verdict = Literal["wrong", "check", "unsure"]

CHECK_GAIN, _WRONG_GAIN = 10, 20  # Nats. Below the second, a model's slip looks like a typo.
# A character has a fifth of a word's labels, so the first limit shrinks with what one is worth.
_CHECK_SHARE, _LEAST_CHECK_GAIN = 0.4, 3
_VERY_SURE = 0.95  # Under moderate noise a model can be sure of the wrong word; see docs/ctc.md.
_MARGIN = 250  # Frames scored on either side of an edit. Paths have long since met again by then.


class Gain(NamedTuple):
    """The loss that an edit saves, and the frames that were scored for it."""

    nats: float
    frames: slice


@dataclass(frozen=True, eq=False)
class Scales:
    """Weighs changes to the labels of one alignment."""

    alignment: Alignment

    def gain(self, old: slice, new: list[int]) -> Gain:
        """What other labels would save in the place of some of the path's."""
        said, frames = self.alignment.spelled, len(self.alignment.path)
        opens = said.ends[old.start - 1] if old.start else 0
        closes = said.starts[old.stop] if old.stop < len(said.starts) else frames
        # The window is cut where the best path enters a label.
        near = said.within(opens - _MARGIN, closes + _MARGIN)
        first, last = max(0, min(old.start, near.start) - 1), near.stop
        start = said.starts[first] if first else 0
        end = said.starts[last] if last < len(said.starts) else frames

        scores, blank = self.alignment.log_probs[start:end], self.alignment.blank
        before, after = said.labels[first : old.start], said.labels[old.stop : last]
        edited = np.concatenate([before, np.array(new, INT64), after])
        saved = loss_of(scores, said.labels[first:last], blank) - loss_of(scores, edited, blank)
        return Gain(saved, slice(start, end))

    def verdict(self, gain: Gain, guessed: bool) -> Verdict:
        """Nothing is wrong that rests on a guess at how a word is said."""
        # A noisy stretch in a clean recording is judged by its own sureness.
        nearby = self.alignment.emissions.sureness(self.alignment.blank, gain.frames)
        sureness = min(self.sureness, nearby)
        if sureness <= SURE or gain.nats <= self._check_gain:
            return "unsure"
        if sureness <= _VERY_SURE or gain.nats <= _WRONG_GAIN or guessed:
            return "check"
        return "wrong"

    @cached_property
    def sureness(self) -> float:
        """The model's mean top probability where it emits a label."""
        return self.alignment.emissions.sureness(self.alignment.blank)

    @cached_property
    def _check_gain(self) -> float:
        """The gain from which an edit deserves a look, by what this model gives for one unit."""
        alignment, spikes = self.alignment, self.alignment.timing.hearing.starts
        sizes = [len(part.labels) for part in alignment.transcript.parts if part.role == "spelled"]
        if not spikes.size or not sizes:
            return CHECK_GAIN
        lead = alignment.emissions.top[spikes] - alignment.log_probs[spikes, alignment.blank]
        one_unit = np.median(lead) * np.median(sizes)
        return float(np.clip(_CHECK_SHARE * one_unit, _LEAST_CHECK_GAIN, CHECK_GAIN))
