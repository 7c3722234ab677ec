"""Format results: as plain text in a terminal, and as HTML in Jupyter."""

import html
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_WIDTH = 100


@dataclass(frozen=True)
class Table:
    """Rows of cells under a header. Only the first `most` rows are shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    most: int = 20


@dataclass(frozen=True)
class Code:
    """A line to copy, which is never wrapped."""

    text: str


Block = str | Table | Code


class Report:
    """A result that describes itself as paragraphs and tables, the first being its headline."""

    def blocks(self) -> list[Block]:
        """What to show, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(_as_text, self.blocks()))

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def as_html(blocks: Sequence[Block]) -> str:
    """Escaped HTML. The classes keep MathJax off a user's dollar signs."""
    body = "".join(_block_as_html(block, first=not i) for i, block in enumerate(blocks))
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        f'style="max-width:70em;line-height:1.4">{body}</div>'
    )


def plural(count: int, noun: str) -> str:
    """A count and its noun: "1 frame", "3 frames"."""
    return f"{count:,} {noun}" + "s" * (count != 1)


def shortened(text: str, most: int) -> str:
    """Cut a text to at most `most` characters, ending in dots."""
    return text if len(text) <= most else text[: most - 3].rstrip() + "..."


def nats(value: float) -> str:
    """Format a loss, with no more digits than are the same on every CPU."""
    return f"{value:.4f}" if abs(value) < 100 else f"{value:.1f}"


def _shown(table: Table) -> tuple[list[list[str]], str]:
    hidden = len(table.rows) - table.most
    cells = [[str(cell) for cell in row] for row in table.rows[: table.most]]
    return cells, f"... and {hidden:,} more" if hidden > 0 else ""


def _printable(text: str) -> str:
    """Control characters as escapes, so that a user's text cannot drive the terminal."""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)


def _as_text(block: Block) -> str:
    if isinstance(block, Code):
        return f"  {_printable(block.text)}"
    if isinstance(block, str):
        return textwrap.fill(
            _printable(block), _WIDTH, subsequent_indent="  ", break_on_hyphens=False
        )
    cells, more = _shown(block)
    rows = [[_printable(cell) for cell in row] for row in (block.header, *cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    lines = []
    for *start, last in rows:
        lead = "  " + "".join(cell.ljust(n + 2) for cell, n in zip(start, widths, strict=True))
        wrapped = textwrap.wrap(last, max(40, _WIDTH - len(lead)), break_on_hyphens=False)
        lines.append((lead + ("\n" + " " * len(lead)).join(wrapped)).rstrip())
    return "\n".join([*lines, f"  {more}"] if more else lines)


def escaped(text: str) -> str:
    """Escape text for HTML, so that neither markup nor maths in it is rendered."""
    # JupyterLab looks for maths in each run of text, so a dollar sign gets a run of its own.
    return html.escape(text).replace("$", "<span>$</span>")


def _block_as_html(block: Block, first: bool) -> str:
    if isinstance(block, Code):
        return f'<pre style="margin:.3em 0;white-space:pre-wrap">{escaped(block.text)}</pre>'
    if isinstance(block, str):
        text = f"<b>{escaped(block)}</b>" if first else escaped(block)
        return f'<p style="margin:.3em 0">{text}</p>'

    def row(tag: str, cells: Sequence[str]) -> str:
        style = "text-align:left;vertical-align:top;padding:.2em .7em"
        return (
            "<tr>"
            + "".join(f'<{tag} style="{style}">{escaped(c)}</{tag}>' for c in cells)
            + "</tr>"
        )

    cells, more = _shown(block)
    rows = "".join(row("td", line) for line in cells)
    content = f"<thead>{row('th', block.header)}</thead><tbody>{rows}</tbody>"
    table = f'<table style="margin:.3em 0;table-layout:auto">{content}</table>'
    return table + (_block_as_html(more, first=False) if more else "")
