"""What a snapshot's function stores becomes the state of its program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from ir import functions as fn
from ir.dims import is_static, static_shape
from ir.graph import Value
from ir.interface import Attribute, Path, path_name
from ir.symbolic import Sym
from ir.types import Array
from tracer.capture import actuals, context
from tracer.capture.calls import numpy_calls
from tracer.capture.inputs import Input
from tracer.capture.journal import Slot
from tracer.capture.objects import shadows
from tracer.capture.plan import Retry
from tracer.capture.sources import Source
from tracer.capture.values import placeholders
from tracer.capture.values.base import PYTHON_NUMBERS, Placeholder, leaves

_NUMERIC = (Placeholder, *PYTHON_NUMBERS, np.number, np.bool_)


def next_values(source: Source, slot: Slot, first: Any) -> dict[Input, Value]:
    """The new value of each input that the store to `source` replaces."""
    was_read = not isinstance(slot, shadows.Entry) or "initial" in vars(slot)
    first = slot.initial if isinstance(slot, shadows.Entry) else first
    old = [_input_of(x) for x in leaves(actuals.opened(first)) if isinstance(x, Placeholder)]
    new: list[Any] = [x for x in leaves(actuals.opened(slot.held)) if isinstance(x, _NUMERIC)]
    values = [fn.lift(numpy_calls.symbolic(x)) for x in new]
    if any(not given.is_state for given in old):
        context.refuse(
            f"{source} is part of an argument, and a program cannot put another array there",
            hint=f"write into it ({source}[...] = new), or return the new array",
        )
    buffers = [x.view.buffer for x in new if placeholders.is_array(x)]
    if any(x.captured and x.captured.written and x.captured.given not in old for x in buffers):
        context.refuse(
            f"{source} comes to share memory with an array that is written, which state cannot",
            hint="store a copy",
        )
    is_leaf = isinstance(slot.held, _NUMERIC)
    if is_leaf and not (len(old) == 1 and old[0].param.type == values[0].value.type):
        if len(old) == 1 and type(old[0].example) in PYTHON_NUMBERS:
            _start_as(source, old[0].example, slot.held, values[0])
        elif not was_read:
            _start_as(source, 0, slot.held, values[0])
    if not new or len(old) != len(new) or not all(map(_fits, values, old)):
        _refuse_change(source)
    return {given: fn.cast(x, given.param.dtype).value for given, x in zip(old, values)}


def _input_of(placeholder: Any) -> Input:
    if placeholders.is_array(placeholder):
        return placeholder.view.buffer.captured.given  # type: ignore[no-any-return]
    return next(given for given in context.current().inputs if given.param is placeholder.value)


def _start_as(source: Source, number: Any, like: Any, value: Sym) -> None:
    """Trace again, with a number in the type of what replaces it as the first value."""
    starts = context.current().plan.starts
    if source not in starts and is_static(value.shape):
        array = np.full(static_shape(value.shape), number, value.dtype)
        starts[source] = array if placeholders.is_array(like) else like.__class__(array)
        raise Retry


def _fits(new: Sym, old: Input) -> bool:
    dtype = fn.result_type(new, Sym(old.param)) if new.weak else new.dtype
    return (dtype, new.shape) == (old.param.dtype, old.param.shape)


def _refuse_change(source: Source) -> NoReturn:
    context.refuse(
        f"{source} changes its type or its size, so a program cannot keep it as state",
        hint="give it a first value like the later ones (np.zeros of their shape and dtype)",
    )


def named(writes: Mapping[Input, Value]) -> dict[Input, tuple[Path, Array]]:
    """The path and the first value of each input that is state."""
    state = {}
    for given in (given for given in writes if given.is_state):
        first, *rest = given.source.path
        path = ("state", *rest) if first == "self" else ("state", Attribute(str(first)), *rest)
        given.param.name = path_name(path)
        state[given] = (path, np.array(given.example))
    return state
