"""Bits packed into bytes, and unpacked."""

from __future__ import annotations

import numpy as np

from ir.functions.arguments import as_length
from ir.functions.arrays.padding import resized
from ir.functions.arrays.shapes import flat_or_axis, merged, moveaxis, reshaped
from ir.functions.elementwise import array, cast
from ir.functions.registry import implements
from ir.functions.scalars import as_dim, dim_of, if_negative
from ir.symbolic import Like, Sym
from ir.types import BOOL


def _shifts(bitorder: str) -> Sym:
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    return array(sorted(range(8), reverse=bitorder == "big"), np.uint8)


@implements("numpy.packbits")
def packbits(a: Like, axis: Like = None, bitorder: str = "big") -> Sym:
    x, axis = flat_or_axis(a, axis)
    if x.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    count = dim_of("floor_divide", x.shape[axis] + 7, 8)
    bits = resized(cast(cast(moveaxis(x, axis, -1), BOOL), np.uint8), 8 * count)
    octets = reshaped(bits, (*bits.shape[:-1], count, 8)) << _shifts(bitorder)
    return moveaxis(octets.sum(-1, np.uint8), -1, axis)


@implements("numpy.unpackbits")
def unpackbits(a: Like, axis: Like = None, count: Like = None, bitorder: str = "big") -> Sym:
    x, axis = flat_or_axis(a, axis)
    if x.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    bits = merged(moveaxis(x, axis, -1)[..., None] >> _shifts(bitorder) & 1, (x.ndim - 1, x.ndim))
    if count is not None:
        wanted = as_dim(count)
        wanted = if_negative(wanted, bits.shape[-1] + wanted, wanted)
        bits = resized(bits, as_length(wanted, "-count larger than number of elements"))
    return moveaxis(bits, -1, axis)
