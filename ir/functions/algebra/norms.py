"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import numpy as np

from ir.functions.algebra.linalg import svdvals
from ir.functions.arguments import as_axes
from ir.functions.arithmetic.reductions import kept
from ir.functions.arrays.shapes import merged, moveaxis
from ir.functions.elementwise import apply, array, cast, inexact, where
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import needed, require_at_most
from ir.functions.statistics.moments import squared_modulus
from ir.symbolic import Like, Sym


def _euclidean(x: Sym, axes: tuple[int, ...]) -> Sym:
    return apply("sqrt", squared_modulus(x).sum(axes))


def _of_vectors(x: Sym, order: Like, axis: int) -> Sym:
    if order in (None, 2):
        return _euclidean(x, (axis,))
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order {order!r} for vectors")
    sizes = abs(x)
    if abs(order) == np.inf:
        return array(sizes.max(axis, initial=0) if order > 0 else sizes.min(axis))
    if order in (0, 1):
        return array((sizes if order else x != 0).sum(axis, sizes.dtype))
    total = cast(sizes**order, sizes.dtype).sum(axis)
    return array(total ** np.reciprocal(order, dtype=sizes.dtype))


def _of_matrices(x: Sym, order: Like, axes: tuple[int, ...]) -> Sym:
    if order in (None, "fro", "f"):
        return _euclidean(x, axes)
    matrices = moveaxis(x, axes, (-2, -1))
    if order == "nuc":
        return array(svdvals(matrices).sum(-1))
    if order in (2, -2):
        sizes = svdvals(matrices)
    elif order in (1, -1, np.inf, -np.inf):
        sizes = abs(matrices).sum(-2 if abs(order) == 1 else -1)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return array(sizes.max(-1, initial=0) if order > 0 else sizes.min(-1))


@implements("numpy.linalg.norm")
def norm(x: Like, ord: Like = None, axis: Like = None, keepdims: Like = False) -> Sym:
    values, order = inexact(x), needed(ord, "the order of a norm")
    axes = as_axes(axis, values.ndim)
    if axis is None and order is None:
        result = _euclidean(values, axes)
    elif len(axes) == 1:
        result = _of_vectors(values, order, *axes)
    elif len(axes) == 2:
        result = _of_matrices(values, order, axes)
    else:
        raise ValueError("Improper number of dimensions to norm.")
    return kept(result, axes, keepdims)


@implements("numpy.linalg.vector_norm")
def vector_norm(x: Like, *, axis: Like = None, keepdims: Like = False, ord: Like = 2) -> Sym:
    axes = as_axes(axis, array(x).ndim)
    return kept(norm(merged(array(x), axes), ord, -1), axes, keepdims)


@implements("numpy.linalg.matrix_norm")
def matrix_norm(x: Like, *, keepdims: Like = False, ord: Like = "fro") -> Sym:
    return norm(x, ord, (-2, -1), keepdims)


@implements("numpy.linalg.cond")
def _condition_number(x: Like, p: Like = None) -> Sym:
    if (order := needed(p, "the order of a norm")) not in (None, 2, -2):
        raise Unsupported(f"p={order!r}")
    s = svdvals(x)
    require_at_most(1, s.shape[-1], "LinAlgError", "cond is not defined on empty arrays")
    ratio = s[..., -1] / s[..., 0] if order == -2 else s[..., 0] / s[..., -1]
    return where(apply("isnan", ratio), np.inf, ratio)
