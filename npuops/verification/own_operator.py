"""What is particular to a user's own operator, of which `verify` knows only the reference."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any

import numpy as np

from .._util.dtypes import Array
from .._util.shapes import Shape
from .case import Task

_MAX_DIFFERENCED = 100  # Each element takes two calls of the reference.
_STEP = 1e-5  # Near the cube root of float64's last bit, where a central difference is best.
_DIFFERENCED_RANGE = 1e-3, 200  # The sizes of input that this step suits.


def with_gradient(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Return a reference that takes `grad_output`: this one, or its finite differences."""
    with suppress(ValueError):  # A built-in function may have no signature.
        if "grad_output" in signature(reference).parameters:
            return reference

    def differenced(
        x: Array, *others: Array, grad_output: Array | None = None, **options: Any
    ) -> Any:
        if grad_output is None:
            return reference(x, *others, **options)
        low, high = _DIFFERENCED_RANGE
        if x.size > _MAX_DIFFERENCED or not ((low < np.abs(x)) & (np.abs(x) < high)).all():
            raise NotImplementedError(
                "finite differences need few and moderate values; let it take grad_output"
            )
        slopes = np.empty(x.shape)
        for index in np.ndindex(x.shape):
            step = np.zeros(x.shape)
            step[index] = _STEP * np.minimum(abs(x[index]), 1)
            above, below = (reference(x + s, *others, **options) for s in (step, -step))
            slopes[index] = np.sum(grad_output * (above - below)) / (2 * step[index])
        return slopes

    return differenced


def grad_output_shape(
    task: Task, arrays: Sequence[Array], options: Mapping[str, Any], usual: Shape
) -> Shape:
    """Find the shape of the forward result, which is `usual` for the operator that lends cases.

    A reference that needs `grad_output` cannot be asked for it. If it takes one of the input's
    shape, as softmax's gradient does, then that is the shape.
    """
    if task.reference is None:
        return usual
    keywords, shape = task.passed_on(options), arrays[0].shape
    with suppress(Exception):
        return np.shape(task.reference(*map(np.array, arrays), **keywords))
    with suppress(Exception):
        gradient: Any = task.reference(
            *map(np.array, arrays), **keywords, grad_output=np.ones(shape)
        )
        if np.shape(gradient) == shape:
            return shape
    return usual
