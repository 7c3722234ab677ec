"""Find how to read a model's output: the vocabulary's layout, the blank and the direction."""

from typing import Any

import numpy as np

from .emissions import Emissions, read_emissions
from .text.layouts import read_vocabulary
from .text.transcript import as_text_or_row
from .text.vocabulary import Vocabulary


def read_input(
    emissions: Any, transcript: Any, vocab: Any = None, blank: int | None = None
) -> tuple[Emissions, Vocabulary]:
    """Read emissions and their vocabulary in the way that fits a text, tokens or ids."""
    read, given = read_emissions(emissions), as_text_or_row(transcript)
    best = np.delete(read.best, read.empty)
    vocabulary = read_vocabulary(vocab, read.log_probs.shape[1], blank, best, given)
    return read.with_blank(vocabulary.blank), vocabulary
