"""From a finished trace to a function, with its writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ir import functions as fn
from ir.graph import Function, Value
from ir.interface import Interface, Path, Tree
from ir.symbolic import Sym
from ir.types import Array
from passes import dce
from tracer.capture.inputs import Input
from tracer.capture.journal import Slot
from tracer.capture.objects import shadows
from tracer.capture.sources import Source

if TYPE_CHECKING:
    from tracer.capture.trace import Trace


def stores(trace: Trace) -> list[tuple[Source, Slot, Any]]:
    """The places outside that the function changes, each with what it held at first."""
    return [place for place in trace.captured if _differs(*place[1:])]


def _differs(slot: Slot, first: Any) -> bool:
    held = slot.held
    if held is first or (
        isinstance(slot, shadows.Entry) and held is vars(slot).get("initial", first)
    ):
        return False
    if type(held) is type(first) and hasattr(first, "clear"):  # The contents of a container.
        return len(held) != len(first) or any(a is not b for a, b in zip(held, first))
    return True


def written(trace: Trace) -> dict[Input, Value]:
    """The last value of each array from outside that the function writes to."""
    values = {}
    for given in trace.inputs:
        if given.view and (buffer := given.view.buffer).captured:
            last = Sym(buffer.load())
            if buffer.captured.written:
                last = last.T if given.convert is np.transpose else last
                values[given] = fn.reshaped(last, given.param.shape).value
    return values


def function(
    trace: Trace,
    name: str,
    returns: Tree,
    results: Sequence[Value],
    writes: Mapping[Input, Value],
    state: Mapping[Input, tuple[Path, Array]] | None = None,
) -> Function:
    inputs, state = trace.inputs, state or {}
    interface = Interface(
        tuple(state[given][0] if given in state else given.source.path for given in inputs),
        returns,
        tuple(map(inputs.index, writes)),
        {inputs.index(given): first for given, (_, first) in state.items()},
    )
    params = [given.param for given in inputs]
    return dce(trace.builder.function(name, params, [*results, *writes.values()], interface))
