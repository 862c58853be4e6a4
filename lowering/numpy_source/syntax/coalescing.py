"""Getting rid of moves, by making one variable of two that never hold different live values."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from lowering.numpy_source.syntax.expressions import Expr, Variable, as_tuple, code, listed
from lowering.numpy_source.syntax.statements import (
    Block,
    Clause,
    Compound,
    Moves,
    Simple,
    Statement,
)

Pair = tuple[Variable, Variable]
Groups = dict[Variable, list[Variable]]


def coalesce(block: Block, parameters: Sequence[Variable]) -> Block:
    """An equal block with no `Moves`, and with as few plain assignments for them as is easy."""
    moves = list(_moves(block))[::-1]
    clashes = _Clashes(_grouped(moves, {}))
    clashes.walk([Simple(code(), tuple(parameters)), *block])
    merged: dict[Variable, Variable] = {}
    for variable, group in _grouped(moves, clashes.of).items():
        if variable not in merged:
            leader = min(group, key=lambda v: (not v.is_parameter, v.hint is None))
            leader.is_scalar = any(member.is_scalar for member in group)
            leader.is_large = any(member.is_large for member in group)
            merged.update(dict.fromkeys(group, leader))
    return _rewritten(block, merged)


def _grouped(moves: Sequence[Pair], clashes: Mapping[Variable, set[Variable]]) -> Groups:
    """Join the two sides of each move in turn, unless that puts two that clash together."""
    groups = {variable: [variable] for move in moves for variable in move}
    for target, source in moves:
        small, large = sorted((groups[source], groups[target]), key=len)
        rivals = (groups[rival] for member in small for rival in clashes.get(member, ()))
        if small is not large and all(group is not large for group in rivals):
            large += small
            groups.update(dict.fromkeys(small, large))
    return groups


def _moves(block: Block) -> Iterator[Pair]:
    for statement in block:
        if isinstance(statement, Moves):
            pairs = ((target, source.variable) for target, source in statement.sources.items())
            yield from ((target, source) for target, source in pairs if source)
        elif isinstance(statement, Compound):
            for clause in statement.clauses:
                yield from _moves(clause.body)


class _Clashes:
    """Two variables clash if one is bound, to anything but the other, while the other is live.

    Only those that moves connect are compared, and an arm's changes to the live sets are undone
    rather than made on a copy, so that the work does not grow with the number that are live.
    """

    def __init__(self, families: Groups) -> None:
        self.of: defaultdict[Variable, set[Variable]] = defaultdict(set)
        shared: defaultdict[int, set[Variable]] = defaultdict(set)
        self._live = {variable: shared[id(family)] for variable, family in families.items()}
        """For each variable, the live ones of its family."""
        self._flipped: list[Variable] = []

    def walk(self, block: Block) -> None:
        for statement in reversed(block):
            if isinstance(statement, Compound):
                self._mark(statement.reads if statement.repeats else (), live=True)
                for clause in statement.clauses:
                    start = len(self._flipped)
                    self.walk(clause.body)
                    while len(self._flipped) > start:
                        self._flip(self._flipped.pop())
            else:
                self._bind(statement)
            self._mark(statement.binds, live=False)
            self._mark(statement.reads, live=True)

    def _bind(self, statement: Simple | Moves) -> None:
        sources = statement.sources if isinstance(statement, Moves) else {}
        self._mark(statement.binds, live=True)
        for target in statement.binds:
            source = sources[target].variable if target in sources else None
            same = None if source in sources else source
            for other in self._live.get(target, set()) - {target, same}:
                self.of[target].add(other)
                self.of[other].add(target)

    def _mark(self, variables: Iterable[Variable], live: bool) -> None:
        for variable in variables:
            if variable in self._live and (variable in self._live[variable]) != live:
                self._flip(variable)
                self._flipped.append(variable)

    def _flip(self, variable: Variable) -> None:
        self._live[variable] ^= {variable}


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
