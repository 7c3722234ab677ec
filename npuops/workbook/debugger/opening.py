"""Open a debugger on one item, a batch or a corpus."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from ..._util.audio import Audio, FrameLengthError
from ..._util.files import read_text_file
from ...ctc.batch import is_folder, read_batch
from ...ctc.corpus import ArrayOrPath
from ...ctc.text.listings import Vocab
from .examined import Given, examine
from .media import media_of, timed_by_padded_audio, unpadded_images
from .state import Debugger

Sound = str | PathLike[str] | Audio | tuple[ArrayLike, int] | ArrayLike
Picture = str | PathLike[str] | Image | ArrayLike


def debug_ctc(
    emissions: ArrayOrPath | Iterable[ArrayOrPath] | Mapping[str, ArrayOrPath],
    transcript: str | ArrayOrPath | Iterable[str | ArrayLike] | Mapping[str, str] | None,
    *,
    vocab: Vocab | None = None,
    audio: Sound | Sequence[Sound] | Mapping[str, Sound] | None = None,
    image: Picture | Sequence[Picture] | Mapping[str, Picture] | None = None,
    padded_width: int | None = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    sample_rate: int = 16_000,
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    names: Iterable[object] | None = None,
    spoken: Mapping[str, str] | None = None,
    ignore: Iterable[str] | None = None,
    strict: bool = False,
) -> Debugger:
    """Open the debugger on the worst suspect of one item, or of a batch's worst item.

    Parameters
    ----------
    emissions : array_like, shape (T, C), or a batch or a folder
        Logits, probabilities or log-probabilities. A batch is as for `ctc.review_corpus`.
    transcript : str, Path, sequence of tokens or ids, or a batch
        A `pathlib.Path` is one item's text file, or a batch's transcripts file.
    vocab, blank, frame_seconds, spoken, ignore, strict
        As for `ctc.align`.
    audio : path, (samples, rate), or samples, optional
        For a batch, a folder, Kaldi's wav.scp, a mapping by name, a list, or zero-padded samples
        of shape (N, samples). By default, the paths in the transcripts file, or else the
        files beside the emissions.
    image : path, PIL.Image.Image or array_like, optional
        The line that an OCR model read. For a batch, as `audio`.
    padded_width : int, optional
        The width, in the image's own pixels, to which the model's input was padded on the right.
        PaddleOCR's padding is recognised without it.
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
    text_file = None
    if isinstance(transcript, PathLike) and not _is_batch(emissions):
        text_file = read_text_file(Path(transcript))
    batch = read_batch(
        emissions,
        text_file.text if text_file else transcript,
        names=names,
        vocab=vocab,
        blank=blank,
        frame_seconds=frame_seconds,
        input_lengths=input_lengths,
        target_lengths=target_lengths,
        spoken=spoken,
        ignore=ignore,
        strict=strict,
    )
    sources = list(batch.sources)
    batch = replace(batch, names=[source.name for source in sources])
    recordings, images = media_of(batch, "audio", audio), media_of(batch, "image", image)
    if input_lengths is not None and getattr(image, "ndim", 0) > 2 and images[0] is not image:
        images = unpadded_images(image, sources)
    sources = timed_by_padded_audio(sources, recordings, sample_rate)
    media = zip(sources, recordings, images, strict=True)
    items = [Given(*item, sample_rate, padded_width) for item in media]
    if frame_seconds and len(items) > 1:
        _check_frame_length(items)
    return Debugger(items, batch.file or text_file)


def _is_batch(emissions: Any) -> bool:
    if isinstance(emissions, list):  # Or else it is a list of one item's frames.
        return len(emissions) > 1 and np.ndim(emissions[0]) != 1
    return is_folder(emissions) or isinstance(emissions, Mapping)


def _check_frame_length(items: list[Given]) -> None:
    """Refuse a `frame_seconds` that suits none of the first few recordings."""
    first = [item for item in items if not isinstance(item.audio, Exception | None)][:3]
    errors = [e for item in first for e in examine(item).errors if isinstance(e, FrameLengthError)]
    if first and len(errors) == len(first):
        raise errors[0]
