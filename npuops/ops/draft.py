"""Build a plan step by step: check the arguments, add casts and launches, and attach advice."""

from .. import kernels
from .._util.arrays import Spec
from .._util.dtypes import BOOL, COMPLEX, EXACT, FLOAT32, INT32, Array, DType, as_dtype, listed
from ..advice import Change, Convert, Reshape, narrowing_cost
from ..chips import Chip
from ..plan import Engine, Plan, Step

MAX_RANK = 8


class Draft:
    """A builder for a `Plan`. It keeps the first refusal, and a refused call launches nothing."""

    def __init__(self, call: str, chip: Chip, *outputs: Spec) -> None:
        self.call, self.chip, self.outputs = call, chip, outputs
        self.refusal: str | None = None
        self.rank_refusal: str | None = None  # Kept apart, because it has its own remedy.
        self.steps: list[Step] = []
        self.notes: list[str] = []

    def refuse(self, reason: str) -> None:
        self.refusal = self.refusal or reason

    def check_dtype(self, api: str, role: str, dtype: DType, accepted: tuple[str, ...]) -> None:
        accepted = self.chip.has(accepted)
        if dtype.name not in accepted:
            self.refuse(
                f"{api} on {self.chip} refuses {dtype.name} {role}: it takes {listed(accepted)}."
            )

    def check_rank(self, api: str, *inputs: Spec) -> None:
        rank = max(len(spec.shape) for spec in inputs)
        if rank > MAX_RANK:
            self.rank_refusal = f"{api} refuses {rank} dimensions: it takes {MAX_RANK}."

    def launch(self, kernel: str, engine: Engine, out: Spec, reason: str, **attrs: object) -> None:
        self.steps.append(Step(kernel, engine, out.shape, out.dtype, attrs, reason))

    def cast(self, x: Spec, dtype: DType, purpose: str = "") -> None:
        """Launch a Cast, unless `x` has this dtype already. Cast has its own routing."""
        if x.dtype == dtype:
            return
        source, target, out = x.dtype.name, dtype.name, Spec(x.shape, dtype)
        pair = f"{purpose}; {source} to {target}" if purpose else f"{source} to {target}"
        if self.chip.casts(x.dtype, dtype) == "AiCore":
            reason = f"{pair} is on Cast's AiCore list."
            self.launch("Cast", "AiCore", out, reason, dst_type=target)
            return
        reason = f"{pair} is not on Cast's AiCore list."
        if source in COMPLEX:  # TensorFlow's kernel takes those.
            self.launch("Cast", "AiCpu", out, reason, SrcT=source, DstT=target, Truncate=False)
        else:
            self.launch("Cast", "AiCpu", out, reason, dst_type=target)

    def note(self, text: str) -> None:
        self.notes.append(text)

    @property
    def needs_remedy(self) -> bool:
        """Whether the call is refused or launches on AiCpu, leaving its rank aside."""
        return self.refusal is not None or any(step.engine == "AiCpu" for step in self.steps)

    def finish(self, *remedy: Change) -> Plan:
        """Return the plan. The remedy becomes its advice if it is refused or launches on AiCpu."""
        changes = remedy if self.needs_remedy else ()
        if self.rank_refusal:
            changes += (Reshape(MAX_RANK),)
        if refusal := self.refusal or self.rank_refusal:
            return Plan(self.call, self.chip, self.outputs, refusal=refusal, changes=changes)
        steps, notes = tuple(self.steps), tuple(self.notes)
        return Plan(self.call, self.chip, self.outputs, steps, changes=changes, notes=notes)


def conversion(chip: Chip, name: str, source: DType, target: DType) -> Convert:
    """Advise converting an argument to another dtype, and say where that Cast runs."""
    by_parts = source.name in COMPLEX and target.name not in COMPLEX
    cost = narrowing_cost(target, source)
    return Convert(name, target.name, chip.casts(source, target), cost, by_parts)


def first_conversion(chip: Chip, name: str, source: DType, target: DType) -> Convert:
    """Advise the first Cast on the way to `target`, for an operator that does the second itself.

    If the direct Cast runs on AiCpu, this looks for two on AiCore, by way of int32 or float32.
    """
    # Going by int32 must not drop a fraction that the direct Cast would have kept.
    is_whole = source.name in EXACT or (target.name in EXACT and target != BOOL)
    if chip.casts(source, target) != "AiCore":
        for between in [INT32, FLOAT32] if is_whole else [FLOAT32]:
            if chip.casts(source, between) == chip.casts(between, target) == "AiCore":
                return conversion(chip, name, source, between)
    return conversion(chip, name, source, target)


def conversions(chip: Chip, name: str, source: DType, target: DType) -> list[Convert]:
    """Advise every Cast on the way to `target`, for an operator that does not cast."""
    first = first_conversion(chip, name, source, target)
    if first.dtype == target.name:
        return [first]
    return [first, conversion(chip, name, as_dtype(first.dtype), target)]


def require_dtype(call: str, dtype: DType, computable: tuple[str, ...]) -> None:
    """Raise TypeError for a dtype that an operator is not defined for, even without a chip."""
    if dtype.name not in computable:
        raise TypeError(
            f"{call} is not defined for {dtype.name}; convert to one of {listed(computable)}"
        )


def finalize_output(values: Array, plan: Plan) -> Array:
    """Give a kernel's result the plan's shape, and saturate it if the chip does."""
    if plan.saturates and values.size:
        values = kernels.saturate(values)
    shape = plan.outputs[0].shape
    return values if values.shape == shape else values.reshape(shape)
