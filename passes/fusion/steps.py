"""What the rewrites of counted loops have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ir import ops
from ir.bounds import at_most
from ir.builder import Builder
from ir.dims import Dim, substitute
from ir.graph import Value


def at_step(dim: Dim, counter: Value, value: Dim) -> Dim:
    return substitute(dim, lambda size: value if size is counter else size.dim)


def unless_empty(
    builder: Builder, loop: ops.For, operands: Sequence[Value], run: Callable[[], Sequence[Value]]
) -> Sequence[Value]:
    """`run` in place of `loop`, if that has a step: only then are its positions known to exist."""
    low, high = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
    if at_most(low + 1, high):
        return run()
    has_steps = builder.emit(ops.Elementwise("less"), *map(builder.value_of, (low, high)))
    arms = builder.region((), run), builder.region((), lambda: operands)
    return builder.emit_all(ops.If(*arms), has_steps)
