"""The stand-in for an instance, a class, a module or a function of the user's.

It follows Python's rules for attributes, so that each method and property is traced in turn.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, Generic, is_typeddict

import attrs

from tracer.capture.attempt import context
from tracer.capture.calls import dispatch, records
from tracer.capture.flow import choices, handlers
from tracer.capture.objects import functions, libraries, mappings, shadows
from tracer.capture.objects.entries import Entries
from tracer.capture.runtime.missing import UNSET
from tracer.capture.runtime.sources import Source
from tracer.capture.values.base import (
    BINARY_METHODS,
    ITEM_METHODS,
    OPERATOR_METHODS,
    StandIn,
    forwards,
)

_OTHER_METHODS = """
    __call__ __bool__ __hash__ __next__ __reversed__ __enter__ __exit__ __int__ __float__
    __complex__ __index__ __round__ __str__ __repr__ __format__
"""


@attrs.define(eq=False)
class State:
    kind: type
    entries: Entries
    target: Any = None
    """The real object, if it was there before the trace."""
    source: Source | None = None
    traced: Callable[..., Any] | None = None
    """The copy of a function that runs while tracing."""


def state_of(proxy: Proxy) -> State:
    return object.__getattribute__(proxy, "state")  # type: ignore[no-any-return]


def is_definition(proxy: Proxy) -> bool:
    return issubclass(state_of(proxy).kind, type | ModuleType | FunctionType)


def real_class(thing: Any) -> Any:
    """`thing`, or the class that it stands for."""
    return state_of(thing).target if type(thing) is Proxy and is_definition(thing) else thing


def special(proxy: Proxy, name: str, *args: Any, **kwargs: Any) -> Any:
    state = state_of(proxy)
    if name == "__call__" and state.kind is FunctionType:
        assert state.source
        state.traced = state.traced or functions.traced(state.target, state.source)
        return state.traced(*args, **kwargs)
    if name == "__call__" and issubclass(state.kind, type):
        return _construct(state.target, args, kwargs)
    if name == "__getitem__" and issubclass(state.kind, type) and Generic in state.target.__mro__:
        return proxy  # As in `Stack[float]()`.
    if records.is_generated_comparison(state.kind, name):
        return records.compare(proxy, name, *args)
    if (method := _own_method(state.kind, name)) is not UNSET:
        call = functools.partial(dispatch.call, method, (proxy, *args), kwargs)
        return handlers.next_item(call) if name == "__next__" else call()
    if name in _DEFAULTS:
        return _DEFAULTS[name](proxy, *args)
    if name in BINARY_METHODS:
        return NotImplemented
    raise TypeError(f"'{state.kind.__name__}' object does not support {name}")


def _not_equal(proxy: Proxy, other: Any) -> Any:
    equal = special(proxy, "__eq__", other)
    return equal if equal is NotImplemented else equal == False  # noqa: E712


def _iterated(proxy: Proxy) -> Any:
    if _own_method(state_of(proxy).kind, "__getitem__") is UNSET:
        raise TypeError(f"'{state_of(proxy).kind.__name__}' object is not iterable")
    return iter(_Indexed(proxy))


@attrs.frozen
class _Indexed:
    """Python iterates over what has only `__getitem__`, up to an `IndexError`."""

    proxy: Proxy

    def __getitem__(self, index: int) -> Any:
        return special(self.proxy, "__getitem__", index)


_DEFAULTS: dict[str, Callable[..., Any]] = {
    "__bool__": lambda p: _own_method(state_of(p).kind, "__len__") is UNSET or len(p) > 0,
    "__hash__": lambda p: hash(real_class(p)) if is_definition(p) else id(p),
    "__eq__": lambda p, other: real_class(p) is real_class(other) or NotImplemented,
    "__ne__": _not_equal,
    "__iter__": _iterated,
    "__contains__": lambda p, item: item in list(p),
    "__repr__": lambda p: f"<{state_of(p).kind.__name__} object>",
    "__str__": repr,
    "__format__": lambda p, spec: format(str(p), spec),
}


@forwards(special, *OPERATOR_METHODS, *ITEM_METHODS, *_OTHER_METHODS.split())
class Proxy(StandIn):
    __slots__ = ("__weakref__", "state")

    def __init__(self, state: State) -> None:
        object.__setattr__(self, "state", state)

    def __getattribute__(self, name: str) -> Any:
        return state_of(self).kind if name == "__class__" else get_attribute(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if (method := _own_method(state_of(self).kind, "__setattr__")) is UNSET:
            set_attribute(self, name, value)
        else:
            dispatch.call(method, (self, name, value), {})

    def __delattr__(self, name: str) -> None:
        if (method := _own_method(state_of(self).kind, "__delattr__")) is UNSET:
            delete_attribute(self, name)
        else:
            dispatch.call(method, (self, name), {})

    def __instancecheck__(self, thing: Any) -> bool:
        return isinstance(thing, real_class(self))

    def __subclasscheck__(self, cls: Any) -> bool:
        return issubclass(real_class(cls), real_class(self))


def get_attribute(proxy: Proxy, name: str, *default: Any) -> Any:
    """`getattr`. Whether the attribute is there may depend on data."""
    kind = state_of(proxy).kind

    def missing() -> Any:
        try:
            if (fallback := _own_method(kind, "__getattr__")) is UNSET:
                raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")
            return dispatch.call(fallback, (proxy, name), {})
        except AttributeError:
            if default:
                return default[0]
            raise

    find = _of_definition if is_definition(proxy) else _of_instance
    return choices.settled(kind if name == "__class__" else find(proxy, name), missing)


def captured(thing: Any, source: Source) -> Proxy:
    if isinstance(thing, ModuleType):
        context.guard("identity", source, thing)
        entries = shadows.of_root(vars(thing))._entries
    else:
        entries = Entries(thing, source, "entry")
    if isinstance(thing, type):
        context.guard("identity", source, thing)
    if _own_method(type(thing), "__getattribute__") is not UNSET:
        context.refuse(f"{source} has a __getattribute__, which is not followed", "use __getattr__")
    return Proxy(State(type(thing), entries, thing, source))


def instance(kind: type, attributes: dict[str, Any]) -> Proxy:
    made = Proxy(State(kind, Entries()))
    state_of(made).entries.update(attributes)
    return made


def filled(real: Any, attributes: dict[str, Any]) -> Any:
    """A real object, with these attributes set."""
    for name, value in attributes.items():
        object.__setattr__(real, name, value)
    return real


def attributes_of(proxy: Proxy) -> dict[str, Any]:
    state = state_of(proxy)
    members = (name for cls in state.kind.__mro__ for name in vars(cls) if _is_member(cls, name))
    found = {name: state.entries.get(name, "attribute") for name in members}
    found |= state.entries.items() if state.kind.__dictoffset__ or not state.source else {}
    return {name: value for name, value in found.items() if value is not UNSET}


def _is_member(cls: type, name: str) -> bool:
    return type(vars(cls)[name]) is MemberDescriptorType and not name.startswith("__")


def _construct(cls: type, args: Any, kwargs: Any) -> Any:
    if is_typeddict(cls):
        return dispatch.call(dict, args, kwargs)
    native = [base for base in cls.__mro__[:-1] if not libraries.is_heap_type(base)]
    if (native and native != [shadows.NAMESPACES[0]]) or _own_method(cls, "__new__") is not UNSET:
        context.refuse(
            f"cannot make a {cls.__name__} while tracing: it has a built-in base or a __new__",
            hint="make it before the call, and pass it in",
        )
    made = instance(cls, {})
    if (initialise := _own_method(cls, "__init__")) is not UNSET:
        dispatch.call(initialise, (made, *args), kwargs)
    return made


def class_attribute(kind: type, name: str) -> Any:
    """What the class or a base holds under `name`, before any descriptor is applied."""
    for cls in kind.__mro__:
        stand_in = cls if libraries.library_of(cls) else shadows.of_root(cls, cls.__name__)
        if type(stand_in) is Proxy:
            value = state_of(stand_in).entries.get(name)
        else:
            value = vars(cls).get(name, UNSET)
        if value is not UNSET:
            return value
    return UNSET


def _own_method(kind: type, name: str) -> Any:
    """A special method that is written in Python."""
    raw = next((vars(cls)[name] for cls in kind.__mro__ if name in vars(cls)), None)
    written = isinstance(raw, FunctionType | staticmethod) or libraries.library_of(raw) == "tracer"
    if not written or (name != "__new__" and isinstance(raw, staticmethod)):
        return UNSET
    return class_attribute(kind, name)


def _applied(attribute: Any, owner: Any, kind: type) -> Any:
    """What a class's attribute gives on the instance `owner`, or with `None` on the class."""
    if isinstance(attribute, staticmethod):
        return attribute.__func__
    if isinstance(attribute, classmethod):
        return MethodType(attribute.__func__, shadows.of_root(kind))
    if owner is None:
        return attribute
    if isinstance(attribute, FunctionType):
        return MethodType(attribute, owner)
    if isinstance(attribute, property):
        return dispatch.call(attribute.fget, (owner,), {})
    if isinstance(attribute, functools.cached_property):
        assert attribute.attrname
        set_attribute(owner, attribute.attrname, dispatch.call(attribute.func, (owner,), {}))
        return getattr(owner, attribute.attrname)
    if not hasattr(attribute.__class__, "__get__"):
        return attribute
    if type(attribute) is Proxy or libraries.library_of(type(attribute)) != "builtins":
        return dispatch.call(attribute.__get__, (owner, kind), {})
    return functools.partial(attribute, owner)


