"""What Python's syntax asks of an object, with answers that may be traced."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ir import functions as fn
from ir.symbolic import Sym
from ir.types import BOOL
from tracer.capture.attempt import context, needs
from tracer.capture.calls import attributes, dispatch, overloads
from tracer.capture.flow import choices, errors
from tracer.capture.merging import describing
from tracer.capture.objects import actuals, foreign, hooked, libraries, proxies, rows, shadows
from tracer.capture.prelude import sequences
from tracer.capture.runtime.sources import Source
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    Opens,
    Placeholder,
    StandIn,
)
from tracer.capture.values.buffers import Doubt
from tracer.capture.values.placeholders import number


def truth(thing: Any) -> Any:
    """`bool(thing)`: a real one, or a traced one."""
    kind = type(thing)
    if own := overloads.method(thing, "bool"):
        return truth(own())
    if kind is bool or not issubclass(kind, StandIn):
        return bool(thing)
    if kind is choices.Choice:
        return choices.split(thing, truth)
    if isinstance(thing, Placeholder):
        context.locate()
        x = fn.array(thing.sym)
        message = "The truth value of an array with other than one element is ambiguous."
        fn.require(fn.size(x.size) == 1, "ValueError", f"{message} Use a.any() or a.all()")
        return number(fn.reshaped(x, ()).astype(BOOL))
    if kind is proxies.Proxy:
        return truth(proxies.special(thing, "__bool__"))
    return truth(length(thing)) if isinstance(thing, Opens) else bool(thing)


def negate(thing: Any) -> Any:
    flag = truth(thing)
    return not flag if type(flag) is bool else number(~flag.sym)


def length(thing: Any) -> Any:
    if type(thing) is choices.Choice:
        return choices.split(thing, length)
    if own := overloads.method(thing, "len"):
        return own()
    # Python's `len` would insist on a real integer.
    may_be_traced = isinstance(thing, StandIn) and hasattr(type(thing), "__len__")
    return type(thing).__len__(thing) if may_be_traced else len(thing)


def contains(items: Any, wanted: Any) -> Any:
    if type(wanted) is choices.Choice:
        return choices.split(wanted, functools.partial(contains, items))
    if type(items) is choices.Choice:
        return choices.split(items, lambda option: contains(option, wanted))
    if own := overloads.method(items, "contains"):
        return truth(own(wanted))
    if isinstance(items, StandIn) and hasattr(type(items), "__contains__"):
        return truth(getattr(type(items), "__contains__")(items, wanted))  # noqa: B009
    if isinstance(items, str | dict) or not actuals.holds_traced((items, wanted)):
        return wanted in items
    return dispatch.call(sequences.contains, (items, wanted), {})


def identical(a: Any, b: Any) -> Any:
    for choice, other in ((a, b), (b, a)):
        if type(choice) is choices.Choice:
            return choices.split(choice, functools.partial(identical, other))
    if isinstance(a, bool) and isinstance(b, bool):
        return a == b
    if proxies.real_class(hooked.unhooked(a)) is proxies.real_class(hooked.unhooked(b)):
        return True
    if type(a) is type(b) is foreign.Foreign:
        return a._home is not None and a._home is b._home
    return _is_same_after_join(a, b)


def _is_same_after_join(a: Any, b: Any) -> Any:
    """Where paths have met, a new stand-in may be an older one. What they share tells."""
    first, second = describing.memory_of(a), describing.memory_of(b)
    how = first.linked().get(second) if first and second else None
    if how is None or a.__class__ is not b.__class__:
        return False
    if placeholders.is_array(a) and (a._view.ops or b._view.ops or a.ndim != b.ndim):
        return False
    if isinstance(how, Doubt):
        message = f"whether these are one object is known only at run time, after {how.at}"
        needs.needs_python(message, "keep an index or a flag", filter(None, [how.loop]))
    return number(Sym(how))


def compare(test: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if _is_choice_of_sequences(a):
        return choices.split(a, lambda option: compare(test, option, b))
    if _is_choice_of_sequences(b):
        return choices.split(b, functools.partial(compare, test, a))
    if (result := overloads.by_user(test.__name__, a, b)) is not NotImplemented:
        return result
    alike = any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list))
    if alike and actuals.holds_traced((a, b)):
        return dispatch.call(sequences.compare_in_order, (test, _is_surely_one, a, b), {})
    return test(a, b)


def _is_surely_one(a: Any, b: Any) -> Any:
    """Items in doubt are compared by value, as those of a heap of `(cost, count, array)` are."""
    first, second = describing.memory_of(a), describing.memory_of(b)
    in_doubt = first and second and isinstance(first.linked().get(second), Doubt)
    return False if in_doubt and a is not b else identical(a, b)


def _is_choice_of_sequences(thing: Any) -> bool:
    return type(thing) is choices.Choice and all(
        isinstance(x, tuple | list) for x in thing._options
    )


def item_of(sequence: Any, index: Any) -> Any:
    """An item of a real list or tuple."""
    if type(index) is choices.Choice:
        return choices.split(index, functools.partial(item_of, sequence))
    if (stacked := rows.for_index(sequence, index)) or type(sequence) is rows.Rows:
        return (stacked or sequence)[index]
    chosen = choices.among(sequence, index)
    return sequence[index] if chosen is None else chosen


def attribute(owner: Any, name: str, *default: Any) -> Any:
    """`getattr`, which hides a placeholder's own fields and follows real objects' properties."""
    try:
        if isinstance(owner, placeholders.Traced):
            is_special = name.startswith("__") and hasattr(owner.__class__, name)
            return getattr(owner, name) if is_special else attributes.get(owner, name)
        if isinstance(owner, Opens) and hasattr(type(owner), name):
            proxies.require_built_in(owner, name)
        if type(owner) is proxies.Proxy:
            return proxies.get_attribute(owner, name, *default)
        if type(owner) is choices.Choice and default:
            return choices.split(owner, lambda option: attribute(option, name, *default))
        if isinstance(owner, StandIn):
            return getattr(owner, name)
        if errors.is_deferred(owner):
            return errors.attribute(owner, name)
        found = getattr(type(owner), name, None)
        if isinstance(found, property) and not libraries.library_of(found.fget):
            return dispatch.call(found.fget, (owner,), {})
        value = getattr(owner, name)
    except AttributeError:
        if default:
            return default[0]
        raise
    # Such as `os.environ`. What NumPy and SciPy hold does not change.
    changes = isinstance(owner, ModuleType) and libraries.library_of(owner) in ("os", "sys")
    return (
        shadows.shadow(value, Source.root(owner, owner.__name__).then("attribute", name))
        if changes
        else value
    )
