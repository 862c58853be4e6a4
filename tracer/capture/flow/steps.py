"""Iterables whose items can be had by position, so that a loop over them can stay a loop."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from ir import functions as fn
from ir.bounds import INT_MAX, at_most
from ir.dims import Dim, product, sizes_in, static
from ir.functions.positions import steps_within
from ir.functions.scalars import positive_part
from tracer.capture.attempt import context, needs
from tracer.capture.calls import dispatch
from tracer.capture.objects import containers, owning, rows
from tracer.capture.values import placeholders
from tracer.capture.values.base import Opens, StandIn

ENDLESS = INT_MAX // 4


@attrs.frozen
class Steps:
    """`item` of each counter in `range(start, stop, step)`, where `step` is 1 or -1."""

    item: Callable[[Dim], Any]
    stop: Dim
    start: Dim = 0
    step: int = 1

    @property
    def count(self) -> Dim:
        return positive_part(self.step * (self.stop - self.start))

    def at(self, position: Dim) -> Any:
        return self.item(self.start + self.step * position)

    def rest(self) -> Steps:
        return attrs.evolve(self, start=self.start + self.step)

    def __iter__(self) -> Iterator[Any]:
        start, stop = (operator.index(placeholders.number(x)) for x in (self.start, self.stop))
        return map(self.item, range(start, stop, self.step))


def of_range(start: Dim, stop: Dim, step: Dim) -> Steps:
    if step == 1 or step == -1:
        return Steps(placeholders.number, stop, start, static(step))
    if at_most(1, step) or at_most(step, -1):
        sign: Dim = 1 if at_most(1, step) else -1
    else:
        sign = fn.as_dim(fn.where(fn.size(step) > 0, 1, -1))
    count = steps_within(sign * (stop - start), sign * step)
    return Steps(lambda position: placeholders.number(start + step * position), count)


class Range(Opens):
    """A `range` with traced bounds."""

    def __init__(self, *bounds: Any) -> None:
        self.start, self.stop, self.step = (*bounds, 1)[:3] if bounds[1:] else (0, *bounds, 1)
        start, stop, step = map(placeholders.as_dim, (self.start, self.stop, self.step))
        fn.require(fn.size(step) != 0, "ValueError", "range() arg 3 must not be zero")
        needs.prefer_known(sizes_in(step))
        self.steps = of_range(start, stop, step)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return range

    def opened(self) -> Any:
        start, stop, step = map(placeholders.as_dim, (self.start, self.stop, self.step))
        return placeholders.new_array(fn.arange(start, stop, step))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.steps)

    def __len__(self) -> Any:
        return placeholders.number(self.steps.count)

    def __getitem__(self, index: Any) -> Any:
        return containers.Container(list, rows.Rows.of_array(self.opened().sym, "number"))[index]


class Stepper(StandIn):
    """An iterator over steps, such as `zip` of two arrays."""

    def __init__(self, steps: Steps) -> None:
        self.steps: Steps | None = steps
        self.items: Iterator[Any] | None = None
        self.born = context.current().journal.clock

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.items is None:
            if self.steps is None:
                context.refuse("this iterator is used again after a loop", "make a new one")
            self.items = iter(self.steps)
        return next(self.items)


class Filter(StandIn):
    """`filter`, which a loop takes as a branch in each step."""

    def __init__(self, function: Any, iterable: Any) -> None:
        owning.require_fresh(iterable)
        self.function, self.iterable = function, iterable
        self.items: Iterator[Any] | None = None
        self.born = context.current().journal.clock

    def keeps(self, item: Any) -> Any:
        return item if self.function is None else dispatch.call(self.function, (item,), {})

    def used_up(self) -> Any:
        """What is left to be filtered."""
        owning.require_fresh(self)
        items, self.iterable, self.items = self.items or self.iterable, None, None
        if items is None:
            context.refuse("this iterator is used again after a loop", "make a new one")
        return items

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        self.items = self.items or iter(self.used_up())
        return next(filter(self.keeps, self.items))


class Progress(StandIn):
    """`tqdm`, which shows no bar: a compiled loop does not come back to Python."""

    def __init__(self, iterable: Any = None, *_: Any, **__: Any) -> None:
        self.iterable = iterable

    def __iter__(self) -> Iterator[Any]:
        yield from self.iterable

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: Any, **__: Any) -> None:
        pass

    update = close = refresh = set_description = set_postfix = set_postfix_str = __exit__


def has_steps(iterable: Any) -> bool:
    kind = type(iterable)
    if kind is Progress:
        return has_steps(iterable.iterable)
    if kind is Stepper:
        fresh = iterable.steps is not None and iterable.items is None
        return fresh and not context.current().journal.is_older(iterable.born)
    if kind is containers.Container:
        return isinstance(iterable._held(), rows.Rows)
    if kind is placeholders.TracedArray:
        return bool(iterable._view.shape)
    return kind is Range or (
        kind is range and max(abs(iterable.start), abs(iterable.stop)) < ENDLESS
    )


def steps_of(iterable: Any, use_up: bool = True) -> Steps:
    """Those of an iterable that `has_steps`."""
    kind = type(iterable)
    if kind is Progress:
        return steps_of(iterable.iterable, use_up)
    if kind is range:
        return of_range(iterable.start, iterable.stop, iterable.step)
    if kind is containers.Container:
        length = iterable._held().length
        return Steps(functools.partial(_item_of_list, iterable, length), length)
    if kind is placeholders.TracedArray:
        return Steps(lambda i: iterable[placeholders.number(i)], iterable._view.shape[0])
    steps: Steps = iterable.steps
    if kind is Stepper and use_up:
        iterable.steps = None
    return steps


def _item_of_list(items: containers.Container, length: Dim, position: Dim) -> Any:
    if placeholders.as_dim(items.__len__()) != length:
        needs.needs_python("a list changes its length while a loop runs over it", "use while")
    return items[placeholders.number(position)]


def mapped(function: Any, *iterables: Any) -> Steps:
    steps = zipped(*iterables)
    return Steps(lambda i: dispatch.call(function, steps.item(i), {}), steps.stop)


def enumerated(iterable: Any, start: Any = 0) -> Steps:
    steps = steps_of(iterable)
    return Steps(lambda i: (start + placeholders.number(i), steps.at(i)), steps.count)


def zipped(*iterables: Any, strict: bool = False) -> Steps:
    parts = list(map(steps_of, iterables))
    counts = [part.count for part in parts]
    for count in counts[1:] if strict else ():
        same = fn.size(count) == fn.size(counts[0])
        fn.require(same, "ValueError", "zip() arguments have different lengths")
    shortest = functools.reduce(functools.partial(fn.dim_of, "minimum"), counts)
    return Steps(lambda i: tuple(part.at(i) for part in parts), shortest)


def backwards(iterable: Any) -> Steps:
    steps = steps_of(iterable)
    return Steps(steps.item, steps.start - steps.step, steps.stop - steps.step, -steps.step)


def combined(*iterables: Any, repeat: int = 1) -> Steps:
    """`itertools.product`, which takes all items at first."""
    parts = [steps_of(x.copy() if _holds_values(x) else x) for x in iterables] * repeat
    counts = [part.count for part in parts]
    return Steps(
        lambda i: tuple(map(Steps.at, parts, _unravelled(i, counts))),
        product(counts),
    )


def _holds_values(iterable: Any) -> bool:
    is_vector = placeholders.is_array(iterable) and len(iterable._view.shape) == 1
    return is_vector or type(iterable) is containers.Container


def _unravelled(flat: Dim, counts: Sequence[Dim]) -> list[Dim]:
    positions = []
    for count in reversed(counts):
        positions.append(fn.dim_of("remainder", flat, count))
        flat = fn.dim_of("floor_divide", flat, count)
    return positions[::-1]
