"""From a function's nodes to statements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from types import CodeType

from ir.dims import Poly
from ir.errors import ExportError
from ir.graph import Function, Node, Region, Value, read_sizes
from ir.ops import (
    Absent,
    CallOut,
    Check,
    Constant,
    Elementwise,
    For,
    If,
    Linalg,
    Loop,
    Nonzero,
    Scatter,
    Size,
    Update,
    constant_of,
)
from ir.types import FLAG
from lowering.numpy_source.implied import find_implied
from lowering.numpy_source.literals import dtype_name, number
from lowering.numpy_source.memory import plan_memory, results_to_store
from lowering.numpy_source.nesting import find_nested
from lowering.numpy_source.rules import RULES, subscripts
from lowering.numpy_source.rules.arithmetic import ARITHMETIC, negation
from lowering.numpy_source.rules.promotion import narrowest, promoted
from lowering.numpy_source.rules.shapes import copy_of
from lowering.numpy_source.syntax.expressions import (
    Expr,
    Form,
    Variable,
    attribute,
    call,
    code,
    method,
    subscript,
)
from lowering.numpy_source.syntax.printer import definition
from lowering.numpy_source.syntax.statements import (
    Clause,
    Compound,
    Moves,
    Simple,
    Statement,
    when,
)
from lowering.numpy_source.terms import Host, Terms
from passes import dce, inline

WIDEST = 76
"""Of an expression, before a part of it gets a variable."""
LARGE = 1 << 16
"""The bytes from which an array is deleted as soon as it is dead."""


def variable_for(value: Value, hint: str | None = None) -> Variable:
    count = value.type.count
    is_large = isinstance(count, Poly) or count * value.dtype.itemsize >= LARGE
    return Variable(value.name or hint, not value.rank, is_large)


def compiled(source: str, filename: str) -> CodeType:
    try:
        return compile(source, filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        if "too many" not in error.msg:
            raise
        raise ExportError(
            f"the function's loops and branches nest too deeply for Python: {error.msg}",
            hint="use the native backend, or compile the inner part by itself",
        ) from None


class Writer:
    """The caller binds the parameters, calls `body`, and adds the `return`."""

    def __init__(self, function: Function, host: Host) -> None:
        function = dce(inline(function))
        self.function, self.host, self.terms = function, host, Terms(host)
        self.plan = plan_memory(function)
        self.implied = find_implied(function) if host.leaves_errors_to_numpy else {}
        self.raising = set(self.implied.values())
        """The nodes that stand in for checks, and so must run where they are."""
        self.nestable = find_nested(function, self.plan, self.implied)
        self.block: list[Statement] = []

    def assign(
        self, value: Value, expr: Expr, has_effect: bool = False, hint: str | None = None
    ) -> Expr:
        variable = variable_for(value, hint)
        self.block.append(Simple(expr, (variable,), has_effect))
        return self.bind(value, variable, expr.form)

    def bind(self, value: Value, variable: Variable, form: Form = Form.NUMPY) -> Expr:
        self.terms.nested.discard(value)
        self.terms.exprs[value] = code(variable).giving(form)
        return self.terms[value]

    def enter(self, param: Value, array: Expr) -> None:
        """A scalar is read out at once: it is faster so, and no write can change it."""
        self.terms.exprs[param] = array
        if not param.rank:
            self.assign(param, code(array, "[()]"))

    def definition(self, name: str, parameters: Mapping[Variable, str]) -> str:
        quiet = '@np.errstate(all="ignore")\n'
        return quiet + definition(name, parameters, self.block, self.host.names)

    def held(self, value: Value) -> Expr:
        """`value`, computed by now."""
        terms = self.terms
        return self.assign(value, terms[value]) if value in terms.nested else terms[value]

    def read_sizes(self, sizes: Sequence[Value], values: Sequence[Value]) -> None:
        for size, index, axis in read_sizes(sizes, values):
            array = self.terms[values[index]]
            length = subscript(attribute(array, "shape"), [axis]) if axis else call("len", array)
            self.assign(size, length.giving(Form.PYTHON), hint="n")

    def fitted(self, operands: Sequence[Value], write: Callable[[], Expr]) -> Expr:
        """What `write` gives, once enough of the operands have variables for it to fit a line."""
        terms, expr = self.terms, write()
        if expr.width > WIDEST:
            parts = dict.fromkeys(y for x in operands for y in (narrowest(terms, x), x))
            for part in sorted(parts, key=lambda part: -terms[narrowest(terms, part)].width):
                # Many short operands are better spread over several lines.
                if expr.width > WIDEST and part in terms.nested and terms[part].width > WIDEST // 4:
                    self.held(part)
                    expr = write()
        return expr

    def nodes(self, region: Region) -> None:
        for node in region.nodes:
            if node not in self.implied:
                self.node(node.op, node)

    @functools.singledispatchmethod
    def node(self, op: object, node: Node) -> None:
        terms, first = self.terms, node.results[0]
        if first in self.plan.in_place:
            return self.augment(node)
        expr = self.fitted(node.operands, lambda: RULES[type(op)](terms, op, *node.operands))
        if first in self.plan.detached:
            expr = method(expr, "copy")
        if node.results[1:]:
            self.unpack(node.results, expr)
        elif first in self.nestable and (expr.width <= WIDEST or isinstance(op, Size)):
            terms.exprs[first] = expr
            terms.nested.add(first)
        else:
            self.assign(first, expr, node in self.raising)
        if isinstance(op, Nonzero) and first in terms.nested:
            count = call("int", call("np.count_nonzero", terms[node.operands[0]]))
            self.assign(node.sizes[0], count.giving(Form.PYTHON), hint="count")
        else:
            self.read_sizes(node.sizes, node.results)

    def unpack(self, results: Sequence[Value], expr: Expr, has_effect: bool = False) -> None:
        variables = tuple(map(variable_for, results))
        self.block.append(Simple(expr, variables, has_effect))
        for result, variable in zip(results, variables):
            self.bind(result, variable)

    @node.register
    def _(self, op: Constant, node: Node) -> None:
        value, hint = node.result, node.result.name or "constant"
        expr = self.host.array(op.value, hint) if value.rank else number(op.value[()])
        self.terms.exprs[value] = expr

    @node.register
    def _(self, op: Absent, node: Node) -> None:
        op.evaluate()

    def augment(self, node: Node) -> None:
        assert isinstance(node.op, Elementwise)
        terms, (x, y), symbol = self.terms, node.operands, ARITHMETIC[node.op.name]
        target = terms.exprs[node.result] = self.held(x)

        def line() -> Expr:
            return code(target, f" {symbol}= ", promoted(terms, [x, narrowest(terms, y)])[1])

        self.block.append(Simple(self.fitted([y], line)))

    @node.register
    def _(self, op: Update | Scatter, node: Node) -> None:
        terms, (x, *others) = self.terms, node.operands
        if not x.rank:
            self.assign(node.result, terms[others[0]])
            return
        if node.result in self.plan.in_place:
            target = terms.exprs[node.result] = self.held(x)
        else:
            target = self.assign(node.result, copy_of(terms, x), hint=x.name)
        store: Callable[..., Expr]
        store = subscripts.update if isinstance(op, Update) else subscripts.scatter
        line = self.fitted(others, lambda: store(terms, target, op, *node.operands))
        self.block.append(Simple(line))

    @node.register
    def _(self, op: Linalg, node: Node) -> None:
        terms, (*results, succeeded) = self.terms, node.results
        attempt = self.fitted(node.operands, lambda: RULES[Linalg](terms, op, *node.operands))
        if node in self.raising or op.routine in ("det", "slogdet"):
            self.unpack(results, attempt, node in self.raising)
            terms.exprs[succeeded] = code("True").giving(Form.PYTHON)
        else:
            outer, self.block = self.block, []
            self.unpack(results, attempt, has_effect=True)
            flag = variable_for(succeeded, "succeeded")
            failure = {terms[x].variables[0]: _nan_like(terms, x) for x in results}
            outcomes = [Moves({flag: code("True")}), Moves({**failure, flag: code("False")})]
            tried = Clause("try", None, [*self.block, outcomes[0]])
            caught = Clause("except", code("np.linalg.LinAlgError"), outcomes[1:])
            self.block = outer
            self.block.append(Compound((tried, caught)))
            self.bind(succeeded, flag, Form.PYTHON)
        if op.routine in ("eig", "eigvals") and node.operands[0].dtype.kind == "f":
            for x in results:  # Before NumPy 2.5, they are real where they can be.
                self.assign(x, method(terms[x], "astype", dtype_name(x.dtype)))

    @node.register
    def _(self, op: Check, node: Node) -> None:
        holds, *details = node.operands
        exception = self.host.exception(node, op, [self.terms[x] for x in details])
        failure = Simple(code("raise ", exception))
        if (settled := constant_of(holds)) is None:
            self.block.append(when(negation(self.terms, holds), failure))
        elif not settled:
            self.block.append(failure)

    @node.register
    def _(self, op: CallOut, node: Node) -> None:
        arguments = (self.terms[x] for x in (*node.operands, *op.sizes))
        self.unpack(node.results, call(self.host.callback(node, op), *arguments), has_effect=True)
        self.read_sizes(node.sizes, node.results)

    def passed(self, site: Node | Region, position: int, value: Value) -> Expr:
        """`value` as a loop, a branch or the caller takes it."""
        if position in self.plan.copied[site]:
            return copy_of(self.terms, value)
        return self.terms[value] if value.type == FLAG else self.terms.typed(value)

    def moves(
        self, site: Node | Region, targets: Sequence[Variable], values: Sequence[Value]
    ) -> None:
        sources = [self.passed(site, position, value) for position, value in enumerate(values)]
        self.block.append(Moves(dict(zip(targets, sources))))

    def join(
        self, values: Sequence[Value], variables: Sequence[Variable], sizes: Sequence[Value]
    ) -> None:
        for value, variable in zip(values, variables):
            self.bind(value, variable, Form.EITHER if value.type == FLAG else Form.NUMPY)
        self.read_sizes(sizes, values)

    @node.register
    def _(self, op: If, node: Node) -> None:
        variables, outer, arms = list(map(variable_for, node.results)), self.block, []
        condition = self.terms[node.operands[0]]
        for arm in op.regions:
            self.block = []
            self.nodes(arm)
            self.moves(arm, variables, arm.results)
            arms.append(self.block)
        self.block = outer
        outer.append(Compound((Clause("if", condition, arms[0]), Clause("else", None, arms[1]))))
        self.join(node.results, variables, node.sizes)

    @node.register
    def _(self, op: Loop, node: Node) -> None:
        hints = [result.name or x.name for result, x in zip(node.results, node.operands)]
        hints[: op.stoppable] = ["running"] * op.stoppable
        variables = list(map(variable_for, op.carried, hints))
        self.moves(node, variables, node.operands)
        outer, self.block, counter = self.block, [], None
        if isinstance(op, For):
            counter = variable_for(op.body.params[0], "i")
            self.bind(op.body.params[0], counter, Form.PYTHON)
            if op.stoppable:
                self.block.append(when(code("not ", variables[0]), Simple(code("break"))))
        self.join(op.carried, variables, op.body.sizes)
        self.nodes(op.body)
        self.moves(op.body, variables, op.body.results)
        header = ("for", self.range(op)) if isinstance(op, For) else ("while", code(variables[0]))
        outer.append(Compound((Clause(*header, self.block),), counter))
        self.block = outer
        self.join(node.results, variables, node.sizes)

    def range(self, op: For) -> Expr:
        bounds = [op.start, op.stop, op.step] if op.step != 1 else [op.start, op.stop]
        return call("range", *map(self.terms.dim, [op.stop] if bounds == [0, op.stop] else bounds))

    def body(self, homes: Sequence[Expr]) -> list[Expr]:
        """Write the nodes, and the writes to the arrays `homes`. Give what is to be returned."""
        function, plan, terms = self.function, self.plan, self.terms
        self.nodes(function)
        first = len(function.results) - len(homes)
        stale = results_to_store(function, plan)
        finals = [self.passed(function, n, x) for n, x in enumerate(function.results)]
        for position, value in enumerate(function.results if stale else ()):
            # A store may change what the other results are computed from.
            is_next = [position] == stale and position not in plan.copied[function]
            if not (is_next or finals[position].variable) and (
                position < first or position in stale
            ):
                variable = variable_for(value, "result")
                self.block.append(Simple(finals[position], (variable,)))
                finals[position] = code(variable).giving(finals[position].form)
        for position in stale:
            self.block.append(Simple(code(homes[position - first], "[...] = ", finals[position])))
        return finals[:first]


def _nan_like(terms: Terms, value: Value) -> Expr:
    name = dtype_name(value.dtype)
    if not value.rank:
        return call(name, "np.nan")
    return call("np.full", terms.shape(value.shape), "np.nan", dtype=name)
