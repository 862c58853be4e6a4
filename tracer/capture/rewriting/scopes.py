"""Which names a piece of source binds and reads, and where each is still needed."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

import attrs

Names = frozenset[str]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


_GATHERERS = {
    "sum", "any", "all", "min", "max", "list", "tuple", "sorted", "prod", "fsum", "next", "set",
    "fromiter",
}  # fmt: skip


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of one scope: nested functions and classes, but not what is in them."""
    pending = list(nodes)
    for node in pending:
        yield node
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def holds(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in walk(nodes))


def bound(nodes: Iterable[ast.AST]) -> Names:
    names = set()
    for node in walk(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif not isinstance(node, ast.keyword):
            names.update(filter(None, (getattr(node, field, None) for field in ("name", "rest"))))
    return frozenset(names)


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> Names:
    return frozenset(name for node in walk(nodes) if isinstance(node, kind) for name in node.names)


def named(nodes: Iterable[ast.AST]) -> Names:
    """What `:=` sets. In a comprehension, those are variables of the function around it."""
    return frozenset(node.target.id for node in walk(nodes) if isinstance(node, ast.NamedExpr))


def mentioned(*nodes: ast.AST | None) -> Names:
    inside = (inner for node in nodes if node for inner in ast.walk(node))
    return frozenset(node.id for node in inside if isinstance(node, ast.Name))


def captured(nodes: Sequence[ast.AST]) -> Names:
    """The names that code may read at any later time: closures, and generators that are kept."""
    own = list(walk(nodes))
    consumed = {
        id(x)
        for node in own
        if isinstance(node, ast.Call) and is_gathering(node)
        for x in node.args
    }
    later = (*FUNCTIONS, ast.ClassDef, ast.GeneratorExp)
    return mentioned(
        *(node for node in own if isinstance(node, later) and id(node) not in consumed)
    )


def is_gathering(call: ast.Call) -> bool:
    """Whether the call is such as `sum(... for ...)`, which uses its generator up at once."""
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    return name in _GATHERERS and bool(call.args) and isinstance(call.args[0], ast.GeneratorExp)


@attrs.define
class Liveness:
    """Finds, for each branch and loop, the variables that it sets and nothing reads afterwards."""

    always: Names
    dead: dict[ast.stmt, Names] = attrs.Factory(dict)
    _binds: dict[ast.stmt, Names] = attrs.Factory(dict)

    def block(
        self, body: Sequence[ast.stmt], after: Names, jumps: dict[type, Names], note: bool = True
    ) -> Names:
        """What is live before `body`, given what is after it and where each kind of jump goes."""
        for statement in reversed(body):
            after = self._statement(statement, after, jumps, note)
        return after

    def _statement(
        self, node: ast.stmt, after: Names, jumps: dict[type, Names], note: bool
    ) -> Names:
        match node:
            case ast.Break() | ast.Continue():
                return jumps[type(node)]
            case ast.Return() | ast.Raise():
                return mentioned(node)
            case ast.Assign(targets, value):
                return after - set_by(targets) | mentioned(value) | _read_by(targets)
            case ast.If(test, body, orelse):
                arms = (self.block(arm, after, jumps, note) for arm in (body, orelse))
                live = mentioned(test).union(*arms)
                self._note(node, after, jumps, note)
                return live
            case ast.For() | ast.While():
                return self._loop(node, after, jumps, note)
            case ast.With(items, body):
                return mentioned(*items) | self.block(body, after, jumps, note)
        return after.union(mentioned(node), *jumps.values())

    def _loop(
        self, node: ast.For | ast.While, after: Names, jumps: dict[type, Names], note: bool
    ) -> Names:
        targets = [node.target] if isinstance(node, ast.For) else []
        start = mentioned(node.iter if isinstance(node, ast.For) else node.test)
        step = self.block(node.body, Names(), {ast.Break: after, ast.Continue: Names()}, False)
        head = (
            self.block(node.orelse, after, jumps, note) | step - set_by(targets) | _read_by(targets)
        )
        head |= Names() if targets else start
        if note:
            self.block(node.body, head, {ast.Break: after, ast.Continue: head})
        self._note(node, head | after, {}, note)
        return head | start

    def _note(self, node: ast.stmt, after: Names, jumps: dict[type, Names], note: bool) -> None:
        if note:
            targets = (live for kind, live in jumps.items() if holds([node], kind))
            self.dead[node] = self._bound(node).difference(after, self.always, *targets)

    def _bound(self, node: ast.stmt) -> Names:
        """Kept for each `if`, or every `elif` would search the rest of its chain."""
        if not isinstance(node, ast.If):
            return bound([node])
        if node not in self._binds:
            self._binds[node] = bound([node.test]).union(*map(self._bound, node.body + node.orelse))
        return self._binds[node]


def set_by(targets: Sequence[ast.expr]) -> Names:
    stores = (x for x in walk(targets) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
    return frozenset(name.id for name in stores)


def _read_by(targets: Sequence[ast.expr]) -> Names:
    loads = (x for x in walk(targets) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load))
    return frozenset(name.id for name in loads)
