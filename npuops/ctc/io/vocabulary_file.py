"""Read vocabularies from files, as toolkits, Windows and spreadsheets save them."""

import re
from pathlib import Path
from typing import Any

from ..._util.files import read_json, read_text
from ..._util.tables import find_separator, split_rows, unquoted

MAX_EXTRA_LINES = 4  # Titles above the tokens, or tokens below that the model has no class for.
_WITH_SCORE = re.compile(r"(?P<token>.+)\t(0|-[\d.e+-]+)")  # SentencePiece's .vocab
_COMMENT = re.compile(r"# .*[^\W\d].*")  # As in DeepSpeech's alphabet.txt.


def read_vocabulary_file(path: Path) -> Any:
    """Read JSON, a token a line with or without ids, or one line of characters."""
    if path.suffix.lower() == ".json":
        return read_json(path)
    if path.suffix.lower() == ".model":
        raise ValueError(f"{path} is SentencePiece's binary model; pass the .vocab beside it")
    # One space is a token. A longer run of them is a stray line.
    lines = re.sub(r"(?m)^[ \t]{2,}(\n|$)", "", read_text(path)).rstrip("\n").split("\n")
    if len(filled := [line for line in lines if line.strip()]) == 1:
        characters = unquoted(filled[0].rstrip(" "))
        return f"{characters} " if " " not in characters and filled[0].endswith(" ") else characters
    lines = [line for line in lines if not _COMMENT.fullmatch(line) or _WITH_SCORE.fullmatch(line)]
    if by_id := _tokens_by_id([line for line in lines if line.strip(" \t,;")], path):
        return by_id
    if all(scored := [_WITH_SCORE.fullmatch(line) for line in lines]):
        return [match["token"] for match in scored if match]
    return ["#" if line == r"\#" else unquoted(line.strip() or line[:1]) for line in lines]


def _tokens_by_id(lines: list[str], path: Path) -> dict[int, str] | None:
    """Read a table of tokens and ids, in either order, or with more columns under a header."""
    separator = find_separator(lines, "\t;,: ")
    if not lines or separator not in lines[-1]:
        return None
    # Line by line, as a bare quote is a token too.
    rows = [next(split_rows([line], separator)).cells for line in lines]
    for number, cells in enumerate(rows[: MAX_EXTRA_LINES + 1]):
        names = [cell.strip().lower() for cell in cells]
        if len(names) > 2 and {"token", "id"} <= set(names):
            columns = names.index("token"), names.index("id")
            rows = [[row[n] for n in columns if n < len(row)] for row in rows[number + 1 :]]
            break
    for side in (-1, 0):
        # A spreadsheet pads its rows with empty cells, and a token may be the separator itself.
        ends = [max((n for n, cell in enumerate(row) if cell), default=0) for row in rows]
        entries = [
            (row[end], row[:end]) if side else (row[0], row[1 : end + 1] or row[1:])
            for row, end in zip(rows, ends, strict=True)
        ]
        titles = max(
            (n + 1 for n, (i, _) in enumerate(entries) if not i.strip().isdecimal()), default=0
        )
        if titles <= MAX_EXTRA_LINES and len(rows) - titles >= max(2, titles):
            tokens = {
                int(i): separator.join(rest).strip(" ") or " " for i, rest in entries[titles:]
            }
            if len(tokens) < len(rows) - titles or max(tokens) > len(tokens):
                raise ValueError(
                    f"the numbers in {path} are not ids, as they repeat or skip; "
                    "list the tokens alone, in the order of the classes"
                )
            return tokens
    return None
