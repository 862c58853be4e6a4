"""Operands that a kernel reads again and again with a stride are transposed first.

The coordinates of `points[None, :, :]` lie three apart. Once each has a row of its own, a vector of
them is one load.
"""

from __future__ import annotations

import attrs

from ir import ops
from ir.dims import Dim, Shape, product
from ir.graph import Value
from lowering.native.kernels.costs import most
from lowering.native.kernels.formulas import LONGEST_UNROLLED_FOLD
from lowering.native.kernels.views import Source, View
from lowering.native.program.policy import Fused
from lowering.native.program.state import State

ENOUGH_READS = 16


def packed(state: State, kernel: Fused, param: Value, source: Source) -> Source:
    """`source`, or a temporary copy of it whose last long axis is dense."""
    if not isinstance(source, View):
        return source
    axes = [axis for axis, stride in enumerate(source.strides) if stride != 0]
    long = [axis for axis in axes if most(source.shape[axis]) > LONGEST_UNROLLED_FOLD]
    if not long or source.strides[last := long[-1]] in (1, -1):
        return source
    # Where the inner length of a product is long, vectors can run along that instead.
    repeats = [n for axis, n in enumerate(source.shape[:last]) if axis not in axes]
    if len(long) == 1 or most(source.shape[-2]) <= 2 * ENOUGH_READS:
        repeats += _rows_that_multiply(kernel, param)
    if most(product(repeats)) < ENOUGH_READS:
        return source
    order = sorted(axes, key=lambda axis: axis == last)
    shape, strides = (
        tuple(dims[axis] for axis in order) for dims in (source.shape, source.strides)
    )
    copy = state.temporary(source.dtype, shape)
    state.copy(attrs.evolve(source, shape=shape, strides=strides), copy)
    dense: dict[int, Dim] = dict(zip(order, copy.strides))
    return attrs.evolve(
        copy, shape=source.shape, strides=tuple(dense.get(n, 0) for n in range(param.rank))
    )


def _rows_that_multiply(kernel: Fused, param: Value) -> Shape:
    """The rows of the matrix, if any, that each take all of `param` in a product."""
    for node in kernel.nodes:
        if isinstance(node.op, ops.Matmul) and node.operands[1] is param and param.rank > 1:
            return kernel.shape(node.operands[0])[-2:-1]
    return ()
