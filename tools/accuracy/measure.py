"""Plant mistakes in the output of make_data.py, and print the accuracy tables of docs/ctc.md.

Usage: python tools/accuracy/measure.py FOLDER [--seed N] [--only diagnose|words|passages|print]
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from npuops import ctc

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import planted

Trials = Iterator[tuple[str, bool]]  # A measure, and whether one trial of it came out so.
SECONDS, SENTENCES, RECORDINGS = 0.02, 7, 72


@dataclass(frozen=True)
class Condition:
    emissions: list[np.ndarray]
    texts: list[str]
    vocab: list[str]


def load(path: Path) -> Condition:
    with np.load(path) as arrays:
        texts = arrays["transcripts"].tolist()
        clips = [arrays[f"u{n}"] for n in range(len(texts))]
        return Condition(clips, texts, arrays["vocab"].tolist())


def diagnose(data: Condition, rng: np.random.Generator) -> Trials:
    for logits, text in zip(data.emissions, data.texts, strict=True):
        labels = [data.vocab.index(c) for c in text.upper().replace(" ", "|").replace(".", "|")]
        clip = planted.Clip(logits, np.array(labels), data.vocab)
        for code, diagnosis in planted.mistakes(clip, rng):
            named = [finding.code for finding in diagnosis.errors] == [code]
            yield "`diagnose` names the planted mistake, and nothing else", named
        for _, diagnosis in planted.correct_calls(clip, rng):
            yield "`diagnose` finds an error in a correct call", not diagnosis.ok


def planted_edits(
    data: Condition, wrong_texts: Callable[[str], Iterator[tuple[str, int, str]]]
) -> Trials:
    for emissions, text in zip(data.emissions, data.texts, strict=True):
        true = ctc.review(emissions, text, vocab=data.vocab)
        yield "The true text is called `wrong`", any(e.verdict == "wrong" for e in true.edits)
        if true.edits or true.unchecked:  # Mistakes are planted where the model reads every word.
            continue
        for kind, _, wrong in wrong_texts(text):
            found = ctc.review(emissions, wrong, vocab=data.vocab)
            mending = [edit for edit in found.edits[:1] if found.apply(edit) == text]
            name = {"replace": "wrong", "insert": "missing", "delete": "extra"}[kind]
            yield f"One {name}: the top edit gives back the text", bool(mending)
            judged = any(edit.verdict != "unsure" for edit in mending)
            yield f"One {name}: and it is `wrong` or `check`", judged


def words(data: Condition, rng: np.random.Generator) -> Trials:
    return planted_edits(data, lambda text: planted.wrong_texts(text, rng))


def characters(data: Condition, rng: np.random.Generator) -> Trials:
    spare = sorted(set("".join(data.texts)).intersection(data.vocab) - set("，。"))
    return planted_edits(data, lambda text: planted.wrong_characters(text, spare, rng))


def passages(data: Condition, rng: np.random.Generator) -> Trials:
    for trial in range(RECORDINGS):
        *said, other = rng.permutation(len(data.texts))[: SENTENCES + 1].tolist()
        emissions = np.concatenate([data.emissions[n] for n in said])
        sentences = [data.texts[n] for n in said]
        matching = ctc.align(emissions, " ".join(sentences), vocab=data.vocab)
        for word in matching.words:
            yield "A word of a matching text is taken for unread", not word.spoken
        truth = ctc.align(emissions, " ".join(sentences), vocab=data.vocab, strict=True).words
        text, origins = planted.mismatched(sentences, data.texts[other], trial, rng)
        found = ctc.align(emissions, text, vocab=data.vocab)
        for word, origin in zip(found.words, origins, strict=True):
            if origin is None:
                yield "An unread word is marked", not word.spoken
            else:
                off = max(abs(word.start - truth[origin].start), abs(word.end - truth[origin].end))
                yield "A spoken word stays within 0.1 s", word.spoken and off * SECONDS <= 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only")
    options = parser.parse_args()
    speech = ["speech clean", "speech 15 dB", "speech 10 dB", "speech 5 dB", "speech 0 dB"]
    tables = {
        "diagnose": (diagnose, speech),
        "words": (words, speech),
        "passages": (passages, speech),
        "print": (characters, ["ocr clean", "ocr soft", "ocr blurred"]),
    }
    for name, (trials, conditions) in tables.items():
        if options.only not in (None, name):
            continue
        counts = [
            Counter(trials(load(options.folder / f"{c}.npz"), np.random.default_rng(options.seed)))
            for c in conditions
        ]
        print(f"\n| {name} | {' | '.join(conditions)} |\n{'|---' * (len(conditions) + 1)}|")
        for measure in dict.fromkeys(measure for count in counts for measure, _ in count):
            cells = [(c[measure, True], c[measure, True] + c[measure, False]) for c in counts]
            print(f"| {measure} | {' | '.join(f'{a} of {b}' if b else '' for a, b in cells)} |")


if __name__ == "__main__":
    main()
