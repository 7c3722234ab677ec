"""Plant mistakes in real models' output, and print the accuracy tables of the manual.

Usage: python tools/accuracy/measure.py review|passages|diagnose FILE... [--seed N]

Each FILE is a row. It is an .npz as make_data.py writes them: the emissions `u0`, `u1`, ..., the
true `transcripts`, and a `vocab` with a token for every class.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from npuops import ctc

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import planted

Trials = Iterator[tuple[str, bool]]  # A measure, and whether one trial of it came out so.
PLANTED, SENTENCES, RECORDINGS = 600, 7, 72


@dataclass(frozen=True)
class Condition:
    emissions: list[np.ndarray]
    texts: list[str]
    vocab: list[str]

    @property
    def space(self) -> str:
        """What stands between two words: nothing in Chinese."""
        return "" if "。" in "".join(self.texts) else " "

    def words(self, text: str) -> list[str]:
        return text.split() if self.space else list(text)


def load(path: Path) -> Condition:
    with np.load(path) as arrays:
        texts = arrays["transcripts"].tolist()
        clips = [arrays[f"u{n}"] for n in range(len(texts))]
        return Condition(clips, texts, arrays["vocab"].tolist())


def diagnose(data: Condition, rng: np.random.Generator) -> Trials:
    for logits, text in zip(data.emissions, data.texts, strict=True):
        found = ctc.align(logits, text, vocab=data.vocab, strict=True)
        clip = planted.Clip(logits, found.transcript.labels, data.vocab, found.blank)
        for code, diagnosis in planted.mistakes(clip, rng):
            named = [finding.code for finding in diagnosis.errors] == [code]
            yield "Names the planted mistake alone", named
        for _, diagnosis in planted.correct_calls(clip, rng):
            yield "Finds an error in a correct call", not diagnosis.ok


def review(data: Condition, rng: np.random.Generator) -> Trials:
    """A word of the set's own is put in or in another's place, or a word is left out."""
    pool = [word for text in data.texts for word in data.words(text) if word.isalpha()]
    for emissions, text in zip(data.emissions, data.texts, strict=True):
        true = ctc.review(emissions, text, vocab=data.vocab)
        yield "True text is `wrong`", true.verdict == "wrong"
        slips = {(edit.old, edit.new) for edit in true.edits}
        for _ in range(PLANTED // len(data.texts)):
            words = data.words(text)
            at = rng.choice([n for n, word in enumerate(words) if any(map(str.isalnum, word))])
            other = rng.choice([word for word in pool if word.lower() not in words[at].lower()])
            words[at : at + 1] = [[other], [other, words[at]], []][rng.integers(3)]
            found = ctc.review(emissions, data.space.join(words), vocab=data.vocab)
            verdicts = {edit.verdict for edit in found.edits if (edit.old, edit.new) not in slips}
            yield "Mistake is `wrong`", "wrong" in verdicts
            yield "Or `check`", bool(verdicts - {"unsure"})
            if not slips:
                mended = ctc.review(emissions, found.apply(*found.edits[:1]), vocab=data.vocab)
                yield "Top edit mends it", not mended.edits


def passages(data: Condition, rng: np.random.Generator) -> Trials:
    """Of seven sentences in a row, the text has one too many, one too few, or another."""
    lines = [
        " ".join(word for word in data.words(text) if any(map(str.isalnum, word))) + "\n"
        for text in data.texts
    ]
    for trial in range(RECORDINGS):
        *said, other = rng.permutation(len(lines))[: SENTENCES + 1].tolist()
        emissions = np.concatenate([data.emissions[n] for n in said])
        sentences = [lines[n] for n in said]
        for word in ctc.align(emissions, " ".join(sentences), vocab=data.vocab).words:
            yield "Matching word is lost", not word.spoken
        truth = ctc.align(emissions, " ".join(sentences), vocab=data.vocab, strict=True).words
        near = np.median([word.end - word.start for word in truth]) / 2
        text, origins = planted.mismatched(sentences, lines[other], trial, rng)
        found = ctc.align(emissions, text, vocab=data.vocab)
        for word, origin in zip(found.words, origins, strict=True):
            if origin is None:
                yield "Unread word is marked", not word.spoken
            else:
                off = max(abs(word.start - truth[origin].start), abs(word.end - truth[origin].end))
                yield "Spoken word keeps its time", word.spoken and off <= near


def main() -> None:
    tables = {table.__name__: table for table in (review, passages, diagnose)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for path in options.files:
        count = Counter(tables[options.table](load(path), np.random.default_rng(options.seed)))
        cells = [
            f"{name}: {count[name, True]:,} of {count[name, True] + count[name, False]:,}"
            for name in sorted({name for name, _ in count})
        ]
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
