"""Python's side of the records that native code reads."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ir.types import Array, TensorType
from lowering.native.runtime.subset.loader import native
from lowering.native.runtime.subset.words import CACHE_LINE, Record, Words
from lowering.native.runtime.support import calls
from lowering.native.runtime.support.capi import C_CONTIGUOUS
from lowering.native.runtime.support.records import Layout, Routine

R = TypeVar("R", bound=Record)


class Arena:
    """Gives out addresses, and keeps what lies there for as long as it lives."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def object(self, value: object) -> int:
        self._kept.append(value)
        return id(value)

    def data(self, array: Array) -> int:
        """Row-major and aligned."""
        array = np.require(array, requirements=["C", "A"])
        self._kept.append(array)
        return int(array.__array_interface__["data"][0])

    def empty(self, size: int) -> int:
        start = self.data(np.empty(size + CACHE_LINE, np.uint8))
        return start + -start % CACHE_LINE

    def words(self, values: Iterable[int]) -> Words:
        return Words(self.data(np.array([*values], np.int64)))

    def record(self, kind: type[R], **fields: int) -> R:
        return kind(self.words([0] * (kind.size() // 8))).fill(**fields)

    def layouts(self, types: Sequence[TensorType], flags: Sequence[int]) -> Layout:
        first = Layout(self.words([0] * (len(types) * Layout.size() // 8)))
        for index, (type_, needed) in enumerate(zip(types, flags)):
            first[index].fill(
                dtype=self.object(type_.dtype),
                itemsize=type_.dtype.itemsize,
                rank=type_.rank,
                shape=self.words(n if isinstance(n, int) else -1 for n in type_.shape),
                flags=needed,
            )
        return first

    def routine(
        self,
        function: Callable[..., Sequence[Any]],
        operands: Sequence[TensorType],
        results: Sequence[TensorType],
    ) -> Routine:
        """One that calls Python, until its `run` is changed."""
        dtypes = [result.dtype for result in results]

        def row_major(*arrays: Array) -> tuple[Array, ...]:
            pairs = zip(function(*arrays), dtypes, strict=True)
            return tuple([np.asarray(result, dtype, "C") for result, dtype in pairs])

        types = [TensorType(t.dtype, (-1,) * t.rank) for t in (*operands, *results)]
        return self.record(
            Routine,
            run=native(calls.call_python),
            layouts=self.layouts(types, [C_CONTIGUOUS] * len(types)),
            operand_count=len(operands),
            array_count=len(types),
            function=self.object(row_major),
        )


def view(address: int, dtype: DTypeLike, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Native memory as an array, which must not outlive it."""
    cell = (ctypes.c_char * np.dtype(dtype).itemsize).from_address(address)
    first = np.frombuffer(memoryview(cell), dtype)
    return np.lib.stride_tricks.as_strided(first, shape, strides)
