"""A corpus's transcripts by id: Kaldi's text, JSON Lines, JSON, or a table."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..._util.files import read_text
from ..._util.tables import unquoted

# The likeliest first, as Kaldi, WeNet, NeMo, Common Voice and Hugging Face name them.
_ID_NAMES = (
    *("id", "utt_id", "utterance_id", "utt", "utterance", "key", "name", "file_name", "filename"),
    *("file", "path", "audio_filepath", "audio_path", "audio", "wav", "wav_filename"),
)
_TEXT_NAMES = ("text", "transcript", "transcription", "sentence", "txt", "wrd", "label")
_MOST_TITLE_ROWS = 10

Entry = tuple[str, str | ValueError]  # An id with its text, or a line with what is wrong with it.


def read_transcripts_file(path: Path) -> list[Entry]:
    """Each id with its transcript, in the file's order. A broken line is an entry too."""
    text = read_text(path)
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(('{"', "[{")):
        entries = _from_json(text)
    elif suffix in (".csv", ".tsv"):
        entries = _from_table(text, path)
    else:
        lines = (line.split(maxsplit=1) for line in text.split("\n") if line.strip())
        entries = [(name, "".join(rest).strip()) for name, *rest in lines]
    if not any(isinstance(transcript, str) for _, transcript in entries):
        cause = f" ({entries[0][1]})" if entries else ""
        raise ValueError(f"{path} holds no transcripts{cause}; give an id and a text on each line")
    return entries


def _find(names: Iterable[str], among: Iterable[str]) -> int | None:
    plain = [name.strip().lower().replace(" ", "_") for name in among]
    return next((plain.index(name) for name in names if name in plain), None)


def _from_json(text: str) -> list[Entry]:
    try:
        whole = json.loads(text)
    except json.JSONDecodeError:
        lines = enumerate(text.split("\n"), 1)
        return [_from_json_line(line, number) for number, line in lines if line.strip()]
    if isinstance(whole, list):
        return [_from_record(record, f"entry {number}") for number, record in enumerate(whole, 1)]
    if not isinstance(whole, dict) or _find(_TEXT_NAMES, whole) is not None:
        return [_from_record(whole, "line 1")]
    return [
        _from_record({"id": name} | (value if isinstance(value, dict) else {"text": value}), name)
        for name, value in whole.items()
    ]


def _from_json_line(line: str, number: int) -> Entry:
    try:
        return _from_record(json.loads(line), f"line {number}")
    except json.JSONDecodeError as error:
        return f"line {number}", ValueError(f"it is not valid JSON ({error.msg})")


def _from_record(record: Any, place: str) -> Entry:
    fields = record if isinstance(record, Mapping) else {}
    name, text = _find(_ID_NAMES, fields), _find(_TEXT_NAMES, fields)
    values = list(fields.values())
    if name is None or text is None or not isinstance(values[text], str):
        problem = ValueError('its entry needs an "id", and a "text" that is a string')
        return place if name is None else str(values[name]), problem
    return str(values[name]), values[text]


def _from_table(text: str, path: Path) -> list[Entry]:
    lines = [line for line in text.split("\n") if line.strip()]

    def leads(mark: str) -> int:
        """In how many lines this comes before any other separator, as it does after an id."""
        return sum(
            mark in line and not set(line.partition(mark)[0]) & set(",;\t|") for line in lines
        )

    separator = max(",;\t|", key=leads)
    if separator in "\t|":  # Corpora leave the quotes of a sentence unescaped in these.
        rows = [[unquoted(cell) for cell in line.split(separator)] for line in lines]
    else:
        try:
            rows = list(csv.reader(io.StringIO(text), delimiter=separator, strict=True))
        except csv.Error as error:
            raise ValueError(
                f"{path} is not a table ({error}); put each text in quotes, and double its own"
            ) from None
    rows = [row for row in rows if any(map(str.strip, row))]
    name, column, width = 0, 1, 2
    for n, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        found, ids = _find(_TEXT_NAMES, row), _find(_ID_NAMES, row)
        if found is not None and (ids is not None or found):
            name, column, width, rows = ids or 0, found, len(row), rows[n + 1 :]
            break

    def transcript(row: list[str]) -> str:
        # A last column runs on through commas that were not quoted.
        rest = (
            row[column:] if column == width - 1 and separator in ",;" else row[column : column + 1]
        )
        while rest and not rest[-1].strip():
            rest.pop()
        return separator.join(rest).strip()

    return [(row[name].strip(), transcript(row)) for row in rows if len(row) > name]
