"""`jit` and `trace`."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

import numpy as np

from ir.errors import TraceError
from tracer import capture, checking
from tracer.backends import DEFAULT_BACKEND, check_backend_name, describe_compiled
from tracer.cache import Cache, reported
from tracer.capture.calls import dispatch
from tracer.capture.plan import RunPlain
from tracer.capture.tracing import name_of
from tracer.explanation import Explanation
from tracer.program import Program
from tracer.switches import DISABLED

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class FallbackWarning(UserWarning):
    """A function that cannot be traced runs as plain Python."""


class Jitted(Generic[Parameters, Result]):
    """A function that is compiled for each kind of call, on the first one."""

    __wrapped__: Callable[Parameters, Result]

    def __init__(
        self, function: Callable[Parameters, Result], backend: str, fallback: bool
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._cache, self._fallback = Cache(function, check_backend_name(backend)), fallback
        self._plain: str | None = None
        """Why it is no longer compiled."""

    def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if capture.is_tracing():
            return dispatch.call(self.__wrapped__, args, kwargs)  # type: ignore[no-any-return]
        if self._plain or DISABLED.get() or _raises_on_floats():
            return self.__wrapped__(*args, **kwargs)
        for entry in self._cache.entries[:1]:
            is_alike = not kwargs and not entry.keywords and entry.count == len(args)
            if is_alike and type(inputs := entry.enter(args)) is tuple:
                return entry.run(args, inputs)  # type: ignore[no-any-return]
        if found := self._find(args, kwargs):
            return found[0].run(*found[1:])  # type: ignore[no-any-return]
        return self.__wrapped__(*args, **kwargs)

    def _find(self, args: Any, kwargs: Any) -> Any:
        try:
            return None if self._plain else self._cache.find(args, kwargs)
        except RunPlain:
            self._plain = "it asks NumPy to raise floating-point errors"
        except TraceError as error:
            if not self._fallback:
                raise error.with_traceback(None) from None
            self._plain = str(error)
            message = f"{name_of(self.__wrapped__)} runs as plain Python: {error}"
            warnings.warn(message, FallbackWarning, stacklevel=3)
        return None

    def __get__(self, owner: object, _: type | None = None) -> Any:
        return self if owner is None else BoundJitted(self, owner)

    def __reduce__(self) -> Any:
        return self.__qualname__  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"<jitted {name_of(self.__wrapped__)}>"

    def trace(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program for these arguments or specs, with a snapshot of what is captured."""
        return _program(self.__wrapped__, args, kwargs, self._cache.backend)

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """What is compiled for these arguments, what stays in Python, and why. Nothing runs."""
        name, backend = name_of(self.__wrapped__), self._cache.backend
        if (found := self._find(args, kwargs)) is None:
            return Explanation(name, backend, None, self._plain)
        entry = found[0]
        account = describe_compiled(backend, entry.function)
        return Explanation(
            name, backend, entry.function, None, entry.unrolled, self._cache.retraced, account
        )

    def check(self, /, *args: Any, **kwargs: Any) -> checking.Report:
        """Run both ways on copies. Raises `AssertionError` at a difference."""
        found = self._find(args, kwargs)
        return checking.check(
            self.__wrapped__, self, args, kwargs, found[0].changed if found else ()
        )


class BoundJitted:
    """A jitted method of one object."""

    def __init__(self, jitted: Jitted[..., Any], owner: object) -> None:
        self._jitted, self.__self__ = jitted, owner
        self.__wrapped__ = MethodType(jitted.__wrapped__, owner)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._jitted(self.__self__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in ("explain", "check"):
            return functools.partial(getattr(self._jitted, name), self.__self__)
        return getattr(self.__dict__.get("__wrapped__"), name)

    def trace(self, /, *args: Any, **kwargs: Any) -> Program:
        return _program(self.__wrapped__, args, kwargs, self._jitted._cache.backend)


def _raises_on_floats() -> bool:
    return "raise" in np.geterr().values()


def _program(function: Any, args: Any, kwargs: Any, backend: str) -> Program:
    try:
        snapshot = capture.snapshot(function, args, kwargs)
    except TraceError as error:
        raise error.with_traceback(None) from None
    reported(snapshot.unrolled)
    return Program(snapshot.function, snapshot.rebuild, backend)


@overload
def jit(
    function: Callable[Parameters, Result], /, *, backend: str = ..., fallback: bool = ...
) -> Jitted[Parameters, Result]: ...
@overload
def jit(
    *, backend: str = ..., fallback: bool = ...
) -> Callable[[Callable[Parameters, Result]], Jitted[Parameters, Result]]: ...
def jit(function: Any = None, /, *, backend: str = DEFAULT_BACKEND, fallback: bool = False) -> Any:
    """Compile a NumPy function, a method or any other callable when it is first called.

    With `fallback`, one that cannot be traced runs as plain Python after a warning.
    """
    if function is None:
        return functools.partial(jit, backend=check_backend_name(backend), fallback=fallback)
    if not callable(function):
        raise TypeError(f"jit takes a function, not {function!r}; its options are keywords")
    return Jitted(function, backend, fallback)


def trace(*args: Any, **kwargs: Any) -> Any:
    """`trace(f, *args, **kwargs)` gives the `Program` of `f`. Without `f`, it is a decorator.

    Arrays and specs become parameters. Numbers, strings and what `f` captures become constants.
    """
    if not args or not callable(args[0]):
        return lambda function: trace(function, *args, **kwargs)
    function, *rest = args
    if isinstance(function, Jitted | BoundJitted):
        return function.trace(*rest, **kwargs)
    return _program(function, rest, kwargs, DEFAULT_BACKEND)
