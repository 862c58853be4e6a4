"""Whether a compiled function gave what NumPy gives."""

from __future__ import annotations

import types
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from ir.interface import Attribute, Path, path_name
from ir.types import Array

TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}
"""By the bytes of one real number: a few ULP an op and sums in any order, over a whole program."""

_NUMERIC = (np.ndarray, np.generic, int, float, complex)
_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType)


@attrs.frozen
class Comparison:
    """The first difference, or else the largest error. An error is relative to the whole array."""

    path: Path = ()
    difference: str | None = None
    error: float = 0.0

    @property
    def same(self) -> bool:
        return self.difference is None

    def __str__(self) -> str:
        if self.same and not self.error:
            return "exactly equal"
        finding = self.difference or f"largest relative error {self.error:.1e}"
        return f"{path_name(self.path)}: {finding}" if self.path else finding


def compare(
    got: object, want: object, *, inputs: object = None, tolerance: float | None = None
) -> Comparison:
    """Compare nested values: types, shapes and integers exactly, floats by `TOLERANCES`.

    `inputs` are what the values were computed from. A result is no more precise than the narrowest
    of them, and one that cancels to nearly zero keeps their rounding errors.
    """
    sources = [x for _, x, _ in _pairs(inputs, inputs) if _is_inexact(x)]
    loosest = max(map(_tolerance, sources), default=0.0)
    least_scale = min(1.0, max(map(_magnitude, sources), default=0.0)) / 10
    worst = Comparison()
    for path, a, b in _pairs(got, want):
        difference, error = _shallow_difference(a, b), 0.0
        if not difference and isinstance(b, _NUMERIC) and not _parts(b):
            a, b = np.asarray(a), np.asarray(b)
            if _is_inexact(b):
                errors = _errors(a, b, least_scale)
                allowed = max(_tolerance(b), loosest) if tolerance is None else tolerance
            else:
                errors, allowed = np.asarray(a != b), 0
            if (error := float(errors.max(initial=0))) > allowed:
                difference = _describe_worst(a, b, errors)
        if difference:
            return Comparison(path, difference, error)
        if error > worst.error:
            worst = Comparison(path, None, error)
    return worst


def _pairs(got: object, want: object) -> Iterator[tuple[Path, Any, Any]]:
    """Walk both in step, a container before its parts. Each pair of containers is opened once."""
    pending: list[tuple[Path, Any, Any]] = [((), got, want)]
    opened = {}  # Holds the objects, so that their ids stay theirs.
    while pending:
        path, a, b = pending.pop()
        yield path, a, b
        if (key := (id(a), id(b))) not in opened and (parts := _parts(b)):
            opened[key], others = (a, b), _parts(a)
            pending += reversed([((*path, step), others[step], x) for step, x in parts.items()])


def _parts(value: object) -> Mapping[Any, object]:
    match value:
        case np.ndarray() if value.dtype == object:
            return dict(enumerate(value.flat))
        case _ if isinstance(value, (*_NUMERIC, *_OPAQUE)):
            return {}
        case Mapping():
            return value
        case tuple() | list() | deque():
            return dict(enumerate(value))
        case np.random.Generator():
            return {Attribute("state"): value.bit_generator.state}
        case np.random.RandomState():
            return {Attribute("state"): value.get_state(legacy=False)}
    state: Any = object.__getstate__(value)
    groups = state if isinstance(state, tuple) else (state,)  # The `__dict__`, then the slots.
    return {Attribute(name): x for group in groups if group for name, x in group.items()}


def _shallow_difference(got: Any, want: Any) -> str | None:
    """How two values differ, but for their elements and parts."""
    forms = _form(got), _form(want)
    if forms[0] != forms[1]:
        return "got {}, expected {}".format(*forms)
    keys = list(_parts(got)), list(_parts(want))
    if set(keys[0]) != set(keys[1]):
        if isinstance(want, tuple | list | deque):
            return f"got {len(got)} items, expected {len(want)}"
        return "got the keys {}, expected {}".format(*([path_name((k,)) for k in x] for x in keys))
    equality: object = type(want).__eq__  # Copies of an object that has only an identity differ.
    by_value = equality is not object.__eq__ and not isinstance(want, _NUMERIC + _OPAQUE)
    if by_value and not keys[1] and not np.all(got == want):
        return f"got {got!r}, expected {want!r}"
    return None


def _form(value: object) -> str:
    name = type(value).__name__
    return (
        f"{name} {value.dtype.name}{list(value.shape)}" if isinstance(value, np.ndarray) else name
    )


def _is_inexact(value: Any) -> bool:
    return isinstance(value, _NUMERIC) and np.asarray(value).dtype.kind in "fc"


def _tolerance(value: Any) -> float:
    return TOLERANCES.get(np.asarray(value).real.dtype.itemsize, TOLERANCES[8])


def _magnitude(value: Any) -> float:
    with np.errstate(over="ignore"):
        sizes = np.abs(value)
    return float(np.max(sizes, where=np.isfinite(sizes), initial=0))


def _errors(got: Array, want: Array, least_scale: float) -> Array:
    """Infinite where only one is NaN or infinite, or where zeros differ in sign."""
    wide = np.promote_types(want.dtype, np.float64)
    got, want = got.astype(wide), want.astype(wide)
    with np.errstate(all="ignore"):
        errors = np.abs(got - want) / max(_magnitude(want), least_scale)
    equal = (got == want) | (np.isnan(got) & np.isnan(want))
    if wide.kind == "f":
        flipped = (want == 0) & (np.signbit(got) != np.signbit(want))
        errors, equal = np.where(flipped & equal, np.inf, errors), equal & ~flipped
    return np.where(equal, 0, np.where(np.isnan(errors), np.inf, errors))


def _describe_worst(got: Array, want: Array, errors: Array) -> str:
    index = np.unravel_index(np.argmax(errors), errors.shape)
    place = f" at {list(map(int, index))}" if index else ""
    return f"got {got[index]!s}{place}, expected {want[index]!s}"
