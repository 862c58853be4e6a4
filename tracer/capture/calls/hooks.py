"""What rewritten code calls."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from ir import functions as fn
from ir.functions.scalars import require_equal
from ir.graph import Value
from ir.ops import constant_of
from tracer.capture.attempt import context
from tracer.capture.calls import dispatch, matching, numpy_calls, overloads, protocols, reflection
from tracer.capture.flow import (
    blocks,
    branches,
    choices,
    comprehensions,
    errors,
    handlers,
    loops,
    steps,
)
from tracer.capture.objects import actuals, functions, owning
from tracer.capture.rewriting import names
from tracer.capture.values import placeholders, text
from tracer.capture.values.base import StandIn


@functools.cache
def table() -> dict[str, Callable[..., Any]]:
    """Every hook, under the name that rewritten code knows it by."""
    here = (x for x in globals().values() if getattr(x, "__module__", None) == __name__)
    elsewhere = (
        *(protocols.truth, protocols.negate, owning.own, blocks.call, choices.settled),
        *(branches.branch, branches.choose, loops.for_loop, loops.while_loop),
        *(handlers.try_, handlers.inside_with, comprehensions.gather),
        *(matching.is_sequence, matching.middle_of, matching.is_mapping, matching.other_items),
        *(matching.field_of, reflection.is_instance),
    )
    return {names.of_hook(hook.__name__): hook for hook in (*here, *elsewhere)}


def named(name: str, thing: Any) -> None:
    """Let the value of a variable show its name, in the IR and in generated source."""
    if context.USER_CODE not in sys._getframe(1).f_globals:
        return  # A variable of our own `sum` or `scan` would mean nothing to the user.
    if type(thing) is placeholders.TracedArray:
        value = None if thing._view.ops else thing._view.buffer.held
    else:
        value = thing.value if isinstance(thing, placeholders.TracedValue) else None
    if type(value) is Value and value.node and constant_of(value) is None:
        value.name = value.name or name


def callee(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: dispatch.call(function, args, kwargs)


class _Box:
    """Subscripts a real object, with an index that may be traced."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __getitem__(self, index: Any) -> Any:
        target = self.target
        for name in ("r_", "c_", "mgrid", "ogrid"):
            if target is getattr(np, name):
                found = fn.FUNCTIONS[f"numpy.{name}"]
                return dispatch.guarded(numpy_calls.compiled, found, found.name, (index,), {})
        if own := overloads.method(target, "getitem"):
            return own(index)
        if isinstance(target, tuple | list):
            return protocols.item_of(target, index)
        if type(target) not in (np.ndarray, range):
            return target[index]
        if actuals.holds_traced(index):
            return dispatch.call(np.asarray, (target,), {})[index]
        return owning.own(target[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        owning.require_own(self.target)
        self.target[index] = value

    def __delitem__(self, index: Any) -> None:
        owning.require_own(self.target)
        del self.target[index]


def box(target: Any) -> Any:
    return target if isinstance(target, StandIn) else _Box(target)


class _Attributes:
    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "owner", owner)

    def __getattribute__(self, name: str) -> Any:
        return protocols.attribute(object.__getattribute__(self, "owner"), name)


def reading(owner: Any) -> Any:
    """The owner of an attribute that is being read."""
    return _Attributes(owner)


def changing(owner: Any) -> Any:
    """The owner of an attribute that is being set."""
    if not isinstance(owner, StandIn | BaseException):
        if not (isinstance(owner, FunctionType) and functions.is_traced(owner)):
            context.refuse(
                f"cannot set an attribute of a library's {type(owner).__name__} while tracing",
                hint="set it before the call",
            )
        owning.require_own(owner)
    return owner


def unpack(items: Any, pattern: tuple[Any, ...] | None) -> Any:
    """`items` for an assignment to several names, whose number may be checked at run time."""
    if pattern is None or not isinstance(items, StandIn | tuple):
        return items
    if type(items) is choices.Choice:
        return choices.split(items, functools.partial(unpack, pattern=pattern))
    if steps.has_steps(items):
        context.locate()
        found, message = steps.steps_of(items), "expected {} values to unpack, but got {}"
        require_equal(found.count, len(pattern), "ValueError", message, len(pattern), found.count)
        items = tuple(map(found.at, range(len(pattern))))
    items = tuple(items)
    return (*map(unpack, items, pattern), *items[len(pattern) :])


def both(first: Any, *others: Callable[[], Any]) -> Any:
    if not others:
        return first
    second, *rest = others
    return branches.choose(first, lambda: both(second(), *rest), lambda: _tested(first, False))


def either(first: Any, *others: Callable[[], Any]) -> Any:
    if not others:
        return first
    second, *rest = others
    return branches.choose(first, lambda: _tested(first, True), lambda: either(second(), *rest))


def _tested(thing: Any, outcome: bool) -> Any:
    """`thing` in the arm where its truth is known, which for a boolean says all."""
    return thing.__class__(outcome) if thing.__class__ in (bool, np.bool_) else thing


_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "is": protocols.identical,
    "is not": lambda a, b: protocols.negate(protocols.identical(a, b)),
    "in": lambda a, b: protocols.contains(b, a),
    "not in": lambda a, b: protocols.negate(protocols.contains(b, a)),
}


def compare(left: Any, *links: tuple[str, Callable[[], Any]]) -> Any:
    (name, operand), *rest = links
    test = _TESTS.get(name) or functools.partial(protocols.compare, getattr(operator, name))
    result = test(left, right := operand())
    return both(result, lambda: compare(right, *rest)) if rest else result


def _join(*parts: Any) -> str:
    def piece(value: Any, conversion: int, spec: str) -> str:
        convert = {ord("s"): str, ord("r"): repr, ord("a"): ascii}.get(conversion)
        return format(convert(value) if convert else value, spec)

    return "".join(part if type(part) is str else piece(*part) for part in parts)


def formatted(*parts: Any) -> Any:
    return text.text(_join, *parts)


def operate(name: str, left: Any, *right: Any) -> Any:
    if name in ("mod", "imod") and type(left) in (str, text.Text):
        return text.text(operator.mod, left, *right)
    return overloads.operate(name, left, *right)


def breaking() -> BaseException:
    return context.current().loops[-1].broke.jump()


def continuing() -> BaseException:
    return context.current().loops[-1].continued.jump()


def returning(value: Any) -> BaseException:
    return context.current().frames[-1].returned.jump(value)


def raising(error: Any) -> Any:
    def throw(option: Any) -> NoReturn:
        raise raising(option)

    if type(error) is choices.Lost:
        choices.use_lost(error)
    if errors.is_from_python(error):
        return errors.raise_again(error)
    return choices.split(error, throw) if type(error) is choices.Choice else error


def resume(exits: blocks.Exits | None) -> None:
    if exits is not None:
        blocks.resume(exits)


def finally_(body: Callable[[], None], final: Callable[[], None]) -> None:
    try:
        exits = handlers.protect(body)
    except Exception:
        final()
        raise
    final()
    blocks.resume(exits)


def error_of(statement: handlers.Try, index: int) -> Any:
    return statement.errors[index]


def handle(statement: handlers.Try, otherwise: Callable[[], None], *bodies: Any) -> None:
    for caught, body in reversed(list(zip(statement.caught, bodies))):
        otherwise = functools.partial(branches.branch, caught, body, otherwise)
    otherwise()


def refuse_frame(name: str) -> NoReturn:
    context.refuse(f"{name}() cannot be traced", hint="name the variables that you need")


def refuse_class() -> NoReturn:
    context.refuse("a class is defined inside a traced function", hint="define it outside")
