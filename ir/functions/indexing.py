"""`x[index]` and `x[index] = value`.

A subscript is a slice, a reshape that adds new axes and merges those of each mask, and, if it has
arrays, a transpose and one gather. A write undoes the same steps.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ir.dims import Dim, Poly, Shape, product
from ir.functions import positions
from ir.functions.arrays.shapes import fitted, permuted, reshaped
from ir.functions.elementwise import array, broadcast_shapes, cast, stretch, where
from ir.functions.scalars import as_dim, require_equal, size
from ir.ops import Elementwise, Gather, Index, Scatter, Slice, Span, Update
from ir.symbolic import Like, Sym, emit
from ir.types import BOOL, I64

INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean"
    " arrays are valid indices"
)


def on_axis(axis: int, item: Any) -> tuple[Any, ...]:
    """The subscript that applies `item` to one axis."""
    return (slice(None),) * axis + (item,)


def _items(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _is_integer(item: Any) -> bool:
    if isinstance(item, Sym):
        return not item.ndim and item.dtype.kind in "iu"
    return isinstance(item, int | np.integer | Poly) and not isinstance(item, bool)


def _is_structure(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice)


def is_basic(index: Any) -> bool:
    """Whether NumPy gives a view. A `Sym` of rank 0 counts as a scalar."""
    return all(_is_structure(item) or _is_integer(item) for item in _items(index))


def _parsed(item: Any) -> Any:
    """`None`, `...`, a slice, a dim, or a `Sym` of integers or booleans."""
    if _is_structure(item):
        return item
    if _is_integer(item):
        return as_dim(item)
    if isinstance(item, str | bytes):
        raise IndexError(INVALID)
    x = array(item)
    if isinstance(item, list | tuple | range) and x.size == 0:
        return cast(x, I64)
    if x.dtype.kind not in "biu":
        raise IndexError(INVALID)
    return as_dim(x) if _is_integer(x) else x


def _axes_taken(item: Any) -> int:
    if isinstance(item, Sym) and item.dtype == BOOL:
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1


@attrs.frozen
class _Picker:
    """An index array or a flat mask."""

    array: Sym
    axis: int
    """Of the view."""
    source_axis: int


@attrs.frozen
class _Subscript:
    """An index, resolved against an array."""

    x: Sym
    index: Index
    shape: Shape
    """Of the view: what the slice and the reshape give."""
    pickers: list[_Picker]
    adjacent: bool
    """Whether the axes of the pickers stay in place, or else come first."""

    @staticmethod
    def of(x: Sym, subscript: Any) -> _Subscript:
        items = list(map(_parsed, _items(subscript)))
        advanced = [i for i, item in enumerate(items) if not _is_structure(item)]
        index: list[Dim | Span] = []
        shape: list[Dim] = []
        pickers = []
        for item in _without_ellipsis(items, x.ndim):
            axis = len(index)
            lengths = x.shape[axis : axis + _axes_taken(item)]
            if isinstance(item, slice):
                index.append(span := positions.span(item, *lengths))
                shape.append(span.length)
            elif isinstance(item, int | Poly):
                index.append(positions.position(item, lengths[0], axis))
            else:
                if item is not None:
                    picks = _flat_mask(item, lengths, axis) if item.dtype == BOOL else item
                    pickers.append(_Picker(picks, len(shape), axis))
                index += (Span(0, n) for n in lengths)
                shape.append(product(lengths))
        adjacent = not advanced or advanced[-1] - advanced[0] < len(advanced)
        return _Subscript(x, tuple(index), tuple(shape), pickers, adjacent)

    @property
    def is_whole(self) -> bool:
        return self.index == tuple(Span(0, n) for n in self.x.shape)

    @property
    def axis(self) -> int:
        return self.pickers[0].axis if self.adjacent else 0

    @property
    def perm(self) -> list[int]:
        first = [] if self.adjacent else [picker.axis for picker in self.pickers]
        return first + [axis for axis in range(len(self.shape)) if axis not in first]

    def view(self) -> Sym:
        return reshaped(self.x if self.is_whole else emit(Slice(self.index), self.x), self.shape)

    def with_view(self, part: Sym) -> Sym:
        """The array, with `part` (or a scalar) in place of the view."""
        sliced = tuple(entry.length for entry in self.index if isinstance(entry, Span))
        part = reshaped(part, sliced) if part.ndim else part
        return stretch(part, sliced) if self.is_whole else emit(Update(self.index), self.x, part)

    def indices(self) -> list[Sym]:
        """An array of positions for each picker, checked and of one shape."""
        masks = [p.array.dtype == BOOL for p in self.pickers]
        arrays = [
            positions.true_positions(p.array) if mask else p.array
            for p, mask in zip(self.pickers, masks)
        ]
        shape = broadcast_shapes(*(x.shape for x in arrays), error="IndexError")
        indices = []
        for x, picker, mask in zip(arrays, self.pickers, masks):
            if not mask:
                unused = x.shape != shape and size(product(shape)) == 0
                x = positions.checked(x, self.shape[picker.axis], picker.source_axis, unused)
            indices.append(stretch(x, shape))
        return indices

    def scattered(self, value: Callable[[Shape], Sym], combine: str | None = None) -> Sym:
        view, indices, axis = permuted(self.view(), self.perm), self.indices(), self.axis
        shape = (*view.shape[:axis], *indices[0].shape, *view.shape[axis + len(indices) :])
        view = emit(Scatter(axis, combine), view, value(shape), *indices)
        return self.with_view(permuted(view, map(self.perm.index, range(view.ndim))))


def _without_ellipsis(items: list[Any], ndim: int) -> list[Any]:
    ellipses = [i for i, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if (taken := sum(map(_axes_taken, items))) > ndim:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {taken} were indexed"
        )
    at = ellipses[0] if ellipses else len(items)
    return [*items[:at], *[slice(None)] * (ndim - taken), *items[at + 1 :]]


def _flat_mask(mask: Sym, lengths: Shape, first_axis: int) -> Sym:
    for axis, (n, m) in enumerate(zip(lengths, mask.shape), first_axis):
        message = (
            f"boolean index did not match indexed array along axis {axis}; size of axis is {{}}"
            " but size of corresponding boolean axis is {}"
        )
        require_equal(n, m, "IndexError", message, n, m)
    return reshaped(mask, (product(lengths),))


def getitem(x: Like, index: Any) -> Sym:
    subscript = _Subscript.of(array(x), index)
    view = subscript.view()
    if not subscript.pickers:
        return view
    return emit(Gather(subscript.axis), permuted(view, subscript.perm), *subscript.indices())


def setitem(x: Like, index: Any, value: Like) -> Sym:
    """What `x` is after `x[index] = value`."""
    x = array(x)
    subscript, part = _Subscript.of(x, index), cast(value, x.dtype)
    if not subscript.pickers:
        if part.ndim and not subscript.shape and all(map(_is_integer, _items(index))):
            # Whether an array of one element may stand for a scalar depends on NumPy's version.
            np.empty(1, x.dtype)[0] = [0] if isinstance(value, list | tuple) else np.zeros(1)
        return subscript.with_view(_assigned(part, subscript.shape))
    mask, *others = subscript.pickers
    trailing = subscript.shape[mask.axis + 1 :]
    if mask.array.dtype == BOOL and not others:
        if part.ndim > 1 and len(_items(index)) == 1 and not trailing:
            raise TypeError("boolean array indexing assignment requires a 0 or 1-dimensional input")
        if not part.ndim or (subscript.adjacent and part.ndim <= len(trailing)):
            return _masked(subscript, mask, _assigned(part, trailing), _items(index))
    return subscript.scattered(lambda shape: _assigned(part, shape))


def _masked(subscript: _Subscript, mask: _Picker, part: Sym, items: tuple[Any, ...]) -> Sym:
    """Where each chosen position gets the same value, no positions are needed."""
    x, trailing = subscript.x, len(subscript.shape) - mask.axis - 1
    if len(items) == 1 and (given := array(items[0])).ndim:
        # The commonest form, which needs no merging of axes either.
        return where(reshaped(given, x.shape[: given.ndim] + (1,) * trailing), part, x)
    chosen = reshaped(mask.array, mask.array.shape + (1,) * trailing)
    return subscript.with_view(where(chosen, part, subscript.view()))


def _assigned(part: Sym, shape: Shape) -> Sym:
    """A value as a scalar or in the shape of its target. It may have more leading axes of 1."""
    extra = max(part.ndim - len(shape), 0)
    for n in part.shape[:extra]:
        require_equal(n, 1, "ValueError", "could not broadcast input array into one of lower rank")
    part = reshaped(part, () if part.size == 1 else part.shape[extra:])
    return fitted(part, shape) if part.ndim else part


def combined(ufunc: str, old: Sym, part: Sym) -> Sym:
    """What a `Scatter` that combines stores in place of `old`."""
    return cast(emit(Elementwise(ufunc), cast(old, part.dtype), part), old.dtype)


def combine_at(x: Sym, index: Any, value: Sym, ufunc: str) -> Sym:
    """`ufunc.at`, for a value of the dtype in which it computes."""
    subscript = _Subscript.of(x, index)
    if not subscript.pickers:
        return subscript.with_view(
            combined(ufunc, subscript.view(), _assigned(value, subscript.shape))
        )
    return subscript.scattered(lambda shape: _assigned(value, shape), ufunc)