def _of_instance(proxy: Proxy, name: str) -> Any:
    state = state_of(proxy)
    if name == "__dict__":
        return mappings.TracedDict(dict, state.entries)
    attribute = class_attribute(state.kind, name)
    if type(attribute) is MemberDescriptorType:
        return state.entries.get(name, "attribute")
    own = UNSET
    if not isinstance(attribute, property) and (state.kind.__dictoffset__ or not state.source):
        own = state.entries.get(name)
    if attribute is UNSET:
        return own
    return choices.split(
        own, lambda x: _applied(attribute, proxy, state.kind) if x is UNSET else x, unset=True
    )


def _of_definition(proxy: Proxy, name: str) -> Any:
    state = state_of(proxy)
    if name.startswith("__") and not isinstance(vars(state.target).get(name), FunctionType):
        return getattr(state.target, name, UNSET)
    if isinstance(state.target, type):
        return _applied(class_attribute(state.target, name), None, state.target)
    return state.entries.get(name)


def set_attribute(proxy: Proxy, name: str, value: Any) -> None:
    """`object.__setattr__`"""
    state = state_of(proxy)
    attribute: Any = UNSET if is_definition(proxy) else class_attribute(state.kind, name)
    if type(attribute) is MemberDescriptorType:
        state.entries.set(name, value, "attribute")
    elif isinstance(attribute, property):
        if attribute.fset is None:
            raise AttributeError(f"property '{name}' of '{state.kind.__name__}' has no setter")
        dispatch.call(attribute.fset, (proxy, value), {})
    elif hasattr(attribute.__class__, "__set__"):
        dispatch.call(attribute.__set__, (proxy, value), {})
    else:
        state.entries.set(name, value)


