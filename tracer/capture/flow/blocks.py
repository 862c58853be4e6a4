"""Blocks, and the ways out of them.

`break`, `continue`, `return` and a caught error all raise `Jump`, having set their exit's flag.
Where only some paths jump, the rest of the block is traced as the other arm of an open branch,
which the end of the block closes.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any

import attrs

from ir.errors import Error
from tracer.capture.attempt import context
from tracer.capture.attempt.journal import Slot, Variable
from tracer.capture.flow import branches, choices, errors, recursion, trees
from tracer.capture.runtime.missing import ABSENT


class ExitSlot(Slot):
    exit_only = True


@attrs.frozen(eq=False)
class Exit:
    flag: Slot = attrs.Factory(lambda: ExitSlot(False))
    """Whether it was taken."""
    payload: Slot = attrs.Factory(ExitSlot)

    def jump(self, payload: Any = ABSENT) -> Jump:
        self.flag.write(True)
        self.payload.write(payload)
        return Jump({self: None})

    def reset(self) -> None:
        self.flag.write(False)
        self.payload.write(ABSENT)

    def absorb(self, exits: Exits) -> tuple[Exits, Any, Any]:
        """Let the paths that took this exit go on. Also gives its flag and its payload."""
        taken, payload = self.flag.held, self.payload.held
        self.reset()
        return {FALL if exit is self else exit: None for exit in exits}, taken, payload


FALL = None
"""The way out of a block that is no jump."""

Exits = dict[Exit | None, None]
"""An ordered set. It is empty where every path raises."""

Dead = Collection[Variable]
"""Variables that nothing reads before they are set again."""


class Jump(BaseException):
    def __init__(self, exits: Exits) -> None:
        self.exits = exits


@attrs.frozen(eq=False)
class Frame:
    variables: list[Variable]
    private: Dead
    """Those that end with the call."""
    visit: recursion.Visit
    returned: Exit = attrs.Factory(Exit)


@attrs.define(eq=False)
class Block:
    frame: Frame | None
    forks: list[branches.Fork] = attrs.Factory(list)


def variables(closure: FunctionType | None) -> list[Variable]:
    """The variables that a `lambda` of the rewritten code mentions."""
    trace = context.current()
    return [
        trace.variables.get(id(cell))
        or trace.variables.setdefault(id(cell), Variable(cell, trace.journal.clock))
        for cell in (closure and closure.__closure__) or ()
    ]


class _OwnVariables(contextlib.AbstractContextManager[None]):
    """A block is a nested function, so Python takes an unset local variable for a free one."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: Any) -> None:
        if type(error) is NameError and "free variable" in str(error):
            message = f"cannot access local variable {error.name!r}, which has no value"
            raise UnboundLocalError(message).with_traceback(traceback) from None


def run(body: Callable[[], object], dead: Dead = (), in_region: bool = False) -> Exits:
    """Trace `body` to its end on every path."""
    trace = context.current()
    trace.blocks.append(block := Block(trace.frames[-1] if trace.frames else None))
    try:
        with _OwnVariables():
            body()
        exits: Exits = {FALL: None}
    except Jump as jump:
        exits = jump.exits
    except Exception as error:
        if isinstance(error, Error | RecursionError) or not (in_region or block.forks):
            raise
        exits = errors.raised(error)
    finally:
        trace.blocks.pop()
    while block.forks:
        exits = block.forks.pop().close(exits, dead)
    return exits


def resume(exits: Exits) -> None:
    """Go on after a block, on those paths that did not jump."""
    if FALL not in exits:
        raise Jump(exits)
    if jumps := [exit for exit in exits if exit is not FALL]:
        branches.skip_if_taken(jumps)


def _nodes(frame: Frame) -> list[Variable]:
    """The variables with which a recursion goes on to one of several children."""
    callers = [x for x in context.current().frames if x.visit.code is frame.visit.code]
    return [
        variable
        for variable, *earlier in zip(frame.variables, *(x.variables for x in callers))
        if type(variable.held) is choices.Choice and any(trees.is_fork(x.held) for x in earlier)
    ]


def call(body: Callable[[], None], shared: FunctionType, private: FunctionType) -> Any:
    """Trace the body of a function."""
    trace, own = context.current(), variables(private)
    every, callers = [*variables(shared), *own], [frame.visit for frame in trace.frames]
    held = (variable.held for variable in every)
    visit = recursion.visit(body.__code__, len(trace.journal.logs), held, callers)
    frame = Frame(every, frozenset(own), visit)
    for node in _nodes(frame):
        body = functools.partial(trees.at_each, node, body)
    for variable in frame.variables:
        trace.journal.touch(variable)
    trace.frames.append(frame)
    try:
        exits = run(body, frame.private)
    finally:
        trace.frames.pop()
        for variable in own:
            del trace.variables[id(variable.cell)]
    exits, _, result = frame.returned.absorb(exits)
    resume(exits)
    return result
