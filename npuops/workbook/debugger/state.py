"""The debugger itself: the item in view, and what the user can do with it."""

import base64
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from ..._util.files import TextFile, write_whole
from ..._util.report import plural
from ...ctc import Alignment, Confusion, Corpus, Edit
from ...ctc.io.export import FORMATS
from ...ctc.io.transcripts_file import TranscriptsFile
from ..still import display_with_still
from .corrections import Corrections
from .examined import Examined, Given, examine, realigned
from .page import page_of
from .parts import LAYERS, part_of, parts_in
from .picture import picture_of
from .scene import View, in_full, opening_view, scene_of, view_of_suspect
from .widget import DebuggerWidget
from .wire import RULES, packed

_MAX_PRINTED = 3  # Suspects.
_STILL = "This is a still picture of the debugger. Run the cell to use it."


class Debugger:
    """A CTC alignment to click, drag and listen to. `debug_ctc` opens one.

    In Jupyter it is a widget; on GitHub, its picture; in a terminal, its verdict. What the buttons
    do, the methods do too, and they return the debugger so that calls can be chained.

    Attributes
    ----------
    item : int
        The number of the item in view, in the order that the batch was given in.
    examined : Examined
        That item, with its `text`, `alignment`, `review`, `findings` and `suspects`.
    view : View
        The frames in view, the cursor, and the layer.

    Examples
    --------
    >>> from npuops import samples, workbook
    >>> clip = samples.speech("austen_0880")
    >>> text = "He was not an ill disposed old man."
    >>> workbook.debug_ctc(clip.emissions, text, vocab=clip.vocab).accept().examined.text
    'He was not an ill disposed young man.'
    """

    def __init__(
        self,
        items: Sequence[Given],
        file: TranscriptsFile | TextFile | None = None,
        alignment: Alignment | None = None,
    ) -> None:
        if not items:
            raise ValueError("the batch is empty; pass at least one item")
        self._items, self._lock = items, threading.RLock()  # Requests may come on another thread.
        self._corrections = Corrections([item.source for item in items], file)
        self._revision = -1  # Numbers the scenes, so that a request can say which one it saw.
        self.item = self._corrections.order[0]
        examined = examine(items[self.item], alignment=alignment)
        if examined.errors and not self._corrections.is_corpus:
            raise examined.errors[0]
        self._show(examined, opening_view(examined, View().layer))

    @property
    def problem(self) -> str | None:
        """Why the item in view has no alignment."""
        return self.examined.problem

    @property
    def suspect(self) -> Edit | None:
        """The edit that `accept` would make: the selected one, or else the worst."""
        suspects = self.examined.suspects
        return suspects[self.view.suspect or 0] if suspects else None

    @property
    def transcripts(self) -> dict[str, str]:
        """The text of every item as it stands, by name."""
        return self._corrections.transcripts()

    @property
    def corpus(self) -> Corpus:
        """The review of all items, with the texts as they stand."""
        return self._corrections.corpus

    @property
    def confusions(self) -> tuple[Confusion, ...]:
        """The suspects of all items, in groups that make the same change, the largest first."""
        return self._corrections.confusions

    @property
    def png(self) -> bytes:
        """The still picture of the view."""
        return picture_of(self.examined, self.view)

    def set(
        self,
        *,
        item: int | str | None = None,
        text: str | None = None,
        frame: int | None = None,
        zoom: int | None = None,
        layer: str | None = None,
    ) -> Self:
        """Choose an item, give it another text, and move the view, in that order.

        Parameters
        ----------
        item : int or str, optional
            Its number in the batch, or its name.
        text : str, optional
            If it cannot be aligned it is kept all the same, and `problem` says why.
        frame : int, optional
            Where the cursor goes. A suspect there is selected.
        zoom : int, optional
            The number of frames in view.
        layer : {"emissions", "posterior", "alpha", "beta", "gradient"}, optional

        Returns
        -------
        Debugger
        """
        if layer is not None and layer not in LAYERS:
            raise ValueError(f"there is no layer {layer!r}; use {', '.join(LAYERS)}")
        if not isinstance(text, str | None):
            raise TypeError(f"text is a {type(text).__name__}; pass a string")
        with self._lock:
            if item is not None:
                self._open(self._number_of(item))
            if text is not None and text != self.examined.text:
                self._revise(text)
            self._look(replace(self._moved(frame, zoom), layer=layer or self.view.layer))
        return self

    def next_suspect(self) -> Self:
        """Select the next suspect. After an item's last, go on to the next item that has any."""
        with self._lock:
            number = 0 if self.view.suspect is None else self.view.suspect + 1
            if number >= len(self.examined.suspects):
                order, number = self._corrections.order, 0
                place = order.index(self.item) + 1
                for index in order[place:] + order[:place]:
                    if self._corrections.drafts[index][-1].suspects:
                        self._open(index)
                        if self.examined.suspects:  # A closer look may leave it none.
                            break
            if self.examined.suspects:
                self._look(view_of_suspect(self.examined, self.view, number))
        return self

    def accept(self, group: Confusion | None = None) -> Self:
        """Make the edit of `suspect`, or all edits of one of the `confusions`, and realign."""
        return self._decide(True, group)

    def dismiss(self, group: Confusion | None = None) -> Self:
        """Keep the text as it is, and suggest `suspect`, or one of the `confusions`, no more."""
        return self._decide(False, group)

    def undo(self) -> Self:
        """Take back this item's last edit or dismissal, with the rest of its group."""
        with self._lock:
            if len(self._corrections.drafts[self.item]) == 1:
                return self
            self._corrections.undo(self.item)
            view = self._corrections.drafts[self.item][-1].left_at or replace(
                self.view, suspect=None
            )
            self._show(self._examine(self.item), replace(view, layer=self.view.layer))
        return self

    def listen(self) -> Self:
        """Play what is selected, in the browser."""
        if self.examined.source is None:
            raise ValueError(f"there is nothing to play. {self.problem}")
        if self.examined.audio is None:
            raise ValueError("there is no sound; pass audio to debug_ctc")
        self.widget.send({"listen": True})
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the item in view, in the format of the path's suffix.

        Parameters
        ----------
        path : str or path
            .txt is the corrected text, .png the picture, and .html a page that works offline.
            .srt, .vtt, .json, .csv, .ctm and .TextGrid are the alignment.
        """
        path = Path(path)
        with self._lock:
            write_whole(path, self._file(path))

    def save_transcripts(self, path: str | PathLike[str]) -> None:
        """Write the text of every item. A failed write keeps the old file.

        Parameters
        ----------
        path : str or path
            If the transcripts came from a file, this gets that file with only the texts changed.
            Otherwise it gets ids and texts: .jsonl, .json, .csv or .tsv, or else Kaldi's text.
        """
        with self._lock:
            self._corrections.save(Path(path))

    def _file(self, path: Path) -> bytes:
        suffix = path.suffix.lower()
        if suffix == ".png":
            return self.png
        if suffix == ".html":
            return page_of(
                path.stem, self._corrections, self._examine, self.item, self.view
            ).encode()
        if suffix not in (".txt", ".json", *FORMATS):
            known = ", ".join([".txt", ".png", ".html", ".json", *FORMATS])
            raise ValueError(f"{path.name} has no known suffix; use {known}")
        if suffix == ".txt":
            return self._corrections.text_file.encoded(self.examined.text)
        if self.problem:
            raise ValueError(f"there is no alignment to save. {self.problem}")
        return self.examined.alignment.export(suffix, path.stem).encode()

    def _number_of(self, item: int | str) -> int:
        names = [given.source.name for given in self._items]
        if item not in (names if isinstance(item, str) else range(len(names))):
            raise ValueError(
                f"there is no item {item!r}; pass a name, or a number from 0 to {len(names) - 1}"
            )
        return names.index(item) if isinstance(item, str) else int(item)

    def _examine(self, number: int) -> Examined:
        """Examine an item's last draft."""
        draft = self._corrections.drafts[number][-1]
        if number != self.item:
            examined = examine(self._items[number], self._corrections.edited_text(number))
        elif draft.text != self.examined.text:
            examined = realigned(
                self.examined, draft.text, self._corrections.edited_text(number) is None
            )
        else:
            examined = self.examined
        examined = replace(examined, dismissed=draft.dismissed)
        self._corrections.update(number, text=examined.text, suspects=examined.suspects)
        return examined

    def _open(self, number: int) -> None:
        if number != self.item:
            examined, self.item = self._examine(number), number
            self._show(examined, opening_view(examined, self.view.layer))

    def _moved(self, frame: int | None, zoom: int | None) -> View:
        item, view = self.examined, self.view
        if (frame is None and zoom is None) or not item.frames:
            return view
        if frame is not None:
            frame = min(max(int(frame), 0), item.frames - 1)
            here = (n for n, edit in enumerate(item.suspects) if edit.start <= frame <= edit.end)
            view = replace(view, frame=frame, suspect=next(here, None))
        return view.around(view.frame, view.span if zoom is None else int(zoom), item.frames)

    def _decide(self, accepted: bool, group: Confusion | None) -> Self:
        with self._lock:
            if group:
                self._corrections.update(self.item, left_at=self.view)
                self._corrections.decide(accepted, group, self.item)
                self._show_draft(0)
            elif self.suspect and accepted:
                self._revise(self.examined.review.apply(self.suspect), (), self.view.suspect or 0)
            elif self.suspect:
                self._revise(self.examined.text, [self.suspect], self.view.suspect or 0)
        return self

    def _revise(self, text: str, dismiss: Sequence[Edit] = (), suspect: int | None = None) -> None:
        self._corrections.update(self.item, left_at=self.view)
        self._corrections.add(self.item, text, dismiss)
        self._show_draft(suspect)

    def _show_draft(self, suspect: int | None) -> None:
        """Show the item's last draft, and select the suspect that now has a certain number."""
        examined, view = self._examine(self.item), replace(self.view, suspect=None)
        if suspect is not None and examined.suspects:
            view = view_of_suspect(examined, view, suspect % len(examined.suspects))
        self._show(examined, view)

    def _show(self, examined: Examined, view: View) -> None:
        self.examined, self.view = examined, view
        self._corrections.update(self.item, text=examined.text, suspects=examined.suspects)
        self._revision += 1
        if "widget" in vars(self):
            with self.widget.hold_sync():
                self.widget.shown, self.widget.view = self._shown(), self._view_with_revision()
                self.widget.table = packed(self._corrections.table())

    def _look(self, view: View) -> None:
        self.view = view
        if "widget" in vars(self):
            self.widget.view = self._view_with_revision()

    def _view_with_revision(self) -> dict[str, Any]:
        return asdict(self.view) | {"revision": self._revision}

    def _shown(self) -> bytes:
        """Pack the scene with the parts that its view needs, which saves a round trip."""
        item = self.examined
        return packed(
            {
                "rules": RULES,
                "revision": self._revision,
                "item": self.item,
                "can_undo": len(self._corrections.drafts[self.item]) > 1,
                "scene": scene_of(item),
                "parts": {name: part_of(item, name) for name in parts_in(item, self.view)},
            }
        )

    @cached_property
    def widget(self) -> DebuggerWidget:
        """The ipywidget, to put into a layout of your own."""
        table, file = (
            packed(self._corrections.table()),
            packed(self._corrections.file_for_browser()),
        )
        widget = DebuggerWidget(
            self._answer,
            shown=self._shown(),
            table=table,
            file=file,
            view=self._view_with_revision(),
        )
        widget.observe(self._follow, "view")
        return widget

    def _follow(self, change: Mapping[str, Any]) -> None:
        """Take over the browser's view, unless it is of an older scene."""
        with self._lock:
            view = dict(change["new"])
            if view.pop("from_browser", False) and view.pop("revision") == self._revision:
                self.view = View(**view)

    def _answer(self, request: Mapping[str, Any]) -> object:
        """Do what the browser asks, but never to a scene other than the one that it showed."""
        with self._lock:
            same_sound = request["ask"] == "sound" and request["item"] == self.item
            if request["revision"] != self._revision and not same_sound:
                raise ValueError("the text changed meanwhile, so nothing was done; try again")
            text = self.examined.text
            match request:
                case {"ask": "part" | "sound", "name": name}:
                    return part_of(self.examined, name)
                case {"ask": "file", "suffix": suffix}:
                    return self._file(Path(f"corrected{suffix}"))
                case {"ask": "open", "item": item}:
                    self.set(item=item)
                case {"ask": "accept" | "dismiss" as ask, "suspect": suspect}:
                    self.view = replace(self.view, suspect=suspect)
                    self._decide(ask == "accept", None)
                case {"ask": "accept" | "dismiss" as ask, "group": name}:
                    groups = (group for group in self.confusions if str(group) == name)
                    if group := next(groups, None):
                        self._decide(ask == "accept", group)
                case {"ask": "undo"}:
                    self.undo()
                case {"ask": "change", "change": [start, end, typed]}:
                    self.set(text=text[:start] + typed + text[end:])
                case {"ask": "rewrite", "text": typed}:
                    self.set(text=with_line_ends_of(text, typed))
        return None

    def __repr__(self) -> str:
        item, lines = self.examined, []
        if self._corrections.is_corpus:
            name = self._items[self.item].source.name
            lines.append(f"Item {name}, of {plural(len(self._items), 'item')}:")
        lines += item.headline, *item.warnings
        suspects = [in_full(edit) for edit in item.suspects[:_MAX_PRINTED]]
        if len(item.suspects) > _MAX_PRINTED:
            suspects.append("...")
        return "\n".join([*lines, "; ".join(suspects)]).strip()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        live, _ = self.widget._repr_mimebundle_() or ({}, {})
        still = base64.b64encode(picture_of(self.examined, self.view, _STILL)).decode()
        return live | {"image/png": still, "text/plain": repr(self)}

    def _ipython_display_(self) -> None:
        display_with_still(self._repr_mimebundle_())


def with_line_ends_of(original: str, typed: str) -> str:
    """Restore the line ends that a browser's text box has turned into \\n."""
    ends, lines = re.findall(r"\r\n|\r|\n", original), typed.split("\n")
    if len(ends) != len(lines) - 1:
        return (ends[0] if ends else "\n").join(lines)
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))
