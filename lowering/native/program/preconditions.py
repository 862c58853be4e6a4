"""What must hold of an op's sizes for its code to stay inside its arrays.

The user's own checks come first and raise NumPy's errors. These are for IR that lacks them, and
most are proved and cost nothing.
"""

from __future__ import annotations

from collections.abc import Sequence

from ir import ops
from ir.dims import Dim, Shape, product
from ir.ops import Span
from lowering.native.loops.terms import (
    FALSE,
    TRUE,
    Term,
    count,
    every,
    in_range,
    least,
    not_above,
    of,
    quotient,
)


def precondition(op: ops.Op, shapes: Sequence[Shape]) -> Term:
    """`shapes` are those of the operands."""
    match op:
        case ops.Slice() | ops.Update():
            return every(map(_is_within, op.index, shapes[0]))
        case ops.Broadcast():
            pairs = zip(reversed(shapes[0]), reversed(op.shape))
            return _are_lengths(*op.shape) & every(_equal(a, b) | _equal(a, 1) for a, b in pairs)
        case ops.Reshape():
            old, new = product(shapes[0]), product(op.shape)
            return _are_lengths(*op.shape) & (
                TRUE if old == new else count(op.shape).equal(of(old))
            )
        case ops.Window():
            return _are_lengths(op.length, shapes[0][op.axis] - op.length + 1)
        case ops.Iota():
            return _are_lengths(op.length)
        case ops.Pad():
            padded = (a + n + b for a, n, b in zip(op.before, shapes[0], op.after))
            return _are_lengths(*op.before, *op.after, *padded)
        case ops.Gather() | ops.Scatter():
            indices = shapes[1 + isinstance(op, ops.Scatter) :]
            lengths = shapes[0][op.axis : op.axis + len(indices)]
            return _are_lengths(*(n - 1 for n in lengths)) | _is_empty(indices[0])
        case ops.ArgReduce():
            others = (n for axis, n in enumerate(shapes[0]) if axis != op.axis)
            return not_above(1, shapes[0][op.axis]) | _is_empty(tuple(others))
        case ops.Linalg() if any("k" in axes for axes in ops.ROUTINES[op.routine].results):
            return _equal(op.k, least(*shapes[0][-2:]))
        case ops.Fft():
            lengths = (shapes[0][-1], op.length)
            signal, spectrum = reversed(lengths) if op.kind == "irfft" else lengths
            halved = _equal(spectrum, quotient(signal, 2) + 1) if "r" in op.kind else TRUE
            return not_above(1, signal) & halved
    return TRUE


def _is_within(entry: Dim | Span, length: Dim) -> Term:
    if not isinstance(entry, Span):
        return in_range(entry, length)
    start, taken, step = entry.start, entry.length, entry.step
    if step == 1:
        fits = in_range(start, length + 1) & in_range(taken, length - start + 1)
    else:
        short = in_range(step + length, 2 * length + 1) | _equal(taken, 1)
        ends = in_range(start, length) & in_range(start + (taken - 1) * step, length)
        fits = in_range(taken, length + 1) & short & ends
    return fits | _equal(taken, 0)


def _are_lengths(*dims: Dim) -> Term:
    return every(not_above(0, dim) for dim in dims)


def _is_empty(shape: Shape) -> Term:
    return FALSE if (filled := _are_lengths(*(n - 1 for n in shape))) is TRUE else ~filled


def _equal(a: Dim, b: Dim) -> Term:
    if isinstance(a - b, int):
        return TRUE if a == b else FALSE
    return of(a).equal(of(b))
