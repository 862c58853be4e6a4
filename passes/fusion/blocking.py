"""A loop that goes from column to column of large arrays is run on a few rows at a time.

Each step of `x[:, i] = f(x[:, i - 1])` touches a cache line in every row and uses one element of
it. The rows do not depend on each other, so a block of them can take all the steps first.
"""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ir import ops
from ir.bounds import at_most
from ir.builder import Builder
from ir.dims import Dim, is_static, static
from ir.graph import Function, Node, Value
from ir.ops import Span
from ir.rebuilder import Rebuilder
from passes.fusion.steps import PieceByPiece, of_dims
from passes.fusion.traits import POINTWISE

ROWS = 4
"""Each row of each array is a stream, and the CPU fetches ahead for only so many."""
LEAST_ROWS, LEAST_COLUMNS = 512, 32


def block_rows(function: Function) -> Function:
    found = any(map(_rows, function.walk()))
    return _Blocker(function).function(function) if found else function


def _rows(node: Node) -> int:
    """How many independent rows a loop over columns has, if it is worth blocking."""
    loop = node.op
    if not isinstance(loop, ops.For) or loop.stops_early or loop.body.sizes or not loop.carried:
        return 0
    if not all(x.rank in (1, 2) and is_static(x.shape) for x in loop.carried):
        return 0
    rows, counter = static(loop.carried[0].shape[0]), loop.body.params[0]
    moving = (x for x in loop.body.nodes if isinstance(x.op, ops.Update) and counter in x.op.sizes)
    wide = any(at_most(LEAST_COLUMNS, x.result.shape[-1]) for x in moving)
    alike = all(x.shape[0] == rows for x in loop.carried)
    fits = alike and all(_keeps_to_its_row(x, rows, loop) for x in loop.body.nodes)
    return rows if rows >= LEAST_ROWS and wide and fits else 0


def _keeps_to_its_row(node: Node, rows: int, loop: ops.For) -> bool:
    match node.op:
        case ops.Slice() if not node.result.rank:
            return node.operands[0] not in loop.body.defined
        case ops.Slice(index) | ops.Update(index):
            is_column = len(index) == 2 and not isinstance(index[1], Span)
            return is_column and index[0] == Span(0, rows) and node.operands[0].shape[0] == rows
        case ops.Broadcast(shape):
            return shape == (rows,) and not node.operands[0].rank
    return isinstance(node.op, (*POINTWISE, ops.Size)) and node.results[0].shape in ((), (rows,))


class _Blocker(PieceByPiece):
    def visit(self, node: Node) -> Sequence[Value]:
        if not (rows := _rows(node)):
            return super().visit(node)
        builder, loop = self.builder, self.op(node.op)
        sources, operands = self.sources_and_targets(node)
        assert isinstance(loop, ops.For)
        blocks = -(-rows // ROWS)
        block = ops.For.counter(0, blocks, name="block")
        wholes = [Value(operand.type, operand.name) for operand in operands]

        def body() -> list[Value]:
            start = block.dim * ROWS
            length: Dim = ROWS
            if rows % ROWS:
                length = of_dims(builder, "minimum", ROWS, rows - start).dim
            return _Block(builder, Span(start, length)).run(loop, sources, wholes)

        return builder.emit_all(
            ops.For(builder.region([block, *wholes], body), 0, blocks), *operands
        )


class _Block(Rebuilder):
    """Copies a loop with each of its arrays cut down to some rows."""

    def __init__(self, builder: Builder, rows: Span) -> None:
        super().__init__(builder)
        self.rows = rows
        self.outside: set[Value] = set()

    def index(self, array: Value) -> ops.Index:
        return (self.rows, *(Span(0, length) for length in array.shape[1:]))

    def cut(self, array: Value) -> Value:
        return self.builder.emit(ops.Slice(self.index(array)), array) if array.rank else array

    def run(
        self, loop: ops.For, sources: Sequence[Value | None], wholes: Sequence[Value]
    ) -> list[Value]:
        builder, old = self.builder, loop.body
        parts = [self.cut(source or whole) for source, whole in zip(sources, wholes)]
        self.bind(old.captures, old.captures)
        self.outside.update(old.captures)
        params = [
            ops.For.counter(loop.start, loop.stop, loop.step),
            *(Value(x.type) for x in parts),
        ]

        def body() -> list[Value]:
            self.inline(old, params)
            return list(map(self.part, old.results))

        results = builder.emit_all(attrs.evolve(loop, body=builder.region(params, body)), *parts)
        return [builder.emit(ops.Update(self.index(x)), x, new) for x, new in zip(wholes, results)]

    def part(self, old: Value) -> Value:
        return self.cut(old) if old in self.outside else self.value(old)

    def visit(self, node: Node) -> Sequence[Value]:
        op = node.op.map_dims(self.dim)
        if not node.results[0].rank:
            return super().visit(node)
        if isinstance(op, ops.Slice | ops.Update):
            op = attrs.evolve(op, index=(Span(0, self.rows.length), op.index[1]))
        elif isinstance(op, ops.Broadcast):
            op = ops.Broadcast((self.rows.length,))
        return self.builder.emit_all(op, *map(self.part, node.operands))
