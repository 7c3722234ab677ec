"""Wrong and right NumPy kernels, model-written without sight of verify's cases.

KERNELS is a list of dicts with the keys name, operator (a string), function,
dtypes (the dtype names in which the bug shows, or all for a right kernel),
wrong (bool), cause (a known-cause code or None) and note (the bug in a line).
Results have the input's dtype, integer sums included.
"""

import math

import numpy as np

F32 = np.float32
FLOATS = ("float32", "float16", "bfloat16")
HALVES = ("float16", "bfloat16")
WIDE_RANGE = ("float32", "bfloat16")
NUMBERS = (*FLOATS, "int32", "int64")
KERNELS = []


# Each launcher turns the body of a kernel into the whole operator.


def axes_of(x, dim):
    if x.ndim == 0 or dim is None or dim == ():
        return list(range(x.ndim))
    return sorted(int(d) % x.ndim for d in np.atleast_1d(dim))


def reduce_rows(body, x, dim, keepdim):
    axes = axes_of(x, dim)
    kept = [a for a in range(x.ndim) if a not in axes]
    shape = [x.shape[a] for a in kept]
    width = math.prod(x.shape[a] for a in axes)
    rows = x.transpose(kept + axes).reshape(math.prod(shape), width)
    if keepdim:
        shape = [1 if a in axes else n for a, n in enumerate(x.shape)]
    return body(np.ascontiguousarray(rows)).astype(x.dtype).reshape(shape)


def by_rows(body):
    def function(x, dim=None, keepdim=False):
        return reduce_rows(body, np.asarray(x), dim, keepdim)

    return function


def flat(body):
    def function(x):
        return body(x.astype(F32).ravel()).astype(x.dtype).reshape(x.shape)

    return function


def whole(body):
    return body


def register(operator, launcher, note, dtypes, is_wrong, cause):
    def decorate(body):
        launched = launcher(body)

        def function(*arrays, **options):
            with np.errstate(all="ignore"):
                return launched(*arrays, **options)

        every = NUMBERS if operator == "sum" else FLOATS
        KERNELS.append(
            {
                "name": body.__name__,
                "operator": operator,
                "function": function,
                "dtypes": list(dtypes or every),
                "wrong": is_wrong,
                "cause": cause,
                "note": note,
            }
        )
        return body

    return decorate


def wrong(operator, launcher, note, dtypes=None, cause=None):
    return register(operator, launcher, note, dtypes, True, cause)


def right(operator, launcher, note):
    return register(operator, launcher, note, None, False, None)


def widen(x):
    return x.astype(np.int64 if x.dtype.kind in "iub" else F32)


def running_sum(rows):
    if rows.shape[1] == 0:
        return np.zeros(len(rows), rows.dtype)
    return np.add.accumulate(rows, axis=1, dtype=rows.dtype)[:, -1]


def pad_to(rows, multiple, value=0):
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % multiple)), constant_values=value)


# sum


@right("sum", by_rows, "NumPy's pairwise float32 sum")
def sum_pairwise(rows):
    return widen(rows).sum(1)


@right("sum", by_rows, "sequential float32 accumulation")
def sum_sequential(rows):
    return running_sum(widen(rows))


