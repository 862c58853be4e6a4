"""Branches and loops on symbolic arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ir.bounds import at_most
from ir.builder import Builder
from ir.dims import Dim
from ir.functions.elementwise import cast, lift
from ir.graph import Region, Value
from ir.ops import For, If, While
from ir.symbolic import Like, Sym, emit_all
from ir.types import BOOL


def _region(params: Sequence[Value], body: Callable[..., Sequence[Like]]) -> Region:
    return Builder.active().region(params, lambda: [lift(x).value for x in body(*map(Sym, params))])


def cond(
    holds: Like, then: Callable[[], Sequence[Like]], otherwise: Callable[[], Sequence[Like]]
) -> tuple[Sym, ...]:
    return emit_all(If(_region((), then), _region((), otherwise)), cast(holds, BOOL))


def for_loop(
    start: Dim, stop: Dim, body: Callable[..., Sequence[Like]], *state: Like, step: int = 1
) -> tuple[Sym, ...]:
    """`for i in range(start, stop, step): state = body(i, *state)`"""
    carried = list(map(lift, state))
    if at_most(stop, start) if step > 0 else at_most(start, stop):
        return tuple(Sym(x.value) for x in carried)  # A check in the body might fail at once.
    params = [For.counter(start, stop, step, "i"), *(Value(x.value.type) for x in carried)]
    return emit_all(For(_region(params, body), start, stop, step), *carried)


def while_loop(
    test: Callable[..., Like], body: Callable[..., Sequence[Like]], *state: Like
) -> tuple[Sym, ...]:
    """`while test(*state): state = body(*state)`"""

    def tested(values: Sequence[Like]) -> list[Sym]:
        syms = [Sym(lift(x).value) for x in values]
        return [cast(test(*syms), BOOL), *syms]

    carried = tested(state)
    params = [Value(x.value.type) for x in carried]
    return emit_all(While(_region(params, lambda _, *now: tested(body(*now)))), *carried)[1:]
