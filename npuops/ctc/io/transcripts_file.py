"""A corpus's transcripts file (its manifest): Kaldi's text, JSON Lines, JSON or a table.

Reading notes where each text stands, so that the file can be written back with only the texts
changed.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from ..._util.files import TextFile, read_text_file
from ..._util.tables import SEPARATORS, Row, around_cells, find_separator, split_rows

# Keys and headings, the likeliest first, as Kaldi, WeNet, NeMo, FunASR, Common Voice, DeepSpeech
# and Hugging Face name them.
_PATH_KEYS = (
    *("audio_filepath", "audio_path", "image_path", "file_name", "filename", "file", "path"),
    *("audio", "wav", "wav_filename", "source", "image"),
)
_ID_KEYS = ("id", "utt_id", "utterance_id", "utt", "utterance", "key", "name", *_PATH_KEYS)
_TEXT_KEYS = ("text", "transcript", "transcription", "sentence", "txt", "wrd", "target", "label")
_LINE = re.compile(r"[^\r\n]*\S[^\r\n]*")
_JSON_TOKEN = re.compile(r"[^\s,:]")
_decode_json = json.JSONDecoder().raw_decode


class Slot(NamedTuple):
    """Where a text goes in a file, and how it is written there. browser/files.js does the same."""

    start: int  # The characters that it replaces.
    stop: int
    quoting: str  # "json", "line", '"' to quote always, or a separator to quote only where needed.
    around: tuple[str, ...] = ("", "")  # The text goes between each two of these.

    def filled(self, text: str) -> str:
        """Return what takes the place of the old characters."""
        if self.quoting == "json":
            text = json.dumps(text, ensure_ascii=False)
        elif self.quoting == "line":
            text = re.sub(r"[\r\n]+", " ", text.strip())
        else:  # Beside tabs and bars, corpora leave a sentence's own quotes bare.
            special = self.quoting + ("\r\n" if self.quoting in "\t|" else '\r\n"')
            if self.quoting == '"' or any(char in text for char in special):
                text = '"' + text.replace('"', '""') + '"'
        return text.join(self.around)


class Entry(NamedTuple):
    """One item of the file."""

    name: str
    text: str | ValueError | None  # An error if the entry is broken, and None if it has no text.
    slot: Slot | None = None
    fields: Mapping[str, Any] = {}  # All that it holds, by key or heading.

    @property
    def path(self) -> str:
        """The recording or image that the entry names. That may be its id."""
        return _field(self.fields, _PATH_KEYS) or self.name


_Parsed = tuple[list[Entry], Callable[[str], Slot]]


class _Member(NamedTuple):
    """A JSON value, with its key if it has one, and its characters in the file."""

    key: str | None
    value: Any
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class TranscriptsFile:
    """A file's entries in their order, and its text."""

    file: TextFile
    entries: list[Entry]
    new_slot: Callable[[str], Slot]  # From an id that the file lacks to a new entry at its end.

    def slots(self, names: Sequence[str]) -> list[Slot]:
        """Return the slots of a corpus's items, of which this file's entries are the first."""
        own = zip_longest(names, (entry.slot for entry in self.entries))
        return [slot or self.new_slot(name) for name, slot in own]

    def with_texts(self, texts: Iterable[tuple[Slot, str]]) -> bytes:
        """Return the file's bytes with some texts changed."""
        pieces: list[str] = []
        done = 0
        for slot, text in sorted(texts, key=lambda pair: pair[0].start):
            pieces += self.file.text[done : slot.start], slot.filled(text)
            done = slot.stop
        return self.file.encoded("".join(pieces) + self.file.text[done:])


def read_transcripts_file(path: Path) -> TranscriptsFile:
    """Read a file of ids and texts. A broken line is an entry too."""
    found = _parsed(read_text_file(path))
    if not any(isinstance(entry.text, str) for entry in found.entries):
        cause = next((f" ({entry.text})" for entry in found.entries if entry.text), "")
        raise ValueError(f"{path} holds no transcripts{cause}; give an id and a text on each line")
    return found


def new_transcripts_file(texts: Mapping[str, str], path: Path) -> TranscriptsFile:
    """Make a file of ids and texts: .jsonl, .json, .csv or .tsv, or else Kaldi's text."""
    suffix, out = path.suffix.lower(), io.StringIO()
    if suffix == ".json":
        json.dump(texts, out, ensure_ascii=False, indent=0)
    elif suffix == ".jsonl":
        for name, text in texts.items():
            print(json.dumps({"id": name, "text": text}, ensure_ascii=False), file=out)
    elif suffix in (".csv", ".tsv"):
        dialect = "excel" if suffix == ".csv" else "excel-tab"
        csv.writer(out, dialect).writerows([("id", "text"), *texts.items()])
    else:
        gap = "\t" if any(" " in name for name in texts) else " "
        out.writelines(
            f"{name}{gap}{' '.join(text.splitlines())}\n" for name, text in texts.items()
        )
    return _parsed(TextFile(path, out.getvalue()))


