"""Emissions from files, with whatever else those hold about the model and the text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._util.dtypes import Array
from ..._util.files import read_arrays, read_json
from ..text.listings import read_listings
from .tables import read_scores_table

_SCORE_NAMES = ("log_probs", "logits", "emissions", "probs", "probabilities")
_EXTRAS = (
    "vocab",
    "transcript",
    "frame_seconds",
    "blank",
    "targets",
    "input_lengths",
    "target_lengths",
)
_AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aiff", ".sph")
_SHARED_TOKENS = 0.8  # Of a vocabulary, for a header to count as a list of its tokens.


def read_emissions_file(path: Path, vocab: Any = None) -> tuple[Array, dict[str, Any]]:
    """The scores, and whatever else an .npz or .json file holds that has an argument's name.

    A given `vocab` comes back among the latter, in the order of a table's header if that differs.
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
        table, header = read_scores_table(path)
        if header is None:
            return table, {} if vocab is None else {"vocab": vocab}
        return table, _vocabulary_under(header, vocab)
    content = read_json(path) if suffix == ".json" else read_arrays(path)
    named = content if isinstance(content, dict) else {"": content}
    names = [name for name in _SCORE_NAMES if name in named][:1] or [
        name for name in named if name not in _EXTRAS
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
    extras = {name: _plain(value) for name, value in named.items() if name in _EXTRAS}
    return scores, extras if vocab is None else extras | {"vocab": vocab}


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return (np.strings.decode(value, "utf-8") if value.dtype.kind == "S" else value).tolist()


def _vocabulary_under(header: Sequence[str], vocab: Any) -> dict[str, Any]:
    """A header of tokens says which column is which, whatever the vocabulary's own order."""
    if vocab is None:
        numbered = all(cell[-1:].isdigit() for cell in header)  # As "class 0", "class 1", ...
        return {} if numbered else {"vocab": list(header)}
    tokens = [token.strip() for token in read_listings(vocab).choices[0].tokens]
    by_case = {token.casefold(): token for token in tokens}
    if len(by_case) == len(set(tokens)):
        header = [by_case.get(cell.casefold(), cell) for cell in header]
    shared = set(tokens).intersection(header)
    reordered = [t for t in tokens if t in shared] != [cell for cell in header if cell in shared]
    if reordered and len(shared) >= _SHARED_TOKENS * len(tokens):
        return {"vocab": [" " if cell.lower() == "space" else cell for cell in header]}
    return {"vocab": vocab}
