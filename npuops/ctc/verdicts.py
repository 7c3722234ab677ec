"""Whether an edit shows a mistake in the text, or may be the model's own slip."""

from typing import Literal

from .scale import CONFIDENT, CONTEXT_WORDS, Scale
from .text.script import is_unspaced, may_sound_alike
from .text.transcript import Difference, Transcript

Verdict = Literal["wrong", "check", "unsure"]

# Gains are in words' worth. docs/ctc.md has what these limits give on each model.
_CHECK_GAIN = 0.15  # Less than one letter of an English word. Nearly every mistake gains more.
_WRONG_GAIN = 0.35  # About a word of two letters.
_DOUBT = 12  # A gain counts times the confidence to this power: by half at a confidence of 0.94.


def verdict(scale: Scale, transcript: Transcript, difference: Difference, gain: float) -> Verdict:
    """Judge an edit by its gain, and by the model's confidence in that place."""
    (reference, heard), hypothesis = difference, transcript.hypothesis
    start = hypothesis.words[heard.start - 1].stop if heard.start else 0
    if heard:
        start, stop = hypothesis.words[heard[0]].start, hypothesis.words[heard[-1]].stop
    else:  # The model heard nothing here, so the labels on either side speak for it.
        start, stop = start - 1, start + 1
    reach = round(CONTEXT_WORDS * scale.labels_per_word)
    gain /= scale.nats_per_part
    if gain <= _CHECK_GAIN:
        return "unsure"
    here, nearby = (scale.confidence_in(start - n, stop + n) for n in (0, reach))
    if min(nearby, scale.confidence) <= CONFIDENT:
        return "unsure"

    parts = [transcript.parts[i] for i in reference]
    guessed = 2 * sum(part.role == "guessed" for part in parts) >= len(parts) > 0
    written, said = transcript.letters_of(difference)
    one_letter = len(written + said) == 1 and not is_unspaced(written + said)
    if guessed or one_letter or may_sound_alike(written, said):
        return "check"
    belief = (here * nearby) ** (_DOUBT / 2) * scale.probability_of_silence(start, stop)
    return "wrong" if gain * belief > _WRONG_GAIN else "check"