def _parsed(file: TextFile) -> TranscriptsFile:
    text, suffix = file.text, file.path.suffix.lower()
    line_end = "\r\n" if "\r\n" in text else "\n"
    if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(('{"', "[{")):
        return TranscriptsFile(file, *_from_json(text, line_end))
    if suffix in (".csv", ".tsv"):
        return TranscriptsFile(file, *_from_table(text, line_end))
    return TranscriptsFile(file, *_from_lines(text, line_end))


def _key(among: Iterable[str], wanted: Iterable[str]) -> str | None:
    """Return the first of the wanted keys that is present, as the file spells it."""
    plain = {key.strip().lower().replace(" ", "_"): key for key in among}
    return next((plain[key] for key in wanted if key in plain), None)


def _field(fields: Mapping[str, Any], wanted: Iterable[str]) -> str | None:
    value = None if (key := _key(fields, wanted)) is None else fields[key]
    value = value.get("path") if isinstance(value, dict) else value  # Hugging Face's audio.
    return None if value is None else str(value).strip()


def _from_lines(text: str, line_end: str) -> _Parsed:
    """Read an id and a text from each line. Before a tab, an id may hold spaces."""
    lines = list(_LINE.finditer(text))
    gap = "\t" if 2 * sum("\t" in line[0] for line in lines) > len(lines) else " "
    entries = []
    for line in lines:
        tabbed = gap == "\t" and "\t" in line[0].lstrip()
        name = line[0].lstrip().split("\t" if tabbed else None)[0].strip()
        rest = line[0].partition(name)[2]
        start = line.end() - len(rest.lstrip())
        slot = Slot(start, start + len(rest.strip()), "line", ("" if rest else gap, ""))
        entries.append(Entry(name, rest.strip(), slot))
    end = lines[-1].end() if lines else 0
    return entries, lambda name: Slot(end, end, "line", (line_end + name + gap, ""))


def _from_json(text: str, line_end: str) -> _Parsed:
    """Read a record on each line, a list of records, or a mapping by id."""
    whole = _json_or_none(text)
    is_mapping = isinstance(whole, dict) and not (_key(whole, _TEXT_KEYS) and _key(whole, _ID_KEYS))
    if is_mapping or isinstance(whole, list):
        members = enumerate(_members(text, 0), 1)
        entries = [_from_record(text, member, f"entry {number}") for number, member in members]
        end, joint = len(text.rstrip()[:-1].rstrip()), f",{line_end}"
    else:
        entries, end, joint, start = [], len(text.rstrip()), line_end, 0
        for number, line in enumerate([text] if whole else io.StringIO(text, newline=""), 1):
            if line.strip():
                member = _Member(None, _json_or_none(line), start, start + len(line))
                entries.append(_from_record(text, member, f"line {number}"))
            start += len(line)
    fields = next((entry.fields for entry in entries if isinstance(entry.text, str)), {})
    id_key, text_key = (json.dumps(_key(fields, keys)) for keys in (_ID_KEYS, _TEXT_KEYS))

    def new_slot(name: str) -> Slot:
        name = json.dumps(name, ensure_ascii=False)
        if not is_mapping:
            return Slot(end, end, "json", (f"{joint}{{{id_key}: {name}, {text_key}: ", "}"))
        record, close = (f"{{{text_key}: ", "}") if fields else ("", "")
        return Slot(end, end, "json", (f"{joint}{name}: {record}", close))

    return entries, new_slot


def _json_or_none(text: str) -> Any:
    try:
        return json.loads(text)
    except (json.JSONDecodeError, RecursionError):
        return None


def _members(text: str, start: int) -> Iterator[_Member]:
    """Yield the members of a valid JSON object or array. A repeated key comes each time."""

    def next_token(place: int) -> int:
        return next(_JSON_TOKEN.finditer(text, place)).start()

    opening = next_token(start)
    place = next_token(opening + 1)
    while text[place] not in "]}":
        key, place = _decode_json(text, place) if text[opening] == "{" else (None, place)
        value, stop = _decode_json(text, place := next_token(place))
        yield _Member(key, value, place, stop)
        place = next_token(stop)


