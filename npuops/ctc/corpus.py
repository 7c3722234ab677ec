"""Review many utterances, and put the ones to look at first."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein
from tqdm.auto import tqdm

from .._util.files import as_json, write_whole
from .._util.report import Block, Report, Table, plural, shortened
from .._util.tables import as_csv
from .alignment import Alignment
from .batch import Source, sources_of
from .decode import shortfall
from .edits import review_alignment
from .proposals import Edit
from .text.listings import Vocab
from .text.script import UNIT
from .text.transcript import Transcript, read_transcript
from .text.vocabulary import run_together

ItemVerdict = Literal["problem", "wrong", "check", "unsure", "ok"]
_VERDICTS: tuple[ItemVerdict, ...] = ("problem", "wrong", "check", "unsure", "ok")
_OTHER_TEXT, _OTHER_LOSS = 0.6, 100  # A character error rate, and nats, that no slip explains.
_QUIET_SECONDS = 1  # A review that is over by then shows no bar.


class Errors(NamedTuple):
    """An edit distance, and the length of the transcript that it is measured against."""

    distance: int
    length: int

    @property
    def rate(self) -> float:
        """Errors for each word or character. An empty transcript counts as one."""
        return self.distance / max(self.length, 1)


@dataclass(frozen=True)
class CorpusItem:
    """One utterance of a corpus.

    Attributes
    ----------
    index : int
        Its place in the input, from 0.
    name : str
    verdict : {"problem", "wrong", "check", "unsure", "ok"}
        That of its gravest edit, or "wrong" if the model is sure of another text altogether.
    loss : float or None
        inf if the text has no room in the frames, and None if the item cannot be read.
    edits : tuple of Edit
        Best first.
    problem : str or None
        Why it could not be reviewed.
    text, heard : str
        The transcript, and the model's greedy reading.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> data = samples.corpus()
    >>> corpus = ctc.review_corpus(data.emissions[:3], data.transcripts[:3], vocab=data.vocab)
    >>> corpus.items[0].index, corpus.items[0].verdict
    (1, 'wrong')
    """

    index: int
    name: str
    verdict: ItemVerdict
    loss: float | None = None
    edits: tuple[Edit, ...] = ()
    problem: str | None = None
    text: str = ""
    heard: str = ""
    word_errors: Errors | None = None
    character_errors: Errors | None = None

    @property
    def wer(self) -> float | None:
        """The word error rate of the greedy reading. None if the item cannot be read."""
        return None if self.word_errors is None else self.word_errors.rate

    @property
    def cer(self) -> float | None:
        """The character error rate of the greedy reading, spaces included."""
        return None if self.character_errors is None else self.character_errors.rate


@dataclass(frozen=True, repr=False)
class Corpus(Report):
    """The review of many utterances. `review_corpus` makes one.

    Attributes
    ----------
    items : tuple of CorpusItem
        Worst first: those with a problem, and then by loss.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> data = samples.corpus()
    >>> corpus = ctc.review_corpus(data.emissions[:3], data.transcripts[:3], vocab=data.vocab)
    >>> corpus.ok, round(corpus.wer, 3)
    (False, 0.045)
    """

    items: tuple[CorpusItem, ...]

    @property
    def wer(self) -> float:
        """The word error rate of the model's greedy reading, over all items that can be read."""
        return _total(item.word_errors for item in self.items)

    @property
    def cer(self) -> float:
        """The character error rate, likewise."""
        return _total(item.character_errors for item in self.items)

    @property
    def ok(self) -> bool:
        """Whether no item is wrong or has a problem."""
        return all(item.verdict not in ("problem", "wrong") for item in self.items)

    def as_data(self) -> dict[str, Any]:
        """All that JSON output holds."""
        items = [
            {name: getattr(item, name) for name in _FIELDS} | {"edits": [*map(asdict, item.edits)]}
            for item in self.items
        ]
        return {"ok": self.ok, "wer": self.wer, "cer": self.cer, "items": items}

    def save(self, path: str | PathLike[str]) -> None:
        """Write every item as .csv or .json. A failed write keeps the old file."""
        path = Path(path)
        if path.suffix.lower() == ".json":
            text = as_json(self.as_data()) + "\n"
        elif path.suffix.lower() == ".csv":
            rows = (
                [*(getattr(item, name) for name in _FIELDS), "; ".join(map(str, item.edits))]
                for item in self.items
            )
            text = as_csv([*_FIELDS, "edits"], rows)
        else:
            raise ValueError(f"{path.name} has no known suffix; use .csv or .json")
        write_whole(path, text.encode())

    def blocks(self) -> list[Block]:
        def row(item: CorpusItem) -> list[str]:
            loss = "" if item.loss is None else f"{item.loss:.1f}"
            rates = ("" if rate is None else f"{rate:.0%}" for rate in (item.wer, item.cer))
            edits = shortened("; ".join(map(str, item.edits[:3])), 140)
            return [item.name, item.verdict, loss, *rates, item.problem or edits]

        verdicts = [item.verdict for item in self.items]
        counts = (
            ", ".join(f"{verdicts.count(v):,} {v}" for v in _VERDICTS if v in verdicts) or "none"
        )
        header = "item", "verdict", "loss", "WER", "CER", "edits or problem"
        return [
            f"{plural(len(self.items), 'item')}: {counts}. WER {self.wer:.1%}, CER {self.cer:.1%}",
            Table(header, list(map(row, self.items))),
        ]


