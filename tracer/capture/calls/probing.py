"""Finding what a library function gives, by calling it on made-up arguments."""

from __future__ import annotations

import contextlib
import random
import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ir.dims import UNKNOWN, Dim, static_shape, substitute
from ir.errors import TraceError
from ir.known import known
from ir.types import DTYPE_NAMES, SIZE, Array, TensorType
from tracer.capture.attempt import context, needs
from tracer.capture.objects import actuals, containers, foreign, holdings
from tracer.capture.values import placeholders
from tracer.capture.values.base import PYTHON_NUMBERS, leaves, map_leaves

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SAMPLE_SIZES = (37, 64)
"""Two lengths for every symbolic size: long enough for a filter, and with no simple relation."""
_SIZED_BY_DATA = (
    "unique", "1d", "nonzero", "peaks", "argrel", "where", "roots", "trim", "label", "null_space",
    "orth", "histogram", "getattr",
)  # fmt: skip
"""Parts of the names of functions whose lengths may agree by chance in two probes."""


@attrs.frozen(eq=False)
class Hole:
    """A part of a result that each call gives anew: numbers of some type, or else an object."""

    kind: str
    type: TensorType | None
    example: Any = None


@attrs.frozen
class Outcome:
    result: Any
    is_view: bool
    kept: list[Any]
    """The arguments of whose memory an object in the result holds some."""
    changed: list[tuple[foreign.Foreign, holdings.Snapshot]]
    """The objects among the arguments that it changes."""
    drew: bool = False


Origins = list[tuple[Any, Any]]
"""Stand-ins, each with the real argument that was made for it."""


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with context.running(None), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _try(function: Any, label: str, arguments: Any, origins: Origins) -> Outcome:
    """Call `function`, and leave the global generator as it was."""
    args, kwargs = arguments
    arrays = [leaf for leaf in leaves(arguments) if type(leaf) is np.ndarray]
    before, state = _contents(arrays), _random_state()
    objects = [(x, holdings.Snapshot.of(real)) for x, real in origins if foreign.holds_numbers(x)]
    try:
        with _quietly():
            result = function(*args, **kwargs)
    finally:
        if drew := repr(state) != repr(_random_state()):
            np.random.set_state(state)
    may_overwrite = any("overwrite" in name for name in kwargs)
    if before != _contents(arrays) and not may_overwrite:
        context.refuse(
            f"{label} writes to an argument, which a call back into Python cannot do",
            hint="use the form that returns a new array",
        )
    made = [leaf for leaf in leaves(result) if isinstance(leaf, np.ndarray)]
    for kind in {type(array) for array in made} - {np.ndarray}:
        context.refuse(f"{label} gives a {kind.__name__}, which is no plain array", "use ndarrays")
    held = holdings.arrays_in([x for x in leaves(result) if not isinstance(x, np.ndarray)])
    kept = [x for x, real in origins if holdings.share_memory(holdings.arrays_in(real), held)]
    changed = [(x, earlier) for x, earlier in objects if earlier.is_outdated]
    return Outcome(result, holdings.share_memory(made, arrays), kept, changed, drew)


def _contents(arrays: list[Array]) -> list[Any]:
    return [(array.shape, array.tobytes()) for array in arrays]


def _random_state() -> Any:
    state: Any = np.random.get_state(legacy=False)
    return map_leaves(lambda x: x.tolist() if type(x) is np.ndarray else x, state)


def evaluate(function: Any, label: str, args: Any, kwargs: Any) -> Outcome | None:
    """The result for known arguments, unless it is random."""
    origins: Origins = []

    def real(thing: Any) -> Any:
        origins.append((thing, made := actuals.actual(thing, f"an argument of {label}")))
        return made

    outcome = _try(function, label, actuals.opened((args, kwargs), real), origins)
    return None if outcome.drew else outcome


