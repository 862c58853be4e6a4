"""NumPy's and SciPy's functions on placeholders: the pure ones, with views, writes and layouts."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ir import functions as fn
from ir.dims import Poly, Shape, sizes_in
from ir.functions.arrays.shapes import fitted
from ir.functions.registry import Implementation
from ir.known import NotKnown
from ir.symbolic import Sym
from tracer.capture import actuals, context, needs
from tracer.capture.calls import callouts
from tracer.capture.values import layout, placeholders
from tracer.capture.values.base import Placeholder, StandIn, is_plain, leaves, map_leaves
from tracer.capture.values.placeholders import is_array
from tracer.capture.values.views import View

_KEEP_ORDER = (
    "copy",
    "array",
    "asarray",
    "asanyarray",
    "astype",
    "_like",
    "where",
    "clip",
    "round",
)
"""Functions whose results follow the order of their arguments in memory, as a ufunc's do."""
_FIXED_ORDER = {
    "numpy.ndarray.copy": "C",
    "numpy.ascontiguousarray": "C",
    "numpy.asfortranarray": "F",
}
_COPIES_BY_DEFAULT = {
    **dict.fromkeys(("numpy.array", "numpy.astype", "numpy.ndarray.astype"), True),
    **dict.fromkeys(("numpy.asarray", "numpy.asanyarray", *list(_FIXED_ORDER)[1:]), False),
}
"""The conversions that give their argument itself where they can, unless told to copy."""


@functools.cache
def implementation_of(function: Any) -> Implementation | None:
    """Found by identity, so that it does not matter how the user imported it."""
    for name, found in fn.FUNCTIONS.items():
        module, _, last = name.rpartition(".")
        if vars(sys.modules.get(module, sys)).get(last) is function:
            return found
    return None


def symbolic(tree: Any) -> Any:
    def leaf(thing: Any) -> Any:
        if isinstance(thing, Placeholder):
            return thing.sym
        if isinstance(thing, StandIn):
            if not isinstance(thing, str):
                raise fn.Unsupported(f"a {thing.__class__.__name__}")
            return str(thing)
        return thing

    return actuals.opened(tree, leaf)


def _arrays(tree: Any) -> list[placeholders.TracedArray]:
    return [leaf for leaf in leaves(tree) if is_array(leaf)]


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Any library function: compiled if it can be, and else a call out."""
    owner = getattr(function, "__self__", None)
    ufunc, method = (
        (owner, function.__name__) if type(owner) is np.ufunc else (function, "__call__")
    )
    if all(map(is_plain, args)) and not kwargs and type(function) is np.ufunc:
        with np.errstate(all="ignore"):
            return map_leaves(callouts.own, function(*args))
    try:
        if type(ufunc) is np.ufunc and fn.has_ufunc(ufunc.__name__):
            return _ufunc(ufunc, method, args, dict(kwargs))
        if found := implementation_of(function):
            return compiled(found, found.name, args, kwargs)
    except fn.Unsupported:
        pass
    except NotKnown as error:
        if not needs.causes_of([error.value]).data or not context.current().live:
            raise
    return callouts.call(function, args, kwargs)


def compiled(found: Implementation, name: str, args: Any, kwargs: Any) -> Any:
    args, kwargs = list(args), dict(kwargs)
    out, position = kwargs.pop("out", None), _position(found.function, "out")
    if position < len(args):
        out, args[position] = args[position], None
    position = _position(found.function, "order")
    order = args[position] if position < len(args) else kwargs.get("order")
    order = order if order in ("C", "F") else _FIXED_ORDER.get(name)
    operands = _arrays(actuals.opened((args, kwargs)))
    result = found.function(*symbolic(args), **symbolic(kwargs))
    _prefer_static(result)
    if found.gives == "write":
        return _write(args[0] if args else operands[0], result)
    if out is not None:
        return delivered(result, operands, out)
    if not kwargs.get("copy", _COPIES_BY_DEFAULT.get(name, True)) and name in _COPIES_BY_DEFAULT:
        kept = operands and operands[0] is args[0] and _is_ordered(args[0], order)
        if kept and (view := _as_view(result, operands[:1])) is not None:
            return view
    may_view = found.gives == "view" and (
        not name.endswith("ravel") or _is_ordered(args[0], order or "C")
    )

    def present(x: Any) -> Any:
        if type(x) is Poly or (type(x) is Sym and x.weak):
            return placeholders.number(x)
        if type(x) is not Sym:
            return x
        if may_view and (view := _as_view(x, operands)) is not None:
            return view
        if not x.ndim and (
            found.gives == "new" or (found.gives == "view" and _reduces(name, operands))
        ):
            return _scalar(x, operands)
        if order and found.gives == "array":
            strides: layout.Strides = (layout.row_major if order == "C" else layout.column_major)(
                x.shape
            )
        else:
            strides = _strides(x.shape, operands, name.endswith(_KEEP_ORDER), found.row_major)
        return placeholders.TracedArray(View.of(x.value, strides))

    return callouts.own(map_leaves(present, result))


def _reduces(name: str, operands: Sequence[Any]) -> bool:
    """Whether a function that may give a view gives a scalar, where its result has no axes."""
    return name.endswith(("einsum", "diff", "histogram")) or (
        not operands and name.endswith(("real", "imag", "conj", "conjugate", ".T"))
    )


@functools.cache
def _position(function: Any, name: str) -> int:
    parameters = inspect.signature(function).parameters.values()
    positional = [
        p.name
        for p in parameters
        if p.kind is p.POSITIONAL_OR_KEYWORD or p.kind is p.POSITIONAL_ONLY
    ]
    return positional.index(name) if name in positional else sys.maxsize


def _is_ordered(x: Any, order: str | None) -> bool:
    if not order or not is_array(x):
        return True
    wanted = (layout.row_major if order == "C" else layout.column_major)(x.view.shape)
    # An unknown order passes, which at worst leaves a later reshape in doubt.
    return x.view.strides is None or layout.is_like(x.view.shape, x.view.strides, wanted)


def _as_view(x: Sym, operands: list[placeholders.TracedArray]) -> placeholders.TracedArray | None:
    for index, operand in enumerate(operands):
        if (view := operand.view.leading_to(x.value)) is not None:
            # Equal operands have one value, and functions of several give a view of each in turn.
            operands.append(operands.pop(index))
            if view is operand.view:
                return operand
            return placeholders.TracedArray(
                view, operand.writable or view.buffer is not operand.view.buffer
            )
    return None


def _strides(
    shape: Shape, operands: Any, pointwise: bool, row_major: bool = True
) -> layout.Strides:
    if not row_major and len(shape) > 1:
        return None
    return layout.of_result(shape, ((x.view.shape, x.view.strides) for x in operands), pointwise)


def _scalar(x: Sym, operands: Sequence[Any]) -> Any:
    """What is computed from Python's own numbers and tuples is wanted in Python, mostly."""
    if not operands and x.value.fixed and (value := needs.known(x.value)) is not None:
        return value[()]
    return placeholders.scalar(x)


