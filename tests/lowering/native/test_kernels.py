"""Each way of cutting a loop: vectors and tails, blocks, columns, strips and threads."""

import math

import numpy as np
import pytest

import tracer
from ir import functions as fn
from ir.ops import ArgReduce, Linalg, Pad, Span
from ir.symbolic import emit, emit_all
from ir.types import F32
from lowering.native import compile_function
from lowering.native.program import nodes
from lowering.native.runtime.plans import numpy_loops
from tests.ir.samples.layout import get, put
from tests.ir.samples.sample import data, function_of
from tests.lowering.native.maths.harness import samples, special_values, ulps
from tests.lowering.native.programs import assert_matches, text_of

AROUND_VECTORS = [*range(1, 36), 63, 64, 65, 129]
AROUND_CHUNKS = [2047, 2049, 12_345, 50_001, 400_003]


def softmax(x):
    e = fn.apply("exp", x - x.max(axis=-1, keepdims=True))
    return [e / e.sum(axis=-1, keepdims=True)]


def totals(x):
    return [x.sum(), x.max(), emit(ArgReduce("argmin", 0), x), x[::-1] * 3 + x]


def columns(x):
    return [x.sum(axis=0), emit(ArgReduce("argmax", 0), x), x.T + 1]


@pytest.mark.parametrize("dtype", ["i1", "i4", "f4", "c16"])
def test_a_symbolic_length_may_be_any(dtype):
    calls = [(data(n, dtype="i1").astype(dtype),) for n in AROUND_VECTORS + AROUND_CHUNKS]
    assert_matches(totals, *calls, x="n")


@pytest.mark.parametrize("length", [1, 7, 8, 24, 31, 33, 50_001])
def test_a_static_length_may_be_any(length):
    assert_matches(totals, (data(length, dtype="i1").astype("f4"),))


@pytest.mark.parametrize("shape", [(5, 37), (1003, 10), (2, 70_001)])
def test_softmax(shape):
    assert_matches(softmax, (data(*shape, dtype="f4"),), tolerance=1e-6)


@pytest.mark.parametrize("shapes", [{}, {"x": "m n"}], ids=["static", "symbolic"])
def test_long_columns_and_transposes(shapes):
    sizes = [(1003, 211), *([(1, 5), (40, 3000), (9, 0)] if shapes else [])]
    assert_matches(columns, *[(data(*size, dtype="i4"),) for size in sizes], **shapes)


def test_the_borders_of_joins_are_filled_apart_from_the_interior():
    def wrapped(u):
        left, up = fn.concatenate([u[:, 2:], u[:, :2]], 1), fn.concatenate([u[-1:], u[:-1]], 0)
        return [left - up * emit(Pad((1, 0), (0, 3)), u[1:, 3:], u[0, 0])]

    assert_matches(wrapped, (data(70, 91),))


def test_pairwise_distances_and_forces():
    def forces(p):
        offset = p[None, :, :] - p[:, None, :]
        square = (offset**2).sum(axis=2)
        return [(offset * ((square + 0.01) ** -1.5)[:, :, None]).sum(axis=1), p @ p.T]

    assert_matches(forces, (data(101, 3),), tolerance=1e-11)


def test_a_row_kept_in_the_result_does_not_spoil_an_operand_there():
    def gated(x, y):
        return [x + softmax(y)[0]]

    assert_matches(gated, (data(9, 40), data(9, 40, seed=1)), tolerance=1e-14, writes=["x"])


def test_a_row_from_a_loop_of_numpys_is_kept():
    def weighted(x):
        return [(common := fn.apply("gcd", 12, x)) * common.sum(axis=1, keepdims=True)]

    assert_matches(weighted, (np.arange(77).reshape(7, 11),))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_sums_are_about_as_accurate_as_pairwise_ones(dtype):
    x = np.full(2**22 + 5, 0.1, dtype)
    (total,) = compile_function(function_of(lambda x: [x.sum()], [x]))(x)
    assert abs(float(total) / math.fsum([float(x[0]) * x.size]) - 1) < 4 * np.finfo(dtype).eps


def test_long_sums_keep_infinities():
    x = np.ones(100_000)
    x[77_777] = np.inf
    assert_matches(lambda x: [x.sum()], (x,))


def test_any_number_of_threads_gives_the_same_bits(set_threads):
    def mixed(x):
        return [x.sum(), x.sum(axis=0), x.sum(axis=1), x.T @ (x @ x[0]), *softmax(x)]

    x = data(3001, 301, dtype="f4")
    run, results = compile_function(function_of(mixed, [x])), set()
    for threads in (1, 2, 8):
        set_threads(threads)
        results.add(b"".join(result.tobytes() for result in run(x)))
    assert len(results) == 1


def test_powers_with_shortcuts_keep_their_special_values():
    exponents = [-1.5, -1, -0.5, 0, 1.5, 3, 4]
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -2, 1e-310, 1e206, 0.3])
    run = compile_function(function_of(lambda x: [fn.apply("power", x, e) for e in exponents], [x]))
    for exponent, actual in zip(exponents, run(x)):
        with np.errstate(all="ignore"):
            expected = np.power(x, np.full_like(x, exponent))
        np.testing.assert_allclose(actual, expected, rtol=1e-15, atol=2e-323)
        assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("dtype", ["i1", "i8"])
