"""The builder, what it knows of values, and copying through it."""

import numpy as np
import pytest

from ir import ops
from ir.builder import Builder, Scope
from ir.errors import Location, TypeRuleError
from ir.graph import Value
from ir.interpreter import interpret
from ir.known import ancestry, known
from ir.ops import CallOut, Check, Elementwise, Span, constant_of
from ir.rebuilder import Rebuilder
from ir.text import parse, to_text
from ir.types import F32, SIZE, TensorType
from tests.passes.golden import function
from tests.passes.random_graphs import random_graph

ADD, SIN = Elementwise("add"), Elementwise("sin")


def array(*shape, dtype=F32):
    return Value(TensorType(dtype, shape))


def test_equal_nodes_are_shared_only_while_in_scope():
    builder, x, y = Builder(), array(2), array(2)
    outer = builder.emit(SIN, x)
    with builder.inside(Scope()):
        assert builder.emit(SIN, x) is outer
        inner, zero = builder.emit(SIN, y), builder.constant(0.0)
    assert builder.emit(SIN, y) is not inner
    assert builder.constant(0.0) is zero
    assert builder.constant(-0.0) is not zero


def test_calls_out_are_never_shared_and_a_literal_builder_shares_nothing():
    for builder, op in [(Builder(), CallOut("draw", (SIZE,))), (Builder(True), ops.Iota(2))]:
        assert builder.emit(op) is not builder.emit(op)


def test_large_constants_that_differ_in_one_element_stay_apart():
    builder, weights = Builder(), np.zeros(1000)
    changed = weights.copy()
    changed[1] = 1
    assert builder.constant(weights) is builder.constant(weights.copy())
    assert builder.constant(weights) is not builder.constant(changed)


def test_sizes_are_polynomials_unless_they_could_wrap():
    builder, n, k = Builder(), Value.length(), Value(SIZE)
    one = builder.value_of(1)
    assert builder.emit(Elementwise("subtract"), builder.emit(ADD, n, one), one) is n
    assert builder.emit(ADD, k, one).equals is None
    assert constant_of(builder.emit(ADD, builder.value_of(2**63 - 1), one)) == -(2**63)


def test_a_constant_check_goes_or_makes_the_rest_unreachable():
    builder, check = Builder(), Check("ValueError", "")
    builder.emit_all(check, builder.constant(True))
    assert not any(node.op == check for node in builder.scopes[0].nodes)
    with builder.inside(Scope()):
        builder.emit_all(check, builder.constant(False))
        assert builder.unreachable
    assert not builder.unreachable


def test_known_values():
    f = function(
        "%x: i64[3]",
        """%0 = iota : i64[3]; %1 = multiply %0, 2; %2 = add %1, %x; %3 = callout.draw : i64[]
           %4 = gather %0, %1 {axis = 0}; return %1, %2, %3, %4""",
    )
    doubled, *others = f.results
    assert known(doubled).tolist() == [0, 2, 4]
    assert list(map(known, others)) == [None] * 3
    nodes, sources = ancestry(others[0])
    assert (nodes, sources) == (list(f.nodes[:4]), list(f.params))


def with_length(f, length):
    builder, x = Builder(), array(length)
    return builder.function("f", [x], Rebuilder(builder).inline(f, [x]))


def test_a_size_that_becomes_a_constant_does_so_everywhere():
    body = (
        "%0 = for i in range({}) carry(%y = %arg) {{; %1 = slice %y[::-1]; yield %1 }}; return %0"
    )
    copy = with_length(function("%arg: f32[n]", body.format("n - 1")), 4)
    assert to_text(copy) == to_text(function("%arg: f32[4]", body.format(3)))


@pytest.mark.parametrize(
    "guard", ["%0 = greater %n, 2; if %0 {; BAD; }", "for i in range(2, n) {; BAD; }"]
)
def test_code_that_cannot_run_is_not_copied(guard):
    f = function("%x: f32[n]", guard.replace("BAD", "%1 = slice %x[2:n]") + "; return %x")
    assert not any(node.op.regions for node in with_length(f, 1).nodes)


