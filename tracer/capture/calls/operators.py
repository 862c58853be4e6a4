"""Python's operators on placeholders."""

from __future__ import annotations

from typing import Any

import numpy as np

from ir import functions as fn
from ir.ops import constant_of
from tracer.capture.attempt import context, needs
from tracer.capture.calls import dispatch, numpy_calls
from tracer.capture.objects import foreign, proxies
from tracer.capture.values import numbers, placeholders
from tracer.capture.values.base import ARITHMETIC, COMPARISONS, PYTHON_NUMBERS, REFLECTED, UNARY

_FORMS = {
    **{f"__{name}__": (ufunc, "") for name, ufunc in (ARITHMETIC | COMPARISONS | UNARY).items()},
    **{f"__{side}{name}__": (ufunc, side) for name, ufunc in ARITHMETIC.items() for side in "ri"},
}
"""For each special method: its ufunc, and whether it is reflected or in place."""


def apply(self: Any, method: str, *others: Any) -> Any:
    ufunc, side = _FORMS[method]
    if any(_leaves_it_to(self, other, ufunc) for other in others):
        return NotImplemented
    if not placeholders.is_array(self) and any(map(_is_one_element, others)):
        return NotImplemented if side == "r" else _as_python_number(self, method, *others)
    operands = (*others, self) if side == "r" else (self, *others)
    in_place = side == "i" and placeholders.is_array(self)
    return dispatch.guarded(_operate, ufunc, in_place, *operands)


def _leaves_it_to(self: Any, other: Any, ufunc: str) -> bool:
    if type(other) is foreign.Foreign:
        return True
    if type(other) is proxies.Proxy:
        return is_number(self) or _outranks(other.__class__, self)
    if isinstance(other, list | tuple):
        return is_number(self) or (ufunc == "multiply" and isinstance(self, np.integer))
    return not placeholders.is_array(self) and (other is None or isinstance(other, str))


def _outranks(kind: type, operand: Any) -> bool:
    """Whether a class asks NumPy to leave operators to it."""
    own = 0 if placeholders.is_array(operand) else np.float64().__array_priority__
    return hasattr(kind, "__array_ufunc__") or getattr(kind, "__array_priority__", own) > own


def _is_one_element(thing: Any) -> bool:
    return type(thing) is proxies.Proxy and not numpy_calls.is_array_like(thing)


def _as_python_number(scalar: Any, method: str, other: proxies.Proxy) -> Any:
    """NumPy's loop for objects hands their methods Python's numbers."""
    name = method[3:-2] if _FORMS[method][1] else method[2:-2]
    return proxies.special(other, f"__{REFLECTED[name]}__", scalar.item())


def is_number(thing: Any) -> bool:
    return type(thing) in PYTHON_NUMBERS or type(thing) is placeholders.TracedNumber


def _is_for_complex(ufunc: str, left: Any, right: Any = None) -> bool:
    """As `np.float64` is a `float`, Python's `complex` takes it before NumPy is asked."""
    takes = ufunc in ("add", "subtract", "multiply", "divide", "power", "equal", "not_equal")
    return takes and is_number(left) and isinstance(left, complex) and isinstance(right, np.float64)


def _operate(ufunc: str, in_place: bool, *operands: Any) -> Any:
    if any(operand is None for operand in operands):
        if ufunc in ("equal", "not_equal") and not any(map(placeholders.is_array, operands)):
            return ufunc == "not_equal"
        if ufunc in ("equal", "not_equal"):
            context.refuse("an array is compared with None element by element", "use `is None`")
        raise TypeError(f"unsupported operand type for {ufunc}: 'NoneType'")
    if _is_for_complex(ufunc, *operands):
        operands = (operands[0], dispatch.call(float, operands[1:], {}))
    if all(map(is_number, operands)):
        syms = [fn.lift(numpy_calls.symbolic(operand)) for operand in operands]
        if ufunc == "divmod":
            return tuple(_operate(name, False, *operands) for name in ("floor_divide", "remainder"))
        return placeholders.number(numbers.operate(ufunc, *syms))
    options = {"out": operands[0]} if in_place else {}
    if ufunc != "power":
        return numpy_calls.call(getattr(np, ufunc), *operands, **options)
    base, exponent = operands
    if type(exponent) is placeholders.TracedNumber and constant_of(exponent.value) is None:
        # NumPy has exact short cuts for some exponents, and so have we.
        needs.prefer_known([exponent.value])
    result = fn.power_operator(*numpy_calls.symbolic((base, exponent)))
    return numpy_calls.delivered(result, operands, **options)
