"""Polynomials and proofs about them, against plain integers."""

import itertools
import random

import numpy as np
import pytest

from ir.bounds import at_most, fits, interval
from ir.builder import Builder
from ir.dims import bare_size, evaluate_dim, exact_quotient, format_dim, sizes_in, static
from ir.errors import TypeRuleError
from ir.graph import Value
from ir.interpreter import execute
from ir.ops import Elementwise, For, Select
from ir.types import SIZE

M, N = Value.length("m"), Value.length("n")
m, n = M.dim, N.dim


def test_equal_polynomials_are_equal_and_constants_are_ints():
    assert (m + n) * (m - n) == m * m - n * n
    assert (n + 1) * 2 - 2 * n == 2
    assert (bare_size(n + 0), bare_size(2 * n), bare_size(3)) == (N, None, None)
    assert sizes_in(n * m + n, 4) == (M, N)


def test_the_spelling_depends_on_the_names_alone():
    assert format_dim(3 - n + 2 * n * m, lambda size: size.name) == "2*m*n + 3 - n"
    assert format_dim(m + n, {M: "z", N: "a"}.get) == "a + z"


def test_exact_quotients():
    assert exact_quotient(6 * m * n + 2 * n, 2 * n) == 3 * m + 1
    assert [exact_quotient(*pair) for pair in [(n + 1, 2), (n, m), (n, 0), (n, n + 1)]] == [
        None
    ] * 4


def test_evaluation_wraps_as_compiled_code_does():
    assert evaluate_dim(n * n + 5, {N: 2**32}) == 5
    assert fits(m + n)
    assert not fits(m * n)
    with pytest.raises(TypeRuleError, match="n is not known"):
        static(n)


def test_the_proofs_that_loops_need():
    i = For.counter(0, n).dim
    j = For.counter(i + 1, n).dim
    k = For.counter(m - 1, -1, -1).dim
    assert all(at_most(*pair) for pair in [(0, i), (1, j), (i + 1, j), (j, n - 1), (0, k)])
    assert at_most(i * m + k + 1, n * m)
    assert not any(at_most(*pair) for pair in [(j, i), (i + 2, n), (i, m), (1, n)])


FUNCTIONS = "add subtract multiply minimum maximum floor_divide remainder bitwise_and".split()  # noqa: SIM905
COMPARISONS = ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"]


@pytest.mark.parametrize("seed", range(30))
def test_all_that_is_proved_or_decided_holds_for_small_integers(seed):
    chance, builder = random.Random(seed), Builder()
    counter, free = For.counter(1, n), Value(SIZE, "k")
    pool = [M, N, counter, free, *(builder.value_of(c) for c in (-1, 0, 2, 3))]
    steps = []

    def emit(op, *operands):
        steps.append((op, operands, builder.emit(op, *operands)))
        return steps[-1][-1]

    for _ in range(10):
        pool.append(emit(Elementwise(chance.choice(FUNCTIONS)), *chance.choices(pool, k=2)))
        holds = emit(Elementwise(chance.choice(COMPARISONS)), *chance.choices(pool, k=2))
        pool += [emit(Select(), holds, *chance.choices(pool, k=2))] * (chance.random() < 0.2)
    proved = [(a, b) for a, b in itertools.product(pool, pool) if at_most(a.dim, b.dim)]
    for point in itertools.product((0, 1, 5), (2, 4), (1, 3), (-3, 0, 2)):
        if point[2] >= point[1]:  # The counter stays below n.
            continue
        values = dict(zip(pool, map(np.int64, point)))
        with np.errstate(all="ignore"):
            for node in builder.scopes[0].nodes:
                execute(node, values)
            for op, operands, result in steps:
                assert op.evaluate(*(values[x] for x in operands)) == values[result]
        assert all(values[a] <= values[b] for a, b in proved)
        assert all(low <= values[x] <= high for x in pool for low, high in [interval(x.dim)])