@attrs.define
class _Examples:
    """Makes arguments that most functions accept: ordered, positive, and well conditioned."""

    size: int
    style: int
    dims: dict[Dim, int] = attrs.Factory(dict)
    count: int = 0
    has_lengths: bool = False
    """Whether some array has a symbolic size."""
    fixed: set[int] = attrs.Factory(set)
    """The lengths that are not symbolic."""
    origins: Origins = attrs.Factory(list)

    def dim(self, dim: Dim) -> int:
        value = substitute(dim, lambda _: self.size)
        assert isinstance(value, int)
        if isinstance(dim, int):
            self.fixed.add(dim)
            return dim
        self.has_lengths = True
        return self.dims.setdefault(dim, value)

    def arguments(self, tree: Any) -> Any:
        return map_leaves(self._argument, tree)

    def _argument(self, thing: Any) -> Any:
        """A list that a loop grew is opened as an array, but the function will get a list."""
        example = actuals.opened(thing, self._of)
        if type(thing) is not containers.Container or type(example) is not np.ndarray:
            return example
        return example.tolist() if thing._held().item.kind == "number" else list(example)

    def _of(self, thing: Any) -> Any:
        self.origins.append((thing, example := self._example(thing)))
        return example

    def _example(self, thing: Any) -> Any:
        if type(thing) is foreign.Foreign:
            return foreign.copied(thing._example)
        if not isinstance(thing, placeholders.Traced):
            return actuals.actual(thing, "an argument of a call out")
        value, self.count = thing.sym.value, self.count + 1
        if (array := known(value)) is not None:
            array = np.array(array)
        elif value.type == SIZE:
            sample = (self.size + self.count, self.size, self.size // 32)[self.style]
            array = np.array(self.dims.setdefault(value.dim, sample))
        else:
            array = self._array(static_shape(map(self.dim, value.shape)), value.dtype)
        if placeholders.is_array(thing):
            return array
        return array.item() if thing.sym.weak else array[()]

    def _array(self, shape: tuple[int, ...], dtype: Any) -> Array:
        noise = np.random.default_rng([self.size, self.count]).uniform(0.5, 1, shape)
        if dtype.kind not in "fc":
            return np.asarray((noise * 4 - 2, np.ones(shape), np.zeros(shape))[self.style], dtype)
        if len(shape) > 1 and shape[-1] == shape[-2]:
            noise = noise + noise.swapaxes(-1, -2) + 2 * shape[-1] * np.eye(shape[-1])
        elif not shape:
            noise = np.array(self.count / (self.count + 2) if self.style < 2 else self.count + 1)
        elif len(shape) == 1 and self.style < 2:
            noise = np.sort(noise) / noise.sum() if self.style == 0 else noise.cumsum()
        elif self.style == 2:
            noise += self.count  # A lower limit comes before an upper one.
        return np.asarray(noise, dtype)


def probe(function: Any, label: str, args: Any, kwargs: Any) -> Outcome:
    """The result with a hole for each part, from two calls on different examples."""
    failure = None
    for style in range(3):
        one, other = examples = [_Examples(size, style) for size in _SAMPLE_SIZES]
        try:
            first = _try(function, label, one.arguments((args, kwargs)), one.origins)
            second = _try(function, label, other.arguments((args, kwargs)), [])
        except TraceError:
            raise
        except Exception as error:
            failure = failure or error
        else:
            template = _template(first.result, second.result, examples, label)
            return attrs.evolve(first, result=template, drew=False)
    needs.needs_python(
        f"cannot tell what {label} gives: on made-up arguments it raises {failure!r}",
        hint="check its arguments, or call it outside the compiled function",
    )


def _template(first: Any, second: Any, examples: list[_Examples], label: str) -> Any:
    others = leaves(second)
    return map_leaves(lambda part: _hole(part, next(others, part), examples, label), first)


def _hole(first: Any, second: Any, examples: list[_Examples], label: str) -> Any:
    if first is second and (first is None or first is NotImplemented):
        return first
    if type(first) is np.ndarray:
        kind = "array"
    elif type(first) in PYTHON_NUMBERS:
        kind = "number"
    elif isinstance(first, np.number | np.bool_):
        kind = "scalar"
    else:
        return Hole("object", None, first)
    a, b = np.asarray(first), np.asarray(second)
    if a.dtype not in DTYPE_NAMES or (a.dtype, a.ndim) != (b.dtype, b.ndim):
        needs.needs_python(
            f"{label} gives {a.dtype} values, whose type cannot be compiled or depends on data",
            hint="call it outside the compiled function",
        )
    by_data = any(part in label.rpartition(".")[2] for part in _SIZED_BY_DATA)

    def length(m: int, n: int) -> Dim:
        dims = [
            d for d, value in examples[0].dims.items() if (value, examples[1].dims.get(d)) == (m, n)
        ]
        if m == n and not by_data:
            # Two long examples cannot show that a length stays the same for short arrays.
            return UNKNOWN if examples[0].has_lengths and m not in examples[0].fixed else m
        return dims[0] if len(dims) == 1 and not by_data else UNKNOWN

    return Hole(kind, TensorType(a.dtype, tuple(map(length, a.shape, b.shape))))


def fill(template: Any, result: Any, label: str) -> dict[Hole, Any]:
    """The part of `result` for each hole."""
    if isinstance(template, Hole):
        return {template: result}
    holes, parts = list(leaves(template)), list(leaves(result))
    if [x is None for x in holes] != [x is None for x in parts]:
        raise TraceError(
            f"{label} gave other values than when it was tried, or another number of them",
            hint="call it outside the compiled function",
        )
    return {hole: part for hole, part in zip(holes, parts) if isinstance(hole, Hole)}
