"""Convolution, windows and SciPy's recursive filters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ir.bounds import at_most
from ir.dims import Dim, Shape
from ir.functions.arguments import as_axis, require_rank
from ir.functions.arrays.creation import ones, zeros, zeros_like
from ir.functions.arrays.joining import join, stack
from ir.functions.arrays.padding import with_border
from ir.functions.arrays.shapes import along, fitted, moveaxis
from ir.functions.control import cond, for_loop
from ir.functions.elementwise import apply, array, cast, either, promoted, where
from ir.functions.indexing import setitem
from ir.functions.positions import iota
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import (
    as_dim,
    as_int,
    dim_of,
    if_negative,
    positive_part,
    require,
    require_at_most,
    require_equal,
    size,
)
from ir.known import known
from ir.ops import Window
from ir.ops.base import with_length
from ir.symbolic import Like, Sym, emit
from ir.types import BOOL, F64


def _vectors(a: Like, v: Like) -> list[Sym]:
    vectors = [array(x, ndmin=1) for x in promoted(a, v)]
    for x in vectors:
        require_rank(x, 1)
        require_at_most(1, x.size, "ValueError", "an operand of a convolution cannot be empty")
    return vectors


@implements("numpy.convolve")
def convolve(a: Like, v: Like, mode: str = "full") -> Sym:
    x, y = _vectors(a, v)
    return _convolution(x, y, mode, dim_of("minimum", x.size, y.size) - 1)


@implements("numpy.correlate")
def correlate(a: Like, v: Like, mode: str = "valid") -> Sym:
    x, y = _vectors(a, v)
    return _convolution(x, y[::-1].conj(), mode, if_negative(x.size - y.size, x.size, y.size - 1))


def _convolution(x: Sym, kernel: Sym, mode: str, margins: Dim) -> Sym:
    """The part of the full convolution that `mode` names. `"same"` skips half of `margins`."""
    if at_most(x.size + 1, kernel.size):
        x, kernel = kernel, x
    n, m = x.size, kernel.size
    shorter = dim_of("minimum", n, m)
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


def _filter_operands(*given: Like) -> list[Sym]:
    operands = promoted(*(x for x in given if x is not None))
    if operands[0].dtype.char not in "fdFD":
        raise Unsupported(f"a filter in {operands[0].dtype}")
    return operands


def _filtered(signal: Sym, step: Callable[..., list[Sym]], *state: Sym) -> tuple[Sym, ...]:
    """Run `output, *state = step(sample, *state)` along the first axis."""

    def body(t: Sym, outputs: Sym, *now: Sym) -> list[Sym]:
        output, *later = step(signal[t], *now)
        return [setitem(outputs, t, output), *later]

    return for_loop(0, signal.shape[0], body, zeros_like(signal), *state)


def _initial_state(given: list[Sym], shape: Shape, like: Sym) -> Sym:
    if not given:
        return zeros(shape, like.dtype)
    require_rank(given[0], len(shape))
    return fitted(given[0], shape)


@implements("scipy.signal.lfilter", row_major=False)
def lfilter(b: Like, a: Like, x: Like, axis: Like = -1, zi: Like = None) -> Any:
    """In the transposed direct form II, with SciPy's order of operations."""
    top, bottom, samples, *given = _filter_operands(b, a, x, zi)
    axis = as_axis(axis, samples.ndim)
    signal, (top, bottom) = moveaxis(samples, axis, 0), _vectors(top, bottom)
    order = max(as_int(c.size, "the order of a filter") for c in (top, bottom)) - 1
    recursive = bool(size(bottom.size) > 1)
    if recursive:
        require(bottom[0] != 0, "ValueError", "the first coefficient of the denominator is 0")
    top, bottom = (
        with_border(c / bottom[0], [(0, order + 1 - as_int(c.size, "an order"))], cast(0, c.dtype))
        for c in (top, bottom)
    )
    gain, (forward, back) = top[0], (along(c[1:], 0, signal.ndim) for c in (top, bottom))
    state = moveaxis(
        _initial_state(given, with_length(samples.shape, axis, order), signal), axis, 0
    )

    def step(sample: Sym, z: Sym) -> list[Sym]:
        z = join([z, zeros((1, *z.shape[1:]), z.dtype)], 0)
        y, fed = z[0] + gain * sample, z[1:] + sample * forward
        return [y, fed - y * back if recursive else fed]

    y, state = (moveaxis(result, 0, axis) for result in _filtered(signal, step, state))
    return (y, state) if given else y


@implements("scipy.signal.sosfilt", row_major=False)
def sosfilt(sos: Like, x: Like, axis: Like = -1, zi: Like = None) -> Any:
    """Each section filters the whole signal in turn, which gives what SciPy's other order does."""
    sections, samples, *given = _filter_operands(sos, x, zi)
    sections, axis = array(sections, ndmin=2), as_axis(axis, samples.ndim)
    require_rank(sections, 2)
    require_equal(sections.shape[1], 6, "ValueError", "sos array must be shape (n_sections, 6)")
    require((sections[:, 3] == 1).all(), "ValueError", "sos[:, 3] should be all ones")
    shape = (sections.shape[0], *with_length(samples.shape, axis, 2))
    for m, n in zip(given[0].shape if given else (), shape):
        require_equal(m, n, "ValueError", "Invalid zi shape.")

    def section(i: Sym, signal: Sym, states: Sym) -> list[Sym]:
        b0, b1, b2, a1, a2 = (sections[i, k] for k in (0, 1, 2, 4, 5))

        def step(sample: Sym, z0: Sym, z1: Sym) -> list[Sym]:
            y = b0 * sample + z0
            return [y, b1 * sample - a1 * y + z1, b2 * sample - a2 * y]

        output, *last = _filtered(signal, step, states[i, 0], states[i, 1])
        return [output, setitem(states, i, stack(last))]

    states = moveaxis(_initial_state(given, shape, samples), axis + 1, 1)
    y, states = for_loop(0, shape[0], section, moveaxis(samples, axis, 0), states)
    y = moveaxis(y, 0, axis)
    return (y, moveaxis(states, 1, axis + 1)) if given else y
