"""The loops: the only Numba in the package. They check nothing and know no chips.

Each name loads on first use, so that planning a call never pays for Numba's import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._fork import importing

if TYPE_CHECKING:
    from .best_path import best_states as best_states
    from .best_path import pruned_loss as pruned_loss
    from .ctc import ctc_gradient as ctc_gradient
    from .ctc import ctc_nll as ctc_nll
    from .graph import cheapest_path as cheapest_path
    from .kl_div import kl_sum as kl_sum
    from .kl_div import kl_terms as kl_terms
    from .logsumexp import reduce_logsumexp as reduce_logsumexp
    from .reciprocal import map_reciprocal as map_reciprocal
    from .saturation import saturate as saturate
    from .sum import reduce_sum as reduce_sum

_HOMES = {
    "best_states": "best_path",
    "pruned_loss": "best_path",
    "cheapest_path": "graph",
    "ctc_gradient": "ctc",
    "ctc_nll": "ctc",
    "map_reciprocal": "reciprocal",
    "saturate": "saturation",
    "kl_sum": "kl_div",
    "kl_terms": "kl_div",
    "reduce_logsumexp": "logsumexp",
    "reduce_sum": "sum",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with importing:
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]
