"""Sort a profile's launches into kinds, and ask the model where each kind runs."""

import re
from functools import lru_cache
from typing import NamedTuple

from .._util.arrays import Spec
from .._util.dtypes import ALL_DTYPES, as_dtype
from ..chips import Chip
from ..ops import ctc_routing
from ..ops.cast import cast
from ..ops.draft import Draft
from ..ops.sum import sum
from ..plan import Engine, Plan, explain
from ..routes.tables import NO_ROUTE, Route, find_kernel, no_bfloat16, reads_output, route_kernel
from .table import LaunchRow

VECTOR_TASKS = ("AI_VECTOR_CORE", "MIX_AIV")
_ENGINES: dict[str, Engine] = {
    **dict.fromkeys(("AI_CORE", "MIX_AIC", *VECTOR_TASKS), "AiCore"),
    "AI_CPU": "AiCpu",
}
_UNRECORDED = ("", "N/A")
_ACLNN_NAME = re.compile(r"aclnn[^_]*_(?P<router>.+)_(?P<kernel>[^_]+)")
_ACL_OP_NAME = re.compile(r"(trans_)?(?P<kernel>.*?)[_\d]*")  # The name ends in a serial number.
_CTC_KERNEL = re.compile(r"CTCLossV[23](Grad)?")


class LaunchKind(NamedTuple):
    """All that decides the route of a launch, with the engine that it ran on."""

    kernel: str
    engine: Engine | None
    dtypes: tuple[str, ...]  # Of the data: Cast's source and target, or else one. () if unrecorded.
    sizes: ctc_routing.Sizes | None
    in_sum: bool  # Whether torch.sum launched it.

    @property
    def dtype(self) -> str:
        return " to ".join(self.dtypes)


def kind_of(row: LaunchRow) -> LaunchKind:
    """Return a row's kind. At level 0 only the name tells the kernel, and often the engine."""
    kernel, engine = row.type, _ENGINES.get(row.core.upper())
    named = _ACLNN_NAME.fullmatch(row.name)
    if kernel in _UNRECORDED:
        parts = named or _ACL_OP_NAME.fullmatch(row.name)
        kernel = (parts and parts["kernel"]) or row.name
    if row.core in _UNRECORDED and named:
        router = named["router"].lower()
        engine = "AiCpu" if "aicpu" in router else "AiCore" if "aicore" in router else None
    inputs, outputs = _dtypes(row.input_dtypes)[:1], _dtypes(row.output_dtypes)[:1]
    dtypes = inputs + outputs if kernel == "Cast" else outputs if reads_output(kernel) else inputs
    sizes = _ctc_sizes(row) if _CTC_KERNEL.fullmatch(kernel) else None
    return LaunchKind(kernel, engine, dtypes, sizes, row.name.startswith("aclnnReduceSum_"))


@lru_cache(maxsize=1024)
def _dtypes(cell: str) -> tuple[str, ...]:
    return () if cell in _UNRECORDED else tuple(map(_dtype_name, cell.strip('"').split(";")))


def _dtype_name(recorded: str) -> str:
    try:
        return as_dtype(recorded.strip()).name
    except TypeError:
        return recorded


