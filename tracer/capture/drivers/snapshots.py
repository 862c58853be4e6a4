"""Tracing for `trace`: captured values become constants, and what the function stores, state."""

from __future__ import annotations

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, cast

import attrs
import numpy as np

from ir.dims import evaluate_dim
from ir.errors import TraceError
from ir.graph import Function, Value
from ir.interface import FROM_ARRAY, Kind, Output, Path, Tree, path_name
from ir.types import Array
from tracer.capture.attempt import context
from tracer.capture.attempt.plan import Plan, RunPlain
from tracer.capture.attempt.trace import Trace
from tracer.capture.drivers import finishing, state, tracing
from tracer.capture.flow import choices
from tracer.capture.merging import describing, forms
from tracer.capture.objects import containers, mappings, proxies, shadows
from tracer.capture.runtime.sources import Source
from tracer.capture.values import placeholders

Rebuild: TypeAlias = Callable[[Sequence[Array], Mapping[Path, Array]], Any]
OfLeaf: TypeAlias = Callable[[Any, Output], Rebuild]


@attrs.frozen
class Snapshot:
    function: Function
    rebuild: Rebuild
    """From the results, and the arguments by path, to Python's result."""
    unrolled: Sequence[tuple[Any, int, TraceError]]
    arrays: Mapping[str, Array]
    """The inputs that were given as arrays, by name."""


def snapshot(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Snapshot:
    for given in (*args, *kwargs.values()):
        if isinstance(given, str) and re.fullmatch(r"(bool|[a-z]+\d+)\[.*\]", given):
            hint = f"write tracer.spec({given!r})"
            raise TraceError(f"{given!r} is a string, which would become a constant", hint=hint)
    # A program takes its arguments in the function's order, however they were typed here.
    order = [parameter.name for parameter in tracing.parameters_of(function)]
    kwargs = {name: kwargs[name] for name in (*order, *kwargs) if name in kwargs}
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
    stores = trace.stores()
    trace.plan.store({source for source, _, _ in stores})
    results: list[Value] = []
    returns, rebuild = flattened(result, results, _view_or_result)
    writes = finishing.written(trace)
    for store in stores:
        writes |= state.next_values(*store)
    writes |= {x: x.param for x in trace.inputs if x.is_state and x not in writes}
    made = finishing.function(trace, name, returns, results, writes, state.named(writes))
    given = (x for x in trace.inputs if isinstance(x.example, np.ndarray | np.generic))
    arrays = {path_name(x.source.path): np.asarray(x.example) for x in given if not x.is_state}
    return Snapshot(made, rebuild, trace.unrolled_loops(), arrays)


def flattened(thing: Any, results: list[Value], of_leaf: OfLeaf) -> tuple[Tree, Rebuild]:
    """The tree of a result, whose leaves are added to `results`, and how to make it again."""
    thing = choices.narrowed(thing)

    def result(value: Value, kind: Kind) -> tuple[Output, Rebuild]:
        results.append(value)
        return (output := Output(len(results) - 1, kind)), of_leaf(thing, output)

    if type(thing) is containers.Container and type(thing.__len__()) is not int:
        return result(*_as_column(thing))
    if (items := _items(thing)) is not None:
        flat = {key: flattened(item, results, of_leaf) for key, item in items.items()}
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
    return result(leaf.value or thing.sym.value, cast(Kind, leaf.kind))


def _view_or_result(thing: Any, output: Output) -> Rebuild:
    return _view_of_argument(thing) or (
        lambda arrays, _: FROM_ARRAY[output.kind](arrays[output.index])
    )


def _as_column(items: containers.Container) -> tuple[Value, Kind]:
    """A list whose length depends on data is one result, with a row for each item."""
    rows = items._held()
    if not isinstance(rows.item, forms.Leaf) or not isinstance(items, list):
        context.refuse(
            "where data decides its length, a program returns only a list of numbers or arrays",
            hint="return np.array(...), or a list for each field",
        )
    return rows.filled()[0].value, "numbers" if rows.item.kind == "number" else "rows"


def _container(kind: type, items: dict[Any, Any]) -> Any:
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items.values())
    if issubclass(kind, list | Mapping):
        made = collections.OrderedDict(items) if kind is collections.OrderedDict else items
        return list(items.values()) if issubclass(kind, list) else made
    return proxies.filled(kind.__new__(kind), items)


def _view_of_argument(thing: Any) -> Rebuild | None:
    view = thing._view if placeholders.is_array(thing) else None
    given = view and view.buffer.captured and view.buffer.captured.given
    if not view or not given or given.is_state:
        return None
    path, dtype, ops = given.source.path, given.param.dtype, view.ops
    lengths = {n: axis for axis, n in enumerate(given.param.shape)}
    if not all(size.dim in lengths for op in ops for size in op.sizes):
        return None

    def replay(_: Sequence[Array], arguments: Mapping[Path, Array]) -> Any:
        array = whole = np.asarray(arguments[path], dtype)
        for op in ops:
            sizes = {size: whole.shape[lengths[size.dim]] for size in op.sizes}
            array = op.map_dims(functools.partial(evaluate_dim, sizes=sizes)).evaluate(array)
        return np.asarray(array)

    return replay
