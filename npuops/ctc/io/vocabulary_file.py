"""Vocabularies from files, as toolkits, Windows and spreadsheets save them."""

import csv
import re
from pathlib import Path
from typing import Any

from ..._util.files import read_json, read_text
from ..._util.tables import unquoted

# One separator has to fit every line, since any of them can be a token too.
_SEPARATORS = (", ", "; ", ": ", "\t", ",", ";", " ")
_ID = r' *"?(?P<id>\d+)"?'
_WITH_IDS = [
    re.compile(pattern)
    for separator in _SEPARATORS
    for pattern in (rf"(?P<token>.*?){separator}{_ID}[\s,;]*", rf"{_ID}{separator}(?P<token>.*)")
]
_WITH_SCORE = re.compile(r"(?P<token>.+)\t(0|-[\d.e+-]+)")  # SentencePiece's .vocab
_COMMENT = re.compile(r"# .*[^\W\d].*")  # As in DeepSpeech's alphabet.txt.
_MOST_TITLE_LINES = 4


def read_vocabulary_file(path: Path) -> Any:
    """JSON, a token a line with or without ids, or one line of characters."""
    if path.suffix.lower() == ".json":
        return read_json(path)
    if path.suffix.lower() == ".model":
        raise ValueError(f"{path} is SentencePiece's binary model; pass the .vocab beside it")
    # One space is a token. A longer run of them is a stray line.
    text = re.sub(r"(?m)^[ \t]{2,}(\n|$)", "", read_text(path)).rstrip("\n")
    lines = text.split("\n")
    if len(filled := [line for line in lines if line.strip()]) == 1:
        characters = unquoted(filled[0].rstrip(" "))
        return f"{characters} " if " " not in characters and filled[0].endswith(" ") else characters
    lines = [line for line in lines if not _COMMENT.fullmatch(line) or _WITH_SCORE.fullmatch(line)]
    header = lines[0].lower().replace('"', "")
    for separator in ",;\t":  # A table with more columns, such as each token's count.
        if len(names := header.split(separator)) > 2 and {"token", "id"} <= set(names):
            rows = csv.DictReader(lines[1:], names, delimiter=separator)
            return {row["id"]: row["token"] for row in rows if row["id"]}
    if (by_id := _tokens_by_id([line for line in lines if line.strip(" \t,;")], path)) is not None:
        return by_id
    if all(scored := [_WITH_SCORE.fullmatch(line) for line in lines]):
        return [match["token"] for match in scored if match]
    return ["#" if line == r"\#" else unquoted(line.strip() or line[:1]) for line in lines]


def _tokens_by_id(lines: list[str], path: Path) -> dict[int, str] | None:
    for pattern in _WITH_IDS:
        if not (lines and pattern.fullmatch(lines[-1])):
            continue
        matches = list(map(pattern.fullmatch, lines))
        titles = max((n + 1 for n, match in enumerate(matches) if not match), default=0)
        if titles > _MOST_TITLE_LINES or len(lines) - titles < max(2, titles):
            continue
        entries = [
            (int(m["id"]), unquoted(m["token"].strip(" ") or " ")) for m in matches[titles:] if m
        ]
        tokens = dict(entries)
        if len(tokens) < len(entries) or max(tokens) > len(entries):
            raise ValueError(
                f"the numbers in {path} are not ids, as they repeat or skip; "
                "list the tokens alone, in the order of the classes"
            )
        return tokens
    return None
