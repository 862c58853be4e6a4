"""Placeholders: making arrays, views, writes and layouts."""

import math

import numpy as np
import pytest
from numpy import zeros

import tracer
from tests.ir.functions import cases, samples
from tests.tracer.oracle import (
    assert_same,
    count_loops,
    noise,
    ramp,
    refusal,
    same_as_numpy,
    scenario,
)

TABLE = ramp(5, 2)
V, M = (noise(6),), (noise(3, 4),)
LAYOUTS = (
    lambda: (ramp(4, 6),),
    lambda: (np.asfortranarray(ramp(4, 6)),),
    lambda: (ramp(8, 12)[::2, ::-2],),
    lambda: (ramp(4, 12)[:, :6],),
    lambda: (ramp(4, 6).astype(">f8"),),
)


# A diagonal across strided axes is returned as a copy, and nobody calls a descriptor by hand.
UNUSUAL = ("diagonal(T, -1", ".__get__")
CALLS = [case for case in cases.CASES if not any(x in samples.describe(case) for x in UNUSUAL)]


@pytest.mark.parametrize("case", CALLS, ids=samples.describe)
@pytest.mark.slow
def test_each_function_through_jit(case):
    assert_same(lambda: (case, [lambda: samples.arguments(case)]), "numpy")


@same_as_numpy(V)
def test_fresh_buffers(x):
    b, total = zeros(3), np.zeros(2)
    b[0] = x[1]
    total += x[:2]
    return b, total


@same_as_numpy(V, ([1, 2, 3],), (2.5,), (ramp(3, dtype=np.int8),))
def test_coercing_an_input(x):
    return np.asarray(x, float), np.asarray(x), np.array(x), np.atleast_1d(x)


@same_as_numpy(V)
def test_arrays_from_scalars_and_lists(x):
    c, s = math.cos(x[0]), np.sin(x[1])
    return np.array([[c, -s], [s, 1]]), np.max([c, s]), np.c_[np.ones(6), x], np.r_[0, x, c]


@same_as_numpy((np.array([4, 0, -1]), noise(2)), (np.array([5, 0, 0]), noise(2)))
def test_real_arrays_with_traced_arguments(ids, x):
    return TABLE[ids], TABLE.dot(x)


@same_as_numpy(V, (3.0,), (np.float32(3),), (np.array(3),), ([1.0],))
def test_type_tests(x):
    kinds = (np.ndarray, float, np.floating, list)
    return [isinstance(x, kind) for kind in kinds], np.isscalar(x), type(x).__name__, np.ndim(x)


@same_as_numpy(*LAYOUTS)
def test_writes_through_views(x):
    x.T[1] = -1
    x[::2, 1:][0] *= 3
    np.add(x[0], 1, out=x[3], where=x[0] > 2)
    np.negative(x[1], x[2])
    return x[1:], x.T


@same_as_numpy(*LAYOUTS)
def test_a_reshape_is_a_view_where_numpy_makes_one(x):
    for reshaped in (x.reshape(-1), x.ravel(), x.reshape(4, 2, 3), x.T.reshape(-1), x.flatten()):
        reshaped[1] += 100
    return x.reshape(2, 12), x.sum()


@same_as_numpy(*LAYOUTS[:2])
def test_results_keep_the_order_of_their_operands(x):
    y, z = x * 2, x.copy()
    y.reshape(-1)[0] = z.reshape(-1)[0] = 0
    return y, z, np.ascontiguousarray(x), np.asfortranarray(x)


@same_as_numpy(M)
def test_overlapping_operands(x):
    x[1:] += x[:-1]
    x[:, ::-1] = x
    x[:3, :3] -= x[:3, :3].T


@same_as_numpy((ramp(5), np.array([1, 1, -1])))
def test_masks_indices_and_at(x, picks):
    x[x > 3] *= 2
    x[picks] += 1
    np.add.at(x, picks, 10)
    x.flat[::2] = 0
    x.sort()


@same_as_numpy((noise(4) + 1j,))
def test_parts_of_complex_numbers(z):
    z.real[0] = 2
    z.imag = 3
    return z.real, z.conj()


@same_as_numpy((ramp(3, dtype=int),))
def test_an_unsafe_cast_in_place_raises(x):
    x += 0.5


@same_as_numpy(V)
def test_a_broadcast_is_read_only(x):
    np.broadcast_to(x, (2, 6))[0] = 1


@scenario
def test_a_read_only_argument_is_not_written():
    def frozen():
        x = ramp(3)
        x.flags.writeable = False
        return (x,)

    return lambda x: x.fill(0), [lambda: (ramp(3),), frozen, lambda: (ramp(3),)]


