"""A call out as a node, with stand-ins for its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ir.dims import UNKNOWN, evaluate_dim, sizes_in, static_shape
from ir.errors import Error
from ir.graph import Value
from ir.ops import CallOut
from ir.ops.effects import Purity
from ir.symbolic import Sym
from ir.types import F64, SIZE, Array, TensorType
from tracer.capture.attempt import context, needs
from tracer.capture.calls import draws, probing
from tracer.capture.flow import handlers
from tracer.capture.objects import actuals, foreign, outputs, owning
from tracer.capture.runtime import recipes
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    Placeholder,
    StandIn,
    leaves,
    map_leaves,
)


def call_out(
    function: Any,
    label: str,
    arguments: Any,
    template: Any,
    drawn: draws.Described | None = None,
    purity: Purity | None = None,
    catches: bool = False,
    changes: Sequence[foreign.Foreign] = (),
) -> Any:
    """`template` is the result, with a hole for each part that is not constant.

    Only if it `catches` do its errors reach the user's handlers.
    """
    packed = outputs.Writer(copies=True)
    recipe = packed.of(arguments)
    holes = [leaf for leaf in leaves(template) if isinstance(leaf, probing.Hole)]
    handles = {hole: foreign.Handle() for hole in holes if hole.type is None}
    objects = [x for x in leaves(actuals.opened(arguments)) if foreign.holds_numbers(x)]
    tokens = [token.read() for x in objects for token in x._tokens()]
    operands = [
        *packed.values,
        *dict.fromkeys(x.sym.value for x in tokens if isinstance(x, Placeholder)),
    ]
    changed = changes if holes else objects
    stores = bool(handles or changed) and any(x.dtype.kind in "fc" for x in operands)

    def run(arrays: Sequence[Array]) -> list[Any]:
        args, kwargs = recipe(recipes.Run(arrays, recipes.ARGUMENTS.get()))
        result = function(*args, **kwargs)
        found = probing.fill(template, result, label) if holes else {}
        for hole, handle in handles.items():
            handle.made = found[hole]
        return [found[hole] for hole in holes if hole.type] + [0.0] * stores

    types = tuple(hole.type for hole in holes if hole.type)
    needs.prefer_known(sizes_in(*(n for type_ in types for n in type_.shape)))
    draw, parameters = (drawn.draw, drawn.parameters) if drawn else (None, ())
    placed = _placing(arguments, packed.values) if types else None
    trace, types = context.current(), types + (TensorType(F64),) * stores
    purity = None if handles else purity
    op = CallOut(label, types, run, draw, purity, placed, trace.builder.location)
    emit = _catching if catches and trace.tries else trace.builder.emit_all
    values = emit(op, *operands, *parameters)
    results = iter(values)

    def marked(thing: foreign.Foreign) -> foreign.Foreign:
        for token in thing._tokens() if stores else ():
            token.write(placeholders.scalar(Sym(values[-1])))
        return thing

    for thing in changed:
        marked(thing)

    def stand_in(leaf: Any) -> Any:
        if not isinstance(leaf, probing.Hole):
            return leaf
        if leaf.type is None:
            return marked(foreign.Foreign(leaf.example, handles[leaf]))
        return placeholders.OF_KIND[leaf.kind](Sym(next(results)))

    return owning.own_result(map_leaves(stand_in, template))


def _catching(op: CallOut, *operands: Value) -> tuple[Value, ...]:
    """Emit `op` with one more result: the number of the handler that takes its error, or -1."""
    waiting, handle = handlers.waiting(), foreign.Handle()
    function, types, kinds, count = op.function, op.types, list(waiting.values()), len(operands)
    sizes = list(sizes_in(*(n for type_ in types for n in type_.shape)))
    assert function

    def run(arrays: Sequence[Array]) -> list[Any]:
        try:
            return [*function(arrays[:count]), -1]
        except Exception as error:
            takers = [index for index, kind in enumerate(kinds) if isinstance(error, kind)]
            if not takers or isinstance(error, Error):
                raise
            handle.made, now = error, dict(zip(sizes, arrays[count:]))
            return [*(_zeros(type_, now) for type_ in types), takers[0]]

    catching = CallOut(op.name, (*types, SIZE), run, at=op.at)
    *results, taker = context.current().builder.emit_all(catching, *operands, *sizes)
    for index, exit in enumerate(waiting):
        handlers.jump_unless(Sym(taker) != index, exit, foreign.Foreign(Exception(), handle))
    return tuple(results)


def _zeros(type_: TensorType, sizes: dict[Value, Array]) -> Array:
    lengths = (0 if n is UNKNOWN else evaluate_dim(n, sizes) for n in type_.shape)
    return np.zeros(static_shape(lengths), type_.dtype)


@attrs.frozen
class _Operand:
    index: int


def _placing(arguments: Any, operands: list[Value]) -> Callable[[Sequence[Any]], Any] | None:
    """`CallOut.arguments`. An object of a library's becomes `None`."""
    places = {value: _Operand(index) for index, value in enumerate(operands)}

    def opened(thing: Any) -> Any:
        if isinstance(thing, Placeholder):
            return places.get(thing.sym.value, thing)
        return None if type(thing) is foreign.Foreign else thing

    tree = actuals.opened(arguments, opened)
    if any(isinstance(leaf, StandIn) for leaf in leaves(tree)):
        return None
    return lambda given: map_leaves(lambda x: given[x.index] if type(x) is _Operand else x, tree)
