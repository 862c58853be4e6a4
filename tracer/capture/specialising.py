"""Tracing for `jit`: a function, the guards under which it holds, and what becomes of results."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ir.errors import TraceError
from ir.graph import Function
from ir.interface import Output
from ir.types import Array
from tracer.capture import context, finishing, recipes, tracing
from tracer.capture.guards import Guard, Inputs, overlap
from tracer.capture.inputs import Input
from tracer.capture.plan import Plan
from tracer.capture.sources import STORES, Source
from tracer.capture.trace import Trace
from tracer.capture.values.placeholders import TracedArray, TracedNumber, TracedScalar, is_array

_CONVERSIONS = {TracedArray: "", TracedScalar: "[()]", TracedNumber: ".item()"}


@attrs.frozen(eq=False)
class Specialisation:
    function: Function
    guards: Sequence[Guard]
    inputs: Inputs
    leave: Callable[[Sequence[Array], Any, tuple[Any, ...]], Any]
    """From the results and both kinds of arguments to Python's result, having made the stores."""
    expression: str | None
    """The same in terms of `results`, where it is that simple."""
    shapes: Mapping[Source, tuple[int, ...]]
    exact: Collection[Source]
    """The arrays that have no symbolic size."""
    numbers: Mapping[Source, object]
    """The numbers that it is specialised on."""
    changed: Sequence[Source]
    """What a call changes, besides its arguments."""
    unrolled: Sequence[tuple[Any, int, TraceError]]


def specialise(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], plan: Plan
) -> Specialisation:
    return tracing.run(function, args, kwargs, plan, functools.partial(_finish, function))


def _finish(function: Any, trace: Trace, result: Any) -> Specialisation:
    stores = finishing.stores(trace)
    constants = {g.source: g.operands[0] for g in trace.guards if g.test in ("value", "bits")}
    trace.plan.store({source for source, _, _ in stores if source in constants})

    packed = recipes.Recipes(copies=False)
    returned = packed.of(result)
    stored = [(source, packed.of(slot.held)) for source, slot, _ in stores]
    writes = finishing.written(trace)
    _guard_overlaps(trace, list(writes))
    _guard_sharing(trace, [source for source, _, _ in stores])
    outputs = tuple(map(Output, range(len(packed.values))))
    made = finishing.function(trace, tracing.name_of(function), outputs, packed.values, writes)

    copied = [
        (trace.inputs.index(x), x.source) for x in writes if x.convert not in (None, np.transpose)
    ]
    changed = [*(source for source, _, _ in stores), *(x.source for x in writes), *trace.generators]
    shapes = {given.source: given.example.shape for given in trace.inputs if given.view}
    shapes |= {guard.source: guard.operands for guard in trace.guards if guard.test == "length"}
    parts: list[Any] = []
    expression = _expression(result, parts)
    is_simple = len(parts) == len(outputs) and not stored and not copied
    return Specialisation(
        made,
        trace.guards,
        [(given.source, given.convert) for given in trace.inputs],
        functools.partial(_leave, returned, stored, copied),
        expression if is_simple else None,
        shapes,
        {given.source for given in trace.inputs if not given.param.type.sizes},
        constants,
        [source for source in changed if not source.is_argument],
        [(site[1], steps, reason) for site, (steps, reason) in trace.unrolled.items()],
    )


def _expression(thing: Any, parts: list[Any]) -> str | None:
    """Tuples of new arrays and scalars, whose results are in the order that recipes have them."""
    if type(thing) is tuple:
        items = [_expression(item, parts) for item in thing]
        return None if None in items else f"({''.join(f'{item}, ' for item in items)})"
    if thing is None:
        return "None"
    is_new = not is_array(thing) or not (thing.view.ops or thing.view.buffer.captured)
    if type(thing) not in _CONVERSIONS or not is_new:
        return None
    parts.append(thing)
    repeats = is_array(thing) and any(
        is_array(x) and x.view.is_same(thing.view) for x in parts[:-1]
    )
    return None if repeats else f"results[{len(parts) - 1}]{_CONVERSIONS[type(thing)]}"


def _leave(
    returned: recipes.Recipe,
    stored: Sequence[tuple[Source, recipes.Recipe]],
    copied: Sequence[tuple[int, Source]],
    results: Sequence[Array],
    arguments: Any,
    inputs: tuple[Any, ...],
) -> Any:
    for index, source in copied:
        source.fetch(arguments)[...] = inputs[index]
    run = recipes.Run(results, arguments)
    result = returned(run)
    # Every owner and value is found before any store changes the way to it.
    for source, owner, value in [
        (s, s.parent.fetch(arguments), make(run)) for s, make in stored if s.parent
    ]:
        STORES[source.step](owner, source.key, value)
    return result


def _guard_overlaps(trace: Trace, written: list[Input]) -> None:
    arrays = [given for given in trace.inputs if given.view]
    for a in written:
        for b in arrays:
            if a is not b and overlap(a.example, b.example):
                context.refuse(
                    f"the function writes to {a.source}, which overlaps {b.source} in memory",
                    hint="pass the whole array and slice it inside the function, or pass a copy",
                )
    if written and len(arrays) > 1:
        others = [given.source for given in arrays if given not in written]
        trace.guard(
            "overlap", written[0].source, *(x.source for x in written[1:]), *others, len(written)
        )


def _guard_sharing(trace: Trace, stored: list[Source]) -> None:
    """An object that is stored to must not turn out to be another one too."""
    objects = [(type(real), source) for real, _, source in trace.shadows.values()]
    owners = {source.parent for source in stored}
    for (kind, a), (other_kind, b) in itertools.combinations(objects if stored else (), 2):
        if kind is other_kind and (a in owners or b in owners) and not a.step == b.step == "root":
            trace.guard("sharing", a, b)
