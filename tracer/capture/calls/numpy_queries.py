"""NumPy's functions that ask about an array, or that work with Python's objects."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ir import functions as fn
from ir.symbolic import Sym
from tracer.capture.attempt import context
from tracer.capture.attempt.plan import RunPlain
from tracer.capture.calls import dispatch, numpy_calls
from tracer.capture.flow import steps
from tracer.capture.objects import actuals, originals
from tracer.capture.prelude import arrays
from tracer.capture.values import layout, placeholders
from tracer.capture.values.base import Placeholder, is_plain


def _of_type(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` looks only at classes, dtypes and ranks, so any example will do."""

    def example(thing: Any) -> Any:
        if not isinstance(thing, Placeholder):
            return thing
        if not placeholders.is_array(thing):
            return thing.__class__()
        return np.zeros((1,) * thing._view.type.rank, thing._view.type.dtype)  # type: ignore[attr-defined]

    def ask(*args: Any, **kwargs: Any) -> Any:
        return function(*actuals.opened(args, example), **actuals.opened(kwargs, example))

    return functools.partial(dispatch.guarded, ask)


def _shape(a: Any) -> tuple[Any, ...]:
    return tuple(map(placeholders.number, fn.array(numpy_calls.symbolic(a)).shape))


def _size(a: Any, axis: Any = None) -> Any:
    return (
        placeholders.number(fn.array(numpy_calls.symbolic(a)).size)
        if axis is None
        else _shape(a)[axis]
    )


def convert(kind: type, thing: Any = 0) -> Any:
    """`np.float32(thing)` and the like."""
    if is_plain(thing):
        return kind(thing)
    x = fn.array(numpy_calls.symbolic(thing), kind)
    if placeholders.is_array(thing) and x.ndim and x.dtype == thing.dtype:
        return thing
    return placeholders.new_array(x) if x.ndim else placeholders.scalar(x)


def vectorize(function: Any = None, otypes: Any = None, **options: Any) -> Callable[..., Any]:
    if options.get("signature") or options.get("excluded") or len(otypes or ()) > 1:
        context.refuse("np.vectorize is traced for plain scalar functions only", "write a loop")
    if function is None:
        return functools.partial(vectorize, otypes=otypes)
    dtype = np.dtype(actuals.opened(otypes[0])) if otypes else None
    return lambda *args: dispatch.call(arrays.vectorized, (function, dtype, *args), {})


def _errstate(**settings: Any) -> Any:
    if {"raise", "call"} & set(settings.values()):
        raise RunPlain
    return contextlib.nullcontext()


def _ndindex(*shape: Any) -> Any:
    lengths = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    return steps.Stepper(steps.combined(*(dispatch.call(range, (n,), {}) for n in lengths)))


def _ndenumerate(array: Any) -> Any:
    positions = steps.steps_of(_ndindex(array.shape))
    items = steps.Steps(lambda i: (index := positions.item(i), array[index]), positions.stop)
    return steps.Stepper(items)


def _as_strided(x: Any, shape: Any = None, strides: Any = None, **_: Any) -> Any:
    view = x._view
    if not layout.is_like(view.shape, view.strides, layout.row_major(view.shape)):
        context.refuse("as_strided is traced for row-major arrays only", "use sliding_window_view")
    found = fn.FUNCTIONS["numpy.lib.stride_tricks.as_strided"]
    given = (x, x.shape if shape is None else shape, x.strides if strides is None else strides)
    result: Sym = found.function(*numpy_calls.symbolic(given))
    made = placeholders.new_array(result)
    made._view.buffer.may_share(view.buffer)
    made._view.buffer.original = originals.of_call(np.lib.stride_tricks.as_strided, given, {})
    return made


def _ndarray(shape: Any, dtype: Any = float, *memory: Any, order: Any = "C", **more: Any) -> Any:
    if memory or more:
        context.refuse("an ndarray over a buffer is not traced", "use slices, reshape or view")
    return dispatch.call(np.empty, (shape, dtype, order), {})


def _shares_memory(*_: Any, **__: Any) -> Any:
    context.refuse("which memory arrays share is not known while tracing", "ask before the call")


_ASK_TYPES = """
    isscalar iterable result_type can_cast iscomplexobj isrealobj common_type finfo iinfo dtype
    issubdtype isdtype promote_types
"""


def table() -> dict[Any, Callable[..., Any]]:
    return {
        **{getattr(np, name): _of_type(getattr(np, name)) for name in _ASK_TYPES.split()},
        np.shape: functools.partial(dispatch.guarded, _shape),
        np.size: functools.partial(dispatch.guarded, _size),
        np.ndim: functools.partial(dispatch.guarded, lambda a: len(_shape(a))),
        np.ndarray: _ndarray,
        np.vectorize: vectorize,
        np.errstate: _errstate,
        np.ndindex: _ndindex,
        np.ndenumerate: _ndenumerate,
        np.lib.stride_tricks.as_strided: functools.partial(dispatch.guarded, _as_strided),
        np.shares_memory: _shares_memory,
        np.may_share_memory: _shares_memory,
    }
