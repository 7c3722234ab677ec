"""The debugger itself: the item in view, the edits made to each item, and where they are saved."""

import base64
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from ..._util.files import write_whole
from ..._util.report import plural
from ...ctc import Alignment, Corpus, CorpusItem, Edit
from ...ctc.corpus import review_sources
from ...ctc.io.export import FORMATS
from ...ctc.text.transcript import as_text_or_row
from ..still import display_with_still
from .examined import Examined, examine, realigned
from .given import Given, with_line_ends_of
from .page import MOST_PAGE_ITEMS, page_of
from .parts import LAYERS, part_of, parts_in
from .picture import picture_of
from .scene import View, opening_view, scene_of, view_of_suspect
from .widget import DebuggerWidget
from .wire import RULES, packed, table_of

_MOST_PRINTED = 3  # Suspects.


@dataclass(frozen=True)
class _Draft:
    """What the user has made of an item. `transcript` is None while it is as it was given."""

    transcript: str | list[int] | None = None
    dismissed: tuple[Edit, ...] = ()
    left_at: View | None = None  # Where the user was when the next draft was made.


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

    def __init__(self, items: Sequence[Given], alignment: Alignment | None = None) -> None:
        if not items:
            raise ValueError("the batch is empty; pass at least one item")
        self._items, self._lock = items, threading.RLock()  # Requests may come on another thread.
        self._drafts = [[_Draft()] for _ in items]
        self._ranked: list[CorpusItem] = []
        if len(items) > 1:
            silent = (replace(item.source, audio=None) for item in items)
            self._ranked = list(review_sources(silent, len(items)).items)
        self.item = self._ranked[0].index if self._ranked else 0
        self.examined = examine(items[self.item], alignment=alignment)
        if len(items) == 1 and self.examined.error:
            raise self.examined.error
        self.view = opening_view(self.examined, View().layer)
        self._revision = 0  # Counts the scenes shown, so that a request can say which one it saw.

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
        with self._lock:
            if item is not None:
                self._open(self._number_of(item))
            if text is not None:
                self._rewrite(text)
            self._look(replace(self._moved(frame, zoom), layer=layer or self.view.layer))
        return self

    def next_suspect(self) -> Self:
        """Select the next worst suspect, or the worst if none is selected."""
        with self._lock:
            if count := len(self.examined.suspects):
                number = 0 if self.view.suspect is None else (self.view.suspect + 1) % count
                self._look(view_of_suspect(self.examined, self.view, number))
        return self

    def accept(self) -> Self:
        """Make the edit of `suspect`, realign, and select the next one."""
        with self._lock:
            if self.suspect:
                self._rewrite(self.examined.review.apply(self.suspect), self.view.suspect or 0)
        return self

    def dismiss(self) -> Self:
        """Keep the text as it is, offer `suspect` no more, and select the next one."""
        with self._lock:
            if self.suspect:
                dismissed = (*self.examined.dismissed, self.suspect)
                draft = _Draft(self._drafts[self.item][-1].transcript, dismissed)
                self._push(
                    draft, replace(self.examined, dismissed=dismissed), self.view.suspect or 0
                )
        return self

    def undo(self) -> Self:
        """Take back this item's last edit or dismissal, and go to where it was made."""
        with self._lock:
            drafts = self._drafts[self.item]
            if len(drafts) > 1 and (source := self.examined.source):
                undone, draft = drafts.pop(), drafts[-1]
                examined = replace(self.examined, dismissed=draft.dismissed)
                if undone.transcript != draft.transcript:
                    given = source.transcript if draft.transcript is None else draft.transcript
                    examined = realigned(examined, as_text_or_row(given))
                self._show(examined, replace(draft.left_at or self.view, layer=self.view.layer))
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
        """Write the format that the path's suffix names. A failed write keeps the old file.

        Parameters
        ----------
        path : str or path
            .txt is the corrected text, .png the picture, and .html a page that works offline.
            .srt, .vtt, .json, .csv, .ctm and .TextGrid are the alignment.
        """
        path = Path(path)
        with self._lock:
            write_whole(path, self._file(path))

    def _file(self, path: Path) -> bytes:
        suffix = path.suffix.lower()
        if suffix == ".png":
            return self.png
        if suffix == ".html":
            return self._page(path.stem).encode()
        if suffix not in (".txt", *FORMATS):
            known = ", ".join([".txt", ".png", ".html", *FORMATS])
            raise ValueError(f"{path.name} has no known suffix; use {known}")
        if suffix == ".txt" and self.examined.source:
            return self._items[self.item].encoded(self.examined.text)
        if self.problem:
            raise ValueError(f"there is no alignment to save. {self.problem}")
        return FORMATS[suffix](self.examined.alignment, path.stem).encode()

    def _page(self, title: str) -> str:
        worst = {row.index for row in self._ranked[:MOST_PAGE_ITEMS]}
        rows = [row for row in self._ranked if row.index in worst or row.index == self.item]
        others = (row.index for row in rows if row.index != self.item)
        items = (
            (number, self._items[number], self._examine(number)) for number in (self.item, *others)
        )
        return page_of(title, items, self.view, self._table(rows))

    def _number_of(self, item: int | str) -> int:
        names = [given.source.name for given in self._items]
        if item not in (names if isinstance(item, str) else range(len(names))):
            raise ValueError(
                f"there is no item {item!r}; pass a name, or a number from 0 to {len(names) - 1}"
            )
        return names.index(item) if isinstance(item, str) else int(item)

    def _examine(self, number: int) -> Examined:
        if number == self.item:
            return self.examined
        draft = self._drafts[number][-1]
        return replace(examine(self._items[number], draft.transcript), dismissed=draft.dismissed)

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

    def _rewrite(self, text: str, next_suspect: int | None = None) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text is a {type(text).__name__}; pass a string")
        before, words = self.examined, text.split()
        if text != before.text:
            ids = before.source and before.source.vocab is None and all(map(str.isdecimal, words))
            transcript = [*map(int, words)] if ids else text
            self._push(
                _Draft(transcript, before.dismissed), realigned(before, transcript), next_suspect
            )

    def _push(self, draft: _Draft, examined: Examined, next_suspect: int | None) -> None:
        drafts, view = self._drafts[self.item], replace(self.view, suspect=None)
        drafts[-1:] = replace(drafts[-1], left_at=self.view), draft
        if next_suspect is not None and examined.suspects:
            view = view_of_suspect(examined, view, next_suspect % len(examined.suspects))
        self._show(examined, view)

    def _show(self, examined: Examined, view: View) -> None:
        """Make a new scene the one in view."""
        edited = examined.source is self.examined.source and examined.text != self.examined.text
        self.examined, self.view = examined, view
        self._revision += 1
        if edited and self._ranked:
            self._review_again()
        if "widget" in vars(self):
            with self.widget.hold_sync():
                self.widget.shown, self.widget.view = self._shown(), self._dated_view()
                if edited:
                    self.widget.table = packed(self._table(self._ranked))

    def _review_again(self) -> None:
        """Renew the item's row of the table, but leave it in its place."""
        source, transcript = self.examined.source, self._drafts[self.item][-1].transcript
        if source:
            source = source if transcript is None else replace(source, transcript=transcript)
            row = replace(review_sources([source], 1, progress=False).items[0], index=self.item)
            self._ranked = [row if old.index == self.item else old for old in self._ranked]

    def _look(self, view: View) -> None:
        self.view = view
        if "widget" in vars(self):
            self.widget.view = self._dated_view()

    def _dated_view(self) -> dict[str, Any]:
        return asdict(self.view) | {"revision": self._revision}

    def _table(self, rows: Sequence[CorpusItem]) -> dict[str, Any] | None:
        if not rows:
            return None
        caption = str(Corpus(tuple(self._ranked)).blocks()[0])
        if len(rows) < len(self._ranked):
            caption += f". This page holds the worst {len(rows)}"
        return {"caption": caption, "rows": table_of(rows)}

    def _shown(self) -> bytes:
        """The scene, with the parts that its view needs, which spares a second round trip."""
        item = self.examined
        return packed(
            {
                "rules": RULES,
                "revision": self._revision,
                "item": self.item,
                "can_undo": len(self._drafts[self.item]) > 1,
                "scene": scene_of(item),
                "parts": {name: part_of(item, name) for name in parts_in(item, self.view)},
            }
        )

    @cached_property
    def widget(self) -> DebuggerWidget:
        """The ipywidget, to put into a layout of your own."""
        table = packed(self._table(self._ranked))
        widget = DebuggerWidget(
            self._answer, shown=self._shown(), table=table, view=self._dated_view()
        )
        widget.observe(self._follow, "view")
        return widget

    def _follow(self, change: Mapping[str, Any]) -> None:
        """Keep up with the browser's view, unless that is of a scene which has gone."""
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
                    getattr(self, ask)()
                case {"ask": "undo"}:
                    self.undo()
                case {"ask": "change", "change": [start, end, typed]}:
                    self._rewrite(text[:start] + typed + text[end:])
                case {"ask": "rewrite", "text": typed}:
                    self._rewrite(with_line_ends_of(text, typed))
        return None

    def __repr__(self) -> str:
        item, lines = self.examined, []
        if self._ranked:
            name = self._items[self.item].source.name
            lines.append(f"Item {name}, of {plural(len(self._items), 'item')}:")
        lines += item.headline, *item.warnings
        suspects = [f"{edit.verdict}: {edit}" for edit in item.suspects[:_MOST_PRINTED]]
        if len(item.suspects) > _MOST_PRINTED:
            suspects.append("...")
        return "\n".join([*lines, "; ".join(suspects)]).strip()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        live, _ = self.widget._repr_mimebundle_() or ({}, {})
        return live | {"image/png": base64.b64encode(self.png).decode(), "text/plain": repr(self)}

    def _ipython_display_(self) -> None:
        display_with_still(self._repr_mimebundle_())
