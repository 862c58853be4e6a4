"""`for` and `while`: rolled where that can be done, with first steps peeled off or all unrolled."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from ir.errors import TraceError
from ir.known import known
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.plan import Site
from tracer.capture.calls import protocols
from tracer.capture.flow import blocks, branches, choices, rolling, steps, trees
from tracer.capture.objects import owning, proxies
from tracer.capture.values import placeholders

MOST_PEELED = 3
MOST_UNROLLED_ON_DATA = 10_000
"""Steps of a loop that only data can end, after which it counts as endless."""


@attrs.define(eq=False)
class Loop:
    site: Site
    body: Callable[..., None]
    dead: blocks.Dead
    broke: blocks.Exit = attrs.Factory(lambda: blocks.Exit())
    continued: blocks.Exit = attrs.Factory(lambda: blocks.Exit())
    rolling: bool = False
    descent: trees.Descent | None = None

    def step(self, *item: Any) -> None:
        blocks.resume(self.continued.absorb(blocks.run(lambda: self.body(*item), self.dead))[0])

    def peel(self, test: Any, step: Callable[[], None], rest: Callable[[], None]) -> None:
        def peeled() -> None:
            if self.descent:
                self.descent.step(step, rest)
            else:
                step()
                rest()

        branches.branch(test, peeled, lambda: None)

    def run(self, how: Callable[[], None]) -> Any:
        """Trace the whole loop, and tell whether it ended without `break`."""
        trace = context.current()
        trace.loops.append(self)
        try:
            exits = blocks.run(how, self.dead)
        finally:
            trace.loops.pop()
        exits, broke, _ = self.broke.absorb(exits)
        blocks.resume(exits)
        return protocols.negate(broke)

    def unroll(self, next_step: Callable[[], bool], reason: TraceError) -> None:
        """Each step is skipped by itself after a jump, so that the branches do not nest."""
        exits: blocks.Exits = {blocks.FALL: None}
        count, more = 0, True

        def guarded() -> None:
            nonlocal more
            blocks.resume(exits)
            more = next_step()

        while more and blocks.FALL in exits:
            exits = blocks.run(guarded, self.dead)
            count += more
            if count > MOST_UNROLLED_ON_DATA and len(exits) > 1:
                context.fail(reason)
        unrolled = context.current().unrolled
        unrolled[self.site] = (unrolled.get(self.site, (0,))[0] + count, reason)
        blocks.resume(exits)


def _loop(body: Any, dead: Any) -> Loop:
    return Loop((body.__code__, context.locate().builder.location), body, blocks.variables(dead))


def for_loop(iterable: Any, body: Callable[[Any], None], dead: Any, short: int = 0) -> Any:
    """A loop of at most `short` steps is unrolled."""
    if type(iterable) is choices.Choice:
        return choices.split(iterable, lambda option: for_loop(option, body, dead, short))
    loop = _loop(body, dead)
    if type(iterable) is proxies.Proxy and not proxies.is_definition(iterable):
        iterable = proxies.special(iterable, "__iter__")  # It may have steps.
    while type(iterable) is steps.Filter:
        loop.body, iterable = functools.partial(_if_kept, iterable, loop.body), iterable.used_up()
    if not steps.has_steps(iterable):
        python = context.error_here(f"it runs over a {iterable.__class__.__name__}")
        owning.require_fresh(iterable)
        return loop.run(lambda: _unroll_for(loop, iter(iterable), python))
    positions = steps.steps_of(iterable)
    count, reason = positions.count, context.current().plan.unrolled.get(loop.site)
    if reason and not isinstance(count, int):
        count = _known(placeholders.number(count), reason)
    if isinstance(count, int) and count <= short:
        reason = context.error_here("it is short")
    if reason is None:
        return loop.run(lambda: _roll_for(loop, positions, MOST_PEELED))
    return loop.run(lambda: _unroll_for(loop, iter(positions), reason))


def _if_kept(items: steps.Filter, body: Callable[[Any], None], item: Any) -> None:
    branches.branch(items.keeps(item), lambda: body(item), lambda: None)


def _known(traced: Any, reason: TraceError) -> Any:
    """What decides the steps of a loop that must be unrolled."""
    if (value := known(traced.value)) is None:
        error = TraceError(
            f"{reason.message}; the loop cannot be unrolled, since data decides its steps",
            reason.at,
            reason.hint,
        )
        needs.remedy(traced.value, error)
    return value.item()


def _unroll_for(loop: Loop, items: Iterator[Any], reason: TraceError) -> None:
    def next_step() -> bool:
        for item in items:
            loop.step(item)
            return True
        return False

    loop.unroll(next_step, reason)


def _roll_for(loop: Loop, positions: steps.Steps, peels: int) -> None:
    if positions.count != 0 and not rolling.roll_for(loop, positions, may_peel=peels > 0):
        loop.peel(
            placeholders.number(positions.count) > 0,
            lambda: loop.step(positions.at(0)),
            lambda: _roll_for(loop, positions.rest(), peels - 1),
        )


def while_loop(test: Callable[[], Any], body: Callable[[], None], dead: Any) -> Any:
    loop = _loop(body, dead)

    def holds() -> Any:
        return protocols.truth(test())

    if (reason := context.current().plan.unrolled.get(loop.site)) is None:
        return loop.run(lambda: _roll_while(loop, holds, MOST_PEELED))

    def next_step() -> bool:
        more = holds()
        if more := more if type(more) is bool else _known(more, reason):
            loop.step()
        return bool(more)

    return loop.run(lambda: loop.unroll(next_step, reason))


def _roll_while(loop: Loop, holds: Callable[[], Any], peels: int) -> None:
    first = holds()
    if first is not False and not rolling.roll_while(loop, first, holds, may_peel=peels > 0):
        loop.peel(first, loop.step, lambda: _roll_while(loop, holds, peels - 1))
