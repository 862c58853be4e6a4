"""Getting rid of moves, by making one variable of two that never hold different live values."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from lowering.numpy_source.syntax.expressions import Expr, Variable, as_tuple, code, listed
from lowering.numpy_source.syntax.statements import (
    Block,
    Clause,
    Compound,
    Moves,
    Simple,
    Statement,
    step_back,
)


def coalesce(block: Block, parameters: Sequence[Variable]) -> Block:
    """An equal block with no `Moves`, and with as few plain assignments for them as is easy."""
    moves = list(_moves(block))
    clashes = _Clashes({variable for move in moves for variable in move})
    clashes.walk([Simple(code(), tuple(parameters)), *block], set())
    groups = {variable: [variable] for variable in clashes.related}
    for target, source in reversed(moves):
        small, large = sorted((groups[target], groups[source]), key=len)
        if small is not large and not any(groups[b] is large for a in small for b in clashes.of[a]):
            large += small
            groups.update(dict.fromkeys(small, large))
    merged: dict[Variable, Variable] = {}
    for group in {id(group): group for group in groups.values()}.values():
        leader = min(group, key=lambda v: (not v.is_parameter, v.hint is None))
        leader.is_scalar = any(variable.is_scalar for variable in group)
        leader.is_large = any(variable.is_large for variable in group)
        merged.update(dict.fromkeys(group, leader))
    return _rewritten(block, merged)


def _moves(block: Block) -> Iterator[tuple[Variable, Variable]]:
    for statement in block:
        if isinstance(statement, Moves):
            pairs = ((target, source.variable) for target, source in statement.sources.items())
            yield from ((target, source) for target, source in pairs if source)
        elif isinstance(statement, Compound):
            for clause in statement.clauses:
                yield from _moves(clause.body)


class _Clashes:
    """Two variables clash if one is bound, to anything but the other, while the other is live."""

    def __init__(self, related: set[Variable]) -> None:
        self.related = related
        self.of: defaultdict[Variable, set[Variable]] = defaultdict(set)

    def walk(self, block: Block, live: set[Variable]) -> None:
        for statement in reversed(block):
            if isinstance(statement, Compound):
                after = live | (statement.reads & self.related) if statement.repeats else live
                for clause in statement.clauses:
                    self.walk(clause.body, set(after))
            elif bound := self.related.intersection(statement.binds):
                sources = statement.sources if isinstance(statement, Moves) else {}
                for target in bound:
                    same = sources[target].variable if target in sources else None
                    for other in (live - {same} | bound) - {target}:
                        self.of[target].add(other)
                        self.of[other].add(target)
            step_back(live, statement)
            live.difference_update(v for v in statement.reads if v not in self.related)


def _rewritten(block: Block, merged: Mapping[Variable, Variable]) -> Block:
    result: list[Statement] = []
    for statement in block:
        if isinstance(statement, Simple):
            binds = tuple(merged.get(v, v) for v in statement.binds)
            renamed = Simple(statement.value.renamed(merged), binds, statement.has_effect)
            result.append(renamed if binds or statement.reads else statement)
        elif isinstance(statement, Moves):
            sources = {merged.get(v, v): x.renamed(merged) for v, x in statement.sources.items()}
            result += _in_sequence({v: x for v, x in sources.items() if x.variable is not v})
        else:
            clauses = [
                Clause(
                    c.keyword, c.subject and c.subject.renamed(merged), _rewritten(c.body, merged)
                )
                for c in statement.clauses
            ]
            result.append(Compound(tuple(clauses), statement.counter))
    return result


def _in_sequence(sources: dict[Variable, Expr]) -> Iterator[Simple]:
    """One at a time where no other still needs the old value, and the cycles as one."""
    needs = {v: dict.fromkeys(u for u in x.variables if u is not v) for v, x in sources.items()}
    readers = Counter(variable for needed in needs.values() for variable in needed)
    ready = [target for target in sources if not readers[target]]
    for target in ready:
        yield Simple(sources.pop(target), (target,), has_effect=False)
        readers.subtract(iter(needs[target]))
        ready += (v for v in needs[target] if v in sources and not readers[v])
    if sources:
        bare = listed(sources.values(), " ")
        yield Simple(bare if bare.width < 60 else as_tuple(sources.values()), tuple(sources), False)