def test_powers_of_integers_do_not_go_through_python(dtype, monkeypatch):
    monkeypatch.setattr(numpy_loops, "view", lambda *_: pytest.fail("went through Python"))
    power, x = tracer.jit(lambda x, k: x**k, backend="native"), np.arange(-9, 70, dtype=dtype)
    np.testing.assert_array_equal(power(x, abs(x)), x ** abs(x))
    with pytest.raises(ValueError, match="negative integer powers"):
        power(x, x)


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_tiny_systems_are_singular_where_numpy_says_so(n):
    def solutions(a, b):
        return [*emit_all(Linalg("inv"), a), *emit_all(Linalg("solve"), a, b)]

    counting = np.arange(n * n, dtype="f8").reshape(n, n)
    matrices = [
        data(n, n),
        np.eye(n)[::-1].copy(),
        counting,
        counting / 10,
        np.full((n, n), np.nan),
    ]
    assert_matches(solutions, *[(a, data(n, 2)) for a in matrices], tolerance=1e-12)


def test_a_last_vector_that_overlaps_is_right_in_place():
    def scaled(x):
        return [x * 3 + 1]

    assert_matches(scaled, *[(data(n),) for n in AROUND_VECTORS], writes=["x"], x="n")


def test_the_last_rows_of_a_product_may_fill_only_part_of_a_tile():
    def added(y, a, x):
        return [y + a @ x]

    calls = [(data(n), data(n, 20), data(20)) for n in range(10)]
    assert_matches(added, *calls, tolerance=1e-13, writes=["y"], y="n", a="n _")


@pytest.mark.parametrize("exponent", [2.4, -2.999, 1 / 3])
def test_modest_powers_are_like_numpys(exponent):
    x = np.concatenate([*special_values("log", F32), *samples("log", F32, 4000)])
    (actual,) = compile_function(function_of(lambda x: [x**exponent], [x]))(x)
    with np.errstate(all="ignore"):
        expected = x**exponent
    assert ulps(actual, expected).max() <= 2
    assert not np.signbit(actual[~np.isnan(expected)]).any()


def test_the_exponential_of_an_angle_keeps_its_special_values():
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -2, 1e300])
    with np.errstate(all="ignore"):
        assert_matches(lambda x: [fn.apply("exp", -2j * x)], (x,), tolerance=1e-15)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_stores_are_aligned_from_any_start(dtype, monkeypatch):
    def rows(x):
        index = (Span(0, 9), Span(3, x.shape[1] - 3))
        return [get(x, *index) * 2, put(x, get(x, *index) + 1, *index)]

    monkeypatch.setattr(nodes, "UNCACHED", 0)
    calls = [(data(9, n, dtype=dtype),) for n in [*range(3, 45), 1031]]
    assert_matches(rows, *calls, writes=["x"], x="9 n")


def test_a_fold_down_long_columns_may_need_another():
    def spread(x):
        return [abs(x - x.max(axis=0)).sum(axis=0)]

    assert_matches(spread, (data(1003, 211, dtype="i4"),))


def test_sums_that_share_an_operand_take_several_rows_at_once():
    def distances(x, y):
        return [abs(x.reshape(7, 1, 13) - y).sum(axis=2)]

    assert_matches(distances, (data(7, 13, dtype="i4"), data(11, 13, dtype="i4")))


def test_only_rows_that_are_read_twice_fetch_the_next():
    def centred(x):
        return [x - x.max(axis=1, keepdims=True)]

    x = data(600, 1001, dtype="f4")
    assert "call void @llvm.prefetch" in text_of(centred, x)
    assert "call void @llvm.prefetch" not in text_of(lambda x: [x * 2], x)
    assert_matches(centred, (x,))


READ_ONCE = {
    "sum": lambda x: [(x > 0).sum()],
    "rows": lambda x: [x.max(axis=1)],
    "short rows": lambda x: [x[:, :900] * 2],
    "stencil": lambda x: [x[1:, 1:] - x[:-1, 1:] + x[1:, :-1]],
}


@pytest.mark.parametrize("body", READ_ONCE.values(), ids=READ_ONCE)
def test_only_arrays_too_large_for_the_cache_are_fetched_ahead(body):
    x = data(3600, 1001, dtype="f4")
    assert "call void @llvm.prefetch" in text_of(body, x)
    assert "call void @llvm.prefetch" not in text_of(body, x[:600])
    assert_matches(body, (x,))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i2"])
@pytest.mark.parametrize("length", [19, 43, 200])
def test_neighbours_at_many_distances(dtype, length):
    def stencil(x):
        shifted = (x[:, n : n + length] * (n + 2) for n in (3, 0, 1, 4, 8, 9, 17, 20))
        return [sum(shifted, x[:, 2 : 2 + length])]

    assert_matches(stencil, (data(3, length + 20, dtype=dtype),))


def test_narrow_columns_go_by_chunks_of_rows():
    x = data(40_001, 7, dtype="i4")
    assert "parallel_for(" in text_of(lambda x: [x.sum(axis=0)], x)
    assert_matches(lambda x: [x.sum(axis=0), x.max(axis=0)], (x,))