@scenario
def test_the_same_elements_twice():
    def f(a, b):
        a += 1
        return a * b

    def both(view):
        return lambda: (x := ramp(4), view(x))

    apart = lambda: (ramp(4), ramp(4))  # noqa: E731
    interleaved = lambda: tuple(ramp(4, 2).T)  # noqa: E731
    return f, [apart, both(lambda x: x), both(lambda x: x[:]), interleaved, apart]


@same_as_numpy(V)
def test_setting_the_shape(x):
    y = x * 2
    y.shape = (2, 3)
    x.shape = 3, 2
    return y


@same_as_numpy((noise(8),), (-abs(noise(8)),))
def test_sizes_from_data(x):
    kept = x[x > 0]
    counts = np.bincount((abs(x) * 2).astype(int))
    return kept, len(kept), kept.sum(), np.where(x > 0), np.unique(x.round()), counts


@same_as_numpy(M)
def test_the_array_api(x):
    xp = x.__array_namespace__()
    return xp.concat([xp.permute_dims(x, (1, 0)), xp.ones((1, 3), dtype=xp.float64)])


@same_as_numpy((noise(5).astype(np.float16),))
def test_float16(x):
    return x * 2.5 + 1, np.float32(x[0]), x.tolist(), x[1].item()


@same_as_numpy(M)
def test_functions_that_take_functions(x):
    squash = np.vectorize(lambda v: v if v > 0 else 0.5 * v)
    bent = np.piecewise(x, [x < 0], [lambda v: -v, 7])
    return squash(x), bent, np.apply_along_axis(lambda row: row[:2] - row.min(), 0, x)


def test_overlapping_arguments_that_are_written_are_refused():
    def f(a, b):
        a += b  # here

    whole = ramp(5)
    assert "overlaps" in refusal(f, whole[1:], whole[:-1])


@pytest.mark.parametrize(
    ("thing", "name"),
    [
        (np.ma.masked_array([1.0]), "MaskedArray"),
        (np.eye(2).view(np.matrix), "matrix"),
        (np.array(["a"]), "<U1"),
        (np.array([None]), "object"),
        (np.zeros(1, [("a", float)]), "'a'"),
    ],
)
def test_look_alikes_are_refused_by_name(thing, name):
    with pytest.raises(tracer.TraceError, match=name):
        tracer.jit(lambda x: x * 2)(thing)


def test_the_mask_of_a_ufunc_is_fitted_to_its_output():
    def f(x, mask):
        return np.negative(x[1:], out=x[1:], where=mask)

    program = tracer.trace(f, tracer.spec("f64[n]"), tracer.spec("bool[m]"))
    for mask in np.array([True, False, True]), np.array([True]):
        assert np.array_equal(program(np.arange(4.0), mask), f(np.arange(4.0), mask))
    with pytest.raises(ValueError, match="broadcast"):
        tracer.jit(f)(np.ones(2), np.ones(3, bool))


@same_as_numpy((np.arange(20).reshape(5, 4) % 3, np.arange(9) % 4, noise(1, 9)))
def test_writes_through_gathered_indices_keep_their_order(table, columns, values):
    last, total, places = np.zeros(3), np.zeros(3, "f4"), np.take(table, columns, 1)
    last[places] -= values
    np.subtract.at(total, places, np.float32(values * values * 99) + 0 * places.astype("f4"))
    return last, total


@same_as_numpy(*((np.int8([-5, 100, 3]), np.uint8([200, 7, 127]), top) for top in (126, 127, 300)))
def test_clip_drops_a_limit_that_the_dtype_cannot_pass(x, low, top):
    return np.clip(x, low, top), np.clip(x, low, 128), x.clip(low * 1.5, top), np.clip(x, 0, top)


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("name", ["add", "maximum", "true_divide"])
@pytest.mark.parametrize("narrow, wide", [("f4", "f8"), ("f2", "f4"), ("f4", "i8"), ("c8", "f8")])
def test_values_of_more_precision_are_scattered_without_a_loop(backend, name, narrow, wide):
    def f(total, places, values):
        getattr(np, name).at(total, places, values)

    places, values = np.arange(12) % 5, (noise(12) + 4).astype(wide)
    actual, expected = (noise(5).astype(narrow) for _ in range(2))
    assert not count_loops(tracer.trace(f, actual, places, values))
    tracer.jit(f, backend=backend)(actual, places, values)
    f(expected, places, values)
    assert np.array_equal(actual, expected)


@same_as_numpy(V)
def test_the_items_of_an_unstacked_vector_are_scalars(x):
    first, *_ = np.unstack(x)
    first += 1
    return first


def test_a_roll_by_a_float_is_truncated():
    x = noise(5)  # NumPy takes such a distance from 2.2 on.
    rolled = tracer.jit(lambda x, lag: np.roll(x, -lag / 2))(x, 3)
    assert np.array_equal(rolled, np.roll(x, -1))
