"""Padding that is spelt as an array written into the middle of a uniform one."""

from __future__ import annotations

from collections.abc import Sequence

from ir.bounds import at_most
from ir.graph import Function, Node, Value
from ir.ops import Pad, Span, Update
from ir.rebuilder import Rebuilder
from passes.dead_code import dce
from passes.recognition.arithmetic import unbroadcast


def find_padding(function: Function) -> Function:
    updates = [node for node in function.walk() if isinstance(node.op, Update)]
    written_again = {node.operands[0] for node in updates}
    pads = {node: _as_pad(node) for node in updates if node.result not in written_again}
    return dce(_Padder(pads).function(function)) if any(pads.values()) else function


def _as_pad(node: Node) -> Pad | None:
    assert isinstance(node.op, Update)
    base, part = node.operands
    spans = [entry for entry in node.op.index if isinstance(entry, Span) and entry.step == 1]
    if unbroadcast(base).rank or not 0 < part.rank == len(spans) == base.rank:
        return None
    before = tuple(span.start for span in spans)
    after = tuple(n - span.start - span.length for span, n in zip(spans, base.shape))
    return Pad(before, after) if all(at_most(0, width) for width in before + after) else None


class _Padder(Rebuilder):
    def __init__(self, pads: dict[Node, Pad | None]) -> None:
        super().__init__()
        self.pads = pads

    def visit(self, node: Node) -> Sequence[Value]:
        if (pad := self.pads.get(node)) is None:
            return super().visit(node)
        base, part = node.operands
        return self.builder.emit_all(self.op(pad), *self.values([part, unbroadcast(base)]))
