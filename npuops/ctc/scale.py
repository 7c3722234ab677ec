"""A model's own scale, and where it is confident. Models differ threefold in their nats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._util.dtypes import Array
from .emissions import Emissions
from .text.script import is_unspaced
from .text.transcript import Transcript

# Six models stay above 0.87 on clean input, and wav2vec2 stays below 0.83 in noise at 0 dB.
CONFIDENT = 0.85
CONTEXT_WORDS = 3  # The words on either side of a place that count as its neighbourhood.
_PARTS_PER_WORD = 2  # Where a part is a phoneme, or a character of a script without spaces.
_CERTAIN = -float(np.log(np.finfo(np.float32).tiny))  # Stands for an infinite lead.


@dataclass(frozen=True, eq=False)
class Scale:
    """Statistics of one recording's emissions, which are the units of all prices and limits."""

    emissions: Emissions
    transcript: Transcript

    def _peaks(self, values: Array) -> Array:
        """Return the highest of some values in the frames of each label that the model emits."""
        hypothesis = self.transcript.hypothesis
        edges = np.column_stack([hypothesis.starts, hypothesis.stops]).ravel()
        return np.maximum.reduceat(np.append(values, 0), edges)[::2] if edges.size else values[:0]

    @cached_property
    def label_confidence(self) -> Array:
        """The highest probability that each label of the hypothesis reaches."""
        return np.exp(self._peaks(self.emissions.top))

    @cached_property
    def confidence(self) -> float:
        """The mean over the labels. If there are none, the probability that there are none."""
        labels = self.label_confidence
        return float(
            labels.sum() / labels.size if labels.size else np.exp(self.emissions.top.sum())
        )

    def confidence_in(self, start: int, stop: int) -> float:
        """Return the mean confidence of some labels of the hypothesis."""
        labels = self.label_confidence[max(start, 0) : stop]
        return float(labels.sum()) / labels.size if labels.size else self.confidence

    @cached_property
    def silence(self) -> Array:
        """For each frame, the log-probability of a blank or a delimiter."""
        log_probs, vocabulary = self.emissions.log_probs, self.transcript.vocabulary
        return np.logaddexp.reduce(log_probs[:, [vocabulary.blank, *vocabulary.gap]], axis=1)

    def probability_of_silence(self, start: int, stop: int) -> float:
        """Return the probability that the pauses among some labels hide no speech.

        In noise, a model may stay confident of what it emits, and leave out the rest.
        """
        hypothesis, end = self.transcript.hypothesis, len(self.emissions.top)
        first = hypothesis.stops[start - 1] if start > 0 else 0
        last = hypothesis.starts[stop] if stop < len(hypothesis.labels) else end
        blank = hypothesis.path[first:last] == hypothesis.vocabulary.blank
        # Right beside a label, the doubt is only about its time.
        paused = blank[:-2] & blank[1:-1] & blank[2:]
        return float(np.exp(self.silence[first:last][1:-1][paused].sum()))

    @cached_property
    def lead(self) -> float:
        """The median margin, in nats, by which the labels that the model emits top the blank."""
        top, blank = self.emissions.top, self.transcript.vocabulary.blank
        leads = self._peaks(top - self.emissions.log_probs[:, blank])
        return min(max(median(leads) if leads.size else 1, 1 / _CERTAIN), _CERTAIN)

    @cached_property
    def labels_per_part(self) -> float:
        """The mean number of labels in a part of the reference."""
        sizes = [len(part.labels) for part in self.transcript.parts if part.labels]
        return sum(sizes) / len(sizes) if sizes else 1.0

    @property
    def nats_per_part(self) -> float:
        """A word's worth: a lead for each label of a mean word, or of a Chinese character."""
        return self.lead * self.labels_per_part

    def length_in_words(self, texts: list[str]) -> float:
        """Return the length of some parts in words. A character or a phoneme is less than one."""
        phonemes = self.transcript.vocabulary.one_by_one
        pieces = len(texts) if phonemes else sum(map(is_unspaced, texts))
        return len(texts) - pieces + pieces / _PARTS_PER_WORD

    @cached_property
    def labels_per_word(self) -> float:
        """The mean number of labels in a word of the reference."""
        texts = [part.letters for part in self.transcript.parts]
        return self.labels_per_part * len(texts) / self.length_in_words(texts) if texts else 1.0

    @cached_property
    def frames_per_label(self) -> int:
        """The speaker's pace: the usual number of frames from one label to the next."""
        steps = np.diff(self.transcript.hypothesis.starts)
        return round(median(steps)) if steps.size else 1

    @cached_property
    def frame_confidence(self) -> Array:
        """For each frame, the confidence of the labels nearby."""
        hypothesis, top = self.transcript.hypothesis, self.emissions.top
        reach, count = round(CONTEXT_WORDS * self.labels_per_word), len(hypothesis.labels)
        passed = np.arange(count + 1)
        low, high = (passed - reach).clip(0), (passed + reach).clip(0, count)
        sums = np.append(0, self.label_confidence.cumsum())
        nearby = (sums[high] - sums[low]) / (high - low).clip(1)
        confidence = np.repeat(nearby, np.diff(np.r_[0, hypothesis.starts, len(top)]))

        # Loud noise reads as blank, but not as firmly as silence does.
        pauses = np.column_stack([np.r_[0, hypothesis.stops], np.r_[hypothesis.starts, len(top)]])
        for start, stop in pauses[np.diff(pauses)[:, 0] >= reach * self.frames_per_label].tolist():
            silent = np.exp(median(top[start:stop]) * (stop - start))
            confidence[start:stop] = confidence[start:stop].clip(max=silent)
        return confidence


def median(values: Array) -> float:
    """Return the middle value, or the higher of two. NumPy's median is slow on few values."""
    return float(np.partition(values, values.size // 2)[values.size // 2])
