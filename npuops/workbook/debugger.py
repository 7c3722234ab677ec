"""The CTC debugger's controls: items, text to edit, suggestions, and sound."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import ipywidgets as widgets
import numpy as np

from .._util.files import write_whole
from .._util.report import Block, as_html, plural
from ..ctc import Alignment, Edit
from ..ctc.batch import Source, sources_of
from . import timeline
from .debugger_picture import draw_picture, new_picture
from .examined import LEAD, Examined, examine, one_line
from .lattice_view import LAYERS
from .page import page_of
from .shell import Explorer, choice, entry, ladder, row, slider


def _button(name: str, action: Any) -> Any:
    button = widgets.Button(description=name, layout={"width": "auto"})
    button.on_click(lambda _: action())
    return button


class Debugger(Explorer):
    """See `debug_ctc`. Each button is also a method, and `set` moves the controls."""

    def __init__(self, sources: Sequence[Source], aligned: Alignment | None = None) -> None:
        self._sources, self._examined = list(sources), {0: examine(sources[0], aligned)}
        self._item = self._suspect = 0
        self._typed = self.examined.text
        figure, self._axes = new_picture()
        self._findings = widgets.HTML(style={"font_size": "13px"})
        self.player = widgets.Audio(
            format="wav", autoplay=True, loop=False, layout={"height": "28px", "display": "none"}
        )
        self.buttons = {
            "next": _button("Next suspect", self.next_suspect),
            "accept": _button("Accept", self.accept),
            "listen": _button("Listen to the word", self.listen),
        }
        controls = {
            "item": choice("item", range(len(sources)), 0),
            "text": entry("text", self._typed, "98%"),
            "frame": slider("frame", 0, 0, 0),
            "zoom": ladder("frames in view", [1], 1),
            "layer": choice("lattice", LAYERS, LAYERS[0]),
        }
        self._open(controls)
        super().__init__(figure, self._draw_view, controls)

    def _parts(self) -> list[Any]:
        item, text, *view = self.controls.values()
        actions = row(*[item] * (len(self._sources) > 1), *self.buttons.values(), self.player)
        return [self._findings, text, self._alert, actions, row(*view), self._image, self._text]

    @property
    def examined(self) -> Examined:
        """The item in view, with its `alignment`, `review` and `findings`."""
        return self._examined[self._item]

    @property
    def suspect(self) -> Edit | None:
        """The suggestion that Accept would take."""
        suspects = self.examined.suspects
        return suspects[self._suspect % len(suspects)] if suspects else None

    def next_suspect(self) -> Self:
        """Go to the suggestion, or on to the next worst if this one is in view already."""
        self._suspect += bool(self.suspect and self.suspect.start == self.controls["frame"].value)
        return self.set(frame=self.suspect.start) if self.suspect else self

    def accept(self) -> Self:
        """Make the suggested edit, and realign."""
        if self.suspect:
            self.set(text=one_line(self.examined.review.apply(self.suspect)))
        return self

    def listen(self) -> None:
        """Play the suspect at the chosen frame, or else the word, up to the next word."""
        item, frame = self.examined, self.controls["frame"].value
        if item.audio and (seconds := item.alignment.frame_seconds):
            start, end = (edge * seconds for edge in item.stretch_at(frame))
            self.player.value = b""  # Or the same word would not play again.
            self.player.value = item.audio.wav(start - LEAD, min(end, start + 10))
            self.player.layout.display = None

    def save(self, path: str | PathLike[str]) -> None:
        """Write the view as .png, a page that plays each word as .html, or else the alignment."""
        path = Path(path)
        if path.suffix.lower() == ".png":
            write_whole(path, self.png)
        elif self.examined.problem:
            raise ValueError(f"there is no alignment to save. {self.examined.problem}")
        elif path.suffix.lower() == ".html":
            write_whole(
                path, page_of(self.examined, self._verdicts(), self.png, path.stem).encode()
            )
        else:
            self.examined.alignment.save(path)

    def _open(self, controls: dict[str, Any]) -> None:
        """Fit the controls to an item, and go to its worst suspect."""
        frames, self._suspect = len(self.examined.best), 0
        controls["frame"].max, controls["zoom"].options = frames - 1, timeline.zoom_steps(frames)
        controls["frame"].value = (
            self.suspect.start
            if self.suspect
            else [*self.examined.alignment.word_edges[:1, 0], 0][0]
        )
        controls["zoom"].value = timeline.first_zoom(frames)
        controls["text"].value = self._typed = self.examined.text

    def _follow(self, item: int, text: str) -> None:
        """Catch up with a change of item or of text. A bad edit leaves the last good alignment."""
        if item != self._item:
            if item not in self._examined:
                self._examined[item] = examine(self._sources[item])
            self._item = item
            self._open(self.controls)
        elif text != self.examined.text:
            if text != self._typed:
                source = self._sources[item]
                ids = source.vocab is None and all(word.isdecimal() for word in text.split())
                self._edited = examine(
                    replace(source, transcript=[*map(int, text.split())] if ids else text)
                )
                self._typed = text
            if self._edited.problem:
                self._complain(self._edited.problem)
            else:
                self._examined[item], self._suspect = replace(self._edited, text=text), 0

    def _draw_view(self, item: int, text: str, **_: Any) -> list[Block]:
        self._follow(item, text)
        frame, zoom, layer = (self.controls[name].value for name in ("frame", "zoom", "layer"))
        examined = self.examined
        draw_picture(self._axes, examined, frame, zoom, layer)
        self._complain(self.problem or examined.problem)
        self._findings.value = as_html(self._verdicts())
        accept = self.buttons["accept"]
        accept.description = f"Accept: {self.suspect}"[:70] if self.suspect else "Accept"
        accept.disabled = self.buttons["next"].disabled = not self.suspect
        self.buttons["listen"].disabled = not examined.audio
        return [
            self._frame_in_words(frame),
            " ".join(() if examined.problem else examined.alignment.notes),
        ]

    def _verdicts(self) -> list[Block]:
        item = self.examined
        if item.problem:
            return ["No alignment", *map(str, item.findings)]
        loss = item.alignment.loss
        fit = f"best path {item.alignment.score:.1f}" if loss is None else f"loss {loss:.2f}"
        suspects = [f"{edit.verdict}: {edit}" for edit in item.suspects[:3]] + ["..."] * (
            len(item.suspects) > 3
        )
        verdict = "Mend the error first" if item.has_error else item.review.blocks()[0]
        headline = f"{plural(len(item.alignment.words), 'word')}, {fit}. {verdict}."
        lines = headline, item.audio_mismatch, *map(str, item.findings), "; ".join(suspects)
        return [line for line in lines if line]

    def _frame_in_words(self, frame: int) -> str:
        alignment = self.examined.alignment
        scores = alignment.log_probs[frame]
        top = ", ".join(
            f"{timeline.sign_of(alignment, c)} {np.exp(scores[c]):.2f}"
            for c in np.argsort(-scores, kind="stable")[:4].tolist()
        )
        forced = (
            f"; the path takes {timeline.sign_of(alignment, alignment.path[frame])}, at a regret "
            f"of {alignment.regret[frame]:.1f}"
        )
        return f"Frame {frame:,}: the model says {top}{'' if self.examined.problem else forced}."

    def __repr__(self) -> str:
        return "\n".join(map(str, [*self._verdicts(), *filter(None, [self.problem])]))


def debug_ctc(
    emissions: Any,
    transcript: Any,
    *,
    vocab: Any = None,
    audio: Any = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    sample_rate: int = 16_000,
    input_lengths: Any = None,
    target_lengths: Any = None,
    spoken: Mapping[str, str] | None = None,
    strict: bool = False,
) -> Debugger:
    """Open the debugger on one item or on a batch.

    Args:
        emissions: (T, C) logits, probabilities or log-probabilities. For a batch, a list of
            those, or (T, N, C), or (N, T, C).
        transcript: Text, tokens or ids. For a batch, a list of those, or padded ids.
        vocab, blank, frame_seconds: As for `ctc.align`.
        audio: A file's path, (samples, rate), or samples at `sample_rate`. For a batch, a list.
        input_lengths, target_lengths: The frames and labels of each item of a padded batch.
    """
    sources = sources_of(
        emissions,
        transcript,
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
    return Debugger([source.resolved() for source in sources])