def test_types_may_break_past_a_check_that_always_fails():
    body = """%0 = greater %n, 2; check.ValueError %0 {message = "short"}
              %1 = slice %x[2:n]; return %1"""
    with pytest.raises(ValueError, match="short"):
        interpret(with_length(function("%x: f32[n]", body), 1), np.zeros(1))


def test_a_copy_keeps_names_locations_and_sizes_that_follow_their_array():
    text = 'func @f(%x: f32[k], %k: i64[]) {\n  %y = sin %x : f32[k]  at "m.py":2\n  return %y\n}'
    copy = Rebuilder().function(parse(text))
    assert to_text(copy, locations=True).endswith(text)
    assert copy.nodes[0].location == Location("m.py", 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_users_of_a_value(seed):
    def mentions(node):
        inside = [node, *(inner for region in node.op.regions for inner in region.walk())]
        values = [x for n in inside for x in (*n.operands, *n.op.sizes)]
        values += (x for n in inside for region in n.op.regions for x in region.results)
        typed = values + [x for n in inside for x in n.results]
        return {*values, *(size for x in typed for size in x.type.sizes)} - set(node.sizes)

    f = random_graph(seed)
    mentioned = {node: mentions(node) for node in f.nodes}
    for value in f.defined:
        assert list(f.users(value)) == [node for node in f.nodes if value in mentioned[node]]


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        (ADD, [array(2), array(3)], "operands of one shape"),
        (ADD, [array(2), array(2, dtype="f8")], "that add takes uncast"),
        (Elementwise("eval"), [array()], "the name of an elementwise function"),
        (ops.Select(), [array(), array(), array()], "booleans, then"),
        (ops.Broadcast((3,)), [array(2)], "a shape to broadcast to"),
        (ops.Reshape((5,)), [array(2, 3)], "as many elements"),
        (ops.Transpose((0, 0)), [array(2, 3)], "each axis once"),
        (ops.Window(0, 4), [array(2)], "lengths of 0 or more"),
        (ops.Concatenate(0), [array(1, 2), array(1, 3)], "differ along the axis alone"),
        (ops.Pad((1,), (1,)), [array(2), array(1)], "a scalar of the array's dtype"),
        (ops.Slice((Span(0, 1, 0),)), [array(2)], "steps other than 0"),
        (ops.Update((Span(0, 1),)), [array(2), array(2)], "a part of the slice's type"),
        (ops.Gather(0), [array(2), array(2, dtype="i4")], "i64 indices"),
        (ops.Scatter(0, "less"), [array(2), array(), array(dtype="i8")], "keeps the dtype"),
        (ops.Nonzero(), [array(2)], "a vector of booleans"),
        (ops.Reduce("subtract", (0,)), [array(2)], "reduces in any order"),
        (ops.Reduce("add", (1, 0)), [array(2, 2)], "axes in rising order"),
        (ops.Sort(1), [array(2)], "an axis of f32"),
        (ops.SearchSorted("left"), [array(2, 2), array()], "a vector, and keys"),
        (ops.Matmul(), [array(2, 3), array(2, 3)], "equal inner lengths"),
        (ops.Linalg("inv"), [array(2, 3)], "matrices of floats"),
        (ops.Fft("rfft", 4), [array(4)], "n // 2 "),
        (Check("ValueError", ""), [array(2, dtype=bool)], "then scalars"),
        (ops.Matmul(), [array(2)], "cannot take 1 operand"),
    ],
)
def test_a_type_rule_says_what_it_expected(op, operands, expected):
    with pytest.raises(TypeRuleError, match=f"^{op.mnemonic}: .*{expected}"):
        Builder().emit_all(op, *operands)