def _prefer_static(result: Any) -> None:
    shapes = (x.shape for x in leaves(result) if type(x) is Sym)
    needs.prefer_known(sizes_in(*(n for shape in shapes for n in shape)))


def _write(target: Any, new: Sym) -> None:
    if not is_array(target):
        raise TypeError(f"cannot write to a {target.__class__.__name__}: it must be an array")
    if new.shape != target.view.shape and target.view.type.rank != new.ndim:
        context.refuse("an array is resized in place", hint="make a new one, with np.resize")
    target.assign(new)


def _ufunc(ufunc: np.ufunc, method: str, args: Any, kwargs: dict[str, Any]) -> Any:
    out = kwargs.pop("out", None)
    mask = kwargs.pop("where", True) if method == "__call__" else True
    if method == "__call__" and len(args) > ufunc.nin:
        args, out = args[: ufunc.nin], args[ufunc.nin :]
    result = fn.call_ufunc(ufunc.__name__, method, *symbolic(args), **symbolic(kwargs))
    if method == "at":
        return _write(args[0], result)
    results = result if type(result) is tuple else (result,)
    outs = out if type(out) is tuple else (out,) * len(results)
    casting = kwargs.get("casting", "same_kind")
    pointwise = method == "__call__" and not ufunc.signature
    made = [delivered(x, args, o, mask, casting, pointwise) for x, o in zip(results, outs)]
    return tuple(made) if type(result) is tuple else made[0]


def delivered(
    result: Sym,
    operands: Any,
    out: Any = None,
    mask: Any = True,
    casting: Any = "same_kind",
    pointwise: bool = True,
) -> Any:
    """A ufunc's result: new, or written to `out` where `mask` holds."""
    if out is None:
        if not result.ndim:
            return placeholders.scalar(result)
        return placeholders.TracedArray(
            View.of(result.value, _strides(result.shape, _arrays(operands), pointwise))
        )
    if not is_array(out):
        raise TypeError("return arrays must be of ArrayType")
    wanted = out.view.type
    if result.dtype != wanted.dtype:
        nothing = np.empty(0, result.dtype)  # So that NumPy raises its own error for a bad cast.
        np.maximum(nothing, nothing, out=np.empty(0, wanted.dtype), casting=casting)
    result = fitted(fn.array(result).astype(wanted.dtype), wanted.shape)
    out.assign(result if mask is True else fn.where(symbolic(mask), result, out.sym))
    return out


def getitem(x: placeholders.TracedArray, index: Any) -> Any:
    items = index if type(index) is tuple else (index,)
    picks = symbolic(index)
    result = fn.getitem(x.sym, picks)
    _prefer_static(result)
    if not result.ndim and not any(item is Ellipsis for item in items):
        return placeholders.scalar(result)
    if fn.is_basic(picks) and not _arrays(items) and (view := x.view.leading_to(result.value)):
        return placeholders.TracedArray(view, x.writable)
    leading = len(items) == 1 and layout.runs_along_rows(x.view.shape, x.view.strides)
    return placeholders.TracedArray(
        View.of(result.value, _strides(result.shape, (), False, leading))
    )


def setitem(x: placeholders.TracedArray, index: Any, value: Any) -> None:
    picks = symbolic(index)
    if is_array(value) and value.view.buffer is x.view.buffer and fn.is_basic(picks):
        # The store that ends `x[i] += y`, whose work the operator has done.
        target = x.view.leading_to(fn.getitem(x.sym, picks).value)
        if target and target.is_same(value.view) and x.writable:
            return
    if value is None and x.view.type.dtype.kind in "fc":
        value = np.nan
    slices = (item for item in (picks if type(picks) is tuple else (picks,)) if type(item) is slice)
    needs.prefer_known(x.value for x in leaves(tuple(slices)) if type(x) is Sym)
    x.assign(fn.setitem(x.sym, picks, symbolic(value)))
