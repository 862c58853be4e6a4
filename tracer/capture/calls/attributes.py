"""The attributes and methods of traced arrays, scalars and numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ir import functions as fn
from ir.dims import Shape
from ir.functions.registry import Implementation
from tracer.capture.attempt import context, needs
from tracer.capture.calls import callouts, dispatch, numpy_calls
from tracer.capture.objects import actuals, containers, hooked, rows, shadows
from tracer.capture.prelude import arrays
from tracer.capture.values import layout, numbers, placeholders
from tracer.capture.values.base import ITEM_METHODS, OPERATOR_METHODS, Opens, forwards
from tracer.capture.values.placeholders import is_array, number


def _shape(x: Any) -> Shape:
    return x._view.shape if is_array(x) else ()


def _strides(x: Any) -> Shape:
    if (strides := x._view.strides if is_array(x) else ()) is None:
        context.refuse("the memory layout of this array is not known", "call .copy() on it first")
    return strides


def _flags(x: Any) -> Any:
    shape, strides = _shape(x), _strides(x)
    rows = layout.is_like(shape, strides, layout.row_major(shape))
    columns = layout.is_like(shape, strides, layout.column_major(shape))
    return _Flags(c_contiguous=rows, contiguous=rows, f_contiguous=columns, fortran=columns)


class _Flags(SimpleNamespace):
    def __getitem__(self, name: str) -> Any:
        return getattr(self, {"C": "c_contiguous", "F": "f_contiguous"}.get(name, name.lower()))

    def __getattr__(self, name: str) -> Any:
        context.refuse(f"flags.{name} of a traced array is not known")

    def __setattr__(self, name: str, value: Any) -> None:
        context.refuse(f"flags.{name} cannot be set while tracing", "set it after the call")


def _on_raveled(self: Flat, name: str, *args: Any) -> Any:
    return getattr(self.opened(), name)(*args)


@forwards(_on_raveled, *ITEM_METHODS, *OPERATOR_METHODS)
class Flat(Opens):
    """`x.flat`"""

    def __init__(self, array: Any) -> None:
        self.array = array

    def opened(self) -> Any:
        return self.array.flatten()

    copy = opened

    def __next__(self) -> Any:
        context.refuse("the position of a flat iterator is not followed", "use iter(x.ravel())")

    def __setitem__(self, index: Any, value: Any) -> None:
        positions = dispatch.call(np.arange, (self.array.size,), {})[index]
        self.array.put(positions, value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))  # type: ignore[arg-type,index]


def _item(x: Any, *index: Any) -> Any:
    if index:
        x = x[index] if index[1:] else x[index[0]] if type(index[0]) is tuple else x.flat[index[0]]
    return number(numbers.to_number(fn.lift(numpy_calls.symbolic(x))))


def _tolist(x: Any) -> Any:
    if not _shape(x):
        return _item(x)
    if len(_shape(x)) > 1:
        return dispatch.call(arrays.nested_lists, (x,), {})
    return containers.Container(list, rows.Rows.of_array(numbers.as_pythons(x.sym), "number"))


def _view(x: Any, dtype: Any = None) -> Any:
    dtype = hooked.unhooked(dtype)
    if dtype is None or dtype is np.ndarray or np.dtype(dtype) == placeholders.dtype_of(x):
        return x[...]
    return callouts.call(np.ndarray.view, (x, dtype), {})


_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "shape": lambda x: tuple(map(number, _shape(x))),
    "ndim": lambda x: len(_shape(x)),
    "size": lambda x: number(x._view.type.count) if is_array(x) else 1,
    "dtype": placeholders.dtype_of,
    "itemsize": lambda x: x.dtype.itemsize,
    "nbytes": lambda x: x.size * x.itemsize,
    "strides": lambda x: tuple(number(stride * x.itemsize) for stride in _strides(x)),
    "flags": _flags,
    "flat": Flat,
    "device": lambda _: "cpu",
}
_METHODS: dict[str, Callable[..., Any]] = {
    "item": _item,
    "tolist": _tolist,
    "view": _view,
    "to_device": lambda x, _: x,
    "is_integer": lambda x: x % 1 == 0,
    "__copy__": lambda x: x.copy("K") if is_array(x) else x,
    "__deepcopy__": lambda x, _: x.__copy__(),
    "__array_namespace__": lambda _, **__: hooked.hooked(np),
}


_READ_BYTES = ("view", "tobytes", "byteswap")


def implementation_of(name: str) -> Implementation | None:
    return fn.FUNCTIONS.get(f"numpy.ndarray.{name}") or fn.FUNCTIONS.get(f"numpy.{name}")


def is_compiled(name: str) -> bool:
    return name in _PROPERTIES or name in _METHODS or implementation_of(name) is not None


def get(x: Any, name: str) -> Any:
    real = getattr(x.__class__, name, None)
    if real is None or (name.startswith("__") and name not in _METHODS):
        raise AttributeError(f"'{x.__class__.__name__}' object has no attribute '{name}'")
    if name in _READ_BYTES and context.current().has_swapped_bytes:
        message = f"{name} would see other bytes than in NumPy: compiled arrays are in native order"
        context.refuse(message, hint="convert the byte order outside the compiled function")
    if name in _PROPERTIES:
        return _PROPERTIES[name](x)
    if name in _METHODS:
        return functools.partial(dispatch.guarded, _METHODS[name], x)
    if callable(real):
        return functools.partial(dispatch.guarded, _method, x, name)
    if implementation_of(name) is None:
        context.refuse(f"the attribute {name} of a traced array has no value while tracing")
    return dispatch.guarded(_method, x, name)


def _method(x: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    try:
        if (found := implementation_of(name)) is None:
            raise fn.Unsupported(name)
        result = numpy_calls.compiled(found, f"numpy.ndarray.{name}", (x, *args), kwargs)
    except fn.Unsupported:
        return callouts.call(getattr(x.__class__, name), (x, *args), kwargs)
    if is_array(x) or not isinstance(result, placeholders.Traced) or _shape(result):
        return result
    # A scalar's methods give scalars.
    return (number if type(x) is placeholders.TracedNumber else placeholders.scalar)(result.sym)


def put(x: placeholders.TracedArray, name: str, value: Any) -> None:
    if name in ("real", "imag", "flat"):
        getattr(x, name)[slice(None) if name == "flat" else ...] = value
    elif name == "shape":
        _reshape_in_place(x, value)
    else:
        context.refuse(f"cannot set the attribute {name} of a traced array")


def _reshape_in_place(x: placeholders.TracedArray, shape: Any) -> None:
    buffer, view = x._view.buffer, x.reshape(shape)._view
    if view.buffer is not buffer:
        raise AttributeError("Incompatible shape for in-place modification.")
    if context.current().journal.is_older(buffer.born):
        needs.needs_python("a shape is set inside a loop or a branch on data", "use reshape")
    if (captured := buffer.captured) and captured.whole is x:
        entry = shadows.Entry(captured.array, captured.source.then("attribute", "shape"))
        entry.write(actuals.actual(tuple(map(number, view.shape)), "a new shape"))
    object.__setattr__(x, "_view", view)
