"""The stand-in for one of several objects of different types, chosen at run time."""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ir import functions as fn
from ir.graph import Value
from ir.ops import Check
from ir.symbolic import Sym
from tracer.capture.attempt import context, needs
from tracer.capture.calls import dispatch, hooks
from tracer.capture.flow import branches, narrowing
from tracer.capture.merging import item_forms
from tracer.capture.objects import rows
from tracer.capture.runtime.missing import UNSET
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    ARITHMETIC,
    ITEM_METHODS,
    OPERATOR_METHODS,
    Placeholder,
    StandIn,
    forwards,
)
from tracer.capture.values.buffers import Doubt

MOST_OPTIONS = 32


def _operate(self: Choice, name: str, *args: Any) -> Any:
    bare = name.strip("_")
    if bare == "divmod" or bare == "rdivmod":
        function: Any = divmod
    elif bare == "getitem":
        function = lambda option, index: hooks.box(option)[index]  # noqa: E731
    elif not (function := getattr(operator, name, None)):
        function = getattr(operator, f"__{bare[1:]}__")
    reflected = bare.startswith("r") and bare != "rshift"
    of_arrays = all(map(placeholders.is_array, self._options))
    if of_arrays:  # They only read their operands.
        args = tuple(map(merged, args))
    if of_arrays and name[:3] == "__i" and name[3:-2] in ARITHMETIC:
        split(self, lambda x: function(x, *args) is None)
        return self  # Each array was changed in place.
    return split(self, lambda x: function(*args, x) if reflected else function(x, *args))


def _convert(self: Choice, name: str, *args: Any) -> Any:
    """Python wants one plain answer, so the choice itself must be known."""
    tag, *others = possible(self)
    if others:
        tag = needs.needed(self._tag, f"the type of what is chosen at {self._doubt.at}")
    return getattr(_bound(self._options[int(tag)]), name)(*args)


@forwards(_operate, *OPERATOR_METHODS, "__getitem__", "__setitem__", "__delitem__", "__contains__")
@forwards(_convert, "__bool__", "__index__", "__int__", "__float__", "__hash__")
@forwards(_convert, "__format__", "__str__")
class Choice(StandIn):
    """Each use of it is a branch, with an arm for each option."""

    __slots__ = ("_doubt", "_options", "_tag")

    def __init__(self, tag: Value, options: tuple[Any, ...], doubt: Doubt) -> None:
        for name, value in zip(self.__slots__, (doubt, options, tag)):
            object.__setattr__(self, name, value)

    _tag: Value
    _options: tuple[Any, ...]
    _doubt: Doubt

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__name__":
            raise AttributeError(name)
        if any(callable(getattr(option.__class__, name, None)) for option in self._options):
            return functools.partial(_call_method, self, name)
        return split(self, lambda option: getattr(option, name))

    def __setattr__(self, name: str, value: Any) -> None:
        split(self, lambda option: setattr(option, name, value))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return split(self, lambda option: dispatch.call(option, args, kwargs))

    def __len__(self) -> Any:
        return dispatch.call(len, (self,), {})

    def __iter__(self) -> Any:
        items = split(self, tuple)
        return iter(items) if type(items) is tuple else _convert(self, "__iter__")

    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> Any:
        return placeholders.Traced.__array_ufunc__(self, *args, **kwargs)  # type: ignore[arg-type]


