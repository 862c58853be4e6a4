"""Which ops share a kernel. Each fused function is also run against the unfused one."""

from textwrap import dedent

import numpy as np
import pytest

from ir import functions as fn
from ir.interpreter import interpret
from ir.ops import Constant, Size, Span
from ir.text import parse, to_text
from ir.verifier import verify
from passes.fusion import fuse
from tests.ir.random_functions import random_sample
from tests.ir.samples.layout import get, put
from tests.ir.samples.sample import data, function_of
from tests.passes.fusion.expressions import random_expression


def fused_alike(function, arguments):
    fused = fuse(function)
    verify(fused)
    for actual, expected in zip(interpret(fused, *arguments), interpret(function, *arguments)):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)
    return fused


def outline_of(body, *shapes):
    """The ops on arrays, with each kernel in brackets, and without the views."""

    def words(region):
        for node in region.nodes:
            if node.op.callee:
                yield f"[{' '.join(words(node.op.callee))}]"
            elif not isinstance(node.op, Constant | Size) and any(x.rank for x in node.uses):
                word = getattr(node.op, "name", node.op.mnemonic)
                yield from {word} - {"slice", "reshape", "broadcast", "transpose"}

    arguments = [data(*shape, seed=n) for n, shape in enumerate(shapes)]
    return " ".join(words(fused_alike(function_of(body, arguments), arguments)))


def exp(x):
    return fn.apply("exp", x)


def test_views_of_what_exists_stay_outside():
    before = parse("""
        func @f(%x: f32[n, 8]) {
          %0 = slice %x[:, 1:8] : f32[n, 7]
          %1 = exp %0 : f32[n, 7]
          %2 = transpose %1 {perm = [1, 0]} : f32[7, n]
          %3 = reduce.add %2 {axes = [0]} : f32[n]
          return %3
        }""")
    assert to_text(fused_alike(before, [data(5, 8, dtype="f4")])) == dedent("""\
        tir 1

        func @kernel(%arg: f32[n, 7]) {
          %0 = exp %arg : f32[n, 7]
          %1 = transpose %0 {perm = [1, 0]} : f32[7, n]
          %2 = reduce.add %1 {axes = [0]} : f32[n]
          return %2
        }

        func @f(%x: f32[n, 8]) {
          %0 = slice %x[:, 1:8] : f32[n, 7]
          %1 = call.kernel @kernel(%0) : f32[n]
          return %1
        }""")


def test_rows_are_normalised_in_one_kernel_but_columns_are_not():
    def softmax(axis):
        def body(x):
            e = exp(x - x.max(axis=axis, keepdims=True))
            return [e / e.sum(axis=axis, keepdims=True)]

        return outline_of(body, (20, 30))

    assert softmax(1) == "[reduce subtract exp reduce divide]"
    assert softmax(0) == "reduce [subtract exp] reduce divide"


def test_what_every_row_needs_is_stored_first():
    body = lambda u, v: [exp(u)[:, None] * exp(v)]  # noqa: E731
    assert outline_of(body, (20,), (30,)) == "exp [exp multiply]"


def test_only_cheap_ops_are_computed_twice():
    def difference(stage):
        def body(x):
            y = stage(x)
            return [y[1:] - y[:-1]]

        return outline_of(body, (50,))

    assert difference(lambda x: x * 2) == "[multiply subtract]"
    assert difference(exp) == "exp subtract"


def test_a_cheap_op_is_repeated_in_each_kernel_that_needs_it():
    def body(x):
        centred = x - x[0]
        return [centred / (centred * centred).sum(axis=0)]

    assert outline_of(body, (20, 30)) == "[subtract multiply reduce] [subtract divide]"


def test_results_and_sibling_reductions_share_their_loops():
    assert outline_of(lambda x: [y := exp(x), y + 1], (50,)) == "[exp add]"
    assert outline_of(lambda x: [x.mean(), (x * x).mean()], (50,)) == "[reduce multiply reduce]"


def test_a_read_does_not_move_past_a_write():
    def body(x):
        before = exp(x)
        return [before + put(x, get(x, Span(0, 3)) * 2, Span(5, 3))]

    assert outline_of(body, (50,)) == "exp [multiply update] add"


def test_small_products_fuse_and_large_ones_do_not():
    body = lambda a, b: [exp(a @ b / 99)]  # noqa: E731
    assert outline_of(body, (300, 3), (3, 300)) == "[matmul divide exp]"
    assert outline_of(body, (99, 99), (99, 99)) == "matmul [divide exp]"


def test_masks_need_no_compaction_unless_the_chosen_elements_are_wanted():
    def body(x):
        return [fn.setitem(x, x > 0, exp(x[x > 0]))]

    assert outline_of(body, (6, 7)) == "[greater exp select]"
    assert outline_of(lambda x: [x[x > 0].mean()], (50,)) == "[greater cast reduce select reduce]"
    assert outline_of(lambda x: [exp(x[x > 0])], (50,)) == "greater nonzero [gather exp]"


def test_a_short_loop_over_large_arrays_is_one_kernel():
    def horner(steps):
        body = lambda x: fn.for_loop(0, steps, lambda _, y: [y * x + 1], x)  # noqa: E731
        return outline_of(body, (300,))

    assert horner(2) == "[multiply add multiply add]"
    assert horner(100) == "for"


def test_a_long_chain_becomes_kernels_of_bounded_depth():
    def chain(x):
        for _ in range(1500):
            x = x + 1
        return [x]

    assert 10 < outline_of(chain, (5,)).count("[") < 50


@pytest.mark.parametrize("make", [random_expression, random_sample])
@pytest.mark.parametrize("seed", range(100, 130))
def test_random_functions_keep_their_meaning(make, seed):
    sample = make(seed)
    fused_alike(sample.function, sample.calls[0])
