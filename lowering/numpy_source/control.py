"""Branches and loops. What they pass on becomes moves, most of which `syntax` then removes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ir.graph import Node, Region, Value
from ir.ops import For, If, Loop
from ir.types import FLAG
from lowering.numpy_source.syntax.expressions import TRUE, Expr, Form, Variable, call, code
from lowering.numpy_source.syntax.flow import break_unless
from lowering.numpy_source.syntax.statements import Clause, Compound, Moves
from lowering.numpy_source.terms import Terms, variable_for

if TYPE_CHECKING:
    from lowering.numpy_source.writer import Writer

_COUNTERS = "ijklm"


def branch(writer: Writer, op: If, node: Node) -> None:
    variables, clauses = list(map(variable_for, node.results)), []
    headers = [("if", writer.terms[node.operands[0]]), ("else", None)]
    for header, arm in zip(headers, op.regions):
        with writer.indented() as block:
            writer.nodes(arm)
            block.append(_moves(writer, arm, variables, arm.results))
        clauses.append(Clause(*header, block))
    writer.block.append(Compound(tuple(clauses)))
    _join(writer, node.results, variables, node.sizes)


def loop(writer: Writer, op: Loop, node: Node) -> None:
    terms = writer.terms
    hints = [result.name or x.name for result, x in zip(node.results, node.operands)]
    hints[: op.stoppable] = ["running"] * op.stoppable
    variables = list(map(variable_for, op.carried, hints))
    flag = code(variables[0]) if op.stoppable else TRUE
    # A flag that starts true is first worth testing at the end of a step.
    tests_last = op.stoppable and terms[node.operands[0]] == TRUE
    _enter(writer, op, node, variables)
    if isinstance(op, For):
        counter, header = _counter(writer, op), ("for", _range(terms, op))
    else:
        counter, header = None, ("while", TRUE if tests_last else flag)
    with writer.indented(counter) as block:
        if counter and op.stoppable and not tests_last:
            block.append(break_unless(flag))
        _join(writer, op.carried, variables, op.body.sizes)
        terms.exprs.update(dict.fromkeys(op.carried[: op.stoppable], TRUE))
        writer.nodes(op.body)
        block.append(_moves(writer, op.body, variables, op.body.results))
        if tests_last:
            block.append(break_unless(flag))
    writer.block.append(Compound((Clause(*header, block),), counter))
    _join(writer, node.results, variables, node.sizes)


def _enter(writer: Writer, op: Loop, node: Node, variables: Sequence[Variable]) -> None:
    """The first test comes last and reads the loop's own variables, so it may match the others."""
    moves = _moves(writer, node, variables, node.operands)
    writer.block.append(moves)
    if op.stoppable:
        given = (writer.terms[x].variable for x in node.operands[1:])
        copies = {source: copy for source, copy in zip(given, variables[1:]) if source}
        writer.block.append(Moves({variables[0]: moves.sources.pop(variables[0]).renamed(copies)}))


def _counter(writer: Writer, op: For) -> Variable:
    value, taken = op.body.params[0], {counter.hint for counter in writer.counters}
    hint = next((name for name in (value.name, *_COUNTERS) if name and name not in taken), "i")
    writer.bind(value, counter := Variable(hint, is_scalar=True), Form.PYTHON)
    return counter


def _range(terms: Terms, op: For) -> Expr:
    bounds = [op.start, op.stop, op.step] if op.step != 1 else [op.start, op.stop]
    return call("range", *map(terms.dim, [op.stop] if bounds == [0, op.stop] else bounds))


def _moves(
    writer: Writer, site: Node | Region, targets: Sequence[Variable], values: Sequence[Value]
) -> Moves:
    sources = [writer.passed(site, position, value) for position, value in enumerate(values)]
    return Moves(dict(zip(targets, sources)))


def _join(
    writer: Writer, values: Sequence[Value], variables: Sequence[Variable], sizes: Sequence[Value]
) -> None:
    for value, variable in zip(values, variables):
        writer.bind(value, variable, Form.EITHER if value.type == FLAG else Form.NUMPY)
    writer.read_sizes(sizes, values)
