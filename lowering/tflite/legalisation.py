"""Bringing a function down to the ops, dtypes and ranks that the builtins cover."""

from __future__ import annotations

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
from lowering.tflite import ranks, workarounds

GENERAL = (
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
)
FOR_KERNELS = (*workarounds.RULES, *ranks.RULES)
EXPANSIONS = (*GENERAL, *FOR_KERNELS)
