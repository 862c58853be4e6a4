"""Rewriting the expressions that Python lets no object overload."""

from __future__ import annotations

import ast
from typing import Any

from tracer.capture.rewriting import names, scopes
from tracer.capture.rewriting.nodes import hook, load, thunk

_LOOKING_AT_THE_FRAME = {"locals", "globals", "vars", "dir"}
_COMPARISONS = {
    ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip


OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.LShift: "lshift",
    ast.RShift: "rshift", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
}  # fmt: skip


def can_defer(*nodes: ast.AST) -> bool:
    """Whether the code means the same inside a function of its own."""
    return not scopes.holds(nodes, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)


class Expressions(ast.NodeTransformer):
    """Rewrites the code of one function."""

    def __init__(self, first_parameter: str | None, global_names: frozenset[str]) -> None:
        self.first_parameter, self.global_names = first_parameter, global_names

    def visit(self, node: Any) -> Any:
        new = super().visit(node)
        return ast.copy_location(new, node) if isinstance(new, ast.expr) else new

    def can_defer(self, *nodes: ast.AST) -> bool:
        return can_defer(*nodes)

    def deferred(self, rewritten: ast.expr) -> ast.expr:
        """A function that evaluates it."""
        return thunk(rewritten)

    def condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and self.can_defer(node):
            return ast.copy_location(
                self._lazily(node, list(map(self.condition, node.values))), node
            )
        return ast.copy_location(hook("truth", self.visit(node)), node)

    def _lazily(self, node: ast.BoolOp, operands: list[ast.expr]) -> ast.expr:
        name = "both" if isinstance(node.op, ast.And) else "either"
        return hook(name, operands[0], *map(self.deferred, operands[1:]))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        if not self.can_defer(node):
            return self.generic_visit(node)
        return self._lazily(node, list(map(self.visit, node.values)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return hook("negate", self.condition(node.operand))
        return hook("operate", ast.Constant(OPERATORS[type(node.op)]), self.visit(node.operand))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if not self.can_defer(node.body, node.orelse):
            return self.generic_visit(node)
        arms = (self.deferred(self.visit(arm)) for arm in (node.body, node.orelse))
        return hook("choose", self.condition(node.test), *arms)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if not self.can_defer(*node.comparators):
            return self.generic_visit(node)
        links = (
            ast.Tuple(
                [ast.Constant(_COMPARISONS[type(op)]), self.deferred(self.visit(right))], ast.Load()
            )
            for op, right in zip(node.ops, node.comparators)
        )
        return hook("compare", self.visit(node.left), *links)

    def visit_Call(self, node: ast.Call) -> Any:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name in _LOOKING_AT_THE_FRAME and not node.args:
            return (
                load(names.GLOBALS)
                if name == "globals"
                else hook("refuse_frame", ast.Constant(name))
            )
        if name == "super" and not node.args and self.first_parameter:
            node.args = [load("__class__"), load(self.first_parameter)]
        self.generic_visit(node)
        node.func = ast.copy_location(hook("callee", node.func), node)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        node.value = ast.copy_location(hook("box", node.value), node)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = ast.copy_location(hook("changing", node.value), node)
        elif node.attr == "__class__":
            return ast.Call(hook("callee", load("type")), [node.value], [])
        else:
            node.value = ast.copy_location(hook("reading", node.value), node)
        return node

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self.global_names and not isinstance(node.ctx, ast.Load):
            return ast.Subscript(load(names.GLOBALS), ast.Constant(node.id), node.ctx)
        return node

    def _owned(self, node: ast.expr) -> Any:
        self.generic_visit(node)
        return hook("own", node) if isinstance(getattr(node, "ctx", ast.Load()), ast.Load) else node

    visit_List = visit_Dict = visit_Set = _owned
    visit_ListComp = visit_DictComp = visit_SetComp = visit_GeneratorExp = _owned

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        def part(value: Any) -> ast.expr:
            if not isinstance(value, ast.FormattedValue):
                return value  # type: ignore[no-any-return]
            spec = self.visit(value.format_spec) if value.format_spec else ast.Constant("")
            return ast.Tuple(
                [self.visit(value.value), ast.Constant(value.conversion), spec], ast.Load()
            )

        return hook("formatted", *map(part, node.values))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        return hook("operate", ast.Constant(OPERATORS[type(node.op)]), node.left, node.right)

    def visit_arg(self, node: ast.arg) -> Any:
        node.annotation = None
        return node
