"""Wrong and right NumPy kernels, model-written without sight of verify's cases.

KERNELS is a list of dicts with the keys name, operator (a string), function,
dtypes (the dtype names in which the bug shows, or all for a right kernel),
wrong (bool), cause (a known-cause code or None) and note (the bug in a line).
Results have the input's dtype, integer sums included.
"""

import functools
import math

import numpy as np

F32 = np.float32
FLOATS = ("float32", "float16", "bfloat16")
HALVES = ("float16", "bfloat16")
KERNELS = []


def add(operator, name, body, note, wrong=True, dtypes=None, cause=None):
    def function(*arrays, **options):
        with np.errstate(all="ignore"):
            return body(*arrays, **options)

    every = (*FLOATS, "int32", "int64") if operator == "sum" else FLOATS
    KERNELS.append(
        {
            "name": name,
            "operator": operator,
            "function": function,
            "dtypes": list(dtypes or every),
            "wrong": wrong,
            "cause": cause,
            "note": note,
        }
    )


def normal_axes(x, dim):
    if x.ndim == 0 or dim is None or dim == ():
        return tuple(range(x.ndim))
    return tuple(sorted(int(d) % x.ndim for d in np.atleast_1d(dim)))


def reduce_with(body, x, dim=None, keepdim=False):
    """Call body(widened rows, the input's dtype) and give its result the right shape."""
    axes = normal_axes(x, dim)
    back = np.moveaxis(x, axes, range(x.ndim - len(axes), x.ndim))
    shape = back.shape[: x.ndim - len(axes)]
    rows = back.reshape(math.prod(shape), math.prod(back.shape[len(shape) :]))
    rows = rows.astype(np.int64 if x.dtype.kind in "iub" else F32, order="C")
    out = body(rows, x.dtype).astype(x.dtype).reshape(shape)
    return np.expand_dims(out, axes) if keepdim else out


def row_kernel(operator, note, **labels):
    def decorate(body):
        add(operator, body.__name__, functools.partial(reduce_with, body), note, **labels)
        return body

    return decorate


def kernel(operator, note, **labels):
    def decorate(body):
        add(operator, body.__name__, body, note, **labels)
        return body

    return decorate


