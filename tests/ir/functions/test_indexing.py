"""Any subscript reads and writes as NumPy's does, and checks that bounds settle are not emitted."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from ir import functions as fn
from ir.builder import Builder
from ir.interpreter import interpret
from ir.ops import Check, Elementwise, Gather, Nonzero, Select
from ir.symbolic import Sym
from tests.ir.functions.harness import check, own_size, placeholder, shared_sizes, static_length

SMALL = st.integers(-4, 4)
BOUNDS = st.none() | SMALL
ITEMS = st.one_of(
    st.integers(-2, 2),
    st.builds(slice, BOUNDS, BOUNDS, BOUNDS),
    st.sampled_from([None, ..., slice(None), True, False]),
    arrays.arrays(
        np.int64, st.sampled_from([(0,), (1,), (2,), (2, 1)]), elements=st.integers(-2, 1)
    ),
    arrays.arrays(bool, st.sampled_from([(2,), (3,), (2, 2), (2, 3)])),
)
INDICES = st.lists(ITEMS, max_size=4).map(tuple)
ARRAYS = st.lists(st.sampled_from([2, 2, 2, 3, 3, 1, 0]), max_size=4).map(
    lambda shape: np.arange(np.prod(shape, dtype=int), dtype=float).reshape(shape)
)
SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def with_inputs(index, traced):
    """The integers and arrays of an index, and a function that puts others in their place."""

    def mapped(item, change):
        if isinstance(item, slice):
            return slice(*(mapped(end, change) for end in (item.start, item.stop, item.step)))
        return change(item) if traced and type(item) in (int, np.ndarray) else item

    inputs = []
    for item in index:
        mapped(item, inputs.append)

    def rebuilt(values):
        rest = iter(values)
        return tuple(mapped(item, lambda _: next(rest)) for item in index)

    return inputs, rebuilt


def assigned(x, index, value):
    if isinstance(x, Sym):
        return fn.setitem(x, index, value)
    x[index] = value
    return x


def has_one_fault_at_most(x, index):
    """With a step of 0 and a bad position too, either error is right."""
    return not any(isinstance(item, slice) and item.step == 0 for item in index) or (
        len(index) == 1 and x.ndim
    )


@SEEDED
@given(ARRAYS, INDICES, st.booleans(), st.sampled_from([static_length, own_size]), st.data())
def test_any_subscript(x, index, traced, length, data):
    if not has_one_fault_at_most(x, index):
        return
    inputs, rebuilt = with_inputs(index, traced)
    check(lambda x, *inputs: x[rebuilt(inputs)], [x, *inputs], length)
    try:
        shape = x[index].shape
    except (IndexError, ValueError):
        shape = ()
    shape = shape[data.draw(st.integers(0, len(shape))) :]
    value = -1 - np.arange(np.prod(shape, dtype=int)).reshape(shape)
    check(lambda x, v, *inputs: assigned(x, rebuilt(inputs), v), [x, value, *inputs], length)


def test_every_slice_of_a_symbolic_length():
    with Builder() as builder:
        x, *ends = (placeholder(like, own_size) for like in (np.zeros(1, int), 0, 0, 0))
        function = builder.function("f", [p.value for p in (x, *ends)], [x[slice(*ends)].value])
    for n, start, stop, step in itertools.product(
        (0, 3), range(-4, 5), range(-4, 5), (-2, -1, 1, 3)
    ):
        (result,) = interpret(function, np.arange(n), start, stop, step)
        assert result.tolist() == list(range(n))[start:stop:step]


@pytest.mark.parametrize(
    ("index", "value"),
    [
        (0, [1.0]),
        (slice(2), np.ones((1, 1, 2))),
        (slice(2), np.ones(3)),
        (np.ones(3, bool), np.ones((1, 3))),
    ],
)
def test_values_of_another_rank_or_length(index, value):
    check(lambda x: assigned(x, index, value), [np.zeros(3)])


@pytest.mark.parametrize("index", [0.5, "a", [0.5], (..., ...), (0, 0)])
def test_invalid_subscripts(index):
    check(lambda x: x[index], [np.zeros(3)])


def ops_of(body, *like):
    with Builder() as builder:
        params = [placeholder(x, lengths) for lengths in [shared_sizes()] for x in like]
        result = body(*params)
        function = builder.function("f", [x.value for x in params], [result.value])
    return [node.op for node in function.walk()]


def test_shifted_slices_have_one_length():
    with Builder():
        x = placeholder(np.zeros(5), own_size)
        assert x[1:].shape == x[:-1].shape
        assert x[2:].shape == x[1:-1].shape == x[1:][:-1].shape
        assert x[::-1].shape == x[:].shape == x.shape


def test_a_table_cut_to_a_length_broadcasts_to_that_length():
    with Builder():
        x = placeholder(np.zeros(5), own_size)
        assert (fn.zeros(512)[: x.size] + x).shape == x.shape


def test_loop_bounds_remove_clamps_and_checks():
    def body(a):
        n = a.shape[0]

        def row(i, total):
            return fn.for_loop(0, fn.as_dim(i), lambda j, t: [t + a[i, :j] @ a[:j, i]], total)

        windows = fn.for_loop(0, n - 2, lambda i, t: [t + a[i : i + 3].sum()], 0.0)
        return fn.for_loop(0, n, row, *windows)[0]

    clamps = (Elementwise("minimum"), Elementwise("maximum"), Select())
    assert not [op for op in ops_of(body, np.eye(4)) if isinstance(op, Check) or op in clamps]


def test_indices_that_are_in_range_by_construction_are_not_checked():
    def body(a):
        order = fn.FUNCTIONS["numpy.argsort"].function(a)
        return a[fn.arange(a.shape[0])[:, None], order]

    kinds = set(map(type, ops_of(body, np.zeros((3, 4)))))
    assert Gather in kinds and Check not in kinds


def test_a_masked_fill_needs_no_positions():
    kinds = set(map(type, ops_of(lambda a: fn.setitem(a, a < 0, 0), np.zeros((3, 4)))))
    assert Select in kinds and Nonzero not in kinds


def test_is_basic():
    with Builder():
        i = placeholder(1)
        assert fn.is_basic((i, None, ..., slice(i), np.int8(1)))
        assert not any(map(fn.is_basic, ([1], True, i > 0, i[None], np.array(1), (0, [1]))))
