"""The primitives. Each holds its attributes, its type rule and its meaning in NumPy."""

from ir.ops.algebra import ROUTINES, Fft, Linalg, Matmul
from ir.ops.base import PRIMITIVES, Effect, Op, Span
from ir.ops.control import Call, Composite, For, If, Invocation, Loop, While
from ir.ops.effects import ERRORS, CallOut, Check, Draw
from ir.ops.elementwise import UFUNCS, Cast, Elementwise, Select
from ir.ops.indexing import Gather, Index, Nonzero, Scatter, Slice, Update
from ir.ops.reductions import REDUCERS, Accumulate, ArgReduce, ArgSort, Reduce, SearchSorted, Sort
from ir.ops.shapes import Broadcast, Concatenate, Pad, Reshape, Transpose, Window
from ir.ops.sources import Absent, Constant, Iota, Size, constant_of

__all__ = [
    "ERRORS", "PRIMITIVES", "REDUCERS", "ROUTINES", "UFUNCS",
    "Absent", "Accumulate", "ArgReduce", "ArgSort", "Broadcast", "Call", "CallOut", "Cast", "Check",
    "Composite", "Concatenate", "Constant", "Draw", "Effect", "Elementwise", "Fft", "For",
    "Gather", "If", "Index", "Invocation", "Iota", "Linalg", "Loop", "Matmul", "Nonzero", "Op",
    "Pad", "Reduce", "Reshape", "Scatter", "SearchSorted", "Select", "Size", "Slice", "Sort",
    "Span", "Transpose", "Update", "While", "Window", "constant_of",
]  # fmt: skip