def _ctc_sizes(row: LaunchRow) -> ctc_routing.Sizes | None:
    """Read a CTC launch's sizes, or return None if they are missing or make no sense.

    The loss takes (log_probs, targets, two lengths), and its last output is log_alpha.
    The gradient takes (grad, log_probs, targets, two lengths, loss, log_alpha).
    """
    is_gradient = row.type.endswith("Grad")
    first = 1 if is_gradient else 0
    inputs, outputs = (cell.strip('"').split(";") for cell in (row.input_shapes, row.output_shapes))
    try:
        dtype, label_dtype = _dtypes(row.input_dtypes)[first : first + 2]
        frames, items, classes = _shape(inputs[first])
        _, _, width = _shape(inputs[-1] if is_gradient else outputs[-1])
        # The router asks only whether the labels are int32.
        targets = Spec(_shape(inputs[first + 1]), "int32" if label_dtype == "int32" else "int64")
        # The width may be padded, and so may the targets' rows. Each bounds the longest target.
        longest = min(max(width - 1, 0) // 2, targets.shape[-1])
        return ctc_routing.Sizes(frames, items, classes, longest, as_dtype(dtype), targets)
    except (ValueError, TypeError, IndexError):
        return None


def _shape(text: str) -> tuple[int, ...]:
    return Spec([int(length) for length in text.strip('" ').split(",")]).shape


@lru_cache(maxsize=4096)
def route(kind: LaunchKind, chip: Chip) -> Route:
    """Return where a chip's rules send such a launch, why, and what would keep it on AiCore."""
    if kind.sizes:
        return _ctc_route(kind.sizes, chip, backward=kind.kernel.endswith("Grad"))
    if _CTC_KERNEL.fullmatch(kind.kernel):
        return Route(None, "Its route depends on shapes, which the profile lacks or garbles.")
    # A final D can mark the graph compiler's form of a kernel, with its axes as an attribute.
    name = kind.kernel if find_kernel(kind.kernel, chip) else kind.kernel.removesuffix("D")
    if name != "Cast" and not find_kernel(name, chip):
        return NO_ROUTE
    if len(kind.dtypes) < (2 if name == "Cast" else 1):
        return Route(None, "Its route depends on dtypes, which the profile lacks.")
    if not set(kind.dtypes) <= set(ALL_DTYPES):
        return Route(None, f"npuops does not model {kind.dtype}.")
    if name == "Cast":
        answer = _as_route(explain(cast, Spec(2, kind.dtypes[0]), kind.dtypes[1], chip=chip))
    else:
        answer = _listed_route(name, kind, chip)
    if answer.engine == "AiCpu" and (name in ("ReduceSum", "Sum") or kind.in_sum):
        return answer._replace(advice=_advice_for_sum(kind, chip) or answer.advice)
    return answer


def _listed_route(name: str, kind: LaunchKind, chip: Chip) -> Route:
    """Route by the kernel's list. A profile does not show whether its exception applies."""
    if not chip.has(kind.dtypes):
        return no_bfloat16(chip)
    own_row = find_kernel(name, chip)
    usual_name = (own_row and own_row.same_as) or name
    answer, row = route_kernel(usual_name, kind.dtype, chip), find_kernel(usual_name, chip)
    if row and row.exception and answer.engine == "AiCore" and kind.engine == "AiCpu":
        engine = kind.engine if usual_name != name else None  # Only AiCpu has that name.
        advice = "Trace the step, to find the line and its remedy."
        return Route(engine, f"{answer.reason} {row.exception}", advice)
    return answer


def _advice_for_sum(kind: LaunchKind, chip: Chip) -> str | None:
    """Advise the caller of torch.sum, who cannot change the launches within it one by one."""
    source, result = kind.dtypes[0], kind.dtypes[-1]
    if (source, result) == ("float32", "int64"):  # The last launch of a mask's count.
        source = "bool"
    return explain(sum, Spec(2, source), dtype=result, chip=chip).advice


def _ctc_route(sizes: ctc_routing.Sizes, chip: Chip, backward: bool) -> Route:
    draft = Draft("ctc_loss", chip)
    ctc_routing.check_dtypes(draft, sizes)
    ctc_routing.route(draft, sizes, backward)
    changes = ctc_routing.remedy(chip, sizes, keeps_targets=False) if draft.needs_remedy else ()
    return _as_route(draft.finish(*changes))


def _as_route(plan: Plan) -> Route:
    if plan.refusal:
        return Route(None, plan.refusal, plan.advice, refused=True)
    if not plan.steps:
        return Route(None, "The model launches nothing for this.")
    return Route(plan.steps[-1].engine, plan.steps[-1].reason, plan.advice)
