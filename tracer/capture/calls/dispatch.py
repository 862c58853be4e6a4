"""Every call that traced code makes comes here, to be followed, compiled, deferred or refused."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from ir.bounds import at_most
from ir.errors import Error, TraceError
from ir.functions import Unsupported
from ir.known import NotKnown
from tracer.capture.attempt import context, needs
from tracer.capture.calls import callouts, effects, lists, numpy_calls, python_calls, records
from tracer.capture.flow import choices, errors
from tracer.capture.objects import (
    actuals,
    containers,
    functions,
    hooked,
    libraries,
    owning,
    proxies,
    shadows,
)
from tracer.capture.values import placeholders, text
from tracer.capture.values.base import StandIn, is_plain, leaves, map_leaves

_HARMLESS = {
    *("builtins", "operator", "functools", "itertools", "collections", "heapq", "bisect", "copy"),
    *("dataclasses", "attr", "attrs", "typing", "types", "abc", "enum", "numbers", "string", "re"),
    *("contextlib", "inspect", "textwrap", "fractions", "decimal", "warnings", "tracer"),
}
"""Libraries that only shuffle Python objects, and so run on stand-ins as they are."""
MOST_CHOICES = 5
"""Among the arguments of one call, each of which doubles its code."""
MOST_ARMS = 2**MOST_CHOICES
"""Beyond this, the arguments that are picked from lists are merged before the call."""
_NOT_HARMLESS = {open, input, exec, eval, breakpoint, id, memoryview}
_REAL_CONTAINERS = (list, dict, set, collections.deque)
_PLAIN_ACCESS: dict[str, Callable[..., Any]] = {
    "__getattribute__": getattr,
    "__setattr__": lambda *args: proxies.set_attribute(*args),
    "__delattr__": lambda *args: proxies.delete_attribute(*args),
}
_READERS = {"index", "count", "copy", "get", "keys", "values", "items"}


def guarded(action: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Do something to traced values at the user's line, with an arm for each option of a choice."""
    context.locate()
    try:
        args, kwargs = map_leaves(_unmixed, (args, kwargs))
        chosen = _choices_in((args, kwargs))
        if math.prod(len(choice._options) for choice in chosen) > MOST_ARMS:
            for choice in chosen:
                args, kwargs = _replaced((args, kwargs), choice, choices.merged(choice))
            chosen = _choices_in((args, kwargs))
        if len(chosen) > MOST_CHOICES and all(map(choices.is_optional, chosen)):
            for choice in chosen:
                args, kwargs = _replaced((args, kwargs), choice, choices.present(choice))
            return action(*args, **kwargs)
        if len(chosen) > MOST_CHOICES:
            context.refuse(
                f"{len(chosen)} of these values have a type that depends on data",
                hint="give each the same type on every path, as with float(...)",
            )
        if chosen:
            use = functools.partial(_with_option, action, args, kwargs, chosen[0])
            return choices.split(chosen[0], use)
        return action(*args, **kwargs)
    except NotKnown as error:
        needs.remedy(error.value, error)
    except Unsupported as error:
        context.refuse(f"{error} cannot be compiled here", hint="use arrays and plain numbers")
    except Error as error:
        context.fail(
            error if type(error) is TraceError else TraceError(error.message, hint=error.hint)
        )


def _unmixed(thing: Any) -> Any:
    """A list with no choices in it, or else with each of them as an item that can be replaced."""
    if type(thing) is not containers.Container:
        return thing
    if (held := thing._rows()) and held.is_optional and not at_most(held.length, MOST_CHOICES):
        thing = thing._twin(held.present())
    if _choices_in(thing):
        thing = thing._twin(map_leaves(_unmixed, list(thing._items())))
    return thing


def _choices_in(tree: Any) -> list[choices.Choice]:
    given = leaves(actuals.opened(tree))
    return list({id(x): x for x in given if type(x) is choices.Choice}.values())


def _with_option(action: Any, args: Any, kwargs: Any, choice: Any, option: Any) -> Any:
    args, kwargs = _replaced((args, kwargs), choice, option)
    return guarded(action, *args, **kwargs)


def _replaced(tree: Any, choice: Any, option: Any) -> Any:
    def leaf(thing: Any) -> Any:
        if type(thing) is containers.Container and type(items := thing._held()) is list:
            return map_leaves(leaf, items)
        return option if thing is choice else thing

    return map_leaves(leaf, tree)


