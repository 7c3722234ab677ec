"""Every control of every explorer, driven to its extremes."""

import html
import json
import re

import ipywidgets as widgets
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import npuops
from npuops import samples, workbook

CLIP = samples.speech("austen_0880")
NOISE = np.random.default_rng(0).random((3, 5, 400))

EXPLORERS = {
    "rounding": workbook.explore_rounding,
    "rounding, own": lambda: workbook.explore_rounding(NOISE, "float32"),
    "dispatch": workbook.explore_dispatch,
    "dispatch, own": lambda: workbook.explore_dispatch(npuops.kl_div, NOISE, NOISE[0], "sum"),
    "axes": workbook.explore_axes,
    "axes, own": lambda: workbook.explore_axes(NOISE[None], [0, -1]),
    "logsumexp": workbook.explore_logsumexp,
    "logsumexp, own": lambda: workbook.explore_logsumexp(NOISE[0, 0]),
    "kl_div": workbook.explore_kl_div,
    "kl_div, own": lambda: workbook.explore_kl_div(np.log(NOISE), NOISE.round()),
    "lattice": workbook.explore_lattice,
    "lattice, own": lambda: workbook.explore_lattice(CLIP.emissions, CLIP.text, vocab=CLIP.vocab),
    "descent": workbook.explore_descent,
    "descent, own": lambda: workbook.explore_descent(
        "he was", CLIP.emissions[:30], vocab=CLIP.vocab
    ),
    "precision": workbook.explore_precision,
    "precision, own": lambda: workbook.explore_precision(NOISE),
    "step size": lambda: workbook.explore_step_size(lambda x: x @ x, [1.0, 3.0], [2.0, 6.0]),
    "errors": lambda: workbook.explore_errors(NOISE.astype("f2"), NOISE),
}
TYPED = ["", "0", "-inf", "inf, nan", "1e39", "-7e-8", "aa", "$x_ <script>", "a " * 200]


def extremes(control):
    if isinstance(control, widgets.Text):
        return TYPED
    if isinstance(control, widgets.Checkbox):
        return [not control.value, control.value]
    if hasattr(control, "options"):
        return list(
            control.options.values() if isinstance(control.options, dict) else control.options
        )
    return [control.min, control.max]


@pytest.mark.parametrize("name", EXPLORERS)
def test_every_control_to_its_extremes(name):
    explorer = EXPLORERS[name]()
    for key, control in explorer.controls.items():
        first, values, seen = (
            control.value,
            extremes(control),
            {(explorer.png, explorer.html, repr(explorer))},
        )
        for value in values:
            control.value = value  # As the browser does it.
            assert explorer.problem is None or isinstance(control, widgets.Text), (key, value)
            seen.add((explorer.png, explorer.html, repr(explorer)))
        control.value = first
        assert explorer.problem is None
        assert len(seen) > 1 or len(set(values)) == 1 or key == "chip", key
    for end in (0, -1):
        for control in explorer.controls.values():
            if not isinstance(control, widgets.Text):
                control.value = extremes(control)[end]
                assert explorer.problem is None
    assert explorer._repr_mimebundle_().keys() == {
        "application/vnd.jupyter.widget-view+json",
        "image/png" if explorer.figure else "text/html",
        "text/plain",
    }


def test_explorers_state_what_they_show():
    assert "1/x is 65504 (saturated)" in workbook.explore_rounding(1e-6).set(chip="910A").summary
    assert "(2, 3, 4) -> (2, 3, 4)" in workbook.explore_axes().set(axis1=False).summary
    assert "gives inf, and npuops 90.412" in workbook.explore_logsumexp().set(shifted=False).summary
    assert (
        workbook.explore_kl_div().set(move=-1, input_sharpness=2).summary.startswith("sum = 0.00")
    )
    assert "alpha[3, 3] = (0.024 + 0.024) * 0.3" in workbook.explore_lattice(target="aa").summary
    assert (
        workbook.explore_precision().set(accumulator="wide", length=2048).summary.count("pass") == 4
    )


@pytest.mark.parametrize("name", EXPLORERS)
def test_the_picture_depends_on_the_controls_alone(name):
    explorer = EXPLORERS[name]()
    before = explorer.png, explorer.html
    assert (explorer.set().png, explorer.html) == before


def test_a_reader_s_own_plot_keeps_its_colours_and_scale():
    figure = Figure()
    axes = figure.subplots()
    controls = {"height": widgets.IntSlider(1)}
    explorer = workbook.Explorer(figure, lambda height: str(axes.bar(0, height)), controls)
    first = explorer.png
    assert explorer.set(height=9).png != first
    assert explorer.set(height=1).png == first


def test_kl_div_states_the_chosen_row_s_divergence():
    p, q = np.array([[0.5, 0.5], [1, 0]]), np.array([[0.5, 0.5], [0.25, 0.75]])
    explorer = workbook.explore_kl_div(np.log(q), p)
    assert explorer.summary.endswith("Row 0's divergence is 0.0000")
    assert explorer.set(row=1).summary.endswith(f"Row 1's divergence is {np.log(4):.4f}")


def test_the_step_size_explorer_tells_the_two_errors_from_a_wrong_gradient():
    def explore(gradient):
        return workbook.explore_step_size(lambda x: np.exp(x).sum(), [0.0, 1.0], gradient)

    right = explore([1, np.e]).set(element=1)
    assert right.set(step=0.1).summary.endswith("5e-03, mostly from truncation")  # e * step**2 / 6
    assert right.set(central=False).summary.endswith("1e-01, mostly from truncation")
    assert right.set(step=1e-9).summary.endswith("3e+00, mostly from rounding")  # The slope is 0.
    wrong = explore([1.01, np.e]).set(dtype="float64", step=1e-5)
    assert wrong.summary.endswith("1e-02, more than either estimate explains")