def delete_attribute(proxy: Proxy, name: str) -> None:
    """`object.__delattr__`"""
    attribute = UNSET if is_definition(proxy) else class_attribute(state_of(proxy).kind, name)
    if isinstance(attribute, property):
        if attribute.fdel is None:
            raise AttributeError(f"property '{name}' has no deleter")
        dispatch.call(attribute.fdel, (proxy,), {})
    elif type(attribute) is Proxy and hasattr(attribute.__class__, "__delete__"):
        dispatch.call(attribute.__delete__, (proxy,), {})
    else:
        getattr(proxy, name)
        set_attribute(proxy, name, UNSET)


def of_subclass(container: Any, name: str) -> Any:
    """An attribute that the user's subclass of a dict or a list adds."""
    kind = container.__class__
    may_be_own = kind.__dictoffset__ and not name.startswith("__")
    if may_be_own and (own := _of_captured(container, name)) is not UNSET:
        return own
    if not name.startswith("_"):
        if libraries.library_of(kind) and hasattr(kind, name):
            context.refuse(f"{kind.__name__}.{name} is not traced", hint="use a plain dict or list")
        if (attribute := class_attribute(kind, name)) is not UNSET:
            return _applied(attribute, container, kind)
        if (fallback := class_attribute(kind, "__getattr__")) is not UNSET:
            return dispatch.call(fallback, (container, name), {})
    raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")


def _of_captured(container: Any, name: str) -> Any:
    """What the user's object holds in its own `__dict__`."""
    for real, stand_in, source in context.current().shadows.values():
        if stand_in is container:
            if vars(real) is real:  # The usual way to give a dict's items as attributes.
                return container._entries.get(name)
            return shadows.shadow((place := source.then("entry", name)).follow(real), place)
    return UNSET


def require_built_in(container: Any, *names: str) -> None:
    """The stand-in for a dict or a list has only the methods of the built-in class."""
    kind = container.__class__
    for name in names if issubclass(kind, dict | list | set | collections.deque) else ():
        is_plain_copy = (kind, name) == (collections.Counter, "copy")
        if type(getattr(kind, name, None)) is FunctionType and not is_plain_copy:
            context.refuse(f"{kind.__name__}.{name} is not traced", "use a plain dict or list")