def _from_record(text: str, member: _Member, place: str) -> Entry:
    name, fields = member.key, {}
    if isinstance(member.value, dict):
        fields, key = member.value, _key(member.value, _TEXT_KEYS)
        name = name or _field(fields, _ID_KEYS)
        if name and key is None:
            start = text.index("{", member.start) + 1
            around = '"text": ', ", " if fields else ""
            return Entry(name, None, Slot(start, start, "json", around), fields)
        member = {one.key: one for one in _members(text, member.start)}.get(key, member)
    if not name:
        return Entry(place, ValueError(f'{place} is not valid JSON with an "id" and a "text"'))
    is_text = isinstance(member.value, str | None)
    value = member.value if is_text else ValueError("its text is not a string")
    return Entry(name, value, Slot(member.start, member.stop, "json"), fields)


def _from_table(text: str, line_end: str) -> _Parsed:
    """Read a table with a header, or else with the id first and the text second."""
    lines = list(io.StringIO(text, newline=""))
    # A text may hold any separator and an id none, so only one that comes first in a line counts.
    leading = {found[0] for line in lines if (found := re.search(f"[{SEPARATORS}]", line))}
    separator = find_separator(lines, "".join(s for s in SEPARATORS if s in leading) or ",")
    rows = [row for row in split_rows(lines, separator) if "".join(row.cells).strip()]
    header, rows = _split_header(rows)
    id_column = header.index(_key(header, _ID_KEYS) or header[0]) if header else 0
    column = header.index(_key(header, _TEXT_KEYS) or "") if header else 1
    width = len(header) or _width(rows, separator)
    line_starts, end = list(accumulate(map(len, lines), initial=0)), len(text.rstrip("\r\n"))

    def entry(row: Row) -> Entry:
        cells = row.cells + [""] * (width - len(row.cells))
        transcript, slot = _text_cell(row, column, width, separator)
        offset = line_starts[row.line - 1]
        slot = slot._replace(start=offset + slot.start, stop=offset + slot.stop)
        fields = dict(zip(header, cells, strict=False))
        return Entry(cells[id_column].strip(), transcript.strip(), slot, fields)

    def new_slot(name: str) -> Slot:
        cells = [Slot(0, 0, separator).filled(name) if n == id_column else "" for n in range(width)]
        before, after = [*cells[:column], ""], ["", *cells[column + 1 :]]
        return Slot(end, end, separator, (line_end + separator.join(before), separator.join(after)))

    return list(map(entry, rows)), new_slot


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """Return the header, if any, and the rows of data. A header is wider than any row above."""
    widest = 1
    for number, row in enumerate(rows):
        text, width = (
            _key(row.cells, _TEXT_KEYS),
            max(n + 1 for n, cell in enumerate(row.cells) if cell.strip()),
        )
        # In `u3,label`, the digit shows that the first cell is an id and no heading.
        may_head_ids = widest == 1 and text != row.cells[0] and not re.search(r"\d", row.cells[0])
        if text and width > widest and (_key(row.cells, _ID_KEYS) or may_head_ids):
            return row.cells, rows[number + 1 :]
        widest = max(widest, width)
    return [], rows


def _width(rows: list[Row], separator: str) -> int:
    """Count the columns of a table with no header, whose texts may have unquoted commas."""
    quoted = [len(row.cells) for row in rows if _is_quoted(row, 1, separator)]
    # In a sentence, a space follows a comma.
    plain = [len(row.cells) - row.source.count(f"{separator} ") for row in rows if row.cells[1:]]
    return max(2, min(quoted or plain, default=2))


def _is_quoted(row: Row, column: int, separator: str) -> bool:
    source = around_cells(row, column, column + 1, separator)[1].lstrip(" ")
    return column < len(row.cells) and source != row.cells[column]


def _text_cell(row: Row, column: int, width: int, separator: str) -> tuple[str, Slot]:
    """Return a row's text, and its slot within the row."""
    if (lacking := column + 1 - len(row.cells)) > 0:
        end = len(row.source.rstrip("\r\n"))
        return "", Slot(end, end, separator, (separator * lacking, ""))
    text, stop, around = row.cells[column], column + 1, ["", ""]
    quoting = '"' if _is_quoted(row, column, separator) else separator
    surplus = max(n + 1 for n, cell in enumerate(row.cells) if cell.strip()) - width
    if quoting in ",;" and surplus > 0:  # The text's own commas were not quoted.
        stop += surplus
        text = around_cells(row, column, stop, separator)[1]
    elif separator == "|" and text and row.cells[column:] == [text, text]:
        stop, around = stop + 1, ["", separator, ""]  # LJ Speech has each text twice.
    before, source, _ = around_cells(row, column, stop, separator)
    end = len(before) + len(source)
    return text, Slot(end - len(source.lstrip(" ")), end, quoting, tuple(around))