@right("sum", by_rows, "tiles of 128, then the partial sums in order")
def sum_tiled(rows):
    padded = pad_to(widen(rows), 128)
    return running_sum(padded.reshape(len(rows), padded.shape[1] // 128, 128).sum(2))


@wrong("sum", by_rows, "accumulates in the input's dtype", HALVES, "narrow-accumulator")
def sum_in_input_dtype(rows):
    return running_sum(rows)


@wrong("sum", whole, "keepdim is lost on the reduce-everything path", cause="keepdim")
def sum_full_drops_keepdim(x, dim=None, keepdim=False):
    return reduce_rows(sum_pairwise, x, dim, keepdim and dim is not None)


@wrong("sum", by_rows, "rows longer than a tile of 256 lose their partial last tile")
def sum_drops_tail(rows):
    width = rows.shape[1]
    return sum_pairwise(rows if width < 256 else rows[:, : width // 256 * 256])


@wrong("sum", by_rows, "rows of 8192 or more are split over 8 cores, losing the remainder")
def sum_core_remainder(rows):
    if rows.shape[1] < 8192:
        return sum_pairwise(rows)
    share = rows.shape[1] // 8
    return sum(sum_pairwise(rows[:, c * share : (c + 1) * share]) for c in range(8))


@wrong("sum", by_rows, "integers go through the float32 unit", ("int32", "int64"))
def sum_integers_as_floats(rows):
    return rows.astype(F32).sum(1)


@wrong("sum", whole, "a transposed input is read in memory order")
def sum_ignores_strides(x, dim=None, keepdim=False):
    return reduce_rows(sum_pairwise, x.ravel(order="K").reshape(x.shape), dim, keepdim)


@wrong("sum", by_rows, "Kahan compensation between tiles of 32 turns an infinity into NaN", FLOATS)
def sum_kahan_infinity(rows):
    rows = widen(rows)
    total = np.zeros(len(rows), rows.dtype)
    lost = np.zeros_like(total)
    for start in range(0, rows.shape[1], 32):
        part = rows[:, start : start + 32].sum(1) - lost
        updated = total + part
        lost = (updated - total) - part
        total = updated
    return total


@wrong("sum", by_rows, "the grid stops at 65535 rows; later outputs stay zero")
def sum_grid_limit(rows):
    out = sum_pairwise(rows)
    out[65535:] = 0
    return out


@wrong("sum", by_rows, "the float16 store saturates instead of giving infinity", ("float16",))
def sum_saturating_store(rows):
    out = sum_pairwise(rows)
    return np.clip(out, -65504, 65504) if rows.dtype == np.float16 else out


@wrong("sum", whole, "non-adjacent axes are merged as though they were adjacent")
def sum_merges_axes(x, dim=None, keepdim=False):
    expected = reduce_rows(sum_pairwise, x, dim, keepdim)
    axes = axes_of(x, dim)
    if len(axes) < 2 or x.size == 0:
        return expected
    outer = math.prod(x.shape[: axes[0]])
    width = math.prod(x.shape[a] for a in axes)
    return reduce_rows(sum_pairwise, x.reshape(outer, width, -1), 1, False).reshape(expected.shape)


# logsumexp


def finite_max(rows):
    top = rows.max(1, initial=-np.inf)
    return np.where(np.isfinite(top), top, F32(0))


def shifted(rows, shift):
    return shift + np.log(np.exp(rows - shift[:, None]).sum(1))


@right("logsumexp", by_rows, "two passes in float32")
def lse_two_pass(rows):
    rows = widen(rows)
    return shifted(rows, finite_max(rows))


@right("logsumexp", by_rows, "online, over tiles of 512")
def lse_online(rows):
    rows = widen(rows)
    top = np.full(len(rows), np.finfo(F32).min, F32)
    total = np.zeros(len(rows), F32)
    for start in range(0, rows.shape[1], 512):
        tile = rows[:, start : start + 512]
        new_top = np.maximum(top, np.minimum(tile.max(1), np.finfo(F32).max))
        total = total * np.exp(top - new_top) + np.exp(tile - new_top[:, None]).sum(1)
        top = new_top
    return top + np.log(total)


@wrong("logsumexp", by_rows, "no maximum is subtracted", cause="no-shift")
def lse_naive(rows):
    return np.log(np.exp(widen(rows)).sum(1))


@wrong("logsumexp", by_rows, "an infinite maximum is subtracted", cause="infinite-shift")
def lse_raw_max(rows):
    rows = widen(rows)
    return shifted(rows, rows.max(1, initial=-np.inf))


@wrong("logsumexp", by_rows, "the running maximum starts at zero")
def lse_max_from_zero(rows):
    rows = widen(rows)
    return shifted(rows, np.maximum(finite_max(rows), 0))


@wrong("logsumexp", by_rows, "the sum is not rescaled when a later tile of 1024 raises the maximum")
def lse_no_rescale(rows):
    rows = widen(rows)
    top = finite_max(rows[:, :1024])
    total = np.zeros(len(rows), F32)
    for start in range(0, rows.shape[1], 1024):
        tile = rows[:, start : start + 1024]
        top = np.maximum(top, finite_max(tile))
        total += np.exp(tile - top[:, None]).sum(1)
    return top + np.log(total)


@wrong("logsumexp", by_rows, "rows longer than 64 are padded to whole tiles with 0, not -inf")
def lse_zero_padding(rows):
    rows = widen(rows)
    return lse_two_pass(pad_to(rows, 64) if rows.shape[1] > 64 else rows)


@wrong("logsumexp", by_rows, "the underflow clamp uses fmax, which swallows NaN")
def lse_swallows_nan(rows):
    rows = widen(rows)
    top = np.fmax.reduce(rows, axis=1, initial=-np.inf)
    out = top + np.log(np.exp(np.fmax(rows - top[:, None], -100)).sum(1))
    return np.where(np.isinf(top), top, out)


@wrong("logsumexp", by_rows, "terms more than 10 below the maximum are skipped")
def lse_prunes(rows):
    rows = widen(rows)
    top = rows.max(1, initial=-np.inf, keepdims=True)
    return lse_two_pass(np.where(rows < top - 10, -np.inf, rows))


@wrong("logsumexp", whole, "the kept axis is put back last, wherever it was", cause="keepdim")
def lse_keeps_last(x, dim, keepdim=False):
    out = reduce_rows(lse_two_pass, x, dim, False)
    return out.reshape(out.shape + (1,) * (x.ndim - out.ndim)) if keepdim else out


# reciprocal


@right("reciprocal", flat, "float32 division")
def recip_divide(x):
    return 1 / x


@right("reciprocal", flat, "inverts the mantissa and negates the exponent")
def recip_frexp(x):
    mantissa, exponent = np.frexp(x)
    return np.ldexp(1 / mantissa, -exponent)


@wrong("reciprocal", flat, "negative zero gives +inf")
def recip_unsigned_zero(x):
    return np.where(x == 0, np.inf, 1 / x)


@wrong("reciprocal", flat, "adds 1e-12 to the magnitude of the divisor", WIDE_RANGE)
def recip_epsilon(x):
    return np.where(x == 0, 1 / x, 1 / (x + np.copysign(F32(1e-12), x)))


@wrong("reciprocal", flat, "the Newton step makes NaN of zeros and infinities")
def recip_newton_specials(x):
    guess = 1 / x
    return guess * (2 - x * guess)


@wrong("reciprocal", flat, "an 11-bit hardware estimate is never refined", ("float32",))
def recip_estimate(x):
    mantissa, exponent = np.frexp(1 / x)
    return np.ldexp(np.round(mantissa * 2048) / 2048, exponent)


@wrong("reciprocal", whole, "the result is also written over the input")
def recip_in_place(x):
    out = flat(recip_divide)(x)
    if x.flags.writeable:
        x[...] = out
    return out


@wrong("reciprocal", flat, "a last tile of exactly one element after tiles of 2048 is only copied")
def recip_single_tail(x):
    out = x.copy()
    for start in range(0, max(x.size - 1, 1), 2048):
        out[start : start + 2048] = 1 / x[start : start + 2048]
    return out


# kl_div


def kl_terms(x, t, log_target):
    if log_target:
        return np.exp(t) * (t - x)
    return np.where(t == 0, 0, t * np.log(t)) - t * x


def kl(input, target, reduction="mean", log_target=False, terms=kl_terms, total=np.sum):
    values = np.asarray(terms(widen(input), widen(target), log_target))
    if reduction != "none":
        batch = input.shape[0] if input.ndim else 1
        divisor = {"sum": 1, "mean": values.size, "batchmean": batch}[reduction]
        values = F32(total(values.ravel())) / F32(divisor)
    return np.asarray(values).astype(input.dtype)


def kl_with(step):
    def launcher(body):
        def function(input, target, reduction="mean", log_target=False):
            return kl(input, target, reduction, log_target, **{step: body})

        return function

    return launcher


@right("kl_div", kl_with("total"), "pairwise float32 total")
def kl_pairwise(values):
    return values.sum()


@right("kl_div", kl_with("total"), "sequential float32 total")
def kl_sequential(values):
    return running_sum(values[None])[0]


@wrong("kl_div", whole, "batchmean divides by the element count", cause="wrong-divisor")
def kl_batchmean_as_mean(input, target, reduction="mean", log_target=False):
    return kl(input, target, "mean" if reduction == "batchmean" else reduction, log_target)


@wrong("kl_div", kl_with("terms"), "a zero target gives 0 * -inf", cause="zero-target")
def kl_unguarded_log(x, t, log_target):
    return np.exp(t) * (t - x) if log_target else t * (np.log(t) - x)


@wrong("kl_div", whole, "log_target is ignored", cause="ignored-option")
def kl_ignores_log_target(input, target, reduction="mean", log_target=False):
    return kl(input, target, reduction)


@wrong("kl_div", kl_with("terms"), "targets are clamped to 1e-6 inside the logarithm")
def kl_clamped_log(x, t, log_target):
    if log_target:
        return kl_terms(x, t, True)
    return t * (np.log(np.where((t >= 0) & (t < 1e-6), F32(1e-6), t)) - x)


@wrong("kl_div", kl_with("total"), "a negative total is clamped to zero")
def kl_never_negative(values):
    return np.maximum(values.sum(), 0)


@wrong("kl_div", kl_with("total"), "the second stage reads only 256 partial sums of 1024 elements")
def kl_second_stage_limit(values):
    return pad_to(values[None], 1024).reshape(-1, 1024).sum(1)[:256].sum()


@wrong("kl_div", whole, "the total is stored in the output dtype before the division", ("float16",))
def kl_store_then_divide(input, target, reduction="mean", log_target=False):
    return kl(input, target, reduction, log_target, total=lambda v: v.sum().astype(input.dtype))


# ctc_loss and ctc_loss_and_grad: one sample at a time; subclasses replace one step.


def moved(row, by):
    return np.concatenate([np.full(by, -np.inf, row.dtype), row])[: len(row)]


class Ctc:
    work = F32

    def labels(self, row, length, blank):
        return row[:length]

    def frames(self, lp, length):
        return lp[:length]

    def may_skip(self, labels):
        return labels[1:] != labels[:-1]

    def combine(self, stay, step, skip):
        return np.logaddexp(np.logaddexp(stay, step), skip)

    def finish(self, last):
        return np.logaddexp.reduce(last[-2:])

    def divisors(self, lengths):
        return np.maximum(lengths, 1) * len(lengths)

    def grad_divisors(self, lengths):
        return self.divisors(lengths)

    def gather(self, paths, states, classes):
        out = np.full((classes, len(paths)), -np.inf, paths.dtype)
        np.logaddexp.at(out, states, paths.T)
        return out.T

    def blank_grad(self, log_probs):
        return np.zeros(log_probs.shape, self.work)

    def sweep(self, emit, labels):
        skips = np.zeros(emit.shape[1], bool)
        skips[3::2] = self.may_skip(labels)
        table = np.full_like(emit, -np.inf)
        table[0, :2] = emit[0, :2]
        for t in range(1, len(emit)):
            row = table[t - 1]
            table[t] = emit[t] + self.combine(
                row, moved(row, 1), np.where(skips, moved(row, 2), -np.inf)
            )
        return table

    def sample(self, lp, labels, blank, with_grad):
        if len(lp) == 0:
            return (np.inf if len(labels) else 0), 0
        states = np.full(2 * len(labels) + 1, blank)
        states[1::2] = labels
        emit = lp[:, states]
        alpha = self.sweep(emit, labels)
        loss = -self.finish(alpha[-1])
        if not with_grad:
            return loss, 0
        beta = self.sweep(emit[::-1, ::-1], labels[::-1])[::-1, ::-1]
        return loss, np.exp(lp) - np.exp(self.gather(alpha + beta, states, lp.shape[1]) + loss - lp)

    def run(
        self,
        with_grad,
        log_probs,
        targets,
        input_lengths,
        target_lengths,
        blank=0,
        reduction="mean",
        zero_infinity=False,
    ):
        lengths = np.asarray(target_lengths)
        losses = np.zeros(len(lengths), self.work)
        grad = self.blank_grad(log_probs)
        for n in range(len(lengths)):
            lp = self.frames(log_probs[:, n].astype(self.work), int(input_lengths[n]))
            labels = self.labels(targets[n], int(lengths[n]), blank)
            losses[n], grad[: len(lp), n] = self.sample(lp, labels, blank, with_grad)
            if zero_infinity and losses[n] == np.inf:
                losses[n], grad[:, n] = 0, 0
        if reduction == "mean":
            losses = losses / self.divisors(lengths).astype(self.work)
            grad /= self.grad_divisors(lengths).astype(self.work)[:, None]
        loss = np.asarray(losses if reduction == "none" else losses.sum()).astype(log_probs.dtype)
        return (loss, grad.astype(log_probs.dtype)) if with_grad else loss


def loss_only(kind):
    return lambda *arrays, **options: kind().run(False, *arrays, **options)


def loss_and_grad(kind):
    return lambda *arrays, **options: kind().run(True, *arrays, **options)


@right("ctc_loss", loss_only, "float32 in log space")
class CtcPlain(Ctc):
    pass


@right("ctc_loss_and_grad", loss_and_grad, "float32 in log space")
class GradPlain(Ctc):
    pass


@right("ctc_loss_and_grad", loss_and_grad, "float64 in log space")
class GradDouble(Ctc):
    work = np.float64


@wrong("ctc_loss", loss_only, "may skip the blank between equal labels", cause="skips-repeats")
class CtcAlwaysSkips(Ctc):
    def may_skip(self, labels):
        return True


@wrong("ctc_loss", loss_only, "only paths that end in the blank count", cause="one-end-state")
class CtcEndsInBlank(Ctc):
    def finish(self, last):
        return last[-1]


@wrong("ctc_loss", loss_only, "takes the best predecessor, not their sum", cause="best-path-only")
class CtcViterbi(Ctc):
    def combine(self, stay, step, skip):
        return np.maximum(np.maximum(stay, step), skip)

    def finish(self, last):
        return last[-2:].max()


@wrong("ctc_loss", loss_only, "runs over the frames beyond the input length", cause="reads-padding")
class CtcAllFrames(Ctc):
    def frames(self, lp, length):
        return lp


@wrong("ctc_loss", loss_only, "mean divides by the total target length", cause="wrong-divisor")
class CtcTokenMean(Ctc):
    def divisors(self, lengths):
        return np.full(len(lengths), np.maximum(lengths, 1).sum())


@wrong("ctc_loss", loss_only, "labels are staged in 8 bits")
class CtcByteLabels(Ctc):
    def labels(self, row, length, blank):
        return row[:length].astype(np.uint8)


@wrong("ctc_loss", loss_only, "the skip transition is lost across tiles of 64 states")
class CtcShortHalo(Ctc):
    def combine(self, stay, step, skip):
        skip[65::64] = -np.inf
        return super().combine(stay, step, skip)


@wrong("ctc_loss", loss_only, "a finite -1e4 stands for log 0, so the loss is never infinite")
class CtcFiniteSentinel(Ctc):
    def finish(self, last):
        return np.maximum(super().finish(last), -1e4)


@wrong("ctc_loss", loss_only, "log-probabilities are clamped at log(1e-12)")
class CtcClampsProbabilities(Ctc):
    def frames(self, lp, length):
        return np.maximum(lp[:length], math.log(1e-12))


@wrong("ctc_loss_and_grad", loss_and_grad, "a label that occurs twice overwrites its own posterior")
class GradScatterRace(Ctc):
    def gather(self, paths, states, classes):
        out = super().gather(paths, states, classes)
        out[:, states[1::2]] = paths[:, 1::2]
        return out


@wrong(
    "ctc_loss_and_grad", loss_and_grad, "the gradient is left as softmax beyond the input length"
)
class GradTailNotCleared(Ctc):
    def blank_grad(self, log_probs):
        return np.exp(widen(log_probs))


@wrong(
    "ctc_loss_and_grad",
    loss_and_grad,
    "the mean's gradient uses the longest target's length",
    cause="wrong-divisor",
)
class GradLongestDivisor(Ctc):
    def grad_divisors(self, lengths):
        return np.full(len(lengths), lengths.max(initial=1) * len(lengths))


@wrong(
    "ctc_loss_and_grad", loss_and_grad, "the posterior is gathered for the first 128 states only"
)
class GradOneBlockOfStates(Ctc):
    def gather(self, paths, states, classes):
        return super().gather(paths[:, :128], states[:128], classes)


@wrong("ctc_loss_and_grad", whole, "zero_infinity is ignored", cause="ignored-option")
def grad_ignores_zero_infinity(*arrays, zero_infinity=False, **options):
    return Ctc().run(True, *arrays, **options)
