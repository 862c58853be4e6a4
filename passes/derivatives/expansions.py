"""Ops that get their derivative by way of others.

Those that apply any ufunc in sequence become the loops that they are. So `np.cumprod` and
`np.maximum.at` take the ufunc's own rule, and divide by nothing. A call out gets a custom gradient.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ir import functions as fn
from ir.functions.axes import at, put
from ir.functions.indexing import combined
from ir.graph import Function, Node, Value
from ir.ops import Accumulate, CallOut, Gather, Op, Scatter
from ir.rebuilder import Rebuilder
from ir.symbolic import Sym, emit
from passes.closures import values_of
from passes.derivatives.libraries import has_rule, with_derivative
from passes.derivatives.rules.registry import FORWARD, key_of
from passes.derivatives.scaling import DerivativeBuilder


def needs_expansion(op: Op) -> bool:
    return isinstance(op, Accumulate | Scatter) and key_of(op) not in FORWARD


def expand(function: Function, active: Collection[Value]) -> Function:
    """Gives `function` itself once there is nothing more to expand."""
    wanted = (node for node in function.walk() if needs_expansion(node.op) or has_rule(node.op))
    if not (nodes := {node for node in wanted if any(y in active for y in node.results)}):
        return function
    return _Expander(nodes).function(function)


class _Expander(Rebuilder):
    def __init__(self, nodes: Collection[Node]) -> None:
        super().__init__(DerivativeBuilder())
        self.nodes = nodes

    def visit(self, node: Node) -> Sequence[Value]:
        if node not in self.nodes:
            return super().visit(node)
        op, operands = node.op, list(map(Sym, self.values(node.operands)))
        if isinstance(op, CallOut):
            results = list(map(Sym, super().visit(node)))
            return values_of(with_derivative(op, operands, results))
        if isinstance(op, Accumulate):
            return [_accumulated(op, *operands).value]
        assert isinstance(op, Scatter)
        return [_combined(op, *operands).value]


def _accumulated(op: Accumulate, x: Sym) -> Sym:
    def step(counter: Sym, totals: Sym) -> list[Sym]:
        i = counter.value.dim
        total = fn.apply(op.ufunc, at(totals, op.axis, i - 1), at(totals, op.axis, i))
        return [put(totals, op.axis, i, total)]

    return fn.for_loop(1, x.shape[op.axis], step, x)[0]


def _combined(op: Scatter, x: Sym, part: Sym, *indices: Sym) -> Sym:
    shape, count = emit(Gather(op.axis), x, *indices).shape, indices[0].size
    flat = (*shape[: op.axis], count, *shape[op.axis + indices[0].ndim :])
    parts = fn.reshaped(fn.stretch(part, shape), flat)
    positions = [fn.reshaped(index, (count,)) for index in indices]

    def step(counter: Sym, whole: Sym) -> list[Sym]:
        assert op.combine
        i = counter.value.dim
        where = [at(index, 0, i) for index in positions]
        new = combined(op.combine, emit(Gather(op.axis), whole, *where), at(parts, op.axis, i))
        return [emit(Scatter(op.axis), whole, new, *where)]

    return fn.for_loop(0, count, step, x)[0]
