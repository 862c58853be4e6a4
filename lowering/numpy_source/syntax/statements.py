"""Statements, and which variables each one reads and binds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import attrs

from lowering.numpy_source.syntax.expressions import Expr, Variable


@attrs.frozen(eq=False)
class Simple:
    """`binds = value`; with nothing to bind, `value` is the whole line."""

    value: Expr
    binds: tuple[Variable, ...] = ()
    has_effect: bool = True

    @property
    def reads(self) -> list[Variable]:
        return self.value.variables


@attrs.frozen(eq=False)
class Moves:
    """Assignments that happen at once. They alone may bind a variable that is bound elsewhere."""

    sources: dict[Variable, Expr]

    @property
    def binds(self) -> tuple[Variable, ...]:
        return tuple(self.sources)

    @property
    def reads(self) -> list[Variable]:
        return [variable for source in self.sources.values() for variable in source.variables]


@attrs.frozen
class Clause:
    keyword: str
    subject: Expr | None
    body: Block


@attrs.frozen(eq=False, slots=False)
class Compound:
    clauses: tuple[Clause, ...]
    counter: Variable | None = None
    """What a `for` binds."""

    @property
    def repeats(self) -> bool:
        return self.clauses[0].keyword in ("for", "while")

    @cached_property
    def binds(self) -> set[Variable]:
        """On every path."""
        if len(self.clauses) == 1:
            return set()
        bound = ({v for inner in clause.body for v in inner.binds} for clause in self.clauses)
        return set.intersection(*bound)

    @cached_property
    def reads(self) -> set[Variable]:
        """On some path, before it binds them."""
        read: set[Variable] = set()
        for clause in self.clauses:
            live: set[Variable] = set()
            for statement in reversed(clause.body):
                step_back(live, statement)
            read.update(live, clause.subject.variables if clause.subject else ())
        return read - {self.counter}


Statement: TypeAlias = Simple | Moves | Compound
Block: TypeAlias = Sequence[Statement]


def when(condition: Expr, *body: Statement) -> Compound:
    return Compound((Clause("if", condition, body),))


def step_back(live: set[Variable], statement: Statement) -> None:
    """From the variables that are live after a statement to those that are before it."""
    live.difference_update(statement.binds)
    live.update(statement.reads)


def without_unread(block: Block, read: set[Variable]) -> Block:
    """Drop assignments that nothing reads. `read` gains what the rest does."""
    kept: list[Statement] = []
    for statement in reversed(block):
        if isinstance(statement, Compound):
            clauses = [
                attrs.evolve(c, body=without_unread(c.body, read)) for c in statement.clauses
            ]
            statement = Compound(tuple(clauses), statement.counter)
        elif isinstance(statement, Simple) and not statement.has_effect:  # noqa: SIM102
            if read.isdisjoint(statement.binds):
                continue
        read.update(statement.reads)
        kept.append(statement)
    return kept[::-1]
