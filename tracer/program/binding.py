"""Turning parameters into constants."""

from __future__ import annotations

import weakref
from collections.abc import Mapping

import attrs
import numpy as np

from ir.dims import Dim
from ir.graph import Function, Value
from ir.interface import Interface, path_name
from ir.rebuilder import Rebuilder
from ir.types import SIZE, Array, DType
from tracer.program.arguments import ArgumentError, check_shapes

_copies: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
"""By the id that the original had."""


def frozen_copy(array: Array, dtype: DType) -> Array:
    """Programs that bind the same unchanged array, as a file's signatures do, share one copy."""
    copy = _copies.get(id(array))
    if copy is None or not _holds(copy, array):
        copy = _copies[id(array)] = array.astype(dtype, order="C")
        copy.flags.writeable = False
    return copy


def _holds(copy: Array, array: Array) -> bool:
    """Bit for bit, since `-0.0 == 0.0`."""
    bits = f"u{min(array.itemsize, 8)}"
    return (copy.dtype, copy.shape) == (array.dtype, array.shape) and np.array_equal(
        copy.reshape(-1).view(bits), array.ravel().view(bits)
    )


def bind(function: Function, interface: Interface, arrays: Mapping[int, Array]) -> Function:
    """Fix the parameters with these indices. One that is written becomes state."""
    old, paths = function.params, interface.paths
    lengths = check_shapes([old[i] for i in arrays], [paths[i] for i in arrays], [*arrays.values()])
    state = {**interface.state, **{i: arrays[i] for i in interface.writes if i in arrays}}
    kept = [i for i in range(len(old)) if i not in arrays and i not in state] + list(state)
    for index in arrays:
        for size in old[index].type.sizes:
            if size not in lengths or size in (old[i] for i in kept):
                raise ArgumentError(
                    f"the shape of {path_name(paths[index])} depends on {size.name}",
                    hint="bind the input that gives this size as well",
                )

    rebuilder = Rebuilder()
    with rebuilder.builder as builder:
        new = {i: builder.constant(array) for i, array in arrays.items() if i not in state}
        for index, constant in new.items():
            constant.name = constant.name or old[index].name
        new |= {i: Value(SIZE, old[i].name) for i in kept if old[i].type == SIZE}
        rebuilder.bind([old[i] for i in new], [*new.values()])
        for size in function.sizes:
            dim: Dim = lengths[size] if size in lengths else Value.length(size.name).dim
            rebuilder.bind([size], [builder.value_of(dim)])
        new |= {i: Value(rebuilder.type(old[i].type), old[i].name) for i in kept if i not in new}
        results = rebuilder.inline(function, [new[i] for i in range(len(old))])

    place = {index: position for position, index in enumerate(kept)}
    interface = attrs.evolve(
        interface,
        paths=tuple(paths[i] for i in kept),
        writes=tuple(place[i] for i in interface.writes),
        state={place[i]: first for i, first in state.items()},
    )
    return builder.function(function.name, [new[i] for i in kept], results, interface)