_FIELDS = ("index", "name", "verdict", "loss", "wer", "cer", "problem", "text", "heard")


def review_corpus(
    emissions: Iterable[ArrayLike | PathLike[str]] | Mapping[str, ArrayLike] | ArrayLike,
    transcripts: Iterable[str | ArrayLike] | Mapping[str, str] | ArrayLike,
    *,
    vocab: Vocab | None,
    names: Iterable[object] | None = None,
    blank: int | None = None,
    spoken: Mapping[str, str] | None = None,
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    progress: bool = True,
) -> Corpus:
    """Review every utterance of a corpus. A bad item is a row of the result, and never an error.

    Each is aligned strictly, so its loss is the one that training would see.

    Parameters
    ----------
    emissions : iterable, mapping or array_like
        A (T, C) array or a file's path for each item, or a padded batch. An iterator is read one
        item at a time, and no item's emissions are kept.
    transcripts : iterable, mapping or array_like
        Text, tokens or ids for each item. Two mappings are paired by their keys.
    vocab, blank, spoken
        As for `align`.
    names : iterable, optional
        By default the items' keys or numbers.
    input_lengths, target_lengths : array_like of int, optional
        The frames and labels of each item of a padded batch.
    progress : bool
        Whether a long review shows a bar.

    Returns
    -------
    Corpus
        The items, worst first, and the error rates over all of them.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clips = [samples.speech(name) for name in ("austen_0890", "austen_0880")]
    >>> texts = [clips[0].text, "He was not an ill disposed old man."]
    >>> corpus = ctc.review_corpus([clip.emissions for clip in clips], texts, vocab=clips[0].vocab)
    >>> corpus.items[0].index, corpus.items[0].wer, str(corpus.items[0].edits[0])
    (1, 0.125, 'old -> YOUNG, 59.5 nats')
    """
    sources = sources_of(
        emissions,
        transcripts,
        names=names,
        input_lengths=input_lengths,
        target_lengths=target_lengths,
        vocab=vocab,
        blank=blank,
        spoken=spoken,
    )
    by_item = isinstance(transcripts, Sized) and not isinstance(transcripts, str)
    total = len(transcripts) if by_item and target_lengths is None else None  # type: ignore[arg-type]
    return review_sources(sources, total, progress)


