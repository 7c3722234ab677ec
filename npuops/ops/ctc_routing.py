"""Which kernel a chip launches for the CTC loss and its gradient: a matter of sizes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

from .._util.arrays import Spec
from .._util.dtypes import FLOAT32, FLOATS, HALVES, INT64, DType
from ..advice import convert, float32_cost, together
from ..chips import Chip
from ..plan import Engine, Plan, Step, cast, refuse_dtype

_API = "aclnnCtcLoss"
_TARGET_DTYPES = ("float16", "float32", "int32", "int64", "bool")
_MOST_LABELS, _V3_MOST_CLASSES, _V3_MOST_ITEMS, _V3_GRAD_MOST_ITEMS = 1000, 200_000, 8180, 10_000


@dataclass(frozen=True)
class Sizes:
    """All that routing looks at."""

    frames: int
    items: int
    classes: int
    longest_target: int
    dtype: DType
    targets: Spec

    def alpha_width(self, chip: Chip | None) -> int:
        """2S + 1 states, padded as the chip pads them."""
        multiple = chip.alpha_multiple if chip else 1
        return -(-(2 * self.longest_target + 1) // multiple) * multiple


def _limits(*limits: tuple[str, int, str, int]) -> tuple[bool, str]:
    """Whether all limits hold, and the figures: of them all, or else of those that fail."""
    failed = [(what, n, most) for what, n, sign, most in limits if n > most - (sign == "<")]
    if failed:
        return False, "; ".join(
            f"{what} = {n:,} exceeds its limit of {most:,}"
            if n > most
            else f"{what} = {n:,} is not below {most:,}"
            for what, n, most in failed
        )
    return True, "; ".join(f"{what} = {n:,} {sign} {most:,}" for what, n, sign, most in limits)


def _labels_limit(chip: Chip, sizes: Sizes) -> tuple[str, int, str, int]:
    width = sizes.alpha_width(chip)
    what = f"L (from log_alpha's width {width:,}, for {sizes.longest_target:,} labels)"
    return what, (width - 1) // 2, "<=", _MOST_LABELS


def _fits_v3(chip: Chip, sizes: Sizes, backward: bool = False) -> tuple[bool, str]:
    items = "N", sizes.items, "<=", _V3_GRAD_MOST_ITEMS if backward else _V3_MOST_ITEMS
    return _limits(_labels_limit(chip, sizes), ("C", sizes.classes, "<=", _V3_MOST_CLASSES), items)


def _fits_v2(chip: Chip, sizes: Sizes) -> tuple[bool, str]:
    labels, z = _labels_limit(chip, sizes), 4 if sizes.targets.dtype.name == "int32" else 8
    formula = (
        f"the buffer 20.5625 * {sizes.classes:,} (C) + {z} * {sizes.frames:,} (T) + {96 + z} * "
        f"{labels[1]:,} (L)"
    )
    needed = int(20.5625 * sizes.classes + z * sizes.frames + (96 + z) * labels[1])
    lengths = f"{z + 4} * {sizes.items:,} (N)", (z + 4) * sizes.items, "<", chip.ctc_buffer
    return _limits(labels, (formula, needed, "<", chip.ctc_buffer), lengths)


def route(chip: Chip, sizes: Sizes, backward: bool = False) -> tuple[str, Engine, str]:
    """The kernel, its engine and the reason. The first rule that matches wins."""
    if not sizes.targets.size:
        return "CTCLossV2", "AiCpu", "The targets tensor has no elements."
    if sizes.dtype.name == "float64":
        return "CTCLossV2", "AiCpu", "No AiCore kernel takes float64."
    if chip.ctc_kernel == "CTCLossV2":
        return "CTCLossV2", "AiCore", f"{chip} runs {sizes.dtype} on AiCore at any size."
    passed_over = ""
    if chip.ctc_kernel == "CTCLossV3":
        fits, figures = _fits_v3(chip, sizes, backward)
        if fits:
            return "CTCLossV3", "AiCore", f"It fits V3: {figures}."
        passed_over = f"It does not fit V3: {figures}. "
    fits, figures = _fits_v2(chip, sizes)
    if fits:
        return "CTCLossV2", "AiCore", f"{passed_over}It fits V2 on AiCore: {figures}."
    return "CTCLossV2", "AiCpu", f"{passed_over}It does not fit V2 on AiCore: {figures}."


def _refusal(chip: Chip, sizes: Sizes) -> str | None:
    accepted = FLOATS if chip.ctc_kernel else ("float32", "float64")
    refusal = refuse_dtype(chip, _API, "log_probs", sizes.dtype, accepted)
    if not refusal and chip.ctc_kernel == "CTCLossV3" and sizes.dtype.name in HALVES:
        fits, figures = _fits_v3(chip, sizes)
        refusal = (
            None
            if fits
            else f"{_API} on {chip} takes {sizes.dtype} only where it fits V3: {figures}."
        )
    return refusal or refuse_dtype(chip, _API, "targets", sizes.targets.dtype, _TARGET_DTYPES)


def _target_cast(chip: Chip, sizes: Sizes) -> list[Step]:
    whole = sizes.targets.dtype.kind == "i" or not sizes.targets.size
    return [] if whole else cast(chip, sizes.targets, INT64, "Labels have to be integers")


def _runs_on_aicore(chip: Chip, sizes: Sizes) -> bool:
    casts = all(step.engine == "AiCore" for step in _target_cast(chip, sizes))
    return casts and not _refusal(chip, sizes) and route(chip, sizes)[1] == "AiCore"


_SHRINKING = {
    "items": "Split the batch into at most {:,} items a call.",
    "longest_target": "Split the utterances so that a target has at most {:,} labels.",
    "frames": "Split the utterances into at most {:,} frames.",
    "classes": (
        "Keep at most {:,} classes: the loss reads only the blank's and the targets' columns."
    ),
}


def _advice(chip: Chip, sizes: Sizes) -> str | None:
    """Change one thing after another, until the call runs on AiCore."""
    advice: list[str | None] = []
    if not sizes.targets.size:
        advice.append("Pad the targets to shape (N, 1); their lengths stay 0.")
        sizes = replace(sizes, targets=Spec((max(sizes.items, 1), 1), sizes.targets.dtype))
    narrow = Spec(sizes.targets.shape, "int32")
    options = [
        replace(sizes, dtype=d, targets=t)
        for d in (sizes.dtype, FLOAT32)
        for t in (sizes.targets, narrow)
    ]
    # A change of dtypes alone is best. Failing that, take the least one that lets shrinking work.
    chosen = next(
        option
        for shrunk in ((), _SHRINKING)
        for option in options
        if _runs_on_aicore(chip, _resized(option, shrunk, 1))
    )
    if chosen.dtype != sizes.dtype:
        advice += [convert("log_probs", "float32"), float32_cost(sizes.dtype)]
    if chosen.targets != sizes.targets:
        advice.append(convert("targets", "int32"))
    return together(*advice, *_shrinking(chip, chosen))


def _resized(sizes: Sizes, names: Iterable[str], size: Any) -> Sizes:
    return replace(sizes, **dict.fromkeys(names, size))


def _shrinking(chip: Chip, sizes: Sizes) -> Iterator[str]:
    """Limits on the fewest sizes. They grow in step first, so that none takes all the room."""
    names = next(
        names
        for count in range(len(_SHRINKING) + 1)
        for names in combinations(_SHRINKING, count)
        if _runs_on_aicore(chip, _resized(sizes, names, 1))
    )
    fitting = _resized(sizes, names, 1)
    while (doubled := _grown(fitting, sizes, names)) != fitting and _runs_on_aicore(chip, doubled):
        fitting = doubled
    for name in names:
        too_large = partial(_too_large, chip, fitting, name)
        most = bisect_left(range(1, getattr(sizes, name) + 1), True, key=too_large)
        fitting = _resized(fitting, [name], most)
        yield _SHRINKING[name].format(most)


def _grown(sizes: Sizes, most: Sizes, names: Iterable[str]) -> Sizes:
    return replace(sizes, **{n: min(2 * getattr(sizes, n), getattr(most, n)) for n in names})


def _too_large(chip: Chip, sizes: Sizes, name: str, size: int) -> bool:
    return not _runs_on_aicore(chip, _resized(sizes, [name], size))


def launches(plan: Plan, chip: Chip, sizes: Sizes, attrs: dict[str, Any], backward: bool) -> Plan:
    """Fill in a plan with the forward launch, and the backward one if asked."""
    legacy = (
        "acl_op's CTCLossV2 takes over"
        if chip.legacy_path
        else f"the call fails, as {chip} has no legacy path"
    )
    notes = (
        f"If the installed library lacks the symbol {_API}, {legacy} (DO_COMPATIBILITY). "
        "No dtype or shape causes that.",
        *plan.notes,
    )
    if refusal := _refusal(chip, sizes):
        return replace(plan, refusal=refusal, advice=_advice(chip, sizes), notes=notes)
    if not sizes.items:
        return replace(plan, notes=notes)
    steps = []
    for suffix, shape in [
        ("", (sizes.items,)),
        ("Grad", (sizes.frames, sizes.items, sizes.classes)),
    ][: 1 + backward]:
        kernel, engine, reason = route(chip, sizes, backward=bool(suffix))
        mode = (
            {"reduction": "mean"} if engine == "AiCpu" else {}
        )  # It is ignored: a loss per item comes out.
        steps += [
            *_target_cast(chip, sizes),
            Step(kernel + suffix, engine, shape, sizes.dtype, attrs | mode, reason),
        ]
    if sizes.dtype.name in HALVES and not sizes.targets.size:
        notes += (f"The AiCpu kernel seems not to take {sizes.dtype}, so a device may fail here.",)
    return replace(plan, steps=tuple(steps), advice=_advice(chip, sizes), notes=notes)