def cells(explorer):
    """The text of each cell that can be clicked, and what a click on it sets."""
    found = re.findall(r'data-picks="(.*?)">(?:<div.*?</div>)?(.*?)</td>', explorer.html)
    return [(html.unescape(text), json.loads(html.unescape(picks))) for picks, text in found]


def texts(explorer):
    return [text for text, _ in cells(explorer)]


def test_a_refusal_shows_in_place_and_fades_the_old_picture():
    explorer = workbook.explore_rounding().set(dtype="bfloat16", chip="910A")
    assert "refuses bfloat16" in explorer.problem
    assert "npuops-stale" in explorer._shown._dom_classes
    assert not explorer.set(chip="A2")._shown._dom_classes


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("0.25", "x is 0.25 (exact), and 1/x is 4 (exact)"),
        ("0", "x is 0 (exact), and 1/x is inf (exact)"),
        ("1.0001", "1/x is 1 (off by 1.0e-04 of its size)"),
        ("1e5", "x is inf (beyond the range), and 1/x is 0 (all of it is lost)"),
        ("1e-9", "x is 0 (all of it is lost), and 1/x is inf (beyond the range)"),
        ("1e999", "type a number between"),
    ],
)
def test_rounding_counts_from_the_typed_value(typed, said):
    assert said in repr(workbook.explore_rounding().set(value=typed))


def test_every_step_of_logsumexp_s_slider_does_something():
    explorer = workbook.explore_logsumexp()
    step = explorer.controls["step"]
    for shifted, steps in ((False, 4), (True, 10)):
        explorer.set(shifted=shifted)
        assert step.value == step.max == steps - 1
        assert len({explorer.set(step=n).html for n in range(steps)}) == steps
        explanations = {explorer.set(step=n).summary.rpartition(": ")[2] for n in range(steps)}
        assert len(explanations) == steps
    assert explorer.set(shifted=False).set(shifted=True, step=5).summary.startswith("Sub:")


@pytest.mark.parametrize("explore", [workbook.explore_logsumexp, workbook.explore_axes])
@pytest.mark.parametrize(
    "values", ["10000 10001 10002", "1.0001 1.0002 1", "1e-20 1.00001e-20 0", "-5000.5 5000.25 3"]
)
def test_values_that_differ_look_different(explore, values):
    assert texts(explore([*map(float, values.split())]))[:3] == values.split()


def test_axes_shows_what_it_has_room_for_and_follows_the_chosen_cell():
    assert len(texts(workbook.explore_axes(np.arange(24).reshape(2, 12)))) == 24 + 2
    explorer = workbook.explore_axes(np.arange(5000).reshape(50, 2, 50)).set(cell=2499)
    assert ("4999", {"cell": 2499}) in cells(explorer)
    assert "of its 5,000 cells" in explorer.html


def test_batchmean_is_seen_to_average_rows_that_differ():
    explorer = workbook.explore_kl_div()
    (ax,) = (ax for ax in explorer.figure.axes if ax.get_xlabel() == "row")
    heights = [bar.get_height() for bar in ax.patches]
    assert np.diff(sorted(heights)).min() > 0.05
    assert ax.lines[0].get_ydata()[0] == pytest.approx(np.mean(heights))
    assert f"batchmean = {np.mean(heights):.4f}" in explorer.summary


def test_the_lattice_gives_no_advice_that_it_refuses():
    for target in ("dog", "cat cat cat 7", "c*t"):
        problem = workbook.explore_lattice().set(target=target).problem
        assert "*" not in problem.replace("cannot spell '*'", "")
    assert "not a list of ids" in workbook.explore_lattice(NOISE[0], [1]).set(target="a").problem


def test_an_impossible_target_has_no_posterior():
    explorer = workbook.explore_lattice(target="aaaa").set(layer="posterior")
    assert explorer.summary.startswith("No path spells the target")
    assert set(texts(explorer)) == {"none"}


@pytest.mark.parametrize("layer", ["alpha", "beta", "posterior"])
def test_the_lattice_s_arithmetic_adds_up_in_every_cell(layer):
    explorer, sums = workbook.explore_lattice(target="caat").set(layer=layer), 0
    for _, picks in cells(explorer):
        if found := re.match(r"\S+ \S+ = (.*) = (\S+)\. ", explorer.set(**picks).summary):
            assert eval(found[1]) == pytest.approx(float(found[2]), rel=0.02)
            sums += 1
    assert sums > 10


def test_a_long_lattice_does_not_round_its_cells_to_zero():
    explorer = workbook.explore_lattice(np.full((400, 10), 0.1), [1]).set(frame=399, state=0)
    assert "= 1.00e-400." in explorer.summary


def test_a_user_s_tokens_stay_text():
    options = {"vocab": ["<blank>", "<b>", "$x_$"], "blank": 0}
    lattice = workbook.explore_lattice(NOISE[0, :, :3], "$x_$", **options)
    assert "<span>$</span>x_<span>$</span>" in lattice.html
    descent = workbook.explore_descent("$x_$", NOISE[0, :, :3], **options)  # As maths, it raises.
    assert descent.figure.axes[0].get_yticklabels()[1].get_text() == "$x_$"


@pytest.mark.parametrize("name", EXPLORERS)
def test_labels_are_legible_at_600_pixels(name):
    explorer = EXPLORERS[name]()
    sizes = [int(size) for size in re.findall(r"font-size:(\d+)px", explorer.html)]
    if figure := explorer.figure:
        labels = [text for text in figure.findobj(Text) if text.get_text()]
        sizes += [text.get_fontsize() / 72 * 600 / figure.get_figwidth() for text in labels]
    assert min(sizes) >= 11
