"""Every control of every explorer, driven to its extremes."""

import ipywidgets as widgets
import numpy as np
import pytest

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
            {explorer.png + explorer.summary.encode()},
        )
        for value in values:
            control.value = value  # As the browser does it.
            assert explorer.problem is None or isinstance(control, widgets.Text), (key, value)
            seen.add(explorer.png + (explorer.problem or explorer.summary).encode())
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
        "image/png",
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
        workbook.explore_precision().set(accumulator="wide", length=2048).summary.count("pass") == 3
    )


def test_a_refusal_shows_in_place():
    assert (
        "refuses bfloat16" in workbook.explore_rounding().set(dtype="bfloat16", chip="910A").problem
    )
