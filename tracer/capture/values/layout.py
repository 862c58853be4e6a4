"""The strides that NumPy's array would have, which decide whether a reshape is a view."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TypeAlias

from ir.dims import Dim, Shape, exact_quotient, product
from ir.ops import Broadcast, Op, Reshape, Slice, Span, Transpose, Window

Strides: TypeAlias = Shape | None
"""In elements. `None` where we cannot tell."""


def row_major(shape: Shape) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def column_major(shape: Shape) -> Shape:
    return row_major(shape[::-1])[::-1]


def _spread(shape: Shape, strides: Shape) -> list[tuple[Dim, Dim]]:
    return [(n, stride) for n, stride in zip(shape, strides) if n != 1]


def is_like(shape: Shape, strides: Strides, wanted: Shape) -> bool:
    return strides is not None and (0 in shape or _spread(shape, strides) == _spread(shape, wanted))


def runs_along_rows(shape: Shape, strides: Strides) -> bool:
    """Whether later axes have smaller strides, so that NumPy makes results row-major."""
    if strides is None:
        return sum(n != 1 for n in shape) < 2
    steps = [stride for _, stride in _spread(shape, strides) if stride != 0]
    return all(
        abs(a) >= abs(b) if isinstance(a, int) and isinstance(b, int) else exact_quotient(a, b)
        for a, b in pairwise(steps)
    )


def of_result(shape: Shape, operands: Iterable[tuple[Shape, Strides]], pointwise: bool) -> Strides:
    """The strides of a new array that NumPy lays out like its operands."""
    operands = list(operands)
    if len(shape) < 2 or all(runs_along_rows(*operand) for operand in operands):
        return row_major(shape)
    if pointwise and all(s and runs_along_rows(n[::-1], s[::-1]) for n, s in operands if n):
        return column_major(shape)
    return None


def after(op: Op, shape: Shape, strides: Strides) -> tuple[bool, Strides]:
    """Whether `op` surely gives a view, and that view's strides."""
    if isinstance(op, Reshape):
        if strides is None:
            return [n for n in shape if n != 1] == [n for n in op.shape if n != 1], None
        reshaped = _reshaped(shape, strides, op.shape)
        return reshaped is not None, reshaped
    if strides is None:
        return True, None
    match op:
        case Slice(index):
            spans = [(s, entry) for s, entry in zip(strides, index) if isinstance(entry, Span)]
            return True, tuple(stride * span.step for stride, span in spans)
        case Transpose(perm):
            return True, tuple(strides[axis] for axis in perm)
        case Broadcast(target):
            kept = (0 if n == 1 else stride for n, stride in zip(shape, strides))
            return True, (0,) * (len(target) - len(shape)) + tuple(kept)
        case Window(axis):
            return True, (*strides, strides[axis])
    return True, tuple(2 * stride for stride in strides)  # One part of complex numbers.


def _reshaped(shape: Shape, strides: Shape, target: Shape) -> Strides:
    """Axes that are evenly spaced merge into runs, and each run must split into whole axes."""
    if is_like(shape, strides, row_major(shape)):
        return row_major(target)
    runs: list[tuple[Dim, Dim]] = []
    for n, stride in _spread(shape, strides):
        if runs and runs[-1][1] == n * stride:
            n *= runs.pop()[0]
        runs.append((n, stride))
    result: list[Dim] = []
    filled: Dim = 1
    for n in reversed(target):
        if n != 1 and len(runs) > 1 and filled == runs[-1][0]:
            runs.pop()
            filled = 1
        result.append(filled * runs[-1][1])
        filled *= n
    return tuple(reversed(result)) if len(runs) == 1 else None
