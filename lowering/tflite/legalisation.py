"""Bringing a function down to the ops, dtypes and ranks that the builtins cover."""

from __future__ import annotations

from ir.graph import Function
from lowering.export import (
    complex_pairs,
    fourier,
    indexing,
    integers,
    linalg,
    ordering,
    reals,
    totals,
    trivial,
    widening,
)
from lowering.export.expansion import expand
from lowering.tflite import ranks, workarounds

EXPANSIONS = (
    *trivial.RULES,
    # These hold for any dtype.
    *linalg.RULES,
    *fourier.RULES,
    *ordering.RULES,
    *totals.RULES,
    *indexing.RULES,
    *integers.ANY_WIDTH,
    # These leave `float32`, `float64`, `int32`, `int64` and logic on booleans.
    *complex_pairs.RULES,
    *widening.RULES,
    *integers.RULES,
    *reals.RULES,
    *workarounds.RULES,
    *ranks.RULES,
)


def legalise(function: Function) -> Function:
    return expand(function, EXPANSIONS)
