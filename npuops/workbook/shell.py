"""The shell that every explorer shares: controls, a picture, and a line that states its claim."""

import base64
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import ipywidgets as widgets
from matplotlib.figure import Figure

from .._util.report import Block, as_html
from .look import DPI, WIDTH, png_of, wipe
from .still import display_with_still

Draw = Callable[..., str | Sequence[Block]]

_STYLE = {"description_width": "initial"}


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
    """A live picture. `draw` gets each control's value by name, and returns what the picture shows.

    In Jupyter it is a widget; on GitHub, its picture; in a terminal and to nbval, its summary.
    """

    def __init__(self, figure: Figure, draw: Draw, controls: Mapping[str, Any]) -> None:
        self.figure, self.controls = figure, dict(controls)
        self.summary = ""
        self.problem: str | None = None  # Why the controls' values cannot be drawn.
        self._draw, self._lock, self._holding = draw, threading.RLock(), False
        self._image = widgets.Image(
            format="png", layout={"width": f"{WIDTH * DPI}px", "max_width": "100%"}
        )
        self._text, self._alert = widgets.HTML(), widgets.HTML()
        self._text.style.font_size = self._alert.style.font_size = "13px"
        self.widget = widgets.VBox(self._parts())
        self._redraw()
        for control in self.controls.values():
            control.observe(self._changed, "value")

    def _parts(self) -> list[Any]:
        return [row(*self.controls.values()), self._alert, self._image, self._text]

    @property
    def png(self) -> bytes:
        """The picture as it stands."""
        return bytes(self._image.value)

    def set(self, **values: Any) -> Self:
        """Move several controls by name, and redraw once."""
        if unknown := values.keys() - self.controls.keys():
            raise ValueError(
                f"there is no control {', '.join(unknown)}; use {', '.join(self.controls)}"
            )
        with self._one_redraw():
            for name, value in values.items():
                self.controls[name].value = value
        return self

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
        box = (
            '<div role="alert" style="border-left:4px solid '
            '#D55E00;padding-left:.7em;line-height:1.4">{}</div>'
        )
        self._alert.value = box.format(as_html([problem])) if problem else ""

    def _redraw(self) -> None:
        wipe(self.figure)
        self._complain(None)
        said = self._draw(**{name: control.value for name, control in self.controls.items()})
        blocks = [said] if isinstance(said, str) else said
        self._image.value = png_of(self.figure)
        self.summary, self._text.value = str(blocks[0]), as_html(blocks)

    def __repr__(self) -> str:
        return self.summary

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        still = {"image/png": base64.b64encode(self.png).decode(), "text/plain": repr(self)}
        return {**self.widget._repr_mimebundle_(), **still}

    def _ipython_display_(self) -> None:
        display_with_still(self._repr_mimebundle_())
