"""What the user has made of each item of a batch, and the transcripts file that comes of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..._util.files import TextFile, write_whole
from ...ctc import Confusion, Corpus, CorpusItem, Edit
from ...ctc.batch import Source
from ...ctc.confusions import confusions_of
from ...ctc.corpus import review_item, review_sources
from ...ctc.io.transcripts_file import TranscriptsFile, new_transcripts_file
from .examined import is_same_edit, suspects_among
from .scene import View

_MAX_GROUPS = 50  # In the table.


@dataclass(frozen=True, eq=False)
class Draft:
    """One step in an item's history."""

    text: str
    row: CorpusItem
    suspects: tuple[Edit, ...] = ()
    dismissed: tuple[Edit, ...] = ()
    left_at: View | None = None  # Where the user was when the next draft was made.
    step: object = None  # Drafts that share this were made together, and are undone together.


class Corrections:
    """The drafts of every item. The last of an item's drafts is the one that stands."""

    def __init__(self, sources: Sequence[Source], file: TranscriptsFile | TextFile | None) -> None:
        self._sources, self._file = sources, file
        self.text_file = file if isinstance(file, TextFile) else TextFile(Path(), "")
        self._written: bytes | None = None
        self.is_corpus = len(sources) > 1 or isinstance(file, TranscriptsFile)
        rows: Sequence[CorpusItem] = [CorpusItem(0, sources[0].name, "")]
        if self.is_corpus:
            rows = review_sources(sources, len(sources)).items
        self.order = [row.index for row in rows]  # Worst first. Edits do not change it.
        by_index = sorted(rows, key=lambda row: row.index)
        self.drafts = [[Draft(row.text, row, _suspects(row))] for row in by_index]

    @property
    def corpus(self) -> Corpus:
        """The review of the texts as they stand."""
        if not self.is_corpus:  # A lone item has no table to keep up, and may be long.
            return Corpus((review_item(0, self._sources[0], self.edited_text(0)),))
        return Corpus(tuple(self.drafts[index][-1].row for index in self.order))

    @property
    def confusions(self) -> tuple[Confusion, ...]:
        """The suspects that are left, in groups."""
        return confusions_of((n, edit) for n in self.order for edit in self.drafts[n][-1].suspects)

    def transcripts(self, step: int = -1) -> dict[str, str]:
        """Return every item's text by its name. A name that comes again is numbered."""
        texts, seen = {}, Counter[str]()
        for source, drafts in zip(self._sources, self.drafts, strict=True):
            seen[name := source.name] += 1
            texts[name if seen[name] == 1 else f"{name} ({seen[name]})"] = drafts[step].text
        return texts

    def edited_text(self, index: int) -> str | None:
        """Return an item's text if it differs from the one that was given."""
        first, last = self.drafts[index][0], self.drafts[index][-1]
        return None if last.text == first.text else last.text

    def update(self, index: int, **changes: Any) -> None:
        """Change an item's last draft, without adding a step to its history."""
        self.drafts[index][-1] = replace(self.drafts[index][-1], **changes)

    def add(self, index: int, text: str, dismiss: Sequence[Edit], step: object = None) -> None:
        """Add a draft with a text, and with some more edits dismissed."""
        last = self.drafts[index][-1]
        row, edits, dismissed = last.row, last.suspects, (*last.dismissed, *dismiss)
        if text != last.text and self.is_corpus:
            row = review_item(index, self._sources[index], text)
            edits = _suspects(row)
        self.drafts[index].append(
            Draft(text, row, suspects_among(edits, dismissed), dismissed, None, step)
        )

    def decide(self, accepted: bool, group: Confusion, item: int) -> None:
        """Accept or dismiss what is left of a group. It can be undone from `item` too."""
        by_item: dict[int, list[Edit]] = {item: []}
        for index, edit in group.edits:
            by_item.setdefault(index, []).append(edit)
        step = object()
        for index, members in by_item.items():
            text, suspects = self.drafts[index][-1].text, self.drafts[index][-1].suspects
            edits = [edit for edit in suspects if any(is_same_edit(edit, m) for m in members)]
            for start, end, new in sorted((e.change for e in edits if accepted), reverse=True):
                text = text[:start] + new + text[end:]
            self.add(index, text, () if accepted else edits, step)

    def undo(self, index: int) -> None:
        """Remove an item's last draft, and those that were made together with it."""
        step = self.drafts[index][-1].step
        for number, drafts in enumerate(self.drafts):
            if len(drafts) > 1 and (number == index or (step and drafts[-1].step is step)):
                drafts.pop()

    def save(self, path: Path) -> None:
        """Write all the transcripts."""
        if isinstance(self._file, TextFile):
            original, data = self._file, self._file.encoded(self.drafts[0][-1].text)
        else:
            file = self._file or new_transcripts_file(self.transcripts(0), path)
            slots = file.slots([source.name for source in self._sources])
            texts = ((slot, self.edited_text(index)) for index, slot in enumerate(slots))
            original, data = file.file, file.with_texts((s, t) for s, t in texts if t is not None)
        is_input = self._file and path.is_file() and path.resolve() == original.path.resolve()
        if is_input and path.read_bytes() not in (original.encoded(original.text), self._written):
            raise ValueError(f"{path} has changed since it was read; save to another file")
        write_whole(path, data)
        self._written = data if is_input else self._written

    def file_for_browser(self) -> dict[str, Any]:
        """Return what the browser needs to write the transcripts itself, even without Python."""
        if isinstance(self._file, TextFile) or not self.is_corpus:
            return {"encoding": self.text_file.encoding, "mark": self.text_file.mark}
        file = self._file or new_transcripts_file(self.transcripts(0), Path("transcripts.jsonl"))
        slots = file.slots([source.name for source in self._sources])
        return vars(file.file) | {"path": file.file.path.name, "slots": slots}

    def table(self) -> dict[str, Any] | None:
        """Return the items and the groups of suspects, for the browser."""
        if not self.is_corpus:
            return None
        groups = [group for group in self.confusions[:_MAX_GROUPS] if group.count > 1]
        return {
            "caption": self.corpus.headline,
            "rows": [self._row(index) for index in self.order],
            "groups": [{"name": str(group), "members": self._members(group)} for group in groups],
        }

    def _row(self, index: int) -> dict[str, Any]:
        draft, text = self.drafts[index][-1], self.edited_text(index)
        return {
            "index": index,
            "cells": draft.row.cells,
            "suspects": len(draft.suspects),
            "text": text,
            "touched": (text is not None or bool(draft.dismissed)) and not draft.row.problem,
        }

    def _members(self, group: Confusion) -> list[tuple[int, int]]:
        return [(index, self.drafts[index][-1].suspects.index(edit)) for index, edit in group.edits]


def _suspects(row: CorpusItem) -> tuple[Edit, ...]:
    """Return a row's edits, unless the model is too unsure of the item to judge it."""
    return () if row.unsure else suspects_among(row.edits, ())
