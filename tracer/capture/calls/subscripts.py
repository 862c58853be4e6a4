"""`x[index]` and `x[index] = value` on traced arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ir import functions as fn
from ir.symbolic import Sym
from tracer.capture.attempt import needs
from tracer.capture.calls import dispatch, numpy_calls, operators
from tracer.capture.values import layout, placeholders
from tracer.capture.values.base import leaves
from tracer.capture.values.placeholders import is_array
from tracer.capture.values.views import View


def getitem(x: placeholders.TracedArray, index: Any) -> Any:
    items = index if type(index) is tuple else (index,)
    picks = numpy_calls.symbolic(index)
    result = fn.getitem(x.sym, picks)
    numpy_calls.prefer_static(result)
    if not result.ndim and not any(item is Ellipsis for item in items):
        return placeholders.scalar(result)
    if (
        fn.is_basic(picks)
        and not any(map(is_array, leaves(items)))
        and (view := x._view.leading_to(result.value))
    ):
        return placeholders.TracedArray(view, x.writable)
    leading = len(items) == 1 and layout.runs_along_rows(x._view.shape, x._view.strides)
    strides = layout.row_major(result.shape) if leading or result.ndim < 2 else None
    return placeholders.TracedArray(View.of(result.value, strides))


def setitem(x: placeholders.TracedArray, index: Any, value: Any) -> None:
    picks = numpy_calls.symbolic(index)
    if is_array(value) and value._view.buffer is x._view.buffer and fn.is_basic(picks):
        # The store that ends `x[i] += y`, whose work the operator has done.
        target = x._view.leading_to(fn.getitem(x.sym, picks).value)
        if target and target.is_same(value._view) and x.writable:
            return
    if value is None:  # It becomes NaN or `False`, or raises.
        value = np.array(None, x._view.type.dtype)[()]
    if isinstance(value, float) and x._view.type.dtype.kind in "iu" and operators.is_number(value):
        value = dispatch.call(int, (value,), {})  # Which raises for NaN, as a cast does not.
    slices = (item for item in (picks if type(picks) is tuple else (picks,)) if type(item) is slice)
    needs.prefer_known(x.value for x in leaves(tuple(slices)) if type(x) is Sym)
    x.assign(fn.setitem(x.sym, picks, numpy_calls.symbolic(value)))
