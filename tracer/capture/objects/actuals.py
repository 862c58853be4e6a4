"""From stand-ins back to real Python objects, while tracing."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

from tracer.capture.attempt import context
from tracer.capture.flow import errors
from tracer.capture.objects import containers, foreign, hooked, proxies
from tracer.capture.values import placeholders, text
from tracer.capture.values.base import Opens, Placeholder, StandIn, leaves, map_leaves


def opened(tree: Any, change: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    """`tree` in real tuples, lists and dicts, with `change` of each leaf.

    A list that a loop has grown is opened as an array, where its items are numbers or arrays.
    """

    def leaf(thing: Any) -> Any:
        if isinstance(thing, Opens):
            contents = thing.opened()
            return opened(contents, change) if type(contents) in (list, dict) else change(contents)
        if errors.is_deferred(thing):
            return change(errors.when_needed(thing))
        if type(thing) is hooked.Hooked:
            return hooked.unhooked(thing)
        return change(thing)

    return map_leaves(leaf, tree)


def holds_traced(tree: Any) -> bool:
    return any(isinstance(leaf, StandIn) for leaf in leaves(opened(tree)))


def frozen(tree: Any) -> Any:
    """`tree` as it is now, whatever is written to it later."""

    def copy(thing: Any) -> Any:
        return placeholders.new_array(thing.sym) if placeholders.is_array(thing) else thing

    def leaf(thing: Any) -> Any:
        if type(thing) is containers.Container and thing._rows():
            return thing.copy()  # Opened, it would print as an array.
        if isinstance(thing, Opens):
            return _of_its_class(thing, frozen(thing.opened()))
        return opened(thing, copy)

    return map_leaves(leaf, tree)


def _of_its_class(container: Any, contents: Any) -> Any:
    """The containers of `collections` print their names, and so are made again when needed."""
    kind = container.__class__
    if kind is collections.deque:
        return text.Text(kind, (contents, container.maxlen), {})
    if kind is collections.defaultdict and type(container._factory) is type:
        return text.Text(kind, (container._factory, contents), {})
    is_named = kind in (collections.OrderedDict, collections.Counter)
    return text.Text(kind, (contents,), {}) if is_named else contents


def actual(tree: Any, purpose: str, hint: str | None = None) -> Any:
    """The real object that `tree` stands for, which must be known."""

    def leaf(thing: Any) -> Any:
        if isinstance(thing, placeholders.Traced):
            return thing.actual(purpose, hint)
        if not isinstance(thing, StandIn):
            return thing
        if type(thing) is text.Text:
            return thing._made()
        if isinstance(thing, str):
            return str(thing)
        if type(thing) is proxies.Proxy and proxies.is_definition(thing):
            return proxies.state_of(thing).target
        if type(thing) is foreign.Foreign and thing._home is None:
            return thing._example
        context.refuse(
            f"{purpose} cannot be a {thing.__class__.__name__} while tracing",
            hint="use the arrays and numbers that it holds",
        )

    return opened(tree, leaf)


def as_key(key: Any) -> Any:
    """A key of a dict with its traced parts known."""
    traced = any(isinstance(leaf, Placeholder | text.Text) for leaf in leaves(key))
    hint = "keep an array with an entry for each key, as np.bincount gives"
    return actual(key, "a key of a dict", hint) if traced else key
