"""Ops along axes: reductions, sorting, products, factorisations and transforms."""

from __future__ import annotations

import numpy as np

from ir.graph import Value
from ir.ops import (
    Accumulate,
    ArgReduce,
    ArgSort,
    Broadcast,
    Cast,
    Fft,
    Linalg,
    Matmul,
    Reduce,
    SearchSorted,
    Sort,
)
from ir.types import DType
from lowering.numpy_source.literals import dtype_name
from lowering.numpy_source.rules.promotion import fills
from lowering.numpy_source.rules.registry import writes
from lowering.numpy_source.syntax.expressions import (
    Code,
    Expr,
    as_tuple,
    binary,
    call,
    method,
    quoted,
)
from lowering.numpy_source.terms import Terms

_REDUCTIONS = {
    **{"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"},
    **{"logical_and": "all", "logical_or": "any"},
}
_RUNNING = {"add": "cumsum", "multiply": "cumprod"}


def axis_of(x: Value, *axes: int) -> Code | None:
    """An `axis` argument for a function whose default is all of them."""
    if len(axes) == x.rank:
        return None
    return as_tuple(axes) if axes[1:] else -1 if axes[0] == x.rank - 1 else axes[0]


def reduced_axes(op: Reduce | ArgReduce) -> tuple[int, ...]:
    return op.axes if isinstance(op, Reduce) else (op.axis,)


def _totalled(terms: Terms, ufunc: str, x: Value) -> tuple[Expr, str | None]:
    """The operand and the `dtype` argument: NumPy widens small integers in sums and products."""

    def default(dtype: DType) -> DType:
        total: DType = getattr(np, ufunc).reduce(np.ones(1, dtype)).dtype
        return total

    narrow = terms.source(x, Cast)
    if narrow and narrow.dtype.kind in "biu" and ufunc in _RUNNING:  # noqa: SIM102
        if default(narrow.dtype) == x.dtype:
            return terms[narrow], None
    return terms[x], None if default(x.dtype) == x.dtype else dtype_name(x.dtype)


@writes(Reduce)
def reduce(terms: Terms, op: Reduce, x: Value, keepdims: bool = False) -> Expr:
    operand, dtype = _totalled(terms, op.ufunc, x)
    axis, kept = axis_of(x, *op.axes), "True" if keepdims else None
    if op.ufunc in _REDUCTIONS:
        return method(operand, _REDUCTIONS[op.ufunc], axis=axis, dtype=dtype, keepdims=kept)
    axis = "None" if axis is None else axis
    return call(f"np.{op.ufunc}.reduce", operand, axis=axis, dtype=dtype, keepdims=kept)


@writes(ArgReduce)
def arg_reduce(terms: Terms, op: ArgReduce, x: Value, keepdims: bool = False) -> Expr:
    return method(
        terms[x], op.kind, axis=axis_of(x, op.axis), keepdims="True" if keepdims else None
    )


@writes(Accumulate)
def accumulate(terms: Terms, op: Accumulate, x: Value) -> Expr:
    operand, dtype = _totalled(terms, op.ufunc, x)
    name = _RUNNING.get(op.ufunc, f"{op.ufunc}.accumulate")
    return call(f"np.{name}", operand, axis=axis_of(x, op.axis), dtype=dtype)


@writes(Sort, ArgSort)
def sort(terms: Terms, op: Sort | ArgSort, x: Value) -> Expr:
    axis = None if op.axis == x.rank - 1 else op.axis
    stable = "True" if isinstance(op, ArgSort) else None
    return call(f"np.{op.mnemonic}", terms[x], axis=axis, stable=stable)


@writes(SearchSorted)
def search_sorted(terms: Terms, op: SearchSorted, table: Value, keys: Value) -> Expr:
    side = quoted("right") if op.side == "right" else None
    return call("np.searchsorted", terms[table], terms.typed(keys), side=side)


@writes(Matmul)
def matmul(terms: Terms, op: Matmul, *pair: Value) -> Expr:
    def unstacked(x: Value) -> Value:
        inner = x.node.operands[0] if x.node and isinstance(x.op, Broadcast) else x
        return inner if inner.shape[-2:] == x.shape[-2:] else x

    narrow = list(map(unstacked, pair))
    stack = max((x.shape[:-2] for x in pair), key=len)
    a, b = narrow if fills(stack, [x.shape[:-2] for x in narrow]) else pair
    return binary(terms[a], "@", terms[b])


@writes(Linalg)
def linalg(terms: Terms, op: Linalg, *operands: Value) -> Expr:
    """All but the last result. It raises where that one is false."""
    name, thin = op.routine.removesuffix("_full"), "False" if op.routine == "svd" else None
    return call(f"np.linalg.{name}", *(terms[x] for x in operands), full_matrices=thin)


@writes(Fft)
def fft(terms: Terms, op: Fft, x: Value) -> Expr:
    length = [terms.dim(op.length)] if op.kind == "irfft" else []
    return call(f"np.fft.{op.kind}", terms[x], *length)
