"""The range of each tensor on the examples. The interpreter finds it, so no runtime is needed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ir.graph import Function, Value
from ir.interpreter import trace_values
from ir.types import F32
from lowering.export.child import Arrays
from lowering.export.limits import names_of
from lowering.export.narrowing import LARGEST
from lowering.tflite.model import Subgraph, Tensor
from lowering.tflite.quantisation.parameters import Range, range_of

_SAME_ELEMENTS = ("RESHAPE", "TRANSPOSE")


def ranges_of(entry: Subgraph, function: Function, calls: Sequence[Arrays]) -> dict[Tensor, Range]:
    """Of the float tensors that stand for a value of `function`, and that stay finite."""
    origins = {x: x.origin for x in entry.tensors() if x.origin and x.dtype == F32}
    for operator in entry.operators:
        if operator.builtin in _SAME_ELEMENTS and operator.inputs[0] in origins:
            origins.setdefault(operator.outputs[0], origins[operator.inputs[0]])
    seen: dict[Value, list[Range]] = {v: [] for x, v in origins.items() if x.data is None}
    for call in calls:
        values = trace_values(function, *(call[name] for name in names_of(function)[0]))
        for value, ranges in seen.items():
            ranges.append(range_of(values[value]))
    found = {x: range_of(np.array(seen[v])) for x, v in origins.items() if v in seen}
    found |= {
        x: range_of(x.elements) for x in entry.tensors() if x.data is not None and x.dtype == F32
    }
    return {x: (low, high) for x, (low, high) in found.items() if high - low < LARGEST}
