"""Running a function on stand-ins, again and again until the plan works."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ir.errors import Error, Location, TraceError
from ir.known import NotKnown
from ir.room import roomy
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.journal import Slot
from tracer.capture.attempt.plan import Plan, Retry
from tracer.capture.attempt.trace import Trace
from tracer.capture.calls import dispatch
from tracer.capture.flow import blocks, handlers
from tracer.capture.objects import libraries, shadows
from tracer.capture.runtime.sources import Source

Result = TypeVar("Result")


def parameters_of(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # A built-in function need not say.
        return []


def argument_sources(function: Any, count: int, keywords: Sequence[str]) -> list[Source]:
    """A source for each argument, those by position first, named after its parameter."""
    parameters = parameters_of(function)
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "x")
    names += (f"{rest}{index}" for index in range(count - len(names)))
    return [Source("argument", i, label=name) for i, name in enumerate([*names[:count], *keywords])]


def name_of(function: Any) -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return "function" if name == "<lambda>" else name


def definition_of(function: Any) -> Location | None:
    inner = inspect.unwrap(function)
    code = None if libraries.library_of(inner) else getattr(inner, "__code__", None)
    return code and Location(code.co_filename, code.co_firstlineno)


@roomy()
def run(
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    plan: Plan,
    finish: Callable[[Trace, Any], Result],
    declare: Callable[[list[Any], list[Source]], list[Any]] | None = None,
) -> Result:
    """Trace a call, and `finish` it with its result. A snapshot `declare`s its arguments."""
    values, sources = [*args, *kwargs.values()], argument_sources(function, len(args), list(kwargs))
    while True:
        trace = Trace(plan, live=declare is None, builder=handlers.HandlingBuilder())
        trace.builder.location = definition_of(function)
        try:
            with context.running(trace), trace.builder:
                given = (
                    declare(values, sources)
                    if declare
                    else list(map(shadows.shadow, values, sources))
                )
                result = _call(function, given[: len(args)], dict(zip(kwargs, given[len(args) :])))
                trace.builder.location = trace.builder.location or definition_of(function)
                if not trace.is_outdated:
                    return finish(trace, result)
        except Retry:
            continue
        except Exception:
            if not trace.is_outdated:
                raise
        finally:
            trace.release()


def _endless(trace: Trace) -> TraceError:
    trace.plan.pin(set(trace.numbers.values()))
    message = "this recursion does not end while tracing, as happens where data decides its depth"
    return TraceError(message, trace.builder.location, hint="write it as a loop")


def _call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    trace, result = context.current(), Slot()

    def body() -> None:
        stand_in = shadows.of_root(function, "" if inspect.isroutine(function) else "self")
        result.write(dispatch.call(stand_in, args, kwargs))

    try:
        # Under `jit` an error is compiled too, so that what comes before it still happens.
        exits = blocks.run(body, in_region=trace.live)
    except RecursionError:
        raise _endless(trace) from None
    except NotKnown as error:
        needs.remedy(error.value, error)
    except Error as error:
        raise trace.error or TraceError(
            error.message, error.at or trace.builder.location, error.hint
        ) from None
    if trace.error:
        raise trace.error
    for scope in trace.scopes.values():
        scope.flush()
    for _, memory in trace.memories:
        memory.load()
    return result.held if exits else None
