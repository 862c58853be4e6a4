"""From statements to text: naming variables, releasing arrays, and breaking long lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from lowering.numpy_source.syntax.coalescing import coalesce
from lowering.numpy_source.syntax.expressions import (
    Expr,
    Gap,
    Variable,
    assignment,
    call,
    code,
    listed,
)
from lowering.numpy_source.syntax.flow import straighten
from lowering.numpy_source.syntax.names import Names
from lowering.numpy_source.syntax.statements import (
    Block,
    Compound,
    Simple,
    Statement,
    without_unread,
)

LINE_LENGTH = 100
INDENT = "    "


def definition(name: str, parameters: Mapping[Variable, str], body: Block, names: Names) -> str:
    printer = _Printer(names, parameters)
    printer.line(code("def ", call(name, *parameters), ":"), 0)
    printer.block(straighten(coalesce(without_unread(body, set()), list(parameters))), 1)
    return "\n".join(printer.lines)


def wrapped(line: Expr, named: Mapping[Variable, str], depth: int = 0) -> str:
    words = [""]
    for part in line.parts:
        if isinstance(part, Gap):
            words.append("")
        else:
            words[-1] += part if isinstance(part, str) else named[part]
    lines = [INDENT * depth + words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(word) < LINE_LENGTH:
            lines[-1] += f" {word}"
        else:
            lines.append(INDENT * (depth + 2) + word)
    return "\n".join(lines)


class _Printer:
    """A variable has its name from the first to the last statement of a block that mentions it."""

    def __init__(self, names: Names, parameters: Mapping[Variable, str]) -> None:
        self.names = names
        self.named = dict(parameters)
        self.lines: list[str] = []
        self._mentions: dict[Statement, dict[Variable, None]] = {}

    def enter(self, variables: Sequence[Variable]) -> None:
        self.named.update((v, self.names.take(v.hint or "t")) for v in variables)

    def line(self, line: Expr, depth: int) -> None:
        self.lines.append(wrapped(line, self.named, depth))

    def mentions(self, statement: Statement) -> dict[Variable, None]:
        if statement not in self._mentions:
            found = _own_variables(statement)
            for clause in statement.clauses if isinstance(statement, Compound) else ():
                found += (variable for inner in clause.body for variable in self.mentions(inner))
            self._mentions[statement] = dict.fromkeys(found)
        return self._mentions[statement]

    def block(self, block: Block, depth: int) -> None:
        if not block:
            self.line(code("pass"), depth)
        starting, ending = self.lifetimes(block)
        for index, statement in enumerate(block):
            if isinstance(statement, Simple):
                dead = self.simple(statement, starting[index], ending[index], depth)
            elif isinstance(statement, Compound):
                self.enter(starting[index])
                self.compound(statement, depth)
                dead = self.leave(ending[index])
            if dead and not _is_about_to_end(block, index):
                self.line(code("del ", listed(dead, " ")), depth)

    def lifetimes(self, block: Block) -> list[defaultdict[int, list[Variable]]]:
        """The variables that start at each statement, and those that end there."""
        spans: dict[Variable, tuple[int, int]] = {}
        for index, statement in enumerate(block):
            for variable in self.mentions(statement):
                if variable not in self.named:
                    spans[variable] = spans.get(variable, (index,))[0], index
        events: list[defaultdict[int, list[Variable]]] = [defaultdict(list), defaultdict(list)]
        for variable, (first, last) in spans.items():
            if first < last or isinstance(block[first], Simple):
                events[0][first].append(variable)
                events[1][last].append(variable)
        return events

    def leave(self, variables: Sequence[Variable]) -> list[str]:
        """Free the names, and give those that hold large arrays."""
        large = [self.named[variable] for variable in variables if variable.is_large]
        for variable in variables:
            self.names.give_back(self.named.pop(variable))
        return large

    def simple(
        self, statement: Simple, starting: list[Variable], ending: list[Variable], depth: int
    ) -> list[str]:
        if not statement.binds:
            self.line(statement.value, depth)
            return self.leave(ending)
        last_read = {v: self.named[v] for v in ending if v not in starting}
        dead = self.leave(list(last_read))
        self.enter(starting)
        rebound = {self.named[variable] for variable in starting}
        self.named.update(last_read)
        target = listed(statement.binds, " ")
        # An array is not changed in place here, since another variable may hold it too.
        augments = target.variable and target.variable.is_scalar
        value = statement.value
        self.line(assignment(target, value) if augments else code(target, " = ", value), depth)
        for variable in last_read:
            del self.named[variable]
        unread = self.leave([variable for variable in ending if variable in starting])
        return [name for name in dead if name not in rebound] + unread

    def compound(self, statement: Compound, depth: int) -> None:
        counter = [v for v in self.mentions(statement) if v is statement.counter]
        self.enter(counter)
        for clause in statement.clauses:
            binding = code(*counter or "_", " in ") if statement.counter else ""
            subject = code(" ", binding, clause.subject) if clause.subject else ""
            self.line(code(clause.keyword, subject, ":"), depth)
            self.block(clause.body, depth + 1)
        self.leave(counter)


def _own_variables(statement: Statement) -> list[Variable]:
    if isinstance(statement, Compound):
        return [
            v for clause in statement.clauses if clause.subject for v in clause.subject.variables
        ]
    return [*statement.reads, *statement.binds]


def _is_about_to_end(block: Block, index: int) -> bool:
    """Whether the function returns by the next line, which releases everything."""
    last = block[-1]
    return index >= len(block) - 2 and isinstance(last, Simple) and last.value.parts[0] == "return "
