"""Between regions and functions: closing one over its captures, and emitting the other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from ir import functions as fn
from ir.builder import Builder
from ir.dims import Dim, bare_size, substitute
from ir.graph import Function, Region, Value
from ir.ops import Constant, For, Loop
from ir.ops.control import bind_sizes
from ir.rebuilder import Rebuilder
from ir.symbolic import Sym, emit_all
from ir.types import TensorType

Body = Callable[..., Sequence[Sym]]


class Copier(Rebuilder):
    """Copies into the active builder. A value that was never bound stands for itself."""

    def __init__(self) -> None:
        super().__init__(Builder.active())

    def value(self, old: Value) -> Value:
        return super().value(old) if old in self._values or old in self._sizes else old

    def run(self, region: Region, arguments: Sequence[Sym]) -> list[Sym]:
        return list(map(Sym, self.inline(region, values_of(arguments))))


def values_of(arrays: Sequence[Sym]) -> list[Value]:
    return [x.value for x in arrays]


def zeros_of(type_: TensorType) -> Sym:
    return fn.stretch(fn.cast(0, type_.dtype), type_.shape)


def region_of(body: Body, params: Sequence[Value] = (), sizes: Sequence[Value] = ()) -> Region:
    return Builder.active().region(params, lambda: values_of(body(*map(Sym, params))), sizes)


def closed(region: Region, name: str) -> tuple[Function, list[Sym]]:
    """`region` as a function, and the captures that have become its last parameters."""
    rebuilder, captures = Rebuilder(), []
    with rebuilder.builder as builder:
        for value in region.captures:
            if isinstance(value.op, Constant):
                rebuilder.bind([value], [builder.emit(value.op)])
            else:
                captures.append(value)
        whole = Region((*region.params, *captures), region.nodes, region.results, region.sizes)
        params, _ = rebuilder.parameters(whole)
        function = builder.function(name, params, rebuilder.inline(whole, params))
    return function, list(map(Sym, captures))


def parameter_types(function: Function, operands: Sequence[Sym]) -> list[TensorType]:
    """The types of the parameters, in the sizes of a call with these operands."""
    sizes = bind_sizes(function, values_of(operands))
    return [x.type.map_dims(lambda n: substitute(n, sizes.__getitem__)) for x in function.params]


def inlined(function: Function, operands: Sequence[Sym]) -> list[Sym]:
    """Emit the body of `function`. Each operand has its parameter's lengths, perhaps unprovably."""
    types = parameter_types(function, operands)
    return Copier().run(function, [fn.reshaped(x, t.shape) for x, t in zip(operands, types)])


def carried_like(patterns: Sequence[Value], varying: Collection[Value]) -> tuple[list[Value], ...]:
    """Parameters like `patterns` for a loop, and the new sizes that replace the `varying` ones."""
    sizes: list[Value] = []

    def renewed(dim: Dim) -> Dim:
        if bare_size(dim) not in varying:
            return dim
        sizes.append(Value.length())
        return sizes[-1].dim

    return [Value(x.type.map_dims(renewed), x.name) for x in patterns], sizes


def repeat(
    steps: tuple[Dim, Dim, int],
    body: Body,
    state: Sequence[Sym],
    patterns: Sequence[Value],
    varying: Collection[Value],
) -> tuple[Sym, ...]:
    """`for k in range(*steps): state = body(k, *state)`, carrying values like `patterns`."""
    params, sizes = carried_like(patterns, varying)
    return emit_all(For(region_of(body, [For.counter(*steps), *params], sizes), *steps), *state)


def step_count(loop: Loop) -> Dim | None:
    """How many steps run, where the range decides that. It is negative for some empty ranges."""
    if not isinstance(loop, For) or loop.stops_early:
        return None
    distance, stride = (loop.stop - loop.start) * (1 if loop.step > 0 else -1), abs(loop.step)
    return fn.dim_of("floor_divide", distance + stride - 1, stride)


def counter_at(loop: Loop, step: Dim) -> list[Sym]:
    """The loop's counter at this step, if it has one."""
    return [fn.size(loop.start + step * loop.step)] if isinstance(loop, For) else []
