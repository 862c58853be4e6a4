"""NumPy's and SciPy's functions on placeholders: the pure ones, with views, writes and layouts."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

import attrs
import numpy as np

from ir import functions as fn
from ir.dims import Poly, Shape, sizes_in
from ir.functions.arrays.shapes import fitted
from ir.functions.registry import Implementation
from ir.known import NotKnown, known
from ir.symbolic import Sym
from tracer.capture.attempt import context, needs
from tracer.capture.calls import callouts
from tracer.capture.objects import actuals, owning, proxies
from tracer.capture.values import layout, placeholders
from tracer.capture.values.base import Placeholder, StandIn, is_plain, leaves, map_leaves
from tracer.capture.values.placeholders import is_array
from tracer.capture.values.views import View

_KEEP_ORDER = (
    "copy", "array", "asarray", "asanyarray", "astype", "_like", "where", "clip", "round",
)  # fmt: skip
"""Functions whose results follow the order of their arguments in memory, as a ufunc's do."""
_DIAGONALS = ("diag", "diagonal")
"""Read-only views, whatever the strides."""
_NEW_OBJECTS = ("reshape", "ravel", "transpose", ".T", "swapaxes", "moveaxis")
"""They give another object even where the view is the same."""
_BY_INDEXING = ("unstack", "flip")
"""They give a scalar in place of a view with no axes."""
_ORDERS = {"C": layout.row_major, "F": layout.column_major}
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
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)
_OVERRIDES = ("__array_ufunc__", "__array_function__", "__array_wrap__")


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


def is_array_like(thing: Any) -> bool:
    """Whether it is an object of the user's in which NumPy sees an array."""
    has = functools.partial(hasattr, thing.__class__)
    is_proxy = type(thing) is proxies.Proxy
    return is_proxy and (has("__array__") or (has("__len__") and has("__getitem__")))


def _converted(thing: Any) -> Any:
    """The array or the items of an object, where NumPy would ask it for nothing else."""
    if not is_array_like(thing) or any(hasattr(thing.__class__, name) for name in _OVERRIDES):
        return thing
    return (
        thing.__array__()
        if hasattr(thing.__class__, "__array__")
        else list(map(_converted, iter(thing)))
    )


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Any library function: compiled if it can be, and else a call out."""
    if getattr(function, "__objclass__", None) is np.ndarray and is_array(args[0]):
        return getattr(args[0], function.__name__)(*args[1:], **kwargs)
    owner = getattr(function, "__self__", None)
    ufunc, method = (
        (owner, function.__name__) if type(owner) is np.ufunc else (function, "__call__")
    )
    if type(function) is np.ufunc or function in _CONVERSIONS:
        args = tuple(map(_converted, args))
    if all(map(is_plain, args)) and not kwargs and type(function) is np.ufunc:
        with np.errstate(all="ignore"):
            return map_leaves(owning.own_result, function(*args))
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

    def given(parameter: str, default: Any = None) -> Any:
        position = _position(found.function, parameter)
        return args[position] if position < len(args) else kwargs.get(parameter, default)

    out, order = given("out"), given("order")
    if isinstance(dtype := given("dtype"), str | np.dtype) and not np.dtype(dtype).isnative:
        context.current().has_swapped_bytes = True
    kwargs.pop("out", None)
    if (position := _position(found.function, "out")) < len(args):
        args[position] = None
    operands = _arrays(actuals.opened((args, kwargs)))
    if order in ("K", "A") and name.endswith(("ravel", "flatten", "reshape")) and operands:
        args = args[: _position(found.function, "order")]
        order = kwargs["order"] = _order_in_memory(operands[0])
    result = found.function(*symbolic(args), **symbolic(kwargs))
    prefer_static(result)
    if found.gives == "write":
        return _write(args[0] if args else operands[0], result)
    if name == "numpy.nan_to_num" and not given("copy", True) and is_array(given("x")):
        out = given("x")
    if name == "numpy.meshgrid" and not given("copy", True):
        found = attrs.evolve(found, gives="view")
    if out is not None:
        return delivered(result, operands, out)
    order = order or _FIXED_ORDER.get(name)
    call = _Call(found, name, operands, order if order in _ORDERS else None)
    if name in _COPIES_BY_DEFAULT and not kwargs.get("copy", _COPIES_BY_DEFAULT[name]):
        kept = args and is_array(args[0]) and _is_ordered(args[0], call.order)
        if kept and (view := call.as_view(result)) is not None:
            return view
    return owning.own_result(map_leaves(call.present, result))


@attrs.define
class _Call:
    """Makes stand-ins of a function's results, with the kinds, views and layouts of NumPy's."""

    found: Implementation
    name: str
    operands: list[placeholders.TracedArray]
    order: str | None
    made: dict[int, Any] = attrs.Factory(dict)

    def present(self, x: Any) -> Any:
        if type(x) is Poly or (type(x) is Sym and x.weak):
            return placeholders.number(x)
        if type(x) is not Sym:
            return x
        if not x.ndim and self.name.endswith(_BY_INDEXING):
            return self._scalar(x)
        if self._may_view() and (view := self.as_view(x)) is not None:
            return view
        if not x.ndim and self._gives_scalars():
            return self._scalar(x)
        if self.order and self.found.gives == "array":
            strides: layout.Strides = _ORDERS[self.order](x.shape)
        else:
            pointwise = self.name.endswith(_KEEP_ORDER)
            strides = _strides(x.shape, self.operands, pointwise, self.found.row_major)
        return self.made.setdefault(id(x), placeholders.TracedArray(View.of(x.value, strides)))

    def _may_view(self) -> bool:
        if self.name.endswith("ravel") and self.operands:
            return _is_ordered(self.operands[0], self.order or "C")
        return self.found.gives == "view"

    def as_view(self, x: Sym) -> placeholders.TracedArray | None:
        diagonal = self.name.endswith(_DIAGONALS)
        surely = diagonal or self.name.endswith("einsum")
        for index, operand in enumerate(self.operands):
            if (view := operand._view.leading_to(x.value, surely)) is None:
                continue
            # Equal operands have one value, and a function of several gives a view of each in turn.
            self.operands.append(self.operands.pop(index))
            if view is operand._view and not self.name.endswith(_NEW_OBJECTS):
                return operand
            writable = operand.writable and not diagonal
            return placeholders.TracedArray(
                view, writable or view.buffer is not operand._view.buffer
            )
        return None

    def _gives_scalars(self) -> bool:
        computes = self.name.endswith(("einsum", "diff", "histogram"))
        of_scalar = not self.operands and self.name.endswith(("real", "imag", "conj", "conjugate"))
        return self.found.gives == "new" or computes or of_scalar

    def _scalar(self, x: Sym) -> Any:
        """What is computed from Python's own numbers and tuples is mostly wanted in Python."""
        if not self.operands and (value := known(x.value)) is not None:
            return value[()]
        return placeholders.scalar(x)


