"""The debugger's picture: one time axis, from the waveform down to the lattice."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import timeline
from .examined import Examined
from .lattice_view import draw_lattice
from .lettering import write
from .look import new_figure, panel

_STRIPS = {  # The top and the height of each, in inches.
    "overview": (0.08, 0.14),
    "audio": (0.30, 0.55),
    "words": (0.90, 0.30),
    "forced": (1.24, 0.36),
    "greedy": (1.62, 0.36),
    "regret": (2.08, 0.45),
    "lattice": (2.86, 2.55),
}


def new_picture() -> tuple[Figure, dict[str, Axes]]:
    """The empty figure, and its strips by name."""
    figure, (top, height) = new_figure(5.85), _STRIPS["lattice"]
    axes = {name: panel(figure, 0.8, y, 7.6, h, bare=True) for name, (y, h) in _STRIPS.items()}
    return figure, axes | {"scale": panel(figure, 8.48, top, 0.1, height, bare=True)}


def draw_picture(ax: dict[str, Axes], item: Examined, frame: int, zoom: int, layer: str) -> None:
    """Draw `zoom` frames around one."""
    alignment, view = item.alignment, timeline.window_around(frame, zoom, len(item.best))
    differs = (alignment.regret > 0) & (not item.problem)
    timeline.draw_waveform(ax["audio"], item, view)
    timeline.draw_path(ax["greedy"], alignment, item.best, view, "greedy", differs)
    if item.problem:
        timeline.time_axis(ax["greedy"], view, alignment.frame_seconds)
        excuse = "No path spells this text, so only the model's own reading is drawn."
        write(ax["lattice"], 0.5, 0.7, excuse, within="axes")
        return
    marked = {i for edit in item.suspects for i in range(edit.index, edit.index + edit.count)}
    timeline.draw_overview(ax["overview"], alignment, view)
    timeline.draw_words(ax["words"], alignment, view, marked)
    timeline.draw_gaps(ax["words"], [edit for edit in item.suspects if not edit.count], view)
    timeline.draw_path(ax["forced"], alignment, alignment.path, view, "forced", differs)
    timeline.draw_regret(ax["regret"], alignment, view)
    draw_lattice(ax["lattice"], ax["scale"], alignment, view, layer)
    timeline.time_axis(ax["lattice"], view, alignment.frame_seconds)
    for name in ("audio", "regret", "lattice"):
        timeline.cursor(ax[name], frame)
