"""From what a user has to a debugger on it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike

from numpy.typing import ArrayLike
from PIL.Image import Image

from ..._util.audio import Audio
from ...ctc.batch import sources_of
from ...ctc.text.listings import Vocab
from .given import read_text_file, with_images
from .state import Debugger

Sound = str | PathLike[str] | Audio | tuple[ArrayLike, int] | ArrayLike
Picture = str | PathLike[str] | Image | ArrayLike


def debug_ctc(
    emissions: ArrayLike | Iterable[ArrayLike | PathLike[str]] | Mapping[str, ArrayLike],
    transcript: str | PathLike[str] | ArrayLike | Iterable[str | ArrayLike] | Mapping[str, str],
    *,
    vocab: Vocab | None = None,
    audio: Sound | Sequence[Sound] | None = None,
    image: Picture | Sequence[Picture] | None = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    sample_rate: int = 16_000,
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    names: Iterable[object] | None = None,
    spoken: Mapping[str, str] | None = None,
    strict: bool = False,
) -> Debugger:
    """Open the debugger on the worst suspect of one item, or of a batch's worst item.

    Parameters
    ----------
    emissions : array_like, shape (T, C), or a batch
        Logits, probabilities or log-probabilities. A batch is as for `ctc.review_corpus`.
    transcript : str, Path, sequence of tokens or ids, or a batch
        A `pathlib.Path` is a text file, whose encoding and line ends are kept.
    vocab, blank, frame_seconds, spoken, strict
        As for `ctc.align`.
    audio : path, (samples, rate), or samples, optional
        For a batch, a list of those, or zero-padded samples of shape (N, samples).
    image : path, PIL.Image.Image or array_like, optional
        The line that the frames run along, from edge to edge. For a batch, one for each item.
    sample_rate : int
        That of samples which come without one.
    input_lengths, target_lengths : array_like of int, optional
        The frames and labels of each item of a padded batch.
    names : iterable, optional
        By default the items' keys or numbers.

    Returns
    -------
    Debugger

    Examples
    --------
    >>> from npuops import samples, workbook
    >>> clip = samples.speech("austen_0880")
    >>> text = "He was not an ill disposed old man."
    >>> view = workbook.debug_ctc(clip.emissions, text, vocab=clip.vocab, audio=clip.audio)
    >>> view
    8 words, loss 59.48. 1 edit would lower the loss.
    wrong: old -> YOUNG, 59.5 nats
    >>> view.accept().examined.text
    'He was not an ill disposed young man.'
    """
    text, encoding = read_text_file(transcript)
    sources = sources_of(
        emissions,
        text,
        names=names,
        vocab=vocab,
        audio=audio,
        blank=blank,
        frame_seconds=frame_seconds,
        sample_rate=sample_rate,
        input_lengths=input_lengths,
        target_lengths=target_lengths,
        spoken=spoken,
        strict=strict,
    )
    return Debugger(with_images(sources, image, encoding))
