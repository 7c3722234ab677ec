"""Cut a recording into its lines, in the pauses, and score how well each line matches its cut."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from .differences import word_differences
from .spans import Span, Timing
from .text.spelling import Part
from .text.transcript import Difference, Transcript


@dataclass(frozen=True, eq=False)
class Cuts:
    """The spoken lines of an alignment, each between two pauses."""

    timing: Timing

    @cached_property
    def _differences(self) -> list[Difference]:
        return [*word_differences(self.timing), *self.timing.transcript.passages]

    @cached_property
    def pauses(self) -> list[tuple[range, range]]:
        """The frames of the pause before each spoken line, and of the pause after it."""
        timing, transcript = self.timing, self.timing.transcript
        first_parts = transcript.word_parts[timing.line_words[1][:, 0], 0].tolist()
        lines = zip(timing.lines, first_parts, strict=True)
        spoken = [(line.start, line.end, part) for line, part in lines if line.spoken]
        edges = [(0, 0, 0), *spoken, (len(timing.states), 0, len(transcript.parts))]
        gaps = [
            self._pauses_between(before[1], after[0], after[2]) for before, after in pairwise(edges)
        ]
        return [(before[1], after[0]) for before, after in pairwise(gaps)]

    @cached_property
    def _spoken_before(self) -> list[int]:
        """The number of spoken parts before each part, and after the last."""
        return [0, *accumulate(part.spoken for part in self.timing.transcript.parts)]

    @cached_property
    def _inserted_at(self) -> dict[int, Difference]:
        """The differences that have extra speech, by the number of spoken parts before them."""
        found = {}
        for one in self._differences:
            start, stop = (
                self._spoken_before[i] for i in (one.reference.start, one.reference.stop)
            )
            if len(one.hypothesis) > stop - start:
                found[start] = found[stop] = one
        return found

    def _pauses_between(self, start: int, stop: int, part: int) -> tuple[range, range]:
        """Return one line's trailing pause and the leading pause of the next, from `part` on."""
        if not (extra := self._inserted_at.get(self._spoken_before[part])):
            return range(start, max(start, stop)), range(start, max(start, stop))
        transcript, heard = self.timing.transcript, extra.hypothesis
        frames, end = transcript.hypothesis.word_frames, len(self.timing.states)
        pauses = [
            range(frames[j - 1, 2] if j else 0, frames[j, 0] if j < len(frames) else end)
            for j in range(heard.start, heard.stop + 1)
        ]

        def length(pause: range) -> float:
            return np.inf if pause.start == 0 or pause.stop == end else len(pause)

        word = self.timing.scale.labels_per_word * self.timing.scale.frames_per_label
        apart = min(length(pauses[0]), length(pauses[-1])) >= word
        if apart and extra in transcript.passages:
            return pauses[0], pauses[-1]  # Untranscribed speech is in neither line.
        return max(pauses, key=length), max(pauses, key=length)  # Else it stays with its sentence.

    def scored_lines(self) -> tuple[Span, ...]:
        """Return the lines with their scores, which halve for about each word that is off."""
        timing, transcript = self.timing, self.timing.transcript
        differing = np.zeros(len(timing.states))
        regret = timing.regret / timing.scale.nats_per_part
        for difference in self._differences:
            reference, heard = difference
            frames = transcript.hypothesis.word_frames[heard, 1]
            if not heard and transcript.parts[reference.start].spoken:
                frames = timing.part_frames[reference, 0]
            np.add.at(differing, frames, _words_off(transcript, difference) / max(len(frames), 1))
        for passage in transcript.passages:  # The path goes around these without regret.
            regret[transcript.hypothesis.word_frames[passage.hypothesis, 1]] += 1
        unread = np.cumsum([0, *map(_is_unheard, transcript.parts)])
        unread = np.append(unread[transcript.word_parts[:, 0]], unread[-1])  # Before each word.

        scored, pauses = [], iter(self.pauses)
        for line, (first, last) in zip(timing.lines, timing.line_words[1].tolist(), strict=True):
            off = np.inf
            if line.spoken:
                before, after = next(pauses)
                cut = slice((before.start + before.stop) // 2, (after.start + after.stop + 1) // 2)
                # A model's own slip seldom has both many wrong letters and much regret.
                off = np.cbrt(differing[cut].sum() ** 2 * regret[cut].sum())
                off += unread[last] - unread[first]
            scored.append(replace(line, score=float(0.5**off)))
        return tuple(scored)


def _is_unheard(part: Part) -> bool:
    """Whether a part that is not optional was left out, or is a number that took no speech."""
    return part.optional is None and (not part.spoken or part.heard == range(0))


def _words_off(transcript: Transcript, difference: Difference) -> float:
    """Count the wrong, missing and extra words of a difference. Near misses count for little."""
    reference, heard = difference
    written, said = transcript.letters_of(difference)
    wrong = Levenshtein.normalized_distance(written, said) ** 2
    surplus = abs(len(written) - len(said)) / max(len(written), len(said), 1)
    return min(len(reference), len(heard)) * wrong + abs(len(reference) - len(heard)) * surplus
