"""Review many utterances, and put the ones to look at first."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein
from tqdm.auto import tqdm

from .._util.files import as_json, write_whole
from .._util.report import Block, Report, Table, plural, shortened
from .._util.tables import as_csv
from .batch import Source, read_batch
from .confusions import Confusion, confusions_of
from .decode import shortfall
from .edits import review_alignment
from .proposals import Edit
from .spans import Span
from .text.listings import Vocab
from .text.script import run_together
from .text.transcript import read_transcript

ArrayOrPath = ArrayLike | PathLike[str]

_VERDICTS = "problem", "wrong", "check", "unchecked", "unsure", "ok"
_FIELDS = "index", "name", "verdict", "loss", "wer", "cer", "problem", "text", "heard"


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
    verdict : {"problem", "wrong", "check", "unchecked", "unsure", "ok"}
        That of its review, or "problem" if it cannot be aligned.
    loss : float or None
        inf if the text has no room in the frames, and None if the item cannot be read.
    edits, unchecked, unsure
        As in `Review`.
    problem : str or None
        Why it could not be reviewed.
    text, heard : str
        The transcript, and the model's greedy decoding.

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
    verdict: str
    loss: float | None = None
    edits: tuple[Edit, ...] = ()
    unchecked: tuple[Span, ...] = ()
    unsure: bool = False
    problem: str | None = None
    text: str = ""
    heard: str = ""
    word_errors: Errors | None = None
    character_errors: Errors | None = None

    @property
    def wer(self) -> float | None:
        """The word error rate of the greedy decoding. None if the item cannot be read."""
        return None if self.word_errors is None else self.word_errors.rate

    @property
    def cer(self) -> float | None:
        """The character error rate of the greedy decoding, spaces included."""
        return None if self.character_errors is None else self.character_errors.rate

    @cached_property
    def cells(self) -> list[str]:
        """Its row in a printed table: the name, verdict, loss, WER, CER and the reason."""
        loss = "" if self.loss is None else f"{self.loss:.1f}"
        rates = ("" if rate is None else f"{rate:.0%}" for rate in (self.wer, self.cer))
        reasons = [
            *map(str, self.edits[:3]),
            *(f"{word.text} unchecked" for word in self.unchecked),
        ]
        reason = self.problem or shortened("; ".join(reasons), 140)
        return [self.name, self.verdict, loss, *rates, reason]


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
        """The word error rate of the model's greedy decoding, over all items that can be read."""
        return _total(item.word_errors for item in self.items)

    @property
    def cer(self) -> float:
        """The character error rate, likewise."""
        return _total(item.character_errors for item in self.items)

    @cached_property
    def confusions(self) -> tuple[Confusion, ...]:
        """All edits, in groups that make the same change. The most frequent comes first."""
        return confusions_of((item.index, edit) for item in self.items for edit in item.edits)

    @property
    def headline(self) -> str:
        """The number of items with each verdict, and the error rates."""
        counts = Counter(item.verdict for item in self.items)
        listed = ", ".join(f"{counts[v]:,} {v}" for v in _VERDICTS if counts[v]) or "none"
        return (
            f"{plural(len(self.items), 'item')}: {listed}. WER {self.wer:.1%}, CER {self.cer:.1%}"
        )

    @property
    def ok(self) -> bool:
        """Whether no item is wrong or has a problem."""
        return all(item.verdict not in ("problem", "wrong") for item in self.items)

    def as_data(self) -> dict[str, Any]:
        """Return what JSON output holds."""
        items = [
            {name: getattr(item, name) for name in _FIELDS}
            | {"edits": [*map(asdict, item.edits)], "unchecked": [*map(asdict, item.unchecked)]}
            for item in self.items
        ]
        groups = [
            {name: getattr(group, name) for name in ("old", "new", "count", "in_words")}
            for group in self.confusions
        ]
        totals = {"ok": self.ok, "wer": self.wer, "cer": self.cer}
        return totals | {"items": items, "confusions": groups}

    def save(self, path: str | PathLike[str]) -> None:
        """Write every item as .csv or .json. A failed write keeps the old file."""
        path = Path(path)
        if path.suffix.lower() == ".json":
            text = as_json(self.as_data()) + "\n"
        elif path.suffix.lower() == ".csv":
            rows = (
                [
                    *(getattr(item, name) for name in _FIELDS),
                    "; ".join(map(str, item.edits)),
                    " ".join(word.text for word in item.unchecked),
                ]
                for item in self.items
            )
            text = as_csv([*_FIELDS, "edits", "unchecked"], rows)
        else:
            raise ValueError(f"{path.name} has no known suffix; use .csv or .json")
        write_whole(path, text.encode())

    def blocks(self) -> list[Block]:
        header = "item", "verdict", "loss", "WER", "CER", "edits or problem"
        blocks: list[Block] = [self.headline, Table(header, [item.cells for item in self.items])]
        if repeated := [(group.count, group) for group in self.confusions if group.count > 1]:
            blocks.append(Table(("times", "repeated edit"), repeated, most=5))
        return blocks


