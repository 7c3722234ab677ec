"""Read emissions from a file, with whatever else those hold about the model and the text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._util.dtypes import Array
from ..._util.files import read_arrays, read_json
from ..reading import NO_VOCABULARY, Search
from ..text.listings import read_listings
from ..text.transcript import as_text_or_row
from .score_table import read_score_tables

_SCORE_NAMES = ("log_probs", "logits", "emissions", "probs", "probabilities")
_EXTRAS = ("vocab", "transcript", "frame_seconds", "blank", "targets")
_LENGTHS = ("input_lengths", "target_lengths")
_AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aiff", ".sph")


def read_emissions_file(
    path: Path, vocab: Any = None, transcript: Any = None
) -> tuple[Array, dict[str, Any]]:
    """Return the scores, and whatever else an .npz or .json file holds under an argument's name.

    A given `vocab` comes back among the latter, in the order of a table's header if that differs.
    With `transcript`, it decides whether a doubtful column of a table is a class.
    """
    suffix = path.suffix.lower()
    if suffix in (".pt", ".pth", ".pkl", ".pickle"):
        raise ValueError(
            f"{path} would need pickle, which can run code; save the array with numpy.save"
        )
    if suffix in _AUDIO:
        raise ValueError(
            f"{path} is a recording, and emissions are a model's output for one; run the model "
            "and save its logits with numpy.save. The recording goes to --audio"
        )
    if suffix not in (".npy", ".npz", ".json"):
        options = [(t.scores, _vocabulary_under(t.header, vocab)) for t in read_score_tables(path)]
        if len(options) > 1:
            options.sort(key=lambda option: _rank(option[0], option[1], transcript), reverse=True)
        scores, vocab = options[0]
        return scores, {} if vocab is None else {"vocab": vocab}
    content = read_json(path) if suffix == ".json" else read_arrays(path)
    named = content if isinstance(content, dict) else {"": content}
    names = [name for name in _SCORE_NAMES if name in named][:1] or [
        name for name in named if name not in _EXTRAS + _LENGTHS
    ]
    if len(names) != 1:
        raise ValueError(
            f"{path} holds {', '.join(list(named)[:12]) or 'nothing'}; "
            f"name the emissions one of {', '.join(_SCORE_NAMES)}"
        )
    try:
        scores = np.asarray(named[names[0]], float if suffix == ".json" else None)
    except (TypeError, ValueError):
        raise ValueError(
            f"{path} does not hold rows of numbers of one length; "
            "save the emissions as (frames, classes)"
        ) from None
    extras = {name: _plain(value) for name, value in named.items() if name in _EXTRAS + _LENGTHS}
    return scores, extras if vocab is None else extras | {"vocab": vocab}


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return (np.char.decode(value, "utf-8") if value.dtype.kind == "S" else value).tolist()


def _rank(scores: Array, vocab: Any, transcript: Any) -> tuple[float, bool, bool]:
    """Rank one way to read a table: by a significant fit, and then by the vocabulary's size."""
    listings = NO_VOCABULARY if vocab is None else read_listings(vocab)
    given = "" if transcript is None else as_text_or_row(transcript)
    found = Search([scores.argmax(1)], [given], scores.shape[1]).best_of(listings)
    if found is None:
        return 0, False, False
    complete = found.layout.names_blank and None not in found.layout.tokens
    return found.fit.score if found.fit.significant else 0, complete, True


def _vocabulary_under(header: Sequence[str] | None, vocab: Any) -> Any:
    """Return the vocabulary in the order of a header, if that lists most of its tokens."""
    if header is None:
        return vocab
    if vocab is None:
        numbered = all(cell[-1:].isdigit() for cell in header)  # As "class 0", "class 1", ...
        return None if numbered else list(header)
    tokens = [token.strip() for token in read_listings(vocab)[0].tokens.values()]
    by_case = {token.casefold(): token for token in tokens}
    if len(by_case) == len(set(tokens)):
        header = [by_case.get(cell.casefold(), cell) for cell in header]
    shared = set(tokens).intersection(header)
    reordered = [t for t in tokens if t in shared] != [cell for cell in header if cell in shared]
    if reordered and len(shared) > len(tokens) / 2:
        return [" " if cell.lower() == "space" else cell for cell in header]
    return vocab
