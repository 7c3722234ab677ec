"""The explorers, the CTC debugger and the exercises: the only Matplotlib and ipywidgets."""

from .debugger import Debugger, debug_ctc
from .exercises import check, folded, predict
from .explorers.axes import explore_axes
from .explorers.descent import explore_descent
from .explorers.dispatch import explore_dispatch
from .explorers.error_map import explore_errors
from .explorers.kl_div import explore_kl_div
from .explorers.lattice import explore_lattice
from .explorers.logsumexp import explore_logsumexp
from .explorers.precision import explore_precision
from .explorers.rounding import explore_rounding
from .explorers.step_size import explore_step_size
from .shell import Explorer
from .two_runs import compare_runs

__all__ = [
    "Debugger",
    "Explorer",
    "check",
    "compare_runs",
    "debug_ctc",
    "explore_axes",
    "explore_descent",
    "explore_dispatch",
    "explore_errors",
    "explore_kl_div",
    "explore_lattice",
    "explore_logsumexp",
    "explore_precision",
    "explore_rounding",
    "explore_step_size",
    "folded",
    "predict",
]
