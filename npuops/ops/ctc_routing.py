"""Pick the kernel and engine for the CTC loss and its gradient, which depend on the sizes."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from .._util.arrays import Spec
from .._util.dtypes import FLOAT32, FLOATS, HALVES, INT32, INT64, DType
from ..advice import LIMITS, Change, Limit, SizeName, SkipEmptyTargets
from ..chips import Chip
from ..plan import Engine
from .draft import Draft, conversion, conversions

API = "aclnnCtcLoss"
TARGET_DTYPES = ("float16", "float32", "int32", "int64", "bool")
MAX_LABELS = 1000
V3_MAX_CLASSES = 200_000
V3_MAX_ITEMS, V3_GRAD_MAX_ITEMS = 8180, 10_000


@dataclass(frozen=True)
class Sizes:
    """The sizes and dtypes that decide the route of a CTC call."""

    frames: int
    items: int
    classes: int
    longest_target: int
    dtype: DType
    targets: Spec

    def alpha_width(self, chip: Chip | None) -> int:
        """2S + 1 states, padded as the chip pads them."""
        multiple = chip.alpha_multiple if chip else 1
        return math.ceil((2 * self.longest_target + 1) / multiple) * multiple


class Bound(NamedTuple):
    """A size that has to stay within a limit. It prints with its figures."""

    what: str
    size: int
    limit: int
    strict: bool = False

    @property
    def holds(self) -> bool:
        return self.size < self.limit if self.strict else self.size <= self.limit

    def __str__(self) -> str:
        if self.holds:
            relation = "<" if self.strict else "<="
        else:
            relation = "exceeds its limit of" if self.size > self.limit else "is not below"
        return f"{self.what} = {self.size:,} {relation} {self.limit:,}"


def _fits(*bounds: Bound) -> tuple[bool, str]:
    """Return whether all bounds hold, and a text of those that fail, or else of all."""
    failed = [bound for bound in bounds if not bound.holds]
    return not failed, "; ".join(map(str, failed or bounds))


def _labels(chip: Chip, sizes: Sizes) -> Bound:
    width = sizes.alpha_width(chip)
    what = f"L (from log_alpha's width {width:,}, for {sizes.longest_target:,} labels)"
    return Bound(what, (width - 1) // 2, MAX_LABELS)


def _fits_v3(chip: Chip, sizes: Sizes, backward: bool = False) -> tuple[bool, str]:
    return _fits(
        _labels(chip, sizes),
        Bound("C", sizes.classes, V3_MAX_CLASSES),
        Bound("N", sizes.items, V3_GRAD_MAX_ITEMS if backward else V3_MAX_ITEMS),
    )


def _fits_v2(chip: Chip, sizes: Sizes) -> tuple[bool, str]:
    labels = _labels(chip, sizes)
    z = 4 if sizes.targets.dtype.name == "int32" else 8  # The bytes of a label.
    formula = (
        f"the buffer 20.5625 * {sizes.classes:,} (C) + {z} * {sizes.frames:,} (T) + {96 + z} * "
        f"{labels.size:,} (L)"
    )
    needed = int(20.5625 * sizes.classes + z * sizes.frames + (96 + z) * labels.size)
    lengths = (z + 4) * sizes.items
    return _fits(
        labels,
        Bound(formula, needed, chip.ctc_buffer, strict=True),
        Bound(f"{z + 4} * {sizes.items:,} (N)", lengths, chip.ctc_buffer, strict=True),
    )


def check_dtypes(draft: Draft, sizes: Sizes) -> None:
    """aclnnCtcLoss's checks."""
    chip = draft.chip
    accepted = FLOATS if chip.ctc_kernel else ("float32", "float64")
    draft.check_dtype(API, "log_probs", sizes.dtype, accepted)
    if chip.ctc_kernel == "CTCLossV3" and sizes.dtype.name in HALVES:
        fits, figures = _fits_v3(chip, sizes)
        if not fits:
            draft.refuse(f"{API} on {chip} takes {sizes.dtype} only where it fits V3: {figures}.")
    draft.check_dtype(API, "targets", sizes.targets.dtype, TARGET_DTYPES)


