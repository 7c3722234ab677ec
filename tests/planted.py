"""Calls to ctc_loss: correct ones of many kinds, and the mistakes that people make in them."""

from dataclasses import dataclass, replace

import numpy as np

from npuops import ctc, samples

from cases import BFLOAT16
from oracle import log_softmax


@dataclass(frozen=True)
class Clip:
    logits: np.ndarray
    labels: np.ndarray
    vocab: list | None
    blank: int = 0

    @property
    def log_probs(self):
        return log_softmax(self.logits).astype(np.float32)

    def diagnose(self, **changes):
        call = {
            "log_probs": self.log_probs,
            "targets": self.labels,
            "blank": self.blank,
            "vocab": self.vocab,
        }
        return ctc.diagnose(**call | changes)


def speech(name):
    sample = samples.speech(name)
    return Clip(sample.emissions, sample.targets, sample.vocab)


def simulated(rng, labels, classes, blank=0, sharpness=12.0):
    """Logits of a model that spikes once or twice on each label."""
    path = [blank] * 3
    for label in labels:
        path += [label] * rng.integers(1, 3) + [blank] * rng.integers(1, 4)
    return (rng.standard_normal((len(path), classes)) + sharpness * np.eye(classes)[path]).astype(
        np.float32
    )


def subwords(rng):
    vocab = [
        "<blk>",
        "<unk>",
        *(f"{'▁' * (i % 2)}{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(498)),
    ]
    labels = 2 + rng.integers(0, 249, 40) * 2 + (np.arange(40) % 2 == 0)
    return Clip(simulated(rng, labels, 500, sharpness=16), labels, vocab)


def blank_last(clip):
    vocab = clip.vocab and [*clip.vocab[1:], clip.vocab[0]]
    return Clip(np.roll(clip.logits, -1, 1), clip.labels - 1, vocab, clip.logits.shape[1] - 1)


def batched(clips, frames=None):
    """Keyword arguments for a padded batch, with junk in the padding."""
    lengths, counts = [len(c.logits) for c in clips], [len(c.labels) for c in clips]
    log_probs = np.zeros((frames or max(lengths), len(clips), clips[0].logits.shape[1]), np.float32)
    targets = np.full((len(clips), max(counts)), -100)
    for n, clip in enumerate(clips):
        log_probs[: lengths[n], n], targets[n, : counts[n]] = clip.log_probs, clip.labels
    return {
        "log_probs": log_probs,
        "targets": targets,
        "input_lengths": lengths,
        "target_lengths": counts,
    }


def correct_calls(clip, rng):
    """Name and diagnosis of each variation that is no mistake."""
    shape = clip.logits.shape
    silent = rng.standard_normal(shape) + 12 * (np.arange(shape[1]) == clip.blank)
    models = {
        "as is": clip.logits,
        "soft": clip.logits / 4,
        "half trained": clip.logits / 5 + rng.standard_normal(shape),
        "untrained": rng.standard_normal(shape) * rng.choice([0.01, 0.1, 1, 3]),
        "untrained with a favourite": 0.3 * rng.standard_normal(shape)
        + rng.standard_normal(shape[1]),
        "uniform": np.zeros(shape),
        "all blank": silent,
    }
    for name, logits in models.items():
        yield name, replace(clip, logits=logits).diagnose()
    for dtype in (np.float16, BFLOAT16):
        yield "half precision", clip.diagnose(log_probs=clip.log_probs.astype(dtype))
    with np.errstate(divide="ignore"):
        yield (
            "underflow",
            clip.diagnose(log_probs=np.log(np.exp(clip.log_probs).astype(np.float16))),
        )
    yield (
        "another text",
        clip.diagnose(
            targets=np.r_[rng.permutation(clip.labels[:-1]), clip.labels[-1]][-shape[0] // 3 :]
        ),
    )
    yield "padded", clip.diagnose(**batched([clip, clip], frames=shape[0] + 50))
    if clip.vocab and clip.vocab[clip.labels[-1]] == "|":
        yield "no final delimiter", clip.diagnose(targets=clip.labels[:-1])
    if clip.blank == 0:
        yield "blank last", blank_last(clip).diagnose()


def mistakes(clip, rng):
    """The expected code and the diagnosis of each planted mistake."""
    x, labels, (frames, classes) = clip.log_probs, clip.labels, clip.logits.shape
    middle = int(rng.integers(1, len(labels) - 1))
    yield "logits", clip.diagnose(log_probs=clip.logits)
    yield "probabilities", clip.diagnose(log_probs=np.exp(x))
    yield "softmax-axis", clip.diagnose(log_probs=log_softmax(clip.logits, 0))
    yield (
        "softmax-axis",
        clip.diagnose(log_probs=log_softmax(clip.logits[:, None], 1), targets=labels[None]),
    )
    yield "softmax-twice", clip.diagnose(log_probs=log_softmax(np.exp(x)).astype(np.float32))
    yield "layout", clip.diagnose(log_probs=x[None], targets=labels[None], input_lengths=[frames])
    yield "layout", clip.diagnose(log_probs=x.T)
    yield "lengths", clip.diagnose(input_lengths=frames * 320)
    yield "lengths", clip.diagnose(input_lengths=len(labels), target_lengths=frames)
    yield "lengths", clip.diagnose(log_probs=np.r_[x, np.zeros((9, classes))])
    yield "too-short", clip.diagnose(log_probs=x[: ctc.frames_needed(labels) - 1])
    for blank in (classes - 1 - clip.blank, -1, classes):
        yield "wrong-blank", clip.diagnose(blank=blank)
    yield "blank-in-targets", clip.diagnose(targets=np.insert(labels, middle, clip.blank))
    yield "blank-in-targets", clip.diagnose(targets=np.r_[labels, [clip.blank] * 5])
    yield "label-out-of-range", clip.diagnose(targets=np.r_[labels, [-100] * 5])
    yield "label-out-of-range", clip.diagnose(targets=np.insert(labels, middle, classes))
    for shift in (1, -1, 4):
        yield "id-shift", clip.diagnose(targets=labels + shift)
    yield "reversed", clip.diagnose(targets=labels[::-1])
    for value in (np.nan, np.inf):
        broken = x.copy()
        broken[middle, 1] = value
        yield "non-finite", clip.diagnose(log_probs=broken)
    if clip.vocab and {"|", "<unk>"} <= set(clip.vocab):
        bar, unknown = clip.vocab.index("|"), clip.vocab.index("<unk>")
        yield "unknown-tokens", clip.diagnose(targets=np.where(labels == bar, bar, unknown))
        yield "unknown-tokens", clip.diagnose(targets=labels[labels == bar])
        yield "unknown-tokens", clip.diagnose(targets=np.insert(labels, middle, unknown))
        yield "missing-delimiter", clip.diagnose(targets=labels[labels != bar])


def wrong_words(words, rng):
    """Each word replaced, left out, and with an extra one before it: the kind, place and text."""
    spare = ["OLD", "HOUSE", "NEVER", "GREEN", "THE", "WINDOW"]
    for i, word in enumerate(words):
        other = str(rng.choice([w for w in spare if w not in words[max(i - 1, 0) : i + 2]]))
        yield "replace", i, " ".join([*words[:i], other, *words[i + 1 :]])
        yield "delete", i, " ".join([*words[:i], other, word, *words[i + 1 :]])
        yield "insert", i, " ".join([*words[:i], *words[i + 1 :]])


def wrong_texts(text, rng):
    """The same for a typed sentence, whose capital and full stop stay where a typist puts them."""
    first, *rest = text[:-1].split()
    words = [first if first == "I" else first.lower(), *rest]
    for kind, index, wrong in wrong_words([word.upper() for word in words], rng):
        own = {word.upper(): word for word in words}
        typed = " ".join(own.get(word, word.lower()) for word in wrong.split())
        if not words[index].istitle() or words[index] == "I":  # No model tells a name's capital.
            yield kind, index, typed[0].upper() + typed[1:] + text[-1]


def wrong_characters(text, spare, rng):
    """Each Chinese character replaced, left out, and with an extra one before it."""
    for i, char in enumerate(text):
        if "\u4e00" <= char <= "\u9fff":
            other = str(rng.choice([c for c in spare if c not in text[max(i - 1, 0) : i + 2]]))
            yield "replace", i, text[:i] + other + text[i + 1 :]
            yield "delete", i, text[:i] + other + text[i:]
            yield "insert", i, text[:i] + text[i + 1 :]


def mismatched(sentences, other, trial, rng):
    """A text with a sentence too many, too few or swapped, and which spoken word each word is."""
    numbers = iter(range(10**6))
    written = [(text, [next(numbers) for _ in text.split()]) for text in sentences]
    unread = other, [None] * len(other.split())
    if trial % 3 == 0:
        written.insert(rng.integers(len(written) + 1), unread)
    else:
        at = rng.integers(len(written))
        written[at : at + 1] = [unread] if trial % 3 == 1 else []
    return " ".join(text for text, _ in written), [n for _, origins in written for n in origins]
