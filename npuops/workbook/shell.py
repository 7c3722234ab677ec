"""The shell that every explorer shares: controls, a picture or table, and a line of summary."""

import base64
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import ipywidgets as widgets
from matplotlib.figure import Figure

from .._util.report import Block, as_html
from .grid import Board, Grid
from .look import png_of, wipe
from .still import display_with_still

Draw = Callable[..., str | Sequence[Block | Grid]]

_STYLE = {"description_width": "initial"}
_PIXELS_PER_INCH = 110  # On the page. A picture has more, for sharp screens.
_STALE = "npuops-stale"  # The class of what no longer answers to the controls.
_ALERT = (
    '<div role="alert" style="border-left:4px solid #D55E00;padding-left:.7em;line-height:1.4">'
    "{}</div><style>." + _STALE + " {{ opacity: 0.25 }}</style>"
)


def _roomy(name: str) -> dict[str, str]:
    return {"width": f"{230 + 7 * len(name)}px"}  # The track keeps its length beside a long name.


def slider(name: str, value: float, low: float, high: float, step: float = 1) -> Any:
    """A slider of whole numbers, or of fractions if its step is one."""
    kind = widgets.IntSlider if isinstance(step, int) else widgets.FloatSlider
    return kind(
        value=value,
        min=low,
        max=high,
        step=step,
        description=name,
        style=_STYLE,
        layout=_roomy(name),
    )


def ladder(name: str, options: Any, value: Any) -> Any:
    """A slider over some options."""
    return widgets.SelectionSlider(
        options=options, value=value, description=name, style=_STYLE, layout=_roomy(name)
    )


def choice(name: str, options: Any, value: Any) -> Any:
    """A drop-down list."""
    return widgets.Dropdown(
        options=options, value=value, description=name, style=_STYLE, layout={"width": "auto"}
    )


def toggle(name: str, value: bool) -> Any:
    """A check box."""
    return widgets.Checkbox(value=value, description=name, indent=False, layout={"width": "auto"})


def entry(name: str, value: str, width: str = "15em") -> Any:
    """A line of text, which counts once Enter is pressed."""
    return widgets.Text(
        value=value,
        description=name,
        continuous_update=False,
        style=_STYLE,
        layout={"width": width},
    )


def row(*children: Any) -> Any:
    """Controls side by side, wrapping in a narrow window."""
    return widgets.Box(
        children, layout={"flex_flow": "row wrap", "grid_gap": "0 1em", "align_items": "center"}
    )


class Explorer:
    """A live picture or table, with its controls.

    In Jupyter it is a widget. Without a kernel it is a still, and in a terminal its summary.

    Parameters
    ----------
    figure : Figure or None
        What `draw` draws on, which is wiped before each call. Tables need none.
    draw : callable
        Gets each control's value by name, and returns a summary, or a list of the summary and
        further texts and tables. It refuses values by raising ValueError.
    controls : mapping of str to widget

    Attributes
    ----------
    summary : str
        What the explorer shows, in a line.
    problem : str or None
        Why the controls' values cannot be drawn. The last picture then stays, faded.

    Examples
    --------
    >>> from ipywidgets import IntSlider
    >>> from npuops.workbook import Explorer
    >>> Explorer(None, lambda n: f"{n} squared is {n * n}", {"n": IntSlider(3)}).set(n=4)
    4 squared is 16
    """

    def __init__(self, figure: Figure | None, draw: Draw, controls: Mapping[str, Any]) -> None:
        self.figure, self.controls = figure, dict(controls)
        self.summary = ""
        self.problem: str | None = None
        self._draw, self._lock, self._holding = draw, threading.RLock(), False
        self._width = round(figure.get_figwidth() * _PIXELS_PER_INCH) if figure else None
        size = {"width": f"{self._width}px", "max_width": "100%"} if figure else {"display": "none"}
        self._image = widgets.Image(format="png", layout=size)
        self._board = Board(lambda values: self.set(**values))
        self._text, self._alert = widgets.HTML(), widgets.HTML()
        self._text.style.font_size = self._alert.style.font_size = "13px"
        self._shown = widgets.VBox([self._image, self._board, self._text])
        self.widget = widgets.VBox([row(*self.controls.values()), self._alert, self._shown])
        self._redraw()
        for control in self.controls.values():
            control.observe(self._changed, "value")

    @property
    def png(self) -> bytes:
        """The picture as it stands. It is empty if the explorer has only tables."""
        return bytes(self._image.value)

    @property
    def html(self) -> str:
        """The tables and the text as they stand."""
        return str(self._board.value + self._text.value)

    def set(self, **values: Any) -> Self:
        """Move several controls by name, and redraw."""
        if unknown := values.keys() - self.controls.keys():
            raise ValueError(
                f"there is no control {', '.join(unknown)}; use {', '.join(self.controls)}"
            )
        self._move(values)
        # A slider's end may have moved with the other values, and no longer be in the way.
        sliders = {name for name in values if hasattr(self.controls[name], "max")}
        if cut_short := {n: values[n] for n in sliders if self.controls[n].value != values[n]}:
            self._move(cut_short)
        return self

    def _move(self, values: Mapping[str, Any]) -> None:
        with self._one_redraw():
            for name, value in values.items():
                self.controls[name].value = value

    @contextmanager
    def _one_redraw(self) -> Iterator[None]:
        with self._lock:
            outermost, self._holding = not self._holding, True
            try:
                yield
                if outermost:
                    self._try_redraw()
            finally:
                self._holding = not outermost

    def _changed(self, change: Any) -> None:
        with self._one_redraw():
            pass

    def _try_redraw(self) -> None:
        try:
            self._redraw()
        except Exception as error:  # A callback's traceback goes to a log that nobody reads.
            self._complain(str(error))
            if not isinstance(error, ValueError):
                raise

    def _complain(self, problem: str | None) -> None:
        self.problem = problem
        self._alert.value = _ALERT.format(as_html([problem])) if problem else ""
        if problem:
            self._shown.add_class(_STALE)
        else:
            self._shown.remove_class(_STALE)

    def _redraw(self) -> None:
        if self.figure:
            wipe(self.figure)
        self._complain(None)
        said = self._draw(**{name: control.value for name, control in self.controls.items()})
        shown = [said] if isinstance(said, str) else said
        blocks = [part for part in shown if not isinstance(part, Grid)]
        if self.figure:
            self._image.value = png_of(self.figure)
        self._board.value = "".join(part.html() for part in shown if isinstance(part, Grid))
        self.summary, self._text.value = str(blocks[0]), as_html(blocks)

    def __repr__(self) -> str:
        return self.problem or self.summary

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        bundle = {**self.widget._repr_mimebundle_(), "text/plain": repr(self)}
        if self.figure:
            return bundle | {"image/png": base64.b64encode(self.png).decode()}
        return bundle | {"text/html": self.html}

    def _ipython_display_(self) -> None:
        display_with_still(self._repr_mimebundle_(), self._width)