def _call_method(choice: Choice, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return split(choice, lambda option: dispatch.call(getattr(option, name), args, kwargs))


def _bound(option: Any) -> Any:
    if option is UNSET:
        raise UnboundLocalError("a variable is read that was not set on this path")
    return option


def split(thing: Any, use: Callable[[Any], Any], unset: bool = False) -> Any:
    """`use` of whichever option is chosen. Only with `unset` does it see `UNSET`."""
    if type(thing) is not Choice:
        return use(thing)
    tag: Any = placeholders.TracedNumber(thing._tag)

    def chosen(index: int, *others: int) -> Any:
        def this() -> Any:
            return use(thing._options[index] if unset else _bound(thing._options[index]))

        return branches.choose(tag == index, this, lambda: chosen(*others)) if others else this()

    return chosen(*possible(thing))


def possible(choice: Choice) -> list[int]:
    return narrowing.possible(choice._tag, len(choice._options))


def narrowed(thing: Any) -> Any:
    """Without the options that the branches around rule out."""
    return _only(thing, possible(thing)) if type(thing) is Choice else thing


def _only(thing: Choice, left: list[int]) -> Any:
    if len(left) == len(thing._options):
        return thing
    if len(left) == 1:
        return narrowed(thing._options[left[0]])
    places = [bisect.bisect_left(left, index) for index in range(left[-1] + 1)]
    options = tuple(thing._options[index] for index in left)
    return Choice(renumbered(Sym(thing._tag), places).value, options, thing._doubt)


def among(items: Any, index: Any) -> Choice | None:
    """The item of a short list that data picks."""
    if not isinstance(index, Placeholder) or not 0 < len(items) <= MOST_OPTIONS:
        return None
    if not needs.causes_of([index.sym.value]).data:
        return None
    tag = fn.size(rows.position(index, len(items)))
    if len(_all_options(items)) > len(items):  # That is more than a reordering leaves.
        items = list(map(merged, items))
    if Choice in map(type, items):
        options = _all_options(items)
        tag, items = fn.stack([_place(item, options) for item in items])[tag], options
    return Choice(tag.value, tuple(items), Doubt(context.locate().builder.location))


def _all_options(items: Sequence[Any]) -> list[Any]:
    return list({id(option): option for item in items for option in options_of(item)}.values())


def _place(item: Any, options: list[Any]) -> Sym:
    """Where among `options` it is."""
    places = [list(map(id, options)).index(id(x)) for x in options_of(item)]
    return renumbered(Sym(item._tag) if type(item) is Choice else fn.size(0), places)


def renumbered(tag: Sym, places: Sequence[int]) -> Sym:
    """`places[tag]`, with a selection only where a run of numbers breaks off."""
    shift = fn.lift(places[0])
    for old, (before, new) in enumerate(itertools.pairwise(places), 1):
        if new != before + 1:
            shift = fn.where(tag >= old, new - old, shift)
    return tag + shift


def merged(thing: Any) -> Any:
    """One object for a choice between alike ones, as a branch would give.

    Choices that meet multiply their arms. This costs a copy, and a write to it may be refused.
    """
    if type(thing) is Choice and item_forms.are_alike(thing._options):
        return split(thing, lambda option: option)
    return thing


def is_same(a: Any, b: Any) -> bool:
    """Whether they are choices that surely give one object."""
    if not (type(a) is type(b) is Choice and a._tag is b._tag):
        return False
    return list(map(id, a._options)) == list(map(id, b._options))


def settled(thing: Any, otherwise: Callable[[], Any] = lambda: _bound(UNSET)) -> Any:
    """`thing` where it is set. Elsewhere `otherwise` raises, or gives what takes its place."""
    if not may_be_unset(thing := narrowed(thing)):
        return otherwise() if thing is UNSET else thing
    present = [index for index, option in enumerate(thing._options) if option is not UNSET]
    (absent,) = set(range(len(thing._options))).difference(present)
    tag: Any = placeholders.TracedNumber(thing._tag)
    return branches.choose(tag == absent, otherwise, lambda: _only(thing, present))


def is_optional(choice: Choice) -> bool:
    """Whether it is `None` or else of one type, as the value at a tree's node may be."""
    return sum(option is not None and option is not UNSET for option in choice._options) == 1


def present(choice: Choice) -> Any:
    """The one option of an optional choice, after a check that it is the chosen one."""
    index = next(i for i, x in enumerate(choice._options) if x is not None and x is not UNSET)
    require_present(Sym(choice._tag) == index)
    return choice._options[index]


def require_present(holds: Sym) -> None:
    check = Check("TypeError", "compiled code cannot take None among these values")
    context.current().builder.emit_unhandled(check, holds.value)


def options_of(thing: Any) -> tuple[Any, ...]:
    return thing._options if type(thing) is Choice else (thing,)


def may_be_unset(thing: Any) -> bool:
    return type(thing) is Choice and any(option is UNSET for option in thing._options)


def use_lost(self: Lost, *_: Any, **__: Any) -> NoReturn:
    needs.needs_python(
        f"this object was made under a branch or loop on data ({self._doubt.at}), and only arrays,"
        " numbers and containers of them can leave one",
        hint="make it before or after",
        sites=[self._doubt.loop] if self._doubt.loop else [],
    )


@forwards(use_lost, *OPERATOR_METHODS, *ITEM_METHODS, "__call__", "__bool__", "__getattr__")
@forwards(use_lost, "__next__", "__str__", "__format__")
class Lost(StandIn):
    """An object that could not leave its region. It does no harm until it is used."""

    __slots__ = ("_doubt",)

    def __init__(self, doubt: Doubt) -> None:
        self._doubt = doubt


def lost(doubt: Doubt) -> Lost:
    return context.current().lost.setdefault(doubt, Lost(doubt))