@functools.cache
def _position(function: Any, name: str) -> int:
    parameters = inspect.signature(function).parameters.values()
    positional = [
        p.name
        for p in parameters
        if p.kind is p.POSITIONAL_OR_KEYWORD or p.kind is p.POSITIONAL_ONLY
    ]
    return positional.index(name) if name in positional else sys.maxsize


def _order_in_memory(x: placeholders.TracedArray) -> str:
    if x._view.strides is not None and _is_ordered(x, "F") and not _is_ordered(x, "C"):
        return "F"
    if not layout.runs_along_rows(x._view.shape, x._view.strides):
        context.refuse("the order of this array in memory is not followed", 'use order="C"')
    return "C"


def _is_ordered(x: Any, order: str | None) -> bool:
    if not order or not is_array(x):
        return True
    wanted = _ORDERS[order](x._view.shape)
    # An unknown order passes, which at worst leaves a later reshape in doubt.
    return x._view.strides is None or layout.is_like(x._view.shape, x._view.strides, wanted)


def _strides(
    shape: Shape, operands: Any, pointwise: bool, row_major: bool = True
) -> layout.Strides:
    if not row_major and len(shape) > 1:
        return None
    return layout.of_result(shape, ((x._view.shape, x._view.strides) for x in operands), pointwise)


def prefer_static(result: Any) -> None:
    shapes = (x.shape for x in leaves(result) if type(x) is Sym)
    needs.prefer_known(sizes_in(*(n for shape in shapes for n in shape)))


def _write(target: Any, new: Sym) -> None:
    if not is_array(target):
        raise TypeError(f"cannot write to a {target.__class__.__name__}: it must be an array")
    if new.shape != target._view.shape and target._view.type.rank != new.ndim:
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
    wanted = out._view.type
    if result.dtype != wanted.dtype:
        nothing = np.empty(0, result.dtype)  # So that NumPy raises its own error for a bad cast.
        np.maximum(nothing, nothing, out=np.empty(0, wanted.dtype), casting=casting)
    result = fitted(fn.array(result).astype(wanted.dtype), wanted.shape)
    if mask is not True:
        result = fn.where(fitted(fn.array(symbolic(mask)), wanted.shape), result, out.sym)
    out.assign(result)
    return out