def tiles(rows, size, fill=0):
    count = max(1, -(-rows.shape[1] // size))
    padded = np.full((len(rows), count * size), fill, rows.dtype)
    padded[:, : rows.shape[1]] = rows
    return padded.reshape(len(rows), count, size)


def tree(rows, join, fill):
    while rows.shape[1] != 1:
        pairs = tiles(rows, 2, fill)
        rows = join(pairs[..., 0], pairs[..., 1])
    return rows[:, 0]


# sum


@row_kernel("sum", "binary tree in float32", wrong=False)
def sum_tree(rows, dtype):
    return tree(rows, np.add, 0)


@row_kernel("sum", "8 sequential float32 lanes", wrong=False)
def sum_lanes(rows, dtype):
    return np.cumsum(tiles(rows, 8), axis=1)[:, -1].sum(1)


@row_kernel("sum", "sequential float32, from the end", wrong=False)
def sum_backwards(rows, dtype):
    return np.cumsum(tiles(rows, 1)[:, ::-1, 0], axis=1)[:, -1]


@row_kernel(
    "sum",
    "tiles of 64 are added atomically into the output's dtype",
    dtypes=HALVES,
    cause="narrow-accumulator",
)
def sum_atomic_output(rows, dtype):
    return np.add.accumulate(tiles(rows, 64).sum(2).astype(dtype), axis=1)[:, -1]


@kernel("sum", "without keepdim every axis of size one is squeezed", cause="keepdim")
def sum_squeezes(x, dim=None, keepdim=False):
    out = reduce_with(sum_tree, x, dim, True)
    return out if keepdim else out.squeeze()


@row_kernel("sum", "the last tile of 512 is moved back to fit, and the overlap counts twice")
def sum_overlapping_tail(rows, dtype):
    width = rows.shape[1]
    if width < 512 or width % 512 == 0:
        return rows.sum(1)
    return rows[:, : width // 512 * 512].sum(1) + rows[:, -512:].sum(1)


@row_kernel("sum", "the tree over tiles of 4096 drops an odd partial sum")
def sum_odd_partial(rows, dtype):
    parts = tiles(rows, 4096).sum(2)
    while parts.shape[1] > 1:
        half = parts.shape[1] // 2
        parts = parts[:, :half] + parts[:, half : 2 * half]
    return parts[:, 0]


@row_kernel("sum", "the accumulator is not cleared when one of 48 cores takes a second row")
def sum_stale_accumulator(rows, dtype):
    totals = rows.sum(1)
    return np.cumsum(tiles(totals[None], 48)[0], axis=0).ravel()[: len(rows)]


@row_kernel("sum", "int64 elements are loaded as int32", dtypes=("int64",))
def sum_low_words(rows, dtype):
    return (rows.astype(np.int32) if dtype.kind == "i" else rows).sum(1)


@row_kernel("sum", "the matrix unit cuts float32 inputs to TF32", dtypes=("float32",))
def sum_tf32(rows, dtype):
    if dtype == F32:
        rows = (rows.view(np.uint32) & np.uint32(0xFFFFE000)).view(F32)
    return rows.sum(1)


@kernel("sum", "dim=0 is taken for no dim at all")
def sum_falsy_dim(x, dim=None, keepdim=False):
    return reduce_with(sum_tree, x, dim or None, keepdim)


@kernel("sum", "axes go one by one in reversed given order, as if they were sorted")
def sum_unsorted_axes(x, dim=None, keepdim=False):
    if not isinstance(dim, (tuple, list)) or not dim or keepdim or x.ndim == 0:
        return reduce_with(sum_tree, x, dim, keepdim)
    out = x.astype(np.int64 if x.dtype.kind in "iub" else np.float64)
    for axis in reversed([d % x.ndim for d in dim]):
        out = out.sum(min(axis, out.ndim - 1))
    return np.asarray(out).astype(x.dtype)


@row_kernel("sum", "the length register holds 20 bits")
def sum_length_wraps(rows, dtype):
    return rows[:, : rows.shape[1] & 0xFFFFF].sum(1)


# logsumexp


def safe_top(rows):
    return np.nan_to_num(rows.max(-1, initial=-np.inf), nan=0, posinf=0, neginf=0)


def lse(rows, top=None, exp=np.exp):
    top = safe_top(rows) if top is None else top
    return np.log(exp(rows - top[..., None]).sum(-1)) + top


@row_kernel("logsumexp", "a tree of logaddexp", wrong=False)
def lse_tree(rows, dtype):
    return tree(rows, np.logaddexp, -np.inf)


@row_kernel("logsumexp", "per tile of 96, then over the tiles", wrong=False)
def lse_split(rows, dtype):
    return lse(lse(tiles(rows, 96, -np.inf)))


@row_kernel("logsumexp", "base 2, with a float32 tree sum", wrong=False)
def lse_base_two(rows, dtype):
    top = safe_top(rows)
    powers = np.exp2((rows - top[:, None]) * F32(1 / math.log(2)))
    return np.log2(sum_tree(powers, dtype)) * F32(math.log(2)) + top


@row_kernel("logsumexp", "the path for rows of up to 32 has no shift", cause="no-shift")
def lse_short_rows_unshifted(rows, dtype):
    return lse(rows, np.zeros(len(rows), F32) if rows.shape[1] <= 32 else None)


@row_kernel(
    "logsumexp", "a tile of 128 that is all -inf is shifted by -inf", cause="infinite-shift"
)
def lse_masked_tile(rows, dtype):
    parts = tiles(rows, 128, -np.inf)
    return lse(lse(parts, parts.max(2)))


@row_kernel(
    "logsumexp",
    "exponentials are summed in the input's dtype",
    dtypes=HALVES,
    cause="narrow-accumulator",
)
def lse_narrow_total(rows, dtype):
    top = safe_top(rows)
    powers = tiles(np.exp(rows - top[:, None]), 1)[..., 0].astype(dtype)
    return np.log(np.add.accumulate(powers, axis=1)[:, -1].astype(F32)) + top


@row_kernel("logsumexp", "the maximum is taken from the first 256 elements only")
def lse_first_tile_max(rows, dtype):
    return lse(rows, safe_top(rows[:, :256]))


@row_kernel("logsumexp", "one maximum is shared by each block of 4 rows")
def lse_shared_max(rows, dtype):
    shared = tiles(safe_top(rows)[None], 4, -np.inf)[0].max(1)
    return lse(rows, np.repeat(shared, 4)[: len(rows)])


@row_kernel("logsumexp", "the log1p form leaves out every tie with the maximum")
def lse_drops_ties(rows, dtype):
    top = rows.max(1, initial=-np.inf, keepdims=True)
    return top[:, 0] + np.log1p(np.where(rows == top, 0, np.exp(rows - top)).sum(1))


@row_kernel("logsumexp", "exp is a cubic after range reduction", dtypes=("float32",))
def lse_cubic_exp(rows, dtype):
    def exp(x):
        power = np.round(x / F32(math.log(2)))
        r = x - power * F32(math.log(2))
        return np.where(np.abs(x) < 80, np.exp2(power) * (1 + r + r * r / 2 + r**3 / 6), np.exp(x))

    return lse(rows, exp=exp)


@row_kernel("logsumexp", "an empty reduction gives 0, not -inf")
def lse_empty_zero(rows, dtype):
    return lse(rows) if rows.size else np.zeros(len(rows), F32)


# reciprocal


@kernel("reciprocal", "float64 division", wrong=False)
def recip_double(x):
    return np.asarray(1 / x.astype(np.float64)).astype(x.dtype)


@kernel("reciprocal", "an estimate and two Newton steps on the mantissa", wrong=False)
def recip_newton(x):
    mantissa, exponent = np.frexp(x.astype(F32))
    first = guess = (1 / mantissa).astype(np.float16).astype(F32)
    for _ in range(2):
        guess = guess + guess * (1 - mantissa * guess)
    return np.asarray(np.ldexp(np.where(np.isnan(guess), first, guess), -exponent)).astype(x.dtype)


@kernel("reciprocal", "x / (x * x) overflows and underflows early", dtypes=("float32", "bfloat16"))
def recip_through_square(x):
    wide = x.astype(F32)
    return np.where((wide == 0) | np.isinf(wide), 1 / wide, wide / (wide * wide)).astype(x.dtype)


@kernel("reciprocal", "subnormal inputs are flushed to zero")
def recip_flushes_inputs(x):
    wide = x.astype(F32)
    smallest = 2.0 ** (-14 if x.dtype == np.float16 else -126)
    return np.asarray(1 / np.where(np.abs(wide) < smallest, wide * 0, wide)).astype(x.dtype)


@kernel("reciprocal", "NaN fails the test for a nonzero input and comes out infinite")
def recip_nan_as_zero(x):
    wide = x.astype(F32)
    return np.where(np.abs(wide) > 0, 1 / wide, np.copysign(np.inf, wide)).astype(x.dtype)


@kernel("reciprocal", "after tiles of 16384 a partial last tile reads the stale buffer")
def recip_stale_buffer(x):
    values = x.flatten()
    tail = values.size % 16384
    if values.size > 16384 and tail:
        values[-tail:] = values[-tail - 16384 : -16384]
    return recip_double(values).reshape(x.shape)


@kernel("reciprocal", "negative strides are taken as positive")
def recip_absolute_strides(x):
    return recip_double(np.flip(x, [a for a in range(x.ndim) if x.strides[a] < 0]))


@kernel("reciprocal", "a 0-d input comes back with shape (1,)")
def recip_scalar_shape(x):
    return recip_double(np.atleast_1d(x))


# kl_div


def pointwise(input, target, log_target):
    x, t = input.astype(F32), target.astype(F32)
    return np.asarray(
        np.exp(t) * (t - x) if log_target else t * (np.log(np.where(t == 0, 1, t)) - x)
    )


def kl_finish(terms, input, reduction, total=None, batch=None):
    if reduction != "none":
        if batch is None:
            batch = len(input) if input.ndim else 1
        count = {"sum": 1, "mean": terms.size, "batchmean": batch}[reduction]
        terms = F32(terms.sum() if total is None else total) / F32(count)
    return np.asarray(terms).astype(input.dtype)


@kernel("kl_div", "factored terms and a tree total", wrong=False)
def kl_tree(input, target, reduction="mean", log_target=False):
    terms = pointwise(input, target, log_target)
    return kl_finish(terms, input, reduction, tree(terms.reshape(1, -1), np.add, 0)[0])


@kernel("kl_div", "tiles of 200 added in order in float32", wrong=False)
def kl_tiled(input, target, reduction="mean", log_target=False):
    terms = pointwise(input, target, log_target)
    return kl_finish(
        terms, input, reduction, np.cumsum(tiles(terms.reshape(1, -1), 200).sum(2))[-1]
    )


@kernel("kl_div", "batchmean divides by all the leading axes", cause="wrong-divisor")
def kl_rows_as_batch(input, target, reduction="mean", log_target=False):
    return kl_finish(
        pointwise(input, target, log_target), input, reduction, batch=math.prod(input.shape[:-1])
    )


@kernel(
    "kl_div", "zero targets are masked by multiplying, which keeps the NaN", cause="zero-target"
)
def kl_mask_by_product(input, target, reduction="mean", log_target=False):
    x, t = input.astype(F32), target.astype(F32)
    terms = pointwise(input, target, True) if log_target else (t != 0) * (t * np.log(t) - t * x)
    return kl_finish(terms, input, reduction)


@kernel("kl_div", "the mask for positive targets is also applied to log targets")
def kl_masks_log_zero(input, target, reduction="mean", log_target=False):
    terms = pointwise(input, target, log_target)
    return kl_finish(
        np.where(target == 0, F32(0), terms) if log_target else terms, input, reduction
    )


@kernel("kl_div", "mean is the unweighted mean of the means of tiles of 1000")
def kl_mean_of_means(input, target, reduction="mean", log_target=False):
    terms = pointwise(input, target, log_target)
    if reduction != "mean" or terms.size == 0:
        return kl_finish(terms, input, reduction)
    values = terms.ravel()
    means = np.array([values[i : i + 1000].mean() for i in range(0, values.size, 1000)])
    return kl_finish(means, input, "mean")


@kernel("kl_div", "takes log(t / exp(x)), and exp(x) underflows")
def kl_ratio(input, target, reduction="mean", log_target=False):
    x, t = input.astype(F32), target.astype(F32)
    terms = pointwise(input, target, log_target)
    if not log_target:
        terms = np.where(t > 0, t * np.log(t / np.exp(x)), terms)
    return kl_finish(terms, input, reduction)


@kernel("kl_div", "a log target is exponentiated in the caller's buffer")
def kl_overwrites_target(input, target, reduction="mean", log_target=False):
    out = kl_tree(input, target, reduction, log_target)
    if log_target and target.flags.writeable:
        target[...] = np.exp(target.astype(F32))
    return out


@kernel("kl_div", "the target is read with the input's memory layout")
def kl_shared_strides(input, target, reduction="mean", log_target=False):
    if input.shape == target.shape and input.flags.c_contiguous:
        target = target.ravel(order="K").reshape(input.shape)
    return kl_tree(input, target, reduction, log_target)


# ctc_loss and ctc_loss_and_grad: the whole batch at once; `bug` switches on one fault.


def shift_states(row, by):
    out = np.full_like(row, -np.inf)
    if by > 0:
        out[:, by:] = row[:, :-by]
    else:
        out[:, :by] = row[:, -by:]
    return out


def join(stay, step, skip, bug):
    stacked = np.stack([stay, step, skip], axis=-1)
    if bug == "max_for_join":
        return stacked.max(-1)
    if bug == "unshifted_join":
        return np.log(np.exp(stacked).sum(-1))
    return lse(stacked)


def lattice(targets, lengths, classes, blank, bug):
    """The label of each state, which states exist, and which may be skipped into."""
    if bug == "packed_rows":
        targets = targets.ravel()[: len(targets) * lengths.max()].reshape(
            len(targets), lengths.max()
        )
    states = np.full((len(targets), 2 * targets.shape[1] + 1), 0 if bug == "blank_zero" else blank)
    states[:, 1::2] = np.clip(targets, 0, classes - 1)
    exists = np.arange(states.shape[1]) <= 2 * lengths[:, None]
    skips = np.zeros(states.shape, bool)
    skips[:, 2:] = states[:, 2:] != states[:, :-2]
    if bug == "skip_into_any_label":
        skips[:, 2:] = states[:, 2:] != blank
    if bug == "label_zero_not_skipped":
        skips &= states != 0
    return states, exists, skips


def forward(emit, skips, frames, bug):
    alpha = np.empty_like(emit)
    row = np.full(skips.shape, -np.inf, F32)
    row[:, 0] = 0
    for t in range(len(emit)):
        new = emit[t] + join(
            row, shift_states(row, 1), np.where(skips, shift_states(row, 2), -np.inf), bug
        )
        if bug == "chunk_reloads_frame" and t and t % 256 == 0:
            new = new - np.nan_to_num(emit[t], neginf=0) + emit[t - 1]
        row = np.where((t < frames)[:, None], new, row)
        alpha[t] = row
    return alpha, row


def backward(emit, skips, frames, ends, bug):
    beta = np.empty_like(emit)
    row = np.full(skips.shape, -np.inf, F32)
    last = np.full_like(frames, len(emit)) - 1 if bug == "beta_from_last_frame" else frames - 1
    for t in reversed(range(len(emit))):
        onward = join(
            row, shift_states(row, -1), shift_states(np.where(skips, row, -np.inf), -2), bug
        )
        row = emit[t] + np.where((t == last)[:, None], np.where(ends, F32(0), F32(-np.inf)), onward)
        beta[t] = row
    return beta


def ctc(
    bug,
    with_grad,
    log_probs,
    targets,
    input_lengths,
    target_lengths,
    blank=0,
    reduction="mean",
    zero_infinity=False,
):
    lp, dtype = log_probs.astype(F32), log_probs.dtype
    steps, batch, classes = lp.shape
    frames, lengths = np.array(input_lengths, np.int64), np.array(target_lengths, np.int64)
    used = (targets != blank).sum(1) if bug == "length_from_padding" else lengths
    if bug == "lengths_of_first_block":
        frames = frames[np.arange(batch) % 32]
    states, exists, skips = lattice(targets, used, classes, blank, bug)
    samples = np.arange(batch)
    emit = np.where(exists, lp[:, samples[:, None], states], -np.inf)
    ends = exists & (np.arange(states.shape[1]) >= 2 * used[:, None] - 1)
    if bug == "ends_on_label":
        ends = np.arange(states.shape[1]) == np.maximum(2 * used[:, None] - 1, 0)

    alpha, last = forward(emit, skips, frames, bug)
    last = np.where(ends, last, -np.inf)
    nll = -(last.max(1) if bug == "max_for_join" else lse(last))
    if bug == "empty_target_free":
        nll[lengths == 0] = 0
    if bug == "strict_feasibility":
        nll[(frames <= lengths) & (lengths > 0)] = np.inf
    dropped = (nll == np.inf) & bool(zero_infinity)
    weights = np.ones(batch, F32)
    if reduction == "mean":
        weights /= np.maximum(lengths, 1) * batch
    losses = np.where(dropped, 0, nll) * weights
    loss = np.asarray(losses if reduction == "none" else losses.sum()).astype(dtype)
    if not with_grad:
        return loss

    paths = alpha + backward(emit, skips, frames, ends, bug)
    gathered = np.full_like(lp, -np.inf)
    for s in range(states.shape[1]):
        place = (slice(None), samples, states[:, s])
        gathered[place] = np.logaddexp(
            gathered[place], np.where(exists[:, s], paths[:, :, s], -np.inf)
        )
    saved = nll.astype(dtype).astype(F32) if bug == "rounded_saved_loss" else nll
    grad = (np.exp(lp) - np.exp(gathered + saved[:, None] - lp)) * weights[:, None]
    live = np.arange(steps)[:, None] < frames
    if bug != "infinite_grad_kept":
        live &= ~dropped
    return loss, np.where(live[..., None], grad, 0).astype(dtype)


def add_ctc(operator, bug, note, **labels):
    with_grad = operator == "ctc_loss_and_grad"
    name = ("grad_" if with_grad else "ctc_") + (bug or "batched")
    add(
        operator,
        name,
        functools.partial(ctc, bug, with_grad),
        note,
        wrong=bug is not None,
        **labels,
    )


LOSS, GRAD = "ctc_loss", "ctc_loss_and_grad"
add_ctc(LOSS, None, "float32 in log space, the whole batch at once")
add_ctc(GRAD, None, "float32 in log space, the whole batch at once")
add_ctc(
    GRAD, "skip_into_any_label", "the skip test only asks for a non-blank", cause="skips-repeats"
)
add_ctc(LOSS, "ends_on_label", "only paths that end on the last label count", cause="one-end-state")
add_ctc(LOSS, "max_for_join", "the log-sum returns just its maximum", cause="best-path-only")
add_ctc(
    LOSS,
    "length_from_padding",
    "counts non-blanks in the padded row as the length",
    cause="reads-padding",
)
add_ctc(GRAD, "beta_from_last_frame", "beta starts at the padded last frame", cause="reads-padding")
add_ctc(LOSS, "blank_zero", "the blank is always class 0", cause="ignored-option")
add_ctc(LOSS, "unshifted_join", "the log-sum has no shift and underflows", cause="no-shift")
add_ctc(LOSS, "packed_rows", "the targets' row stride is taken to be the longest length")
add_ctc(LOSS, "label_zero_not_skipped", "class 0 cannot be skipped into even when it is a label")
add_ctc(
    LOSS,
    "chunk_reloads_frame",
    "each later chunk of 256 frames starts with the previous frame's data",
)
add_ctc(LOSS, "lengths_of_first_block", "samples past 32 use the first block's input lengths")
add_ctc(LOSS, "empty_target_free", "an empty target costs nothing")
add_ctc(LOSS, "strict_feasibility", "as many frames as labels is taken to be impossible")
add_ctc(
    GRAD,
    "rounded_saved_loss",
    "the backward pass uses the loss rounded to the output dtype",
    dtypes=HALVES,
)
add_ctc(GRAD, "infinite_grad_kept", "zero_infinity clears the loss but not the gradient")
