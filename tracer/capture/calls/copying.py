"""`copy` and `deepcopy` of stand-ins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tracer.capture.attempt import context
from tracer.capture.calls import attributes, dispatch, overloads
from tracer.capture.flow import choices
from tracer.capture.objects import containers, mappings, owning, proxies
from tracer.capture.runtime.missing import UNSET
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    Placeholder,
    is_plain,
    map_leaves,
)


def copied(thing: Any, made: dict[int, Any] | None = None) -> Any:
    """A shallow copy, or with a memo of those `made` so far, a deep one."""
    if made is None:
        return _copy_of(thing, lambda item: item, "__copy__")
    if id(thing) not in made:
        made[id(thing)] = (thing, _copy_of(thing, lambda x: copied(x, made), "__deepcopy__", {}))
    return made[id(thing)][1]


def of_items(thing: Any, change: Callable[[Any], Any]) -> Any:
    """A dict, a list or a tuple like `thing`, with `change` of each item."""
    if type(thing) is mappings.TracedDict:
        (made := thing.copy()).update(map_leaves(change, thing.opened()))
        return made
    return (
        thing._mapped(change) if type(thing) is containers.Container else map_leaves(change, thing)
    )


def _copy_of(thing: Any, inner: Callable[[Any], Any], method: str, *memo: Any) -> Any:
    if type(thing) is choices.Choice:
        return choices.split(thing, lambda x: _copy_of(x, inner, method, *memo), unset=True)
    is_definition = type(thing) is proxies.Proxy and proxies.is_definition(thing)
    if is_definition or thing is UNSET or is_plain(thing):
        return thing
    if type(thing) is containers.Container and not memo:
        return thing.copy()
    if type(thing) in (mappings.TracedDict, containers.Container) or isinstance(thing, tuple):
        return of_items(thing, inner)
    if isinstance(thing, Placeholder):
        return attributes.get(thing, "__copy__")() if placeholders.is_array(thing) else thing
    if type(thing) is not proxies.Proxy:
        context.refuse(f"cannot copy a {thing.__class__.__name__} while tracing", "copy it before")
    if hasattr(thing.__class__, method):
        return dispatch.call(getattr(thing, method), tuple(map(owning.own, memo)), {})
    for name in ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__"):
        if overloads.is_written(thing.__class__, name.strip("_")):
            context.refuse(f"a copy through {name} is not traced", hint=f"define {method}")
    return proxies.instance(thing.__class__, map_leaves(inner, proxies.attributes_of(thing)))
