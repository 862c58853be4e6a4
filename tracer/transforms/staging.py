"""All that the transforms need of a trace's internals: a call as a function of the IR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ir import functions as fn
from ir.graph import Function, Region, Value
from ir.symbolic import Sym
from passes.closures import closed, values_of
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.journal import Slot
from tracer.capture.calls import dispatch
from tracer.capture.flow import blocks, branches, choices
from tracer.capture.merging import describing, joining, packing
from tracer.capture.objects import (
    containers,
    entries,
    libraries,
    mappings,
    owning,
    proxies,
    shadows,
)
from tracer.capture.runtime.missing import UNSET
from tracer.capture.values import placeholders
from tracer.capture.values.base import PYTHON_NUMBERS, Placeholder
from tracer.capture.values.buffers import Doubt, Links

call, refuse, locate, unroll = dispatch.call, context.refuse, context.locate, needs.needs_python


def followed(function: Any) -> Callable[[], Any]:
    """Gives the function's stand-in in any trace. One that is met inside a trace has it already."""
    if context.is_tracing():
        return lambda: function
    return lambda: shadows.of_root(function, getattr(function, "__name__", "self"))


def rolled_loop() -> object:
    """The innermost loop whose body is being traced once for all its steps."""
    return next((loop for loop in reversed(context.current().loops) if loop.rolling), None)


def is_in_try() -> bool:
    return bool(context.current().tries)


def is_users(kind: type) -> bool:
    return libraries.library_of(kind) is None or kind in shadows.NAMESPACES


def is_leaf(thing: Any) -> bool:
    kinds = (Placeholder, np.ndarray, np.number, np.bool_)
    return type(thing) in PYTHON_NUMBERS or issubclass(type(thing), kinds)


def sym_of(leaf: Any) -> Sym:
    """Its value now, which promotes as an array does."""
    return fn.array(leaf.sym if isinstance(leaf, Placeholder) else leaf)


def like(leaf: Any, x: Sym) -> Any:
    """`x` as the kind of thing that `leaf` is: an array, a NumPy scalar or a Python number."""
    if leaf.__class__ in PYTHON_NUMBERS and not x.ndim:
        return placeholders.number(x)
    return placeholders.new_array(x) if leaf.__class__ is np.ndarray else result(x)


def result(x: Sym) -> Any:
    return placeholders.new_array(x) if x.ndim else placeholders.scalar(x)


def rebind(leaf: Any, change: Callable[[Sym], Sym]) -> None:
    """Let an array's memory hold another value of the same elements, which is no write to it.

    A number cannot change. But what is computed from it hereafter is new, even if it was before.
    """
    if placeholders.is_array(leaf):
        leaf._view.buffer.write(change(Sym(leaf._view.buffer.load())).value)
    elif isinstance(leaf, Placeholder):
        trace = context.current()
        trace.builder.forget_uses(leaf.sym.value)
        trace.plan.varying |= needs.causes_of([leaf.sym.value]).numbers  # So it stays an input.


def decided(thing: Any) -> Any:
    """Where paths give numbers of several types, such as `0` and `x`, one of their common type."""
    if type(thing) is not choices.Choice:
        return thing
    options = [option for option in thing._options if option is not None and option is not UNSET]
    if not options or not all(map(is_leaf, options)):
        return thing
    arrays = [x.sym if isinstance(x, Placeholder) else x for x in options]
    if len({fn.array(x).ndim for x in arrays}) > 1:
        refuse("the rank of this array depends on data", hint="give it one shape on every path")

    def converted(option: Any) -> Any:
        if option is None:
            raise TypeError("expected a number or an array on this path too, but got None")
        return result(sym_of(option).astype(fn.result_type(*arrays)))

    return choices.split(thing, converted)


def parts(thing: Any) -> tuple[dict[Any, Any], Callable[[dict[Any, Any]], Any]] | None:
    """The items of a stand-in for a container or an object, and how to make another."""
    kind, cls = type(thing), thing.__class__
    if kind is containers.Container and cls is list:
        # A list of numbers or arrays that a loop has grown counts as an array.
        if type(thing.__len__()) is not int and thing._held().holds_leaves:
            return {0: thing.opened()}, lambda new: new[0]
        return dict(enumerate(thing)), lambda new: owning.own(list(new.values()))
    if kind is mappings.TracedDict:
        return thing.opened(), lambda new: _mapping(cls, new)
    if kind is proxies.Proxy and not proxies.is_definition(thing):
        return proxies.attributes_of(thing), lambda new: proxies.instance(cls, new)
    return None


def _mapping(cls: type, items: dict[Any, Any]) -> Any:
    made = mappings.TracedDict(cls if issubclass(cls, dict) else dict, entries.Entries())
    made.update(items)
    return made


@attrs.frozen
class Staged:
    """A call that was traced apart. What it changes outside waits for `finish`."""

    region: Region
    """Gives the call's results, and then the values of its changes."""
    count: int
    """How many of those are the call's."""
    _meeting: joining.Meeting
    _changes: dict[Slot, Any]
    _siblings: packing.Siblings

    @property
    def changes_something(self) -> bool:
        return bool(self._changes)

    def function(self, name: str) -> tuple[Function, list[Sym]]:
        """The function, and the operands that follow those for the region's own parameters."""
        return closed(self.region, name)

    def finish(self, results: Sequence[Sym]) -> list[Sym]:
        """Make the changes, given all the results. Gives the call's own."""
        unpacker = packing.Unpacker.of(self._meeting, values_of(results[self.count :]))
        for slot, form in self._changes.items():
            slot.write(unpacker.make(form))
        unpacker.link(self._siblings)
        return list(results[: self.count])


def stage(body: Callable[..., Sequence[Sym]], params: Sequence[Value]) -> Staged:
    """Trace `body` on `params` as a region."""
    trace, meeting = context.current(), joining.Meeting.here()
    arm, given = branches.Arm(meeting.start), list[Sym]()
    tries, trace.tries = trace.tries, []  # Its checks meet the handlers once emitted.
    location = trace.builder.location
    arm.open(trace.blocks[-1].frame)
    try:
        exits = blocks.run(lambda: given.extend(body(*map(Sym, params))))
    finally:
        arm.close()
        trace.tries, trace.builder.location = tries, location
    if not exits:
        refuse("the function raises an error on every path, and so has no result to transform")
    changes, packer = {}, packing.Packer(meeting)
    with arm.entered():
        for slot in (slot for slot in arm.changes if not isinstance(slot, Links)):
            form = describing.describe(slot.read())
            changes[slot] = form if type(form.thing) is Doubt else meeting.general(form)
            packer.add(changes[slot], form)
    region = arm.scope.region(params, [*values_of(given), *packer.values])
    return Staged(region, len(given), meeting, changes, packer.siblings())


def holder() -> Slot:
    """A place through which any object can leave a staged call, as one of its changes."""
    return Slot(None)
