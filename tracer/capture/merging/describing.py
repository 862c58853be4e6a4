"""The form of an object as it is now, with its values."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ir import functions as fn
from ir.bounds import INT_MAX, INT_MIN
from ir.graph import Value
from ir.ops import Slice, Span
from tracer.capture.attempt import context
from tracer.capture.flow import choices, errors, trees
from tracer.capture.merging.forms import Form, Group, Leaf, Maker, OneOf, Part
from tracer.capture.objects import actuals, containers, entries, foreign, mappings, proxies, rows
from tracer.capture.values import layout, placeholders, text
from tracer.capture.values.base import PYTHON_NUMBERS
from tracer.capture.values.buffers import Doubt, Memory, Sharing
from tracer.capture.values.views import View


def describe(thing: Any, within: tuple[int, ...] = (), carried: bool = False) -> Form:
    """For what a loop has `carried`, choices are merged, or their options would multiply."""
    thing = choices.narrowed(thing)
    thing = choices.merged(thing) if carried else thing
    kind = type(thing)
    if kind is placeholders.TracedArray:
        return _of_array(thing)
    if _is_kept_apart(thing):
        return Form(thing=thing)
    if kind is Value:
        return Leaf(thing=thing, kind="value", type=thing.type, value=thing)
    if kind is int and not INT_MIN <= thing <= INT_MAX:
        return Form(thing=thing)
    if kind in PYTHON_NUMBERS or issubclass(kind, np.number | np.bool_ | placeholders.TracedValue):
        x = thing.sym if isinstance(thing, placeholders.TracedValue) else fn.lift(thing)
        name = "number" if x.weak else "scalar"
        return Leaf(thing=thing, kind=name, type=x.value.type, value=x.value)
    within += (id(thing),)
    if kind is choices.Choice:
        options = tuple(describe(option, within, carried) for option in thing._options)
        return OneOf(thing=thing, options=options, tag=thing._tag)
    if id(thing) in within[:-1] or (parts := _parts(thing, len(within) > 1)) is None:
        return Form(thing=thing)
    name, items, make, real = parts
    described = tuple(describe(item, within, carried) for item in items)
    return Group(
        thing=thing, kind=name, items=described, make=make, real=real, **_memory(memory_of(thing))
    )


def _is_kept_apart(thing: Any) -> bool:
    journal = context.current().journal
    memory = memory_of(thing) if journal.keeps_apart else None
    return memory is not None and journal.is_older(memory.born)


def _of_array(array: placeholders.TracedArray) -> Leaf:
    view, memory = array._view, _memory(array._view.buffer, whole=not array._view.ops)
    return Leaf(
        thing=array,
        kind="array",
        type=view.type,
        value=None if memory["doubt"] else view.read().value,
        row_major=layout.is_like(view.shape, view.strides, layout.row_major(view.shape)),
        writable=array.writable,
        **memory,
        **_part(view),
    )


def _part(view: View) -> dict[str, Any]:
    match view.ops:
        case [Slice(index)]:
            spans = tuple(entry if isinstance(entry, Span) else 0 for entry in index)
            positions = tuple(entry for entry in index if not isinstance(entry, Span))
            return {"part": Part(view.buffer, spans, view.strides), "positions": positions}
    return {}


def _memory(memory: Memory | None, whole: bool = False) -> dict[str, Any]:
    if memory is None:
        return {}
    sharing: dict[Memory, Sharing] = {memory: fn.lift(True).value, **memory.linked()}
    if not whole:
        sharing = dict.fromkeys(sharing, Doubt(context.current().builder.location))
    doubt = memory.held if isinstance(memory.held, Doubt) else None
    return {"memory": memory, "sharing": sharing, "doubt": doubt}


def memory_of(thing: Any) -> Memory | None:
    kind = type(thing)
    if kind is placeholders.TracedArray:
        return thing._view.buffer  # type: ignore[no-any-return]
    if kind is containers.Container:
        return thing._memory  # type: ignore[no-any-return]
    return found.memory if (found := entries_of(thing)) else None


def entries_of(thing: Any) -> entries.Entries | None:
    if type(thing) is proxies.Proxy:
        return proxies.state_of(thing).entries
    return thing._entries if type(thing) is mappings.TracedDict else None


def _parts(thing: Any, nested: bool) -> tuple[Any, Sequence[Any], Maker, Maker] | None:
    """What kind of group `thing` is, its items, and how to make one of stand-ins or for real."""
    kind, cls = type(thing), thing.__class__
    if issubclass(kind, tuple | list | collections.deque):
        limit = [thing.maxlen] if kind is collections.deque else []
        new: Any = functools.partial(tuple.__new__, kind) if issubclass(kind, tuple) else kind

        def remake(items: list[Any]) -> Any:
            return new(items, *limit)

        return (kind, len(thing), *limit), thing, remake, remake
    if kind is text.Text and not thing.kwargs:
        show = thing.function
        return (kind, show), [thing.args], lambda x: kind(show, *x, {}), lambda x: show(*x[0])
    if errors.is_deferred(thing) and not errors.arguments_of(thing)[1]:
        args, _ = errors.arguments_of(thing)
        return (
            (kind, len(args)),
            args,
            lambda x: errors.new_error(kind, tuple(x), {}),
            lambda x: kind(*x),
        )
    if kind is slice and actuals.holds_traced(thing):
        bounds = (thing.start, thing.stop, thing.step)
        return (kind,), bounds, lambda x: slice(*x), lambda x: slice(*x)
    if kind is rows.Rows:
        return (kind, thing.item.key()), thing.parts, thing.remade, list
    if kind is containers.Container and not thing._unread:
        return (
            (kind, cls, thing.maxlen),
            [thing._contents.held],
            lambda x: thing._like(*x),
            lambda x: collections.deque(x[0], thing.maxlen) if cls is collections.deque else x[0],
        )
    if kind is foreign.Foreign and type(thing._home) is foreign.Handle:
        return (
            (kind, thing._home),
            [thing._token.held],
            thing._with_token,
            lambda _: thing._home.made,
        )
    if (found := entries_of(thing)) is None or isinstance(found.memory.held, Doubt):
        return None
    if kind is proxies.Proxy and (proxies.is_definition(thing) or (found.source and nested)):
        return None  # Reading all that a captured object leads to would guard it all.
    if found.source and trees.is_fork(thing):
        return None
    named = found.items() if kind is mappings.TracedDict else proxies.attributes_of(thing)
    keys = tuple(named)

    def make(items: list[Any]) -> Any:
        if kind is proxies.Proxy:
            return proxies.instance(cls, dict(zip(keys, items)))
        made = mappings.TracedDict(cls, entries.Entries(), thing._factory)
        made.update(zip(keys, items))
        return made

    def real(items: list[Any]) -> Any:
        pairs = dict(zip(keys, items))
        return proxies.filled(cls.__new__(cls), pairs) if kind is proxies.Proxy else pairs

    return (cls, keys), list(named.values()), make, real
