"""`try` and `with`: where a handler waits for its error, a check becomes a branch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs

from ir.builder import Builder
from ir.errors import Error, Location, TraceError
from ir.graph import Value, functions_in
from ir.ops import CallOut, Check, Composite, Invocation, Op
from ir.rebuilder import Rebuilder
from ir.symbolic import Sym
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.journal import Slot
from tracer.capture.flow import blocks, branches, errors
from tracer.capture.objects import actuals
from tracer.capture.values import placeholders


@attrs.define(eq=False)
class Try:
    """A `try` statement."""

    kinds: Sequence[Callable[[], Any]]
    exits: list[blocks.Exit]
    caught: list[Any] = attrs.Factory(list)
    """Whether each handler is to run."""
    errors: list[Any] = attrs.Factory(list)


def waiting() -> dict[blocks.Exit, Any]:
    """The open handlers, in the order in which Python tries them, with the classes they take."""
    return {
        exit: actuals.opened(kinds())
        for statement in reversed(context.current().tries)
        for kinds, exit in zip(statement.kinds, statement.exits)
    }


def exit_for(kind: type) -> blocks.Exit | None:
    return next((exit for exit, kinds in waiting().items() if issubclass(kind, kinds)), None)


def try_(body: Callable[[], None], *kinds: Callable[[], Any]) -> Try:
    trace, made = context.current(), Try(kinds, [blocks.Exit() for _ in kinds])

    def protected() -> None:
        try:
            body()
        except Exception as error:
            if isinstance(error, Error) or (exit := exit_for(type(error))) not in made.exits:
                raise
            assert exit
            raise exit.jump(error) from None

    trace.tries.append(made)
    try:
        exits = protect(protected)
    finally:
        trace.tries.pop()
    # Where the body never gets to its end, what no other handler takes is the last one's.
    reached = [exit for exit in made.exits if exit in exits]
    last = reached[-1] if reached and blocks.FALL not in exits else None
    for exit in made.exits:
        exits, caught, error = exit.absorb(exits)
        made.caught.append(exit is last or caught)
        made.errors.append(error)
    blocks.resume(exits)
    return made


def next_item(call: Callable[[], Any]) -> Any:
    """What a `__next__` gives. Python's loops see only an error that is raised while tracing."""
    if exit_for(StopIteration):
        return call()
    item = Slot()
    (has_ended,) = try_(lambda: item.write(call()), lambda: StopIteration).caught
    if type(has_ended) is not bool:
        needs.needs_python("data decides where this iterator ends", "use a while loop")
    if has_ended:
        raise StopIteration
    return item.held


class Suppress:
    """`contextlib.suppress`, whose block is traced as a `try` is."""

    def __init__(self, *kinds: type) -> None:
        self.kinds = kinds

    def __enter__(self) -> None:
        context.current().suppressed += self.kinds

    def __exit__(self, *_: Any) -> None:
        pass


def inside_with(body: Callable[[], None]) -> blocks.Exits:
    trace = context.current()
    kinds, trace.suppressed = trace.suppressed, ()
    return protect((lambda: try_(body, lambda: kinds)) if kinds else body)


def protect(body: Callable[[], object]) -> blocks.Exits:
    """Trace a block after which other code runs, whichever way it is left."""
    trace = context.current()
    trace.protected += 1
    try:
        return blocks.run(body)
    finally:
        trace.protected -= 1


def jump_unless(holds: Sym, exit: blocks.Exit, error: Any) -> None:
    def jump() -> None:
        raise exit.jump(error)

    branches.branch(placeholders.number(holds), lambda: None, jump)


class HandlingBuilder(Builder):
    """Shows all that may raise to the handlers that are open."""

    def emit_all(self, op: Op, *operands: Value) -> tuple[Value, ...]:
        if not context.current().tries:
            return super().emit_all(op, *operands)
        if isinstance(op, Check) and (exit := exit_for(errors.kind_of(op))):
            self._require_own_region(op)
            jump_unless(Sym(operands[0]), exit, errors.of_check(op, operands[1:]))
            return ()
        if isinstance(op, Invocation) and _concerns_handlers(op):
            return tuple(Rebuilder(self).inline(op.function, operands))
        if isinstance(op, CallOut) and op.function:
            function = _uncaught(op.name, op.function, tuple(waiting().values()), self.location)
            op = attrs.evolve(op, function=function)
        return super().emit_all(op, *operands)

    def emit_unhandled(self, check: Check, *operands: Value) -> None:
        """A check whose error none of the user's handlers may take."""
        super().emit_all(check, *operands)

    def _require_own_region(self, check: Check) -> None:
        """No jump can leave a region that a library function has opened."""
        logs = context.current().journal.logs
        if self.scopes[-1] is not (logs[-1].scope if logs else self.scopes[0]):
            message = f"the {check.error} of this call cannot be caught"
            context.refuse(message, "test for it beforehand")


def _concerns_handlers(op: Invocation) -> bool:
    """Whether a user's function may raise what a handler waits for, and so must be inlined."""
    if isinstance(op, Composite) and op.builtin:
        return False
    inner = (node.op for function in functions_in(op.function) for node in function.walk())
    return any(
        isinstance(x, CallOut) or (isinstance(x, Check) and exit_for(errors.kind_of(x)))
        for x in inner
    )


def _uncaught(
    name: str, function: Callable[[Any], Any], kinds: Any, at: Location | None
) -> Callable[[Any], Any]:
    """`function`, which says so where a handler should have taken its error."""

    def run(arrays: Any) -> Any:
        try:
            return function(arrays)
        except Exception as error:
            if isinstance(error, Error) or not isinstance(error, kinds):
                raise
            message = f"{name} raised {error!r}, which compiled code cannot catch here"
            raise TraceError(message, at, "test its arguments beforehand") from error

    return run
