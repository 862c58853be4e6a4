"""Tracing for `trace`: captured values become constants, and what the function stores, state."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from ir import functions as fn
from ir.dims import evaluate_dim, is_static, static_shape
from ir.errors import TraceError
from ir.graph import Function, Value
from ir.interface import Attribute, Kind, Output, Path, Tree, path_name
from ir.symbolic import Sym
from ir.types import Array
from tracer.capture import actuals, context, finishing, tracing
from tracer.capture.calls import numpy_calls
from tracer.capture.flow import choices, describing, forms
from tracer.capture.inputs import Input
from tracer.capture.journal import UNSET, Slot
from tracer.capture.objects import containers, mappings, proxies, shadows
from tracer.capture.plan import Plan, Retry, RunPlain
from tracer.capture.sources import Source
from tracer.capture.trace import Trace
from tracer.capture.values.base import Placeholder, leaves

Rebuild: TypeAlias = Callable[[Sequence[Array], Mapping[Path, Array]], Any]

_FROM_ARRAY: dict[Kind, Callable[[Array], Any]] = {
    "array": lambda x: x,
    "scalar": lambda x: x[()],
    "number": lambda x: x.item(),
}


@attrs.frozen
class Snapshot:
    function: Function
    rebuild: Rebuild
    """From the results, and the arguments by path, to Python's result."""
    unrolled: Sequence[tuple[Any, int, TraceError]]