def route(draft: Draft, sizes: Sizes, backward: bool, **attrs: object) -> None:
    """Launch the forward kernel, or the backward one."""
    if sizes.targets.size and sizes.targets.dtype.kind != "i":
        draft.cast(sizes.targets, INT64, "Labels have to be integers")
    kernel, engine, reason = choose(draft.chip, sizes, backward)
    if engine == "AiCpu":
        attrs["reduction"] = "mean"  # It is ignored: a loss per item comes out.
    if backward:
        grad = Spec((sizes.frames, sizes.items, sizes.classes), sizes.dtype)
        draft.launch(f"{kernel}Grad", engine, grad, reason, **attrs)
    else:
        draft.launch(kernel, engine, Spec(sizes.items, sizes.dtype), reason, **attrs)


def choose(chip: Chip, sizes: Sizes, backward: bool) -> tuple[str, Engine, str]:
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


def remedy(chip: Chip, sizes: Sizes, keeps_targets: bool) -> Iterator[Change]:
    """Yield the changes that together bring the call onto AiCore.

    int32 targets take less room, but only a call that keeps their dtype gains from that.
    """
    if not sizes.targets.size:
        yield SkipEmptyTargets()
        sizes = replace(sizes, targets=Spec((max(sizes.items, 1), 1), sizes.targets.dtype))
    label_dtypes = [sizes.targets.dtype, INT32] if keeps_targets else [sizes.targets.dtype]
    options = [
        replace(sizes, dtype=dtype, targets=Spec(sizes.targets.shape, label_dtype))
        for dtype in (sizes.dtype, FLOAT32)
        for label_dtype in label_dtypes
    ]
    # Prefer a change of dtypes alone. Otherwise take the smallest one that works with less data.
    working = [option for option in options if _on_aicore(chip, option)]
    working += [option for option in options if _on_aicore(chip, option, _ones(LIMITS))]
    chosen = working[0]
    if chosen.dtype != sizes.dtype:
        yield from conversions(chip, "log_probs", sizes.dtype, FLOAT32)
    if chosen.targets != sizes.targets:
        yield replace(conversion(chip, "targets", sizes.targets.dtype, INT32), cost="")
    yield from _limits(chip, chosen)


def _limits(chip: Chip, sizes: Sizes) -> Iterator[Limit]:
    """Yield upper limits, on as few sizes as possible, that bring the call onto AiCore.

    The limits are first doubled together, so that none of them uses up the whole buffer.
    """
    subsets = (names for count in range(len(LIMITS) + 1) for names in combinations(LIMITS, count))
    limits = next(_ones(names) for names in subsets if _on_aicore(chip, sizes, _ones(names)))
    while True:
        doubled = {name: min(2 * limit, getattr(sizes, name)) for name, limit in limits.items()}
        if doubled == limits or not _on_aicore(chip, sizes, doubled):
            break
        limits = doubled

    def too_large(name: SizeName, size: int) -> bool:
        return not _on_aicore(chip, sizes, limits | {name: size})

    for name in limits:
        candidates = range(1, getattr(sizes, name) + 1)
        limits[name] = bisect_left(candidates, True, key=partial(too_large, name))
        yield Limit(name, limits[name])


def _ones(names: Iterable[SizeName]) -> dict[SizeName, int]:
    return dict.fromkeys(names, 1)


def _on_aicore(chip: Chip, sizes: Sizes, changed: Mapping[Any, Any] | None = None) -> bool:
    """Return whether the call would run on AiCore with some of its sizes changed."""
    draft, sizes = Draft("ctc_loss", chip), replace(sizes, **changed or {})
    check_dtypes(draft, sizes)
    route(draft, sizes, backward=False)
    return not draft.needs_remedy
