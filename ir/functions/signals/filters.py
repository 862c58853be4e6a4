"""Convolution and windows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ir.bounds import at_most
from ir.dims import Dim
from ir.functions.arguments import require_rank
from ir.functions.arrays.creation import ones
from ir.functions.arrays.padding import with_border
from ir.functions.control import cond
from ir.functions.elementwise import apply, array, cast, either, promoted, where
from ir.functions.positions import iota
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import (
    as_dim,
    dim_of,
    if_negative,
    positive_part,
    require_at_most,
    size,
)
from ir.known import known
from ir.ops import Window
from ir.symbolic import Like, Sym, emit
from ir.types import BOOL, F64

_MODES = ("valid", "same", "full")
"""Older code gives them by number."""


def as_vectors(a: Like, v: Like) -> list[Sym]:
    vectors = [array(x, ndmin=1) for x in promoted(a, v)]
    for x in vectors:
        require_rank(x, 1)
        require_at_most(1, x.size, "ValueError", "an operand of a convolution cannot be empty")
    return vectors


@implements("numpy.convolve")
def convolve(a: Like, v: Like, mode: str = "full") -> Sym:
    x, y = as_vectors(a, v)
    return _convolution(x, y, mode, dim_of("minimum", x.size, y.size) - 1)


@implements("numpy.correlate")
def correlate(a: Like, v: Like, mode: str = "valid") -> Sym:
    x, y = as_vectors(a, v)
    return _convolution(x, y[::-1].conj(), mode, if_negative(x.size - y.size, x.size, y.size - 1))


def _convolution(x: Sym, kernel: Sym, mode: str, margins: Dim) -> Sym:
    """The part of the full convolution that `mode` names. `"same"` skips half of `margins`."""
    if at_most(x.size + 1, kernel.size):
        x, kernel = kernel, x
    n, m = x.size, kernel.size
    shorter = dim_of("minimum", n, m)
    mode = mode if isinstance(mode, str) else _MODES[mode]
    skipped: Dim
    if mode == "full":
        skipped, length = 0, n + m - 1
    elif mode == "same":
        skipped, length = dim_of("floor_divide", margins, 2), n + m - shorter
    elif mode == "valid":
        skipped, length = shorter - 1, n + m - 2 * shorter + 1
    else:
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    widths = [(m - 1 - skipped, skipped + length - n)]

    def windows(of: Sym) -> Sym:
        return emit(Window(0, m), with_border(of, widths, cast(0, of.dtype)))

    def plain() -> list[Sym]:
        return [windows(x) @ kernel[::-1]]

    def masked() -> list[Sym]:
        return [where(windows(ones(n, BOOL)), windows(x) * kernel[::-1], 0).sum(1)]

    if x.dtype.kind not in "fc" or widths == [(0, 0)]:
        return plain()[0]
    # The zeros of the border must not meet an infinity or a NaN.
    finite = apply("isfinite", kernel).all()
    return (plain() if known(finite.value) else cond(finite, plain, masked))[0]


def _window(shape: Callable[[Sym, Sym], Like]) -> Callable[[Like], Sym]:
    """A window from its value at `n`, which goes from `-width` to `width`."""

    def window(M: Like) -> Sym:
        if array(M).dtype.kind == "f":
            raise Unsupported("a length that is a float")
        count = positive_part(as_dim(M))
        n = cast(2 * iota(count) + size(1 - count), F64)
        return either(size(count) == 1, lambda: ones(count), lambda: shape(n, size(count - 1)))

    return window


def _cosine(n: Sym, width: Sym, harmonic: int = 1) -> Sym:
    return apply("cos", harmonic * np.pi * n / width)


_WINDOWS: dict[str, Callable[[Sym, Sym], Like]] = {
    "hanning": lambda n, width: 0.5 + 0.5 * _cosine(n, width),
    "hamming": lambda n, width: 0.54 + 0.46 * _cosine(n, width),
    "blackman": lambda n, width: 0.42 + 0.5 * _cosine(n, width) + 0.08 * _cosine(n, width, 2),
    "bartlett": lambda n, width: 1 - abs(n) / width,
}
for _name, _shape in _WINDOWS.items():
    implements(f"numpy.{_name}")(_window(_shape))
