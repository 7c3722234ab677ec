"""Read vocabularies from files, as toolkits, Windows and spreadsheets save them."""

import re
from pathlib import Path
from typing import Any

from ..._util.files import read_json, read_text
from ..._util.tables import split_rows, unquoted

MAX_EXTRA_LINES = 4  # Titles, final tokens without a class, or a table's extra columns.
_ID = re.compile(r"(\d+)(\.0)?\s*")  # pandas may write ids as floats.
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
    body = lines[MAX_EXTRA_LINES:-2] + lines[-2:]
    separator = next((mark for mark in "\t;,: " if all(mark in line for line in body)), None)
    if separator is None or not lines:
        return None
    # Line by line, as a bare quote is a token too. A spreadsheet pads all rows with empty cells.
    rows = [next(split_rows([line], separator)).cells for line in lines]
    while all(len(cells) > 2 and not cells[-1] for cells in rows[-2:]):
        rows = [cells if cells[-1] else cells[:-1] or cells for cells in rows]
    for number, cells in enumerate(rows[: MAX_EXTRA_LINES + 1]):
        names = [cell.strip().lower() for cell in cells]
        if len(names) > 2 and {"token", "id"} <= set(names):
            columns = names.index("token"), names.index("id")
            rows = [[row[n] for n in columns if n < len(row)] or [""] for row in rows[number + 1 :]]
            break
    for place, token_cells in (-1, slice(-1)), (0, slice(1, None)):
        ids = [_ID.fullmatch(cells[place]) for cells in rows]
        titles = max((n + 1 for n, match in enumerate(ids) if not match), default=0)
        if titles <= MAX_EXTRA_LINES and len(rows) - titles >= max(2, titles):
            # A token that is the separator itself has been cut into two empty cells.
            texts = (
                separator.join(cells[token_cells]).strip(" ") or " " for cells in rows[titles:]
            )
            tokens = {int(i[1]): text for i, text in zip(ids[titles:], texts, strict=True) if i}
            if len(tokens) < len(rows) - titles or max(tokens) > len(tokens):
                raise ValueError(
                    f"the numbers in {path} are not ids, as they repeat or skip; "
                    "list the tokens alone, in the order of the classes"
                )
            return tokens
    return None
