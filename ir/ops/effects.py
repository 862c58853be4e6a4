"""Ops that do something besides computing."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np

from ir.dims import UNKNOWN
from ir.errors import LoadError, Location, TraceError
from ir.graph import Value
from ir.ops.base import Effect, Op, primitive, require
from ir.types import FLAG, Array, DType, TensorType

_BUILTIN_ERRORS = """
    Exception ArithmeticError AssertionError FloatingPointError IndexError KeyError LookupError
    NotImplementedError OverflowError RuntimeError TypeError UnboundLocalError ValueError
    ZeroDivisionError
"""
ERRORS: dict[str, type[Exception]] = {
    **{name: getattr(builtins, name) for name in _BUILTIN_ERRORS.split()},
    "LinAlgError": np.linalg.LinAlgError,
}
"""The exceptions that a file may name."""

INTEGER_OVERFLOW = "a Python integer passed 64 bits, which compiled code cannot hold: use a float"
"""The message of the one check that stands for no error of Python's or NumPy's."""


def noted(error: BaseException, at: Location | None) -> BaseException:
    """A traceback through compiled code has no frame of the user's."""
    if at:
        error.add_note(f"raised by the compiled code for {at}")
    return error


@primitive("check")
@attrs.frozen
class Check(Op):
    """Raises unless its first operand, a `bool[]`, is true.

    Each `{}` in the message stands for the next of the other operands, which are scalars.
    """

    error: str
    message: str
    make: Callable[..., BaseException] | None = None
    """Builds the user's own exception from the other operands. No file holds or fills it."""

    def infer(self, holds: Value, *details: Value) -> tuple[TensorType, ...]:
        require(self.error in ERRORS, f"one of the errors {', '.join(ERRORS)}", self.error)
        scalars = holds.type == FLAG and not any(detail.rank for detail in details)
        require(scalars, "a bool[], then scalars", holds, *details)
        return ()

    def exception(self, details: Sequence[Any], at: Location | None) -> BaseException:
        """What every backend raises."""
        text = self.message
        for detail in details:
            text = text.replace("{}", str(detail), 1)
        return noted(self.make(*details) if self.make else ERRORS[self.error](text), at)

    @cached_property
    def effect(self) -> Effect:
        return Effect.RAISES


@attrs.frozen
class Draw:
    """What a call out does that only draws from a NumPy generator, for a backend that can too."""

    distribution: str
    dtype: DType
    """As drawn. A single float32 is given as a float64."""
    parameter_count: int
    """The distribution's parameters are the last operands. All operands are scalars."""
    find_generator: Callable[[], Any]
    """Equal ones give the same generator, until another call out runs."""


Purity = Literal["pure", "elementwise"]
"""A call out is pure if its operands alone decide what it gives or raises. A ufunc is too."""


@primitive("callout")
@attrs.frozen(eq=False)
class CallOut(Op):
    """A call back into Python. A length in `types` may be `UNKNOWN`.

    The function takes and gives a sequence of arrays. Those it takes are copies, which it may keep
    or change, and those it gives are only read.
    """

    name: str
    types: tuple[TensorType, ...]
    function: Callable[[Sequence[Array]], Sequence[Any]] | None = None
    """No file holds or fills it."""
    draw: Draw | None = None
    purity: Purity | None = None
    arguments: Callable[[Sequence[Any]], tuple[Sequence[Any], dict[str, Any]]] | None = None
    """Puts anything in the operands' places among the call's arguments, for a derivative's rule."""
    at: Location | None = None
    """The user's line, which its errors name."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def infer(self, *operands: Value) -> tuple[TensorType, ...]:
        return self.types

    def evaluate(self, *operands: Array) -> tuple[Array, ...]:
        return self.on_copies(*map(np.array, operands))

    def on_copies(self, *operands: Array) -> tuple[Array, ...]:
        """What every backend reaches, once the dims are numbers. It checks the results' types."""
        if self.function is None:
            raise LoadError(
                f"the program calls {self.name} in Python, which its text cannot hold",
                hint="trace the function again, in place of loading it",
            )
        try:
            results = tuple(map(np.asarray, self.function(operands)))
        except Exception as error:
            noted(error, self.at)
            raise
        if len(results) != len(self.types) or not all(map(_has_type, results, self.types)):
            got = ", ".join(f"{result.dtype}{list(result.shape)}" for result in results)
            raise TraceError(
                f"{self.name} gave {got}, but was compiled to give {list(self.types)}",
                self.at,
                hint="its result's type depends on the data: call it outside the compiled function",
            )
        return results

    @cached_property
    def effect(self) -> Effect:
        return Effect.ORDERED


def _has_type(array: Array, expected: TensorType) -> bool:
    lengths = all(n is UNKNOWN or n == got for n, got in zip(expected.shape, array.shape))
    return array.dtype == expected.dtype and array.ndim == expected.rank and lengths