def review_corpus(
    emissions: ArrayOrPath | Iterable[ArrayOrPath] | Mapping[str, ArrayOrPath],
    transcripts: Iterable[str | ArrayLike] | Mapping[str, str] | ArrayLike | PathLike[str] | None,
    *,
    vocab: Vocab | None,
    names: Iterable[object] | None = None,
    blank: int | None = None,
    spoken: Mapping[str, str] | None = None,
    ignore: Iterable[str] | None = None,
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    progress: bool = True,
) -> Corpus:
    """Review every utterance of a corpus. A bad item is a row of the result, and never an error.

    Each is aligned strictly, so its loss is the one that training would see.

    Parameters
    ----------
    emissions : path, iterable, mapping or array_like
        A folder with a file for each id, or a (T, C) array or a file's path for each item, or a
        padded batch. An iterator is read one item at a time, and no item's emissions are kept.
    transcripts : path, iterable, mapping or array_like
        A file of ids and texts, or text, tokens or ids for each item. Folders, files and mappings
        are paired by name. None will do for a folder of .npz files that hold their transcripts.
    vocab, blank, spoken, ignore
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
    batch = read_batch(
        emissions,
        transcripts,
        names=names,
        input_lengths=input_lengths,
        target_lengths=target_lengths,
        vocab=vocab,
        blank=blank,
        spoken=spoken,
        ignore=ignore,
    )
    return review_sources(batch.sources, len(batch.names), progress)


def review_sources(sources: Iterable[Source], total: int, progress: bool = True) -> Corpus:
    """Review a batch that has been split into items."""
    with tqdm(total=total, desc="reviewing", leave=False, delay=1, disable=not progress) as bar:
        items: list[CorpusItem] = []
        blank = None  # A corpus has one model, so the first item that it agrees with settles this.
        for source in sources:
            is_open = source.vocab is not None and source.blank is None
            source = replace(source, blank=blank) if is_open else source
            items.append(item := review_item(len(items), source))
            if is_open and blank is None and item.verdict == "ok" and item.heard:
                source = source.resolved()
                blank = source.aligned(source.transcript).blank
            del source  # Or its emissions would be held while the next ones are made.
            bar.update()
    return Corpus(tuple(sorted(items, key=lambda item: (not item.problem, -(item.loss or 0)))))


def review_item(index: int, source: Source, text: str | None = None) -> CorpusItem:
    """Review one item, with its own transcript unless a text is passed."""
    own = source.transcript if isinstance(source.transcript, str) else ""
    item = CorpusItem(index, source.name, "problem", text=own if text is None else text)
    try:
        source = replace(source, strict=True).resolved().with_text(text)
        if source.transcript is None:
            return replace(item, problem="there is no transcript for these emissions")
        try:
            review = review_alignment(source.aligned(source.transcript))
        except ValueError as error:
            return _unaligned(replace(item, problem=str(error)), source)
    except OSError as error:
        return replace(item, problem=f"{error.filename}: {error.strerror}")
    except (TypeError, ValueError) as error:
        return replace(item, problem=str(error))
    alignment = review.alignment
    return CorpusItem(
        index,
        source.name,
        review.verdict,
        alignment.forced_loss,
        review.edits,
        review.unchecked,
        review.unsure,
        text=alignment.transcript.text,
        **_errors(review.reference, review.hypothesis, alignment.vocabulary.marks_words),
    )


def _unaligned(item: CorpusItem, source: Source) -> CorpusItem:
    """Give error rates to a text that has no path, if it can be spelled."""
    empty = review_alignment(source.aligned([]))
    best, vocabulary = empty.alignment.emissions.best, empty.alignment.vocabulary
    transcript = read_transcript(source.transcript, vocabulary, best, source.spoken)
    reference = [unit.text for unit in vocabulary.words(transcript.labels.tolist())]
    loss = math.inf if shortfall(transcript.labels, len(best)) else None
    errors = _errors(reference, empty.hypothesis, vocabulary.marks_words)
    return replace(item, loss=loss, text=transcript.text, **errors)


def _errors(reference: Sequence[str], hypothesis: Sequence[str], spaced: bool) -> dict[str, Any]:
    """Return the fields of a `CorpusItem` that compare the transcript with the greedy decoding."""
    written, heard = _line(reference, spaced), _line(hypothesis, spaced)
    return {
        "heard": heard,
        "word_errors": Errors(Levenshtein.distance(reference, hypothesis), len(reference)),
        "character_errors": Errors(Levenshtein.distance(written, heard), len(written)),
    }


def _line(words: Sequence[str], spaced: bool) -> str:
    pairs = zip(["", *words], words, strict=False)
    return "".join(f" {b}" if a and spaced and not run_together(a, b) else b for a, b in pairs)


def _total(errors: Iterable[Errors | None]) -> float:
    known = [one for one in errors if one is not None]
    return Errors(sum(one.distance for one in known), sum(one.length for one in known)).rate
