"""What every explorer is made of: controls, a picture or table, and a line of summary."""

import base64
import threading
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, Self

import ipywidgets as widgets
from matplotlib.figure import Figure

from .._util.report import Block, as_html
from .grid import Grid, GridWidget
from .look import clear_artists, png_of
from .still import display_with_still

Draw = Callable[..., str | Sequence[Block | Grid]]

_PIXELS_PER_INCH = 110  # On the page. A picture has more, for sharp screens.
_STALE = "npuops-stale"  # The CSS class of a picture that could not be redrawn.
_ALERT = (
    '<div role="alert" style="border-left:4px solid #D55E00;padding-left:.7em;line-height:1.4">'
    "{}</div><style>." + _STALE + " {{ opacity: 0.25 }}</style>"
)


def _labelled(name: str, width: str = "auto") -> dict[str, Any]:
    """Return the options that give a control its label, uncut, and its width."""
    return {"description": name, "style": {"description_width": "auto"}, "layout": {"width": width}}


def slider(name: str, value: float, low: float, high: float, step: float = 1) -> Any:
    """Make a slider of integers, or of floats if `step` is a float."""
    kind = widgets.IntSlider if isinstance(step, int) else widgets.FloatSlider
    return kind(value, min=low, max=high, step=step, **_labelled(name, f"{32 + len(name)}ch"))


def option_slider(name: str, options: Any, value: Any) -> Any:
    """Make a slider that steps through a list of options."""
    label = _labelled(name, f"{32 + len(name)}ch")
    return widgets.SelectionSlider(options=options, value=value, **label)


def dropdown(name: str, options: Any, value: Any) -> Any:
    """Make a drop-down list."""
    return widgets.Dropdown(options=options, value=value, **_labelled(name))


def checkbox(name: str, value: bool) -> Any:
    """Make a check box."""
    return widgets.Checkbox(value, indent=False, **_labelled(name))


def text_box(name: str, value: str, width: str = "15em") -> Any:
    """Make a box for a line of text, whose value changes when Enter is pressed."""
    return widgets.Text(value, continuous_update=False, **_labelled(name, width))


def parse_numbers(text: str, what: str) -> list[Decimal]:
    """Read the numbers in a text box exactly. `what` describes them, for the error message."""
    try:
        return [Decimal(word) for word in text.replace(",", " ").split()]
    except InvalidOperation:
        raise ValueError(f"{text[:40]!r} is not {what}") from None


class Explorer:
    """A live picture or table, with its controls.

    In Jupyter it is a widget. Without a kernel it is a still, and in a terminal its summary.

    Parameters
    ----------
    figure : Figure or None
        What `draw` draws on, which is cleared before each call. Tables need none.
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
        self._draw, self._lock, self._updating = draw, threading.RLock(), False
        self._width = round(figure.get_figwidth() * _PIXELS_PER_INCH) if figure else None
        size = {"width": f"{self._width}px", "max_width": "100%"} if figure else {"display": "none"}
        self._image = widgets.Image(format="png", layout=size)
        self._grids = GridWidget(lambda values: self.set(**values))
        self._text, self._alert = widgets.HTML(), widgets.HTML()
        self._text.style.font_size = self._alert.style.font_size = "13px"
        self._shown = widgets.VBox([self._image, self._grids, self._text])
        wrapping = {"flex_flow": "row wrap", "grid_gap": "0 1em", "align_items": "center"}
        toolbar = widgets.Box([*self.controls.values()], layout=wrapping)
        self.widget = widgets.VBox([toolbar, self._alert, self._shown])
        self._redraw()
        for control in self.controls.values():
            control.observe(lambda _change: self._update({}), "value")

    @property
    def png(self) -> bytes:
        """The current picture. It is empty if the explorer has only tables."""
        return bytes(self._image.value)

    @property
    def html(self) -> str:
        """The current tables and text."""
        return str(self._grids.value + self._text.value)

    def set(self, **values: Any) -> Self:
        """Move several controls by name, and redraw."""
        if unknown := values.keys() - self.controls.keys():
            raise ValueError(
                f"there is no control {', '.join(unknown)}; use {', '.join(self.controls)}"
            )
        self._update(values)
        # Redrawing may have raised the maximum of a slider, so set any clipped value again.
        sliders = {name for name in values if hasattr(self.controls[name], "max")}
        if clipped := {n: values[n] for n in sliders if self.controls[n].value != values[n]}:
            self._update(clipped)
        return self

    def _update(self, values: Mapping[str, Any]) -> None:
        """Set some controls and redraw once, ignoring the callbacks that either step fires."""
        with self._lock:
            if self._updating:
                return
            self._updating = True
            try:
                for name, value in values.items():
                    self.controls[name].value = value
                self._redraw()
            except Exception as error:  # A callback's traceback goes to a log that nobody reads.
                self._show_problem(str(error))
                if not isinstance(error, ValueError):
                    raise
            finally:
                self._updating = False

    def _show_problem(self, problem: str | None) -> None:
        self.problem = problem
        self._alert.value = _ALERT.format(as_html([problem])) if problem else ""
        if problem:
            self._shown.add_class(_STALE)
        else:
            self._shown.remove_class(_STALE)

    def _redraw(self) -> None:
        if self.figure:
            clear_artists(self.figure)
        self._show_problem(None)
        result = self._draw(**{name: control.value for name, control in self.controls.items()})
        shown = [result] if isinstance(result, str) else result
        blocks = [part for part in shown if not isinstance(part, Grid)]
        if self.figure:
            self._image.value = png_of(self.figure)
        self._grids.value = "".join(part.html() for part in shown if isinstance(part, Grid))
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
