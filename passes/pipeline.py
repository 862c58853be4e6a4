"""Running passes one after another."""

from __future__ import annotations

from ir.graph import Function
from ir.ops import Call
from ir.rebuilder import Rebuilder
from passes.dead_code import dce
from passes.inlining import inline


def optimize(function: Function) -> Function:
    function = inline(function, lambda op: not isinstance(op, Call) or op.target is not None)
    return dce(Rebuilder().function(function))
