"""The statements that write to memory, raise, or call out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ir.graph import Node, Value
from ir.ops import CallOut, Check, Elementwise, Linalg, Scatter, Update
from lowering.numpy_source.literals import dtype_name
from lowering.numpy_source.rules import RULES, subscripts
from lowering.numpy_source.rules.arithmetic import ARITHMETIC
from lowering.numpy_source.rules.promotion import narrowest, promoted
from lowering.numpy_source.rules.shapes import copy_of
from lowering.numpy_source.syntax.expressions import (
    FALSE,
    TRUE,
    Expr,
    Form,
    call,
    code,
    method,
    negated,
)
from lowering.numpy_source.syntax.statements import Clause, Compound, Moves, Simple, when
from lowering.numpy_source.terms import Terms, variable_for

if TYPE_CHECKING:
    from lowering.numpy_source.writer import Writer


def augment(writer: Writer, op: Elementwise, node: Node) -> None:
    terms, (x, y) = writer.terms, node.operands
    target = terms.exprs[node.result] = writer.held(x)

    def line() -> Expr:
        _, operand = promoted(terms, [x, narrowest(terms, y)])
        return code(target, f" {ARITHMETIC[op.name]}= ", operand)

    writer.block.append(Simple(writer.fitted([y], line)))


def store(writer: Writer, op: Update | Scatter, node: Node) -> None:
    terms, (x, *others) = writer.terms, node.operands
    if not x.rank:
        writer.assign(node.result, terms[others[0]])
        return
    if node.result in writer.plan.in_place:
        target = terms.exprs[node.result] = writer.held(x)
    else:
        target = writer.assign(node.result, copy_of(terms, x), hint=x.name)

    def line() -> Expr:
        if isinstance(op, Update):
            return subscripts.update(terms, target, op, *node.operands)
        return subscripts.scatter(terms, target, op, *node.operands)

    writer.block.append(Simple(writer.fitted(others, line)))


def linalg(writer: Writer, op: Linalg, node: Node) -> None:
    terms, (*results, succeeded) = writer.terms, node.results
    attempt = writer.fitted(node.operands, lambda: RULES[Linalg](terms, op, *node.operands))
    if node in writer.raising or op.routine in ("det", "slogdet"):
        writer.unpack(results, attempt, node in writer.raising)
        terms.exprs[succeeded] = TRUE
    else:
        flag = variable_for(succeeded, "succeeded")
        with writer.indented() as tried:
            writer.unpack(results, attempt, has_effect=True)
            tried.append(Moves({flag: TRUE}))
        failure = {terms[x].variables[0]: _nan_like(terms, x) for x in results}
        caught = Clause("except", code("np.linalg.LinAlgError"), [Moves({**failure, flag: FALSE})])
        writer.block.append(Compound((Clause("try", None, tried), caught)))
        writer.bind(succeeded, flag, Form.PYTHON)
    if op.routine in ("eig", "eigvals") and node.operands[0].dtype.kind == "f":
        for x in results:  # Before NumPy 2.5, they are real where they can be.
            writer.assign(x, method(terms[x], "astype", dtype_name(x.dtype)))


def _nan_like(terms: Terms, value: Value) -> Expr:
    name = dtype_name(value.dtype)
    if not value.rank:
        return call(name, "np.nan")
    return call("np.full", terms.shape(value.shape), "np.nan", dtype=name)


def check(writer: Writer, op: Check, node: Node) -> None:
    holds, *details = (writer.terms[x] for x in node.operands)
    if holds != TRUE:
        failure = Simple(code("raise ", writer.host.exception(node, op, details)))
        writer.block.append(failure if holds == FALSE else when(negated(holds), failure))


def call_out(writer: Writer, op: CallOut, node: Node) -> None:
    arguments = (writer.terms[x] for x in (*node.operands, *op.sizes))
    writer.unpack(node.results, call(writer.host.callback(node, op), *arguments), has_effect=True)
    writer.read_sizes(node.sizes, node.results)
