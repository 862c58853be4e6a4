"""Weighted means, spreads and covariances."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ir.functions import elementwise
from ir.functions.arguments import as_axes, require_rank
from ir.functions.arithmetic import reductions
from ir.functions.arithmetic.numeric import clip
from ir.functions.arithmetic.reductions import count_along, divided
from ir.functions.arrays.joining import concatenate
from ir.functions.arrays.matrices import diagonal
from ir.functions.arrays.shapes import permuted, reshaped, squeeze
from ir.functions.elementwise import apply, apply_weakly, array, cast, lift, stretch
from ir.functions.registry import implements
from ir.functions.scalars import require, require_equal, size
from ir.symbolic import Like, Sym
from ir.types import F64


def squared_modulus(x: Sym) -> Sym:
    return array(x.real**2 + x.imag**2 if x.dtype.kind == "c" else x * x)


@implements("numpy.var")
def var(
    a: Like,
    axis: Like = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: Like = 0,
    keepdims: Like = False,
    *,
    where: Like = True,
    mean: Like = None,
    correction: Like = None,
) -> Sym:
    x = array(a)
    dtype = F64 if dtype is None and x.dtype.kind in "biu" else dtype
    if mean is None:
        total = x.sum(axis, dtype, keepdims=True, where=where)
        mean = divided(total, count_along(x, axis, True, where))
    total = squared_modulus(x - mean).sum(axis, dtype, keepdims=keepdims, where=where)
    count, lost = count_along(x, axis, keepdims, where), ddof if correction is None else correction
    return divided(total, apply_weakly("maximum", apply_weakly("subtract", count, lost), 0))


def _present(a: Like, where: Like) -> Like:
    x = array(a)
    if x.dtype.kind not in "fc":
        return where
    return ~apply("isnan", x) if where is True else ~apply("isnan", x) & where


@implements("numpy.nanmean")
def nanmean(
    a: Like,
    axis: Like = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: Like = False,
    *,
    where: Like = True,
) -> Sym:
    return reductions.mean(a, axis, dtype, out, keepdims, where=_present(a, where))


@implements("numpy.nanvar")
def nanvar(
    a: Like,
    axis: Like = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: Like = 0,
    keepdims: Like = False,
    *,
    where: Like = True,
    mean: Like = None,
    correction: Like = None,
) -> Sym:
    present, lost = _present(a, where), ddof if correction is None else correction
    result = var(a, axis, dtype, out, lost, keepdims, where=present, mean=mean)
    if array(a).dtype.kind not in "fc":
        return result
    return elementwise.where(
        lift(count_along(array(a), axis, keepdims, present)) > lost, result, np.nan
    )


def _root_of(variance: Callable[..., Sym]) -> Callable[..., Sym]:
    @functools.wraps(variance)
    def deviation(*args: Any, **kwargs: Any) -> Sym:
        squared = variance(*args, **kwargs)
        return cast(apply("sqrt", squared), squared.dtype)

    return deviation


implements("numpy.std")(_root_of(var))
implements("numpy.nanstd")(_root_of(nanvar))


def _weights_for(x: Sym, weights: Like, axis: Like) -> Sym:
    """Weights of the array's shape, or of its shape along `axis`, in a shape that broadcasts."""
    w, axes = array(weights), as_axes(axis, x.ndim)
    if w.ndim == x.ndim and (axis is None or len(axes) != x.ndim or w.shape == x.shape):
        axes = tuple(range(x.ndim))
    error = "TypeError" if axis is None else "ValueError"
    message = "the shape of the weights must be that of the array along the given axis"
    require(w.ndim == len(axes), error, message)
    for n, i in zip(w.shape, axes):
        require_equal(n, x.shape[i], error, message)
    w = permuted(w, map(axes.index, sorted(axes)))
    return reshaped(w, tuple(n if i in axes else 1 for i, n in enumerate(x.shape)))


@implements("numpy.average")
def average(
    a: Like,
    axis: Like = None,
    weights: Like = None,
    returned: Like = False,
    *,
    keepdims: Like = False,
) -> Any:
    x = array(a)
    if weights is None:
        result = x.mean(axis, keepdims=keepdims)
        total = cast(count_along(x, axis, keepdims, True), result.dtype)
    else:
        w = _weights_for(x, weights, axis)
        dtype = np.result_type(x.dtype, w.dtype, *([F64] if x.dtype.kind in "biu" else []))
        total = w.sum(axis, dtype, keepdims=keepdims)
        message = "Weights sum to zero, can't be normalized"
        require((total != 0).all(), "ZeroDivisionError", message)
        result = (cast(x, dtype) * cast(w, dtype)).sum(axis, keepdims=keepdims) / total
    return (result, stretch(total, result.shape)) if returned else result


def _variables(m: Like, y: Like, rowvar: Like, dtype: DTypeLike | None) -> Sym:
    """A row for each variable."""
    given = [array(m)] if y is None else [array(m), array(y)]
    dtype = np.result_type(F64, *(x.dtype for x in given)) if dtype is None else dtype
    for x in given:
        require_rank(x, 0, 1, 2)
    rows = [array(x, dtype, 2) for x in given]
    if not rowvar:
        keep = [given[0].ndim == 1, y is not None and bool(size(rows[1].shape[0]) == 1)]
        rows = [x if stays else x.T for x, stays in zip(rows, keep)]
    return concatenate(rows)


def _sample_weights(like: Like, x: Sym) -> Sym:
    w = cast(like, F64)
    message = "incompatible numbers of samples and weights"
    require(w.ndim == 1 and size(w.size) == x.shape[1], "RuntimeError", message)
    require(~(w < 0).any(), "ValueError", "weights cannot be negative")
    return reshaped(w, x.shape[1:])


@implements("numpy.cov", gives="array")
def cov(
    m: Like,
    y: Like = None,
    rowvar: Like = True,
    bias: Like = False,
    ddof: Like = None,
    fweights: Like = None,
    aweights: Like = None,
    *,
    dtype: DTypeLike | None = None,
) -> Sym:
    x = _variables(m, y, rowvar, dtype)
    lost = (0 if bias else 1) if ddof is None else ddof
    repeats, trust = (None if w is None else _sample_weights(w, x) for w in (fweights, aweights))
    if repeats is not None:
        require((repeats == apply("rint", repeats)).all(), "TypeError", "fweights must be integer")
    w = trust if repeats is None else repeats if trust is None else repeats * trust
    centred = cast(x - average(x, 1, w, keepdims=True), x.dtype)
    count = size(x.shape[1]) if w is None else w.sum()
    freedom = count - (lost if trust is None else lost * (trust * w).sum() / count)
    products = centred @ (centred if w is None else centred * w).T.conj()
    return squeeze(cast(products * (1 / apply("maximum", freedom, 0)), products.dtype))


@implements("numpy.corrcoef")
def corrcoef(
    x: Like, y: Like = None, rowvar: Like = True, *, dtype: DTypeLike | None = None
) -> Sym:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return array(c / c)
    deviations = apply("sqrt", diagonal(c).real)
    c = c / deviations[:, None] / deviations
    if c.dtype.kind == "c":
        return apply("complex", clip(c.real, -1, 1), clip(c.imag, -1, 1))
    return clip(c, -1, 1)