def review_sources(sources: Iterable[Source], total: int | None, progress: bool = True) -> Corpus:
    """`review_corpus`, for a batch that has been taken apart."""
    with tqdm(
        total=total, desc="reviewing", leave=False, delay=_QUIET_SECONDS, disable=not progress
    ) as bar:
        items: list[CorpusItem] = []
        for source in sources:
            items.append(_reviewed(len(items), source))
            del source  # Or its emissions would be held while the next ones are made.
            bar.update()
    return Corpus(tuple(sorted(items, key=lambda item: (not item.problem, -(item.loss or 0)))))


def _reviewed(index: int, source: Source) -> CorpusItem:
    text = source.transcript if isinstance(source.transcript, str) else ""
    item = CorpusItem(index, source.name, "problem", text=text)
    try:
        source = replace(source, strict=True).resolved()
        try:
            alignment = source.aligned(source.transcript, progress=False)
            if any(part.role == "unchecked" for part in alignment.transcript.parts):
                # Forced, a number would absorb any speech beside it that the text lacks.
                alignment = replace(source, strict=False).aligned(source.transcript, progress=False)
        except ValueError as error:
            return _unaligned(replace(item, problem=str(error)), source)
    except OSError as error:
        return replace(item, problem=f"{error.filename}: {error.strerror}")
    except (TypeError, ValueError) as error:
        return replace(item, problem=str(error))
    review = review_alignment(alignment)
    loss = alignment.loss
    if alignment.untranscribed or not all(part.spoken for part in alignment.transcript.parts):
        loss = max(loss, sum(edit.gain for edit in review.edits))  # With the passages forced.
    item = replace(item, loss=loss, edits=review.edits)
    item = _with_errors(item, alignment.transcript, alignment.timing.part_heard)
    verdicts = {"unsure" if review.unsure else "ok", *(edit.verdict for edit in review.edits)}
    can_judge = not review.unsure or not item.heard  # It hears nothing in a silent file.
    if can_judge and (item.cer or 0) >= _OTHER_TEXT and loss > _OTHER_LOSS:
        verdicts.add("wrong")
    return replace(item, verdict=next(verdict for verdict in _VERDICTS if verdict in verdicts))


def _unaligned(item: CorpusItem, source: Source) -> CorpusItem:
    """A text that has no path still has error rates, if it can be spelled."""
    alone: Alignment = source.aligned([], progress=False)
    best, vocabulary = alone.emissions.best, alone.vocabulary
    transcript = read_transcript(source.transcript, vocabulary, best, source.spoken)
    too_short = shortfall(transcript.labels, len(best))
    return _with_errors(replace(item, loss=math.inf if too_short else None), transcript, {})


def _with_errors(
    item: CorpusItem, transcript: Transcript, absorbed: Mapping[int, str]
) -> CorpusItem:
    """Compare in the model's letters. A word that it cannot spell counts as what it heard there."""
    written: list[str] = []
    for i, part in enumerate(transcript.parts):
        if part.role == "untranscribed":
            continue
        if absorbed.get(i):
            written += UNIT.findall(absorbed[i])
        elif part.role != "wildcard":
            written.append(part.key)
    heard = [unit.text for unit in transcript.heard]
    spaced = transcript.vocabulary.marks_words
    reference, reading = _line(written, spaced), _line(heard, spaced)
    return replace(
        item,
        text=transcript.text,
        heard=reading,
        word_errors=Errors(Levenshtein.distance(written, heard), len(written)),
        character_errors=Errors(Levenshtein.distance(reference, reading), len(reference)),
    )


def _line(words: Sequence[str], spaced: bool) -> str:
    pairs = zip(["", *words], words, strict=False)
    return "".join(f" {b}" if a and spaced and not run_together(a, b) else b for a, b in pairs)


def _total(errors: Iterable[Errors | None]) -> float:
    known = [one for one in errors if one is not None]
    return Errors(sum(one.distance for one in known), sum(one.length for one in known)).rate
