"""What is fused and what is copied, as `explain` tells it."""

from ir import functions as fn
from ir.ops import Span
from lowering.native import describe
from tests.ir.samples.layout import get, put
from tests.ir.samples.sample import LINE, data, function_of
from tests.lowering.native.programs import assert_matches, text_of


def test_a_kernel_has_its_ops_and_lines():
    (kernel,) = describe(function_of(lambda x: [(x * x).sum()], [data(50)])).kernels
    assert str(kernel) == f"multiply add.reduce  ({LINE})"


def test_a_while_loop_that_writes_one_element_a_step_needs_no_memory():
    def fill(x):
        def step(i, x):
            return [i + 1, put(x, i, i.value.dim)]

        return fn.while_loop(lambda i, x: i < 5000, step, fn.cast(0, "i8"), x)[1:]

    assert_matches(fill, (data(5000),), writes=["x"])
    assert not describe(function_of(fill, [data(5000)], ["x"])).copies
    assert "rt.allocate" not in text_of(fill, data(5000), writes=["x"])


def test_elimination_updates_its_matrix_in_place():
    def eliminate(a):
        def step(counter, a):
            k = counter.value.dim
            rest = Span(k + 1, 39 - k)
            outer = get(a, rest, k)[:, None] * get(a, k, rest)
            return [put(a, get(a, rest, rest) - outer, rest, rest)]

        return fn.for_loop(0, 39, step, a)

    assert_matches(eliminate, (data(40, 40, dtype="i8"),), writes=["a"])
    assert "rt.allocate" not in text_of(eliminate, data(40, 40), writes=["a"])
    assert not describe(function_of(eliminate, [data(40, 40)], ["a"])).copies


def test_an_overlapping_write_copies_the_slice_and_says_so():
    def reverse(x):
        return fn.for_loop(0, 3, lambda _, x: [put(x, get(x, Span(8, 9, -1)), Span(1, 9))], x)

    (copy,) = describe(function_of(reverse, [data(1000)])).copies
    assert copy.ops == ("copy of f64[9]",)


def test_equal_kernels_are_compiled_once():
    def layers(x):
        for _ in range(9):
            x = fn.apply("sqrt", x - x.min())
        return [x]

    assert text_of(layers, data(3000)).count("noinline") <= 4
