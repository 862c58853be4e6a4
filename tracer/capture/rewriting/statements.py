"""Rewriting control flow: each block becomes a function, which a hook runs or traces.

All of a function's variables become cells that its blocks share, so a hook can save and set them.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from typing import Any, TypeVar

from tracer.capture.rewriting import desugaring, names, scopes
from tracer.capture.rewriting.expressions import OPERATORS, Expressions, can_defer
from tracer.capture.rewriting.nodes import (
    assign,
    cells,
    definition,
    hook,
    load,
    located,
    placed,
    thunk,
)

Definition = TypeVar("Definition", bound=ast.FunctionDef | ast.Lambda)
_NOTHING = ast.Constant(None)
SHORT_COMPREHENSION = 4
"""Comprehensions this short mostly work out shapes and axes, which are wanted in Python."""


def rewrite(node: Definition) -> Definition:
    """`node`, changed in place."""
    arguments = [*node.args.posonlyargs, *node.args.args]
    first = arguments[0].arg if arguments else None
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    if isinstance(node, ast.Lambda):
        node.body = _Nested(first, frozenset()).visit(node.body)
        return node
    node.returns, node.body = None, desugaring.simplified(node.body)
    if scopes.holds(node.body, ast.Yield, ast.YieldFrom, ast.TryStar):
        # A generator's frame cannot be split, so its control flow stays Python's.
        plain = _Nested(first, scopes.declared(node.body, ast.Global))
        node.body = [plain.visit(statement) for statement in node.body]
    else:
        node.body = _Statements(node, first).function(node)
    return node


def _pattern(target: ast.expr) -> tuple[Any, ...] | None:
    """How many items a target unpacks: `(None, (None, None))` for `a, (b, c)`."""
    if not isinstance(target, ast.Tuple | ast.List):
        return None
    starred = any(isinstance(item, ast.Starred) for item in target.elts)
    return None if starred else tuple(map(_pattern, target.elts))


class _Nested(Expressions):
    """Also rewrites the functions that a function defines."""

    def _definition(self, node: Any) -> Any:
        node.args.defaults = list(map(self.visit, node.args.defaults))
        node.args.kw_defaults = [value and self.visit(value) for value in node.args.kw_defaults]
        return rewrite(node)

    visit_FunctionDef = visit_Lambda = _definition

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        refusal = ast.Expr(hook("refuse_class"))
        return ast.copy_location(refusal, node)


class _Statements(_Nested):
    def __init__(self, node: ast.FunctionDef, first_parameter: str | None) -> None:
        super().__init__(first_parameter, scopes.declared(node.body, ast.Global))
        self.outer = scopes.declared(node.body, ast.Nonlocal)
        self.given = frozenset(x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg))
        self.variables = (scopes.bound(node.body) | self.given | self.outer) - self.global_names
        self.liveness = scopes.Liveness(scopes.captured(node.body) | self.outer | self.global_names)
        self.liveness.block(node.body, frozenset(), {})
        self.hoisted: list[ast.stmt] | None = []
        """Definitions for the statement that is being rewritten; `None` where there can be none."""
        self.handling: list[ast.expr] = []
        """The errors of the enclosing handlers."""

    def function(self, node: ast.FunctionDef) -> list[ast.stmt]:
        shared = self.variables & self.liveness.always
        body = self.block("body", [*node.body, ast.copy_location(ast.Return(None), node.body[-1])])
        # An annotation makes a name local without setting it.
        own = sorted(self.variables - self.given - self.outer)
        local = [ast.AnnAssign(ast.Name(name, ast.Store()), _NOTHING, None, 1) for name in own]
        call = hook("call", body, cells(shared), cells(self.variables - shared))
        outer = [ast.Nonlocal(sorted(self.outer))] if self.outer else []
        return [*outer, *local, *(self.hoisted or ()), ast.Return(call)]

    def statements(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        outer, result = self.hoisted, []
        for statement in body:
            hoisted: list[ast.stmt] = []
            self.hoisted = hoisted
            new = self.visit(statement)
            for made in (*hoisted, *(new if isinstance(new, list) else [new] if new else [])):
                result.append(placed(made, statement))
        self.hoisted = outer
        return result or [ast.Pass()]

    def block(self, role: str, body: Sequence[ast.stmt], *given: str) -> ast.expr:
        """Hoist a function that runs `body` on this function's variables."""
        return self._hoist(role, self.statements(body), *given)

    def _hoist(self, role: str, body: list[ast.stmt], *given: str) -> ast.expr:
        assigned = self.variables & scopes.bound(body)
        shared = [(ast.Nonlocal, assigned), (ast.Global, self.global_names)]
        declarations = [kind(sorted(which)) for kind, which in shared if which]
        assert self.hoisted is not None
        self.hoisted.append(definition(name := names.fresh(role), given, [*declarations, *body]))
        return load(name)

    def can_defer(self, *nodes: ast.AST) -> bool:
        return self.hoisted is not None or super().can_defer(*nodes)

    def deferred(self, rewritten: ast.expr) -> ast.expr:
        """In a lambda, `:=` would set a variable of the lambda's own."""
        if can_defer(rewritten):
            return thunk(rewritten)
        return self._hoist("operand", [ast.Return(rewritten)])

    def _dead(self, node: ast.stmt) -> ast.expr:
        return cells(self.liveness.dead.get(node, frozenset()))

    def _branch(
        self, test: ast.expr, then: ast.expr, otherwise: ast.expr, dead: ast.expr
    ) -> ast.stmt:
        return ast.Expr(hook("branch", test, then, otherwise, dead))

    def visit_Name(self, node: ast.Name) -> Any:
        is_read = node.id in self.variables and isinstance(node.ctx, ast.Load)
        return hook("settled", node) if is_read else super().visit_Name(node)

    def visit_If(self, node: ast.If) -> Any:
        arms = (self.block("then", node.body), self.block("else", node.orelse))
        return self._branch(self.condition(node.test), *arms, self._dead(node))

    def _loop(self, node: ast.For | ast.While, call: ast.expr) -> ast.stmt:
        if not node.orelse:
            return ast.Expr(call)
        return self._branch(call, self.block("else", node.orelse), thunk(_NOTHING), _NOTHING)

    def visit_For(self, node: ast.For) -> Any:
        item = names.fresh("item")
        body = self.block(
            "step", [located(assign(node.target, load(item)), node), *node.body], item
        )
        short = ast.Constant(getattr(node, "short", 0))
        return self._loop(
            node, hook("for_loop", self.visit(node.iter), body, self._dead(node), short)
        )

    def visit_While(self, node: ast.While) -> Any:
        test = self._hoist("test", [ast.Return(self.condition(node.test))])
        return self._loop(
            node, hook("while_loop", test, self.block("step", node.body), self._dead(node))
        )

    def visit_Break(self, node: ast.Break) -> Any:
        return ast.Raise(hook("breaking"), None)

    def visit_Continue(self, node: ast.Continue) -> Any:
        return ast.Raise(hook("continuing"), None)

    def visit_Return(self, node: ast.Return) -> Any:
        return ast.Raise(
            hook("returning", self.visit(node.value) if node.value else _NOTHING), None
        )

    def visit_Raise(self, node: ast.Raise) -> Any:
        if node.exc is None and self.handling:
            return ast.Raise(self.handling[-1], None)
        node.cause = None  # It may be one of several errors, which Python would not take.
        self.generic_visit(node)
        node.exc = node.exc and hook("raising", node.exc)
        return node

    def visit_With(self, node: ast.With) -> Any:
        exits = names.fresh("exits")
        body = [assign(exits, hook("inside_with", self.block("with", node.body)))]
        inside = ast.With(list(map(self.visit, node.items)), body)
        return [assign(exits, _NOTHING), inside, ast.Expr(hook("resume", load(exits)))]

    def visit_Try(self, node: ast.Try) -> Any:
        if node.finalbody:
            handled = [located(ast.Try(node.body, node.handlers, node.orelse, []), node)]
            body = self.block("try", handled if node.handlers else node.body)
            return ast.Expr(hook("finally_", body, self.block("finally", node.finalbody)))
        outcome = names.fresh("outcome")
        kinds = (
            thunk(self.visit(h.type) if h.type else load("BaseException")) for h in node.handlers
        )
        start = assign(outcome, hook("try_", self.block("try", node.body), *kinds))
        handlers = []
        for index, handler in enumerate(node.handlers):
            error = hook("raising", hook("error_of", load(outcome), ast.Constant(index)))
            binding = [assign(handler.name, error.args[0])] if handler.name else []
            self.handling.append(error)
            handlers.append(self._hoist("except", [*binding, *self.statements(handler.body)]))
            self.handling.pop()
        return [
            start,
            ast.Expr(hook("handle", load(outcome), self.block("else", node.orelse), *handlers)),
        ]

    def visit_Assign(self, node: ast.Assign) -> Any:
        pattern = _pattern(node.targets[0]) if len(node.targets) == 1 else None
        self.generic_visit(node)
        if pattern:
            node.value = hook("unpack", node.value, ast.Constant(pattern))  # type: ignore[arg-type]
        return [node, *self._naming(node.targets)]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        """Spelt out, with the owner and the index evaluated once."""
        target: Any = self.visit(node.target)
        parts = [field for field in ("value", "slice") if hasattr(target, field)]
        held = {field: names.fresh(field) for field in parts}
        first = [assign(name, getattr(target, field)) for field, name in held.items()]
        vars(target).update({field: load(name) for field, name in held.items()})
        old = copy.copy(target)
        old.ctx = ast.Load()
        name = ast.Constant(f"i{OPERATORS[type(node.op)]}")
        store = assign(target, hook("operate", name, old, self.visit(node.value)))
        last = [ast.Delete([ast.Name(name, ast.Del())]) for name in held.values()]
        return [*first, store, *last, *self._naming([node.target])]

    def _naming(self, targets: Sequence[ast.expr]) -> list[ast.stmt]:
        variables = sorted(
            filter(str.isidentifier, scopes.set_by(targets) & self.variables - {"_"})
        )
        return [ast.Expr(hook("named", ast.Constant(name), load(name))) for name in variables]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return node.value and self.visit(assign(node.target, node.value))

    def _declaration(self, node: ast.stmt) -> None:
        return None

    visit_Global = visit_Nonlocal = _declaration

    def _natively(self, node: ast.expr) -> Any:
        """A comprehension whose loops stay Python's. Nothing can be hoisted out of it."""
        hoisted, self.hoisted = self.hoisted, None
        result = self._owned(node)
        self.hoisted = hoisted
        return result

    visit_DictComp = visit_SetComp = visit_GeneratorExp = _natively

    def visit_ListComp(self, node: ast.expr) -> Any:
        if not self._can_gather(node):
            return self._natively(node)
        return hook("gather", load("list"), *self._as_loops(node))

    def visit_Call(self, node: ast.Call) -> Any:
        if not scopes.is_gathering(node) or not self._can_gather(node.args[0]):
            return super().visit_Call(node)
        rest = [*self._as_loops(node.args[0]), *map(self.visit, node.args[1:])]
        call = hook("gather", self.visit(node.func), *rest)
        call.keywords = list(map(self.visit, node.keywords))
        return call

    def _can_gather(self, node: Any) -> bool:
        return (
            self.hoisted is not None
            and not scopes.holds([node], ast.Yield, ast.YieldFrom, ast.Await)
            and not scopes.named([node]) & self.global_names
            and not any(g.is_async for g in node.generators)
        )

    def _as_loops(self, node: Any) -> list[ast.expr]:
        """A function that hands each item to a sink until that says to stop, and its iterable."""
        sink, source, name = (
            names.fresh("sink"),
            names.fresh("source"),
            names.fresh("comprehension"),
        )
        body: ast.stmt = ast.If(ast.Call(load(sink), [node.elt], []), [ast.Return(None)], [])
        for index, clause in reversed(list(enumerate(node.generators))):
            for test in reversed(clause.ifs):
                body = ast.If(test, [body], [])
            body = ast.For(clause.target, clause.iter if index else load(source), [body], [])
            body.short = SHORT_COMPREHENSION  # type: ignore[attr-defined]
        outer = [ast.Nonlocal(sorted(named))] if (named := scopes.named([node])) else []
        made = located(definition(name, (sink, source), [*outer, body]), node)
        inner = _Statements(made, self.first_parameter)
        made.body = inner.function(made)
        assert self.hoisted is not None
        self.hoisted.append(made)
        return [load(name), self.visit(node.generators[0].iter)]
