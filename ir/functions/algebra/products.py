"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ir.dims import Shape, product
from ir.functions.arguments import as_axes, as_axis, is_sequence, require_rank
from ir.functions.arrays.joining import stack
from ir.functions.arrays.shapes import merged, moveaxis, permuted, ravel, reshaped
from ir.functions.elementwise import apply, array, broadcast_shapes, promoted, stretch
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import as_int, require_equal
from ir.ops import Matmul
from ir.ops.base import with_length
from ir.symbolic import Like, Sym, emit

MISALIGNED = "shapes are not aligned for a product: size {} is different from {}"


def matched(a: Sym, i: int, b: Sym, j: int) -> tuple[Sym, Sym]:
    """Two arrays with the same dim on the axes `i` and `j`, after a check that it is."""
    m, n = a.shape[i], b.shape[j]
    require_equal(m, n, "ValueError", MISALIGNED, m, n)
    length = n if isinstance(n, int) else m
    return reshaped(a, with_length(a.shape, i, length)), reshaped(
        b, with_length(b.shape, j, length)
    )


@implements("numpy.linalg.matmul")
def matmul(x1: Like, x2: Like) -> Sym:
    a, b = promoted(x1, x2)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul: an input operand does not have enough dimensions")
    a, b = matched(a, a.ndim - 1, b, max(b.ndim - 2, 0))
    if a.ndim > 2 and b.ndim > 2:
        batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = stretch(a, batch + a.shape[-2:]), stretch(b, batch + b.shape[-2:])
    return emit(Matmul(), a, b)


@implements("numpy.dot")
def dot(a: Like, b: Like, out: None = None) -> Sym:
    x, y = promoted(a, b)
    if not (x.ndim and y.ndim):
        return apply("multiply", x, y)
    return matmul(x, y) if y.ndim <= 2 or x.ndim == 1 else tensordot(x, y, (-1, -2))


@implements("numpy.vdot")
def vdot(a: Like, b: Like) -> Sym:
    return matmul(ravel(a).conj(), ravel(b))


@implements("numpy.inner")
def inner(a: Like, b: Like) -> Sym:
    x, y = array(a), array(b)
    return tensordot(x, y, (-1, -1)) if x.ndim and y.ndim else apply("multiply", x, y)


@implements("numpy.outer")
def outer(a: Like, b: Like, out: None = None) -> Sym:
    return apply("multiply", ravel(a)[:, None], ravel(b))


@implements("numpy.linalg.outer")
def _outer_of_vectors(x1: Like, x2: Like) -> Sym:
    for x in (x1, x2):
        require_rank(array(x), 1)
    return outer(x1, x2)


@implements("numpy.tensordot", "numpy.linalg.tensordot", gives="array")
def tensordot(a: Like, b: Like, axes: Like = 2) -> Sym:
    x, y = promoted(a, b)
    if not is_sequence(axes):
        count = as_int(axes, "the number of axes")
        axes = list(range(-count, 0)), list(range(count))
    ours, theirs = (as_axes(given, z.ndim) for given, z in zip(axes, (x, y), strict=True))
    if len(ours) != len(theirs):
        raise ValueError("shape-mismatch for sum")
    for i, j in zip(ours, theirs):
        x, y = matched(x, i, y, j)
    free = [j for j in range(y.ndim) if j not in theirs]
    columns: Shape = tuple(y.shape[j] for j in free)
    rows = merged(x, ours)
    width = (product(columns),) if columns else ()
    matrix = reshaped(permuted(y, (*theirs, *free)), (rows.shape[-1], *width))
    return reshaped(emit(Matmul(), rows, matrix), rows.shape[:-1] + columns)


@implements("numpy.linalg.vecdot")
def vecdot(x1: Like, x2: Like, *, axis: Like = -1) -> Sym:
    a, b = (moveaxis(x, axis, -1) for x in promoted(x1, x2))
    if b.ndim == 1:
        return matmul(a.conj(), b)
    a, b = matched(a, a.ndim - 1, b, b.ndim - 1)
    terms: Sym = (a.conj() * b).sum(-1, a.dtype)
    return terms


def matvec(x1: Like, x2: Like) -> Sym:
    a, b = array(x1), array(x2)
    if a.ndim < 2:
        raise ValueError("an input operand does not have enough dimensions")
    return matmul(a, b) if b.ndim < 2 else matmul(a, b[..., None])[..., 0]


def vecmat(x1: Like, x2: Like) -> Sym:
    return matvec(array(x2).mT, array(x1).conj())


@implements("numpy.kron")
def kron(a: Like, b: Like) -> Sym:
    ndim = max(array(a).ndim, array(b).ndim)
    x, y = array(a, ndmin=ndim), array(b, ndmin=ndim)
    blocks = x[(slice(None), None) * ndim] * y[(None, slice(None)) * ndim]
    return reshaped(blocks, tuple(m * n for m, n in zip(x.shape, y.shape)))


@implements("numpy.cross", gives="array", row_major=False)
def cross(
    a: Like, b: Like, axisa: Like = -1, axisb: Like = -1, axisc: Like = -1, axis: Like = None
) -> Sym:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = (moveaxis(z, i, -1) for z, i in zip(promoted(a, b), (axisa, axisb)))
    lengths = [as_int(z.shape[-1], "the length of the vectors") for z in (x, y)]
    if lengths != [3, 3]:
        # Only some of NumPy's versions take vectors in the plane.
        np.cross(np.ones(lengths[0]), np.ones(lengths[1]))
        if lengths != [2, 2]:
            raise Unsupported("vectors of two lengths")
        return array(_minor(x, y, 0, 1))
    parts = [_minor(x, y, i, j) for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack(parts, axisc if parts[0].ndim else 0)


def _minor(x: Sym, y: Sym, i: int, j: int) -> Any:
    return x[..., i] * y[..., j] - x[..., j] * y[..., i]


@implements("numpy.linalg.cross", row_major=False)
def _spatial_cross(x1: Like, x2: Like, *, axis: Like = -1) -> Sym:
    for x in map(array, (x1, x2)):
        message = "both input arrays must be (arrays of) 3-dimensional vectors"
        require_equal(x.shape[as_axis(axis, x.ndim)], 3, "ValueError", message)
    return cross(x1, x2, axis=axis)