def snapshot(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Snapshot:
    finish = functools.partial(_finish, tracing.name_of(function))
    try:
        return tracing.run(function, args, kwargs, Plan(), finish, _declare)
    except RunPlain:
        message = (
            "the function asks NumPy to raise floating-point errors, which compiled code cannot"
        )
        raise TraceError(
            message, tracing.definition_of(function), "test with np.isfinite"
        ) from None


def _declare(values: list[Any], sources: list[Source]) -> list[Any]:
    trace = context.current()
    trace.declaring = True
    given = [_walked(shadows.shadow(value, source)) for value, source in zip(values, sources)]
    trace.declaring = False
    return given


def _walked(thing: Any) -> Any:
    """Read each array in the containers of an argument, which makes it a parameter."""
    for item in (_items(thing) or {}).values():
        _walked(item)
    return thing


def _items(thing: Any) -> dict[Any, Any] | None:
    if type(thing) is mappings.TracedDict or type(thing) is dict:
        return dict(thing.items())
    if isinstance(thing, tuple | list):
        return dict(enumerate(thing))
    kind = thing.__class__
    if type(thing) is proxies.Proxy and (
        dataclasses.is_dataclass(kind) or attrs.has(kind) or not proxies.state_of(thing).source
    ):
        return proxies.attributes_of(thing)
    return None


def _finish(name: str, trace: Trace, result: Any) -> Snapshot:
    stores = finishing.stores(trace)
    trace.plan.store({source for source, _ in stores})
    results: list[Value] = []
    returns, rebuild = _flattened(result, results)
    writes = finishing.written(trace)
    for source, slot in stores:
        writes |= _next_state(trace, source, slot)
    writes |= {
        given: given.param for given in trace.inputs if given.is_state and given not in writes
    }
    state = {
        given: (_state_path(given.source), np.array(given.example))
        for given in writes
        if given.is_state
    }
    for given, (path, _) in state.items():
        given.param.name = path_name(path)
    made = finishing.function(trace, name, trace.inputs, returns, results, writes, state)
    return Snapshot(made, rebuild, [(site[1], *rest) for site, rest in trace.unrolled.items()])


def _state_path(source: Source) -> Path:
    first, *rest = source.path
    return ("state", *rest) if first == "self" else ("state", Attribute(str(first)), *rest)


def _next_state(trace: Trace, source: Source, slot: Slot) -> dict[Input, Value]:
    """The new value of each input that a store replaces."""
    was_read = "initial" in vars(slot)
    first = (
        slot.initial
        if isinstance(slot, shadows.Entry)
        else next(x for _, s, x in trace.captured if s is slot)
    )
    new = [
        x
        for x in leaves(actuals.opened(slot.held))
        if isinstance(x, Placeholder | int | float | complex | np.generic)
    ]
    inputs = {given.view.buffer if given.view else given.param: given for given in trace.inputs}
    old = [
        inputs.get(describing.memory_of(x) or x.sym.value)
        for x in leaves(actuals.opened(first))
        if isinstance(x, Placeholder)
    ]
    values = [fn.lift(numpy_calls.symbolic(x)) for x in new]
    if (
        len(new) == 1
        and new[0] is slot.held
        and source not in trace.plan.starts
        and is_static(values[0].shape)
    ):
        # A number takes the type of what replaces it, and what is only written may start as zeros.
        start = (
            None
            if not was_read and isinstance(slot, shadows.Entry)
            else old and old[0] and old[0].example
        )
        if (type(start) in (bool, int, float, complex) or start is None) and not (
            old and old[0] and old[0].param.type == values[0].value.type
        ):
            array = np.full(static_shape(values[0].shape), start or 0, values[0].dtype)
            trace.plan.starts[source] = (
                array
                if isinstance(slot.held, np.ndarray)
                else array.item()
                if values[0].weak
                else array[()]
            )
            raise Retry
    fits = len(old) == len(new) and all(
        x and _fits(value, x.param) for x, value in zip(old, values)
    )
    if not fits or not new or source.step == "appended" or slot.held is UNSET:
        context.refuse(
            f"{source} changes its type or its size, so a program cannot keep it as state",
            hint="give it a first value like the later ones (np.zeros of their shape and dtype)",
        )
    return {x: fn.cast(value, x.param.dtype).value for x, value in zip(old, values) if x}


def _fits(new: Sym, param: Value) -> bool:
    return (
        new.shape == param.shape
        and (fn.result_type(new, Sym(param)) if new.weak else new.dtype) == param.dtype
    )


def _flattened(thing: Any, results: list[Value]) -> tuple[Tree, Rebuild]:
    """The tree of a result, whose leaves are added to `results`, and how to make it again."""
    thing = choices.settled(thing)
    if type(thing) is containers.Container and not isinstance(length := thing.__len__(), int):
        context.refuse(
            f"a program cannot return a list of {length!r} items", "return np.array(...)"
        )
    if (items := _items(thing)) is not None:
        flat = {key: _flattened(item, results) for key, item in items.items()}
        trees, kind = {key: tree for key, (tree, _) in flat.items()}, thing.__class__
        if not all(isinstance(key, str | int) for key in trees):
            context.refuse("a program returns dicts whose keys are strings or integers only")

        def container(arrays: Sequence[Array], arguments: Mapping[Path, Array]) -> Any:
            return _container(
                kind, {key: make(arrays, arguments) for key, (_, make) in flat.items()}
            )

        base = next((base for base in (tuple, list) if issubclass(kind, base)), None)
        return (base(trees.values()) if base else trees), container
    if thing is None or type(thing) is str:
        return thing, lambda *_: thing
    if not isinstance(leaf := describing.describe(thing), forms.Leaf):
        what = (
            "one of several types"
            if type(thing) is choices.Choice
            else f"a {thing.__class__.__name__}"
        )
        context.refuse(
            f"a program returns arrays, numbers and containers of them, but this is {what}",
            hint="return the same types on every path, or use tracer.jit",
        )
    output = Output(len(results), leaf.kind)  # type: ignore[arg-type]
    results.append(leaf.value or thing.sym.value)
    return output, _view_of_argument(thing) or (
        lambda arrays, _: _FROM_ARRAY[output.kind](arrays[output.index])
    )


def _container(kind: type, items: dict[Any, Any]) -> Any:
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items.values())
    if issubclass(kind, list | Mapping):
        return list(items.values()) if issubclass(kind, list) else items
    return proxies.filled(kind.__new__(kind), items)  # type: ignore[call-overload]


def _view_of_argument(thing: Any) -> Rebuild | None:
    view = getattr(thing, "view", None) if isinstance(thing, np.ndarray) else None
    given = view and view.buffer.captured and view.buffer.captured.given
    if not view or not given or given.is_state:
        return None
    path, ops = given.source.path, view.ops
    lengths = {n: axis for axis, n in enumerate(given.param.shape)}
    if not all(size.dim in lengths for op in ops for size in op.sizes):
        return None

    def replay(_: Sequence[Array], arguments: Mapping[Path, Array]) -> Any:
        array = whole = np.asarray(arguments[path], given.param.dtype)
        for op in ops:
            sizes = {size: whole.shape[lengths[size.dim]] for size in op.sizes}
            array = op.map_dims(functools.partial(evaluate_dim, sizes=sizes)).evaluate(array)
        return np.asarray(array)

    return replay
