"""Matrix products, factorisations and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import attrs
import numpy as np

from ir.dims import Dim, Shape, is_static, static
from ir.graph import Value
from ir.ops.base import Op, primitive, require
from ir.types import BOOL, Array, DType, TensorType

LAPACK_DTYPES = tuple(map(np.dtype, ("f4", "f8", "c8", "c16")))


@primitive("matmul")
@attrs.frozen
class Matmul(Op):
    """`a @ b`. Each is a vector, a matrix or a stack of matrices; two stacks have one shape."""

    def infer(self, a: Value, b: Value) -> TensorType:
        require(a.rank and b.rank and a.dtype == b.dtype, "two arrays of one dtype", a, b)
        require(a.shape[-1] == b.shape[-2:][0], "equal inner lengths", a, b)
        stacks = {a.shape[:-2], b.shape[:-2]} - {()}
        require(len(stacks) <= 1, "stacks of one shape", a, b)
        columns = b.shape[-1:] if b.rank > 1 else ()
        return TensorType(a.dtype, (*next(iter(stacks), ()), *a.shape[-2:-1], *columns))

    def evaluate(self, a: Array, b: Array) -> Any:
        return a @ b


@attrs.frozen
class Routine:
    """A row of the table of LAPACK routines."""

    function: Callable[..., Any]
    operands: tuple[str, ...]
    """The last axes of each operand, a letter for each."""
    results: tuple[str, ...]
    """Likewise, after `real ` or `complex ` where the dtype is not the operands'."""


ROUTINES: dict[str, Routine] = {
    "inv": Routine(np.linalg.inv, ("nn",), ("nn",)),
    "solve": Routine(np.linalg.solve, ("nn", "nr"), ("nr",)),
    "det": Routine(np.linalg.det, ("nn",), ("",)),
    "slogdet": Routine(np.linalg.slogdet, ("nn",), ("", "real ")),
    "cholesky": Routine(np.linalg.cholesky, ("nn",), ("nn",)),
    "eigh": Routine(np.linalg.eigh, ("nn",), ("real n", "nn")),
    "eigvalsh": Routine(np.linalg.eigvalsh, ("nn",), ("real n",)),
    "eig": Routine(np.linalg.eig, ("nn",), ("complex n", "complex nn")),
    "eigvals": Routine(np.linalg.eigvals, ("nn",), ("complex n",)),
    "svd": Routine(lambda a: np.linalg.svd(a, False), ("mn",), ("mk", "real k", "kn")),
    "svd_full": Routine(np.linalg.svd, ("mn",), ("mm", "real k", "nn")),
    "svdvals": Routine(np.linalg.svdvals, ("mn",), ("real k",)),
    "qr": Routine(np.linalg.qr, ("mn",), ("mk", "kn")),
}


def _real(dtype: DType) -> DType:
    return np.finfo(dtype).dtype


def _complex(dtype: DType) -> DType:
    return np.result_type(dtype, np.complex64)


@primitive("linalg")
@attrs.frozen
class Linalg(Op):
    """A row of `ROUTINES`, on stacks of one shape. Precondition: `k`, if used, is `min(m, n)`.

    A last result, `bool[]`, is false where NumPy raises `LinAlgError`. The others are then NaN.
    """

    routine: str
    k: Dim = 0

    def infer(self, *operands: Value) -> tuple[TensorType, ...]:
        require(self.routine in ROUTINES, "the name of a linalg routine", self.routine)
        expected = ROUTINES[self.routine].operands
        holds = len(operands) == len(expected) and all(x.rank >= 2 for x in operands)
        holds = holds and len({(x.dtype, x.shape[:-2]) for x in operands}) == 1
        holds = holds and operands[0].dtype in LAPACK_DTYPES
        lengths = {pair for axes, x in zip(expected, operands) for pair in zip(axes, x.shape[-2:])}
        holds = holds and len(lengths) == len(dict(lengths))
        require(holds, f"matrices of floats, with the axes {expected}", *operands)
        return self._types(operands[0].dtype, [x.shape for x in operands])

    def _types(self, dtype: DType, shapes: list[Shape]) -> tuple[TensorType, ...]:
        routine = ROUTINES[self.routine]
        lengths = {"k": self.k}
        for axes, shape in zip(routine.operands, shapes):
            lengths.update(zip(axes, shape[-2:]))
        dtypes = {"": dtype, "real": _real(dtype), "complex": _complex(dtype)}
        types = [
            TensorType(dtypes[kind], (*shapes[0][:-2], *(lengths[axis] for axis in axes)))
            for kind, _, axes in (result.rpartition(" ") for result in routine.results)
        ]
        return (*types, TensorType(BOOL))

    def evaluate(self, *operands: Array) -> tuple[Any, ...]:
        *types, _ = self._types(operands[0].dtype, [x.shape for x in operands])
        try:
            results = ROUTINES[self.routine].function(*operands)
        except np.linalg.LinAlgError:
            return (*(np.full(tuple(map(static, t.shape)), np.nan, t.dtype) for t in types), False)
        results = results if isinstance(results, tuple) else (results,)
        return (*(np.asarray(result, t.dtype) for result, t in zip(results, types)), True)


@primitive("fft")
@attrs.frozen
class Fft(Op):
    """`np.fft.<kind>` along the last axis, with NumPy's default scaling.

    `length` is the result's: the operand's for `fft` and `ifft`. Precondition: the real side of
    the others has `n >= 1` points where the complex side has `n // 2 + 1`.
    """

    kind: Literal["fft", "ifft", "rfft", "irfft"]
    length: Dim

    def infer(self, x: Value) -> TensorType:
        require(self.kind in ("fft", "ifft", "rfft", "irfft"), "a kind of transform", self.kind)
        holds = (
            x.rank and x.dtype in LAPACK_DTYPES and (x.dtype.kind == "f") == (self.kind == "rfft")
        )
        require(holds, "real numbers for rfft, and complex ones otherwise", x)
        lengths = (x.shape[-1], self.length)
        signal, spectrum = reversed(lengths) if self.kind == "irfft" else lengths
        if "r" not in self.kind:
            require(signal == spectrum, "the operand's length", x, self.length)
        elif is_static(lengths):
            require(spectrum == static(signal) // 2 + 1, "n and n // 2 + 1 points", x, self.length)
        dtype = _real(x.dtype) if self.kind == "irfft" else _complex(x.dtype)
        return TensorType(dtype, (*x.shape[:-1], self.length))

    def evaluate(self, x: Array) -> Any:
        return getattr(np.fft, self.kind)(x, static(self.length) if self.kind == "irfft" else None)
