"""Statements that are spelt as plain `if`s, before variables and control flow are looked at."""

from __future__ import annotations

import ast
from typing import Any

from tracer.capture.rewriting import names, patterns, scopes
from tracer.capture.rewriting.nodes import assign, load, located


def simplified(body: list[ast.stmt]) -> list[ast.stmt]:
    return _Desugarer().visit(ast.Module(body, [])).body  # type: ignore[no-any-return]


class _Desugarer(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        is_apart = isinstance(node, (ast.expr, *scopes.FUNCTIONS, ast.ClassDef))
        return node if is_apart else super().visit(node)

    def visit_Assert(self, node: ast.Assert) -> Any:
        error = ast.Call(load("AssertionError"), [node.msg] if node.msg else [], [])
        failing = ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Raise(error, None)], [])
        return located(failing if __debug__ else ast.Pass(), node)

    def visit_If(self, node: ast.If) -> Any:
        """`and` nests where it sets names, so that the body sees them as surely set."""
        self.generic_visit(node)
        match node:
            case ast.If(ast.BoolOp(ast.And(), [*outer, last]), body, []):
                if scopes.holds([node.test], ast.NamedExpr):
                    node = located(ast.If(last, body, []), last)
                    for test in reversed(outer):
                        node = located(ast.If(test, [node], []), test)
        return node

    def visit_Match(self, node: ast.Match) -> Any:
        self.generic_visit(node)
        subject = names.fresh("subject")
        rest: list[ast.stmt] = []
        for case in reversed(node.cases):
            test = patterns.test_of(case.pattern, load(subject))
            test = ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test
            rest = [located(ast.If(test, case.body, rest), case.pattern)]
        return [located(assign(subject, node.subject), node), *rest]
