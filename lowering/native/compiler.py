"""The stages of the native backend, in order."""

from __future__ import annotations

from ir.graph import Function
from lowering.executable import Executable
from lowering.native.description import Description
from lowering.native.llvm.emitter import emit
from lowering.native.program.entry import lower_function
from lowering.native.program.state import State
from lowering.native.runtime import build
from passes import dce, inline
from passes.fusion import fuse

TINY_WORK = 20_000
"""A call that does no more ends before another thread could use the GIL."""


def lower(function: Function) -> State:
    return lower_function(fuse(dce(inline(function))))


def compile_function(function: Function) -> Executable:
    """Machine code for all of `function`, behind one call."""
    state = lower(function)
    writes = function.interface.writes if function.interface else ()
    returned = function.results[: len(function.results) - len(writes)]
    params, results = ([value.type for value in values] for values in (function.params, returned))
    text = emit(state.program, state.table)
    return build(text, state.table, params, results, writes, tiny=state.work <= TINY_WORK)


def describe(function: Function) -> Description:
    """The kernels of `function` and the copies in its loops. It makes no machine code."""
    return lower(function).description