def call(function: Any, args: Any, kwargs: Any) -> Any:
    function = hooked.unhooked(function)
    kind = type(function)
    if kind is MethodType:
        return call(function.__func__, (function.__self__, *args), kwargs)
    if kind is functools.partial:
        return call(function.func, (*function.args, *args), function.keywords | kwargs)
    if issubclass(kind, StandIn) or (kind is FunctionType and functions.is_traced(function)):
        return function(*args, **kwargs)
    if isinstance(function, type) and issubclass(function, BaseException):
        return errors.new_error(function, args, kwargs)
    if not callable(function):
        raise TypeError(f"'{kind.__name__}' object is not callable")
    if kind.__name__ == "_lru_cache_wrapper":
        return _call_cached(function, args, kwargs)
    if (special := python_calls.special(function)) is not None:
        return special(*args, **kwargs)
    library = libraries.library_of(function)
    if library is None and not shadows.is_unchanging(function):
        return shadows.of_root(function, getattr(function, "__name__", ""))(*args, **kwargs)
    if "tracer" in (library, libraries.library_of(kind)):  # `jit(np.sin)` says that it is NumPy's.
        return function(*args, **kwargs)
    if effects.is_effect(function):
        return guarded(lambda *a, **k: callouts.call(function, a, k), *args, **kwargs)
    if library is None or (library in _HARMLESS and function not in _NOT_HARMLESS):
        return _call_as_is(function, args, kwargs)
    return guarded(functools.partial(numpy_calls.call, function), *args, **kwargs)


def _call_cached(function: Any, args: Any, kwargs: Any) -> Any:
    """What `lru_cache` remembers is captured, as a global is."""
    given = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, StandIn)]
    values = [leaf.value for leaf in given if isinstance(leaf, placeholders.TracedValue)]
    if len(values) < len(given) or needs.causes_of(values).data:
        return call(function.__wrapped__, args, kwargs)
    args, kwargs = actuals.actual((args, kwargs), "an argument of a cached function")
    if type(function.__wrapped__) is FunctionType and functions.is_traced(function.__wrapped__):
        return _remembered(function, args, kwargs)
    with context.running(None):
        result = function(*args, **kwargs)
    return result if is_plain(result) else shadows.of_root(result, function.__name__)


def _remembered(function: Any, args: Any, kwargs: Any) -> Any:
    """A cache that traced code made holds stand-ins, each valid only in its own region."""
    trace, key = context.current(), (function, args, *kwargs.items())
    scope, result = trace.remembered.get(key, (None, None))
    if scope not in trace.builder.scopes:
        result = call(function.__wrapped__, args, kwargs)
        trace.remembered[key] = (trace.builder.scopes[-1], result)
    return result


def _call_as_is(function: Any, args: Any, kwargs: Any) -> Any:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if type(owner) is str and name in ("format", "format_map", "join"):
        return text.text(function, *(map(lists.listed, args) if name == "join" else args), **kwargs)
    if type(owner) is str and choices.Choice in map(type, args):
        return guarded(lambda *a, **k: _call_as_is(function, a, k), *args, **kwargs)
    if name in _PLAIN_ACCESS and type(args[0] if owner is None else owner) is proxies.Proxy:
        proxy, *rest = args if owner is None else (owner, *args)
        if type(function) is FunctionType:
            records.require_plain_field(proxy, rest[0])
        return _PLAIN_ACCESS[name](proxy, *rest)
    if getattr(function, "__objclass__", None) in _REAL_CONTAINERS and isinstance(args[0], StandIn):
        return getattr(args[0], name)(*args[1:], **kwargs)
    if type(owner) in _REAL_CONTAINERS and name not in _READERS:
        owning.require_own(owner)
    for argument in (*args, owner):
        owning.require_fresh(argument)
    if libraries.library_of(function) == "itertools" or function is functools.reduce:
        args = tuple(map(hooked.hooked, args))
    elif args and type(args[0]) is proxies.Proxy and isinstance(args[0], type):
        args = (proxies.real_class(args[0]), *args[1:])
    result = function(*args, **kwargs)
    return (
        result if any(result is given for given in args) or _picks(function) else owning.own(result)
    )


def _picks(function: Any) -> bool:
    """Whether it gives an object that exists already."""
    return (
        function in (next, getattr, vars)
        or type(getattr(function, "__self__", None)) in _REAL_CONTAINERS
    )
