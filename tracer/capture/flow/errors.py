"""Exceptions with traced arguments, and the checks that raise them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NoReturn

import attrs

from ir.errors import Location
from ir.graph import Value
from ir.ops import ERRORS, CallOut, Check
from ir.symbolic import Sym
from ir.types import Array
from tracer.capture.attempt import context
from tracer.capture.calls import emitting
from tracer.capture.flow import blocks, handlers
from tracer.capture.objects import actuals, foreign, outputs
from tracer.capture.runtime import recipes
from tracer.capture.values import placeholders, text
from tracer.capture.values.base import StandIn, leaves

_ARGUMENTS = "<traced arguments>"


def new_error(kind: type[BaseException], args: Any, kwargs: Any) -> BaseException:
    """An exception whose arguments may be traced."""
    args, kwargs = actuals.frozen((args, kwargs))
    if not actuals.holds_traced((args, kwargs)):
        return kind(*args, **kwargs)
    error = kind.__new__(kind)
    error.args = tuple(map(_template, args))
    vars(error)[_ARGUMENTS] = (args, kwargs)
    return error


def is_deferred(thing: Any) -> bool:
    """Whether it is an exception with traced arguments."""
    return issubclass(type(thing), BaseException) and _ARGUMENTS in vars(thing)


def arguments_of(error: BaseException) -> tuple[Any, Any]:
    """Those by position and by keyword, of a deferred exception."""
    return vars(error)[_ARGUMENTS]  # type: ignore[no-any-return]


def when_needed(error: BaseException) -> text.Text:
    """It is made only once the values are there, as a string is."""
    return text.Text(type(error), *arguments_of(error))


def attribute(error: BaseException, name: str) -> Any:
    """One of a deferred exception, whose `__init__` has not run."""
    if isinstance(type(error).__init__, FunctionType):
        message = f"the attribute {name} of an error that is made from traced values is not known"
        context.refuse(message, hint="keep the value in a variable")
    return arguments_of(error)[0] if name == "args" else getattr(error, name)


class _Blank:
    def __format__(self, _: str) -> str:
        return "{}"

    def __repr__(self) -> str:
        return "{}"


def _template(argument: Any) -> Any:
    """An argument with `{}` for each traced value, as far as that can be had."""
    if type(argument) is text.Text:
        try:
            return argument.function(*actuals.opened(argument.args, _template))
        except (TypeError, ValueError, KeyError):
            return next((x for x in leaves(argument.args) if type(x) is str), "")
    return _Blank() if isinstance(argument, StandIn) else argument


def raised(error: Exception) -> blocks.Exits:
    """End this path with `error`."""
    if exit := handlers.exit_for(type(error)):
        return exit.jump(error).exits
    builder = context.current().builder
    builder.location = _origin(error) or builder.location
    kind, packed = type(error), outputs.Writer(copies=True)
    name = next(base.__name__ for base in kind.__mro__ if ERRORS.get(base.__name__) is base)
    arguments = vars(error).get(_ARGUMENTS)
    if arguments is None:
        make = _copier(error)
    else:
        recipe = packed.of(arguments)

        def make(*details: Any) -> BaseException:
            args, kwargs = recipe(recipes.Run(details))
            return kind(*args, **kwargs)

    if any(value.rank for value in packed.values):
        _raise_in_python(make, packed.values)
        packed.values.clear()
    message = " ".join(map(str, error.args))
    builder.emit_unhandled(
        Check(name, message, _Maker(kind, make)), builder.constant(False), *packed.values
    )
    return {}


@attrs.frozen
class _Maker:
    """Makes the error of a check, whose name says only what it is derived from."""

    kind: type[Exception]
    make: Callable[..., BaseException]

    def __call__(self, *details: Any) -> BaseException:
        return self.make(*details)


def kind_of(check: Check) -> type[Exception]:
    return check.make.kind if isinstance(check.make, _Maker) else ERRORS[check.error]


def of_check(check: Check, details: Sequence[Value]) -> BaseException:
    """What a handler gets in place of a check that fails."""
    if (make := check.make) and not details:
        return make()
    shown = (placeholders.scalar(Sym(detail)) for detail in details)
    # With `str.format`, each tracing of a loop's body gives a text of the same form.
    show = (lambda *x: str(make(*x)),) if make else (str.format, check.message)
    message = text.text(*show, *shown)
    return new_error(kind_of(check), (message,), {})


def _raise_in_python(make: Callable[..., BaseException], values: list[Value]) -> None:
    """For a message that shows arrays, which no check can hold."""

    def run(arrays: Sequence[Array]) -> NoReturn:
        raise make(*arrays)

    context.current().builder.emit_all(CallOut("raise", (), run, purity="pure"), *values)


def is_from_python(thing: Any) -> bool:
    """Whether it stands for the error of a call out, whose class is known only at run time."""
    return type(thing) is foreign.Foreign and type(thing._example) is Exception


def raise_again(error: foreign.Foreign) -> BaseException:
    """Raise the error of a call out. Gives a jump, since nothing follows."""
    emitting.call_out(_throw, "raise", ((error,), {}), None, catches=True)
    builder = context.current().builder
    builder.emit_unhandled(Check("RuntimeError", "not reached"), builder.constant(False))
    return blocks.Jump({})


def _throw(error: BaseException) -> NoReturn:
    raise error


def _copier(error: Exception) -> Callable[..., BaseException]:
    # The traceback would keep the whole trace alive.
    kind, args, attributes = type(error), error.args, copy.copy(vars(error))
    state: Any = object.__getstate__(error)
    attributes |= state[1] if type(state) is tuple else {}  # Its slots.

    def make(*_: Any) -> BaseException:
        fresh = kind.__new__(kind, *args)
        fresh.args = args
        for name, value in copy.deepcopy(attributes).items():
            object.__setattr__(fresh, name, value)
        return fresh

    return make


def _origin(error: BaseException) -> Location | None:
    location, traceback = None, error.__traceback__
    while traceback:
        if context.USER_CODE in traceback.tb_frame.f_globals:
            location = Location(traceback.tb_frame.f_code.co_filename, traceback.tb_lineno)
        traceback = traceback.tb_next
    return location
