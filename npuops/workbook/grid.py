"""Tables of coloured cells as HTML, and the widget that reports a click on one."""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import anywidget
import traitlets

from .._util.report import escaped
from .look import INK, WHITE

# Styles are inline, since a notebook that is not yet trusted loses its style sheets.
_TABLE = "border-collapse:separate;border-spacing:2px;table-layout:auto;margin:0;font-size:12px"
_HEAD = "padding:2px;font-weight:normal;white-space:nowrap;text-align:"
_CELL = f"padding:3px;box-sizing:content-box;text-align:center;white-space:nowrap;color:{INK}"


@dataclass(frozen=True)
class Cell:
    """A table cell, with a small `note` above its text. A click sets the controls to `picks`."""

    text: str
    fill: str = WHITE
    outline: str | None = None
    note: str = ""
    picks: Mapping[str, Any] = field(default_factory=dict)

    def html(self, width: float) -> str:
        border = f"2px solid {self.outline or self.fill}"
        style = f"{_CELL};min-width:{width}em;background:{self.fill};border:{border}"
        picks = f' data-picks="{html.escape(json.dumps(self.picks))}"' if self.picks else ""
        note = f'<div style="font-size:11px;color:#444">{escaped(self.note)}</div>'
        return f'<td style="{style}"{picks}>{note if self.note else ""}{escaped(self.text)}</td>'


@dataclass(frozen=True)
class Sheet:
    """One two-dimensional table: the top left heading, the column headings, and named rows."""

    corner: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[Cell]]
    width: float = 2.2  # In em. Enough for most texts, so that cells stay put under the pointer.

    def html(self) -> str:
        names = [_heading(self.corner, "right"), *(_heading(c, "center") for c in self.columns)]
        lines = ["".join(names)] if self.corner or self.columns else []
        for name, cells in self.rows.items():
            lines.append(_heading(name, "right") + "".join(cell.html(self.width) for cell in cells))
        rows = "".join(f'<tr style="background:none">{line}</tr>' for line in lines)
        return (
            '<div style="display:inline-block;vertical-align:top;margin:0 1em .5em 0">'
            f'<table style="{_TABLE}">{rows}</table></div>'
        )


@dataclass(frozen=True)
class Grid:
    """Tables side by side under a title. They wrap, and scroll if one alone is too wide."""

    title: str
    sheets: Sequence[Sheet]

    def html(self) -> str:
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto;line-height:1.3">'
            f'<p style="margin:.4em 0;font-size:13px"><b>{escaped(self.title)}</b></p>'
            f"{''.join(sheet.html() for sheet in self.sheets)}</div>"
        )


def _heading(text: str, align: str) -> str:
    return f'<th style="{_HEAD}{align}">{escaped(text)}</th>'


class GridWidget(anywidget.AnyWidget):
    """Show the HTML of some grids, and call `on_click` with the `picks` of a clicked cell."""

    _esm = """
    function render({ model, el }) {
      const scrollers = () => [...el.children];
      const show = () => {
        const places = scrollers().map((grid) => grid.scrollLeft);
        el.innerHTML = model.get("value");
        scrollers().forEach((grid, i) => (grid.scrollLeft = places[i] ?? 0));
      };
      el.classList.add("npuops-board");
      el.addEventListener("click", ({ target }) => {
        const cell = target.closest("[data-picks]");
        if (cell) model.send(JSON.parse(cell.dataset.picks));
      });
      model.on("change:value", show);
      show();
    }
    export default { render };
    """
    _css = """
    .npuops-board { color: var(--jp-widgets-color) }
    .npuops-board [data-picks]:hover { cursor: pointer; filter: brightness(0.92) }
    """
    value = traitlets.Unicode().tag(sync=True)

    def __init__(self, on_click: Callable[[dict[str, Any]], object]) -> None:
        super().__init__()
        self.on_msg(lambda _widget, values, _buffers: on_click(values))
