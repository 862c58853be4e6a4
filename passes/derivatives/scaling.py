"""The product for which zero times anything is zero, and the builder that rules emit into.

A tangent of zero means "no influence". It must stay zero beside the infinite or NaN slope of a
branch that `np.where` did not take.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from ir import functions as fn
from ir.builder import Builder, Scope
from ir.graph import Value
from ir.ops import Broadcast, Op, constant_of
from ir.ops.elementwise import common_shape
from ir.symbolic import Like, Sym, emit
from ir.types import Array, TensorType


@attrs.frozen
class Scale(Op):
    """A tangent times a slope. It exists only to be transposed, and is in no finished function."""

    mnemonic = "scale"

    def infer(self, tangent: Value, slope: Value) -> TensorType:
        return TensorType(tangent.dtype, common_shape(tangent, slope))


def scale(tangent: Sym, slope: Like) -> Sym:
    factor = fn.cast(slope, tangent.dtype)
    if (uniform := _uniform(factor.value)) is not None and uniform in (1, -1):
        return tangent if uniform == 1 else -tangent
    return emit(Scale(), *fn.elementwise.aligned(tangent, factor))


def _uniform(x: Value) -> Array | None:
    """The constant that each element is."""
    source = x.node.operands[0] if x.node and isinstance(x.op, Broadcast) else x
    return None if source.rank else constant_of(source)


def _product(a: Sym, b: Sym) -> Sym:
    product, constants = a * b, (_uniform(a.value), _uniform(b.value))
    if any(c is not None and c != 0 and np.isfinite(c) for c in constants):
        return product
    # Only a NaN is replaced, so that the next derivative is that of a product, at zero too.
    return fn.where((product != product) & ((a == 0) | (b == 0)), 0, product)


class DerivativeBuilder(Builder):
    """While it is recording, the ops on tangents are set aside, and all others are emitted."""

    def __init__(self) -> None:
        super().__init__()
        self.tangents: set[Value] = set()
        self._record = Scope()

    @contextlib.contextmanager
    def recording(self, tangents: Iterable[Value]) -> Iterator[Scope]:
        self.tangents, self._record = set(tangents), Scope()
        yield self._record

    def emit_all(self, op: Op, *operands: Value) -> tuple[Value, ...]:
        if not self.tangents.isdisjoint(operands):
            with self.inside(self._record):
                results = super().emit_all(op, *operands)
            self.tangents.update(results)
            return results
        if isinstance(op, Scale):
            return (_product(*map(Sym, operands)).value,)
        return super().emit_all(op, *operands)
