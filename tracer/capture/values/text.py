"""Strings that are formatted from traced values, and so exist only at run time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.capture.calls import dispatch
from tracer.capture.objects import actuals
from tracer.capture.values.base import COMPARISONS, ITEM_METHODS, StandIn, forwards

_GIVE_STRINGS = {
    "center", "ljust", "rjust", "zfill", "strip", "rstrip", "lower", "upper", "replace",
}  # fmt: skip


def _as_string(self: Text, name: str, *args: Any) -> Any:
    return getattr(str(self), name)(*(str(x) if type(x) is Text else x for x in args))


@forwards(
    _as_string,
    *ITEM_METHODS,
    "__hash__",
    "__format__",
    "__repr__",
    *(f"__{c}__" for c in COMPARISONS),
)
class Text(StandIn):
    """`function(*args, **kwargs)`, which `print` and `raise` evaluate when they happen."""

    __slots__ = ("args", "function", "kwargs")

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return str

    def __add__(self, other: Any) -> Any:
        return text(str.__add__, self, other)

    def __radd__(self, other: Any) -> Any:
        return text(str.__add__, other, self)

    def __mul__(self, times: Any) -> Any:
        return text(str.__mul__, self, times)

    __rmul__ = __mul__

    def count(self, *args: Any) -> Any:
        if self.function is bin and args == ("1",):  # The usual way to count an integer's bits.
            return dispatch.call(int, (dispatch.call(np.bitwise_count, self.args, {}),), {})
        return str(self).count(*args)

    def __getattr__(self, name: str) -> Any:
        if name in _GIVE_STRINGS:
            return functools.partial(text, getattr(str, name), self)
        return getattr(str(self), name)

    def _made(self) -> Any:
        args, kwargs = actuals.actual((self.args, self.kwargs), "a value that becomes text")
        return self.function(*args, **kwargs)

    def __str__(self) -> str:
        return str(self._made())


def text(function: Callable[..., str], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that formats its arguments: now if they are plain, else when needed."""
    later = Text(function, *actuals.frozen((args, kwargs)))
    return later if actuals.holds_traced((later.args, later.kwargs)) else str(later)
