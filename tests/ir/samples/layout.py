"""Ops that select, move and replace elements."""

import numpy as np

from ir import functions as fn
from ir.ops import (
    Broadcast,
    Concatenate,
    Gather,
    Iota,
    Nonzero,
    Pad,
    Reshape,
    Scatter,
    Slice,
    Span,
    Transpose,
    Update,
    Window,
)
from ir.symbolic import emit
from ir.types import DTYPES
from tests.ir.samples.sample import data, extremes, sample


def spans(x, index):
    return (*index, *(Span(0, n) for n in x.shape[len(index) :]))


def get(x, *index):
    return emit(Slice(spans(x, index)), x)


def put(x, part, *index):
    return emit(Update(spans(x, index)), x, fn.cast(part, x.dtype))


def full(value, *shape, dtype="f8"):
    return emit(Broadcast(shape), fn.cast(value, dtype))


def reshaped(x, *shape):
    return emit(Reshape(shape), x)


def transposed(x):
    return emit(Transpose(tuple(reversed(range(x.ndim)))), x)


for name in ("bool", "i16", "f32", "c128"):
    dtype = DTYPES[name]

    @sample((data(3, 4, 5, dtype=dtype), data(1, 5, dtype=dtype), data(dtype=dtype)), variant=name)
    def rearrangements(x, row, a):
        turned = emit(Transpose((2, 0, 1)), x)
        return [
            *(turned, transposed(x), reshaped(turned, 15, 4), reshaped(x, 3, 1, 20)),
            *(reshaped(row, 5), reshaped(a, 1, 1), reshaped(get(row, 0, Span(2, 1)))),
            *(emit(Broadcast((2, 3, 5)), row), emit(Broadcast((2, 2)), a), emit(Broadcast(()), a)),
            reshaped(emit(Broadcast((3, 5)), row), 15),
            *(emit(Window(1, 2), x), emit(Window(0, 3), emit(Window(2, 1), x))),
            *(emit(Concatenate(axis), x, x, x) for axis in range(3)),
            *(
                emit(Concatenate(0), row),
                emit(Concatenate(1), row, get(row, Span(0, 1), Span(0, 0))),
            ),
            *(emit(Pad((1, 0, 2), (0, 0, 3)), x, a), emit(Pad((0, 0), (0, 0)), row, a)),
        ]

    @sample((data(6, 7, dtype=dtype), data(dtype=dtype, seed=3)), variant=name)
    def slices_and_updates(x, a):
        indices = [
            *((2,), (5, 6), (Span(0, 6), 0), (Span(1, 4), Span(1, 3, 2)), (Span(5, 6, -1),)),
            *((Span(4, 2, -3), Span(6, 4, -2)), (Span(9, 0),), (Span(-1, 0, -1), 3), ()),
        ]
        other = get(x, Span(5, 6, -1), Span(6, 7, -1))
        parts = [get(x, *index) for index in indices]
        written = [put(x, get(other, *index), *index) for index in indices]
        return [*parts, *written, put(x, a, Span(1, 2)), put(a, get(x, 0, 0)), get(a)]

    rows, columns = np.array([[3, -1, 0], [3, 1, -4]]), np.array([[0, 4, -5], [0, 2, 2]])

    @sample((data(4, 5, 5, dtype=dtype), rows, columns, -2, data(dtype=dtype)), variant=name)
    def gathers_and_scatters(x, i, j, k, a):
        none = get(i, 0, Span(0, 0))
        places = [(0, i), (1, j), (2, j), (0, i, j), (1, j, i), (0, i, j, j), (1, k), (0, k, k, k)]
        results = []
        for axis, *index in [*places, (1, none)]:
            part = emit(Gather(axis), x, *index)
            other = get(part, *(Span(n - 1, n, -1) for n in part.shape))
            results += [part, emit(Scatter(axis), x, other, *index)]
            results.append(emit(Scatter(axis, "add"), x, other, *index))
        return [*results, emit(Scatter(0), x, a, i), emit(Scatter(1, "add"), x, a, j, i)]


for name in ("i32", "f64"):

    @sample(
        (data(5, dtype=DTYPES[name]), data(6, dtype=DTYPES[name]), [1, 4, 1, -1, 0, 1]),
        variant=name,
    )
    def combining_scatters(x, part, i):
        ufuncs = ("subtract", "multiply", "maximum", "minimum")
        return [emit(Scatter(0, ufunc), x, part, i) for ufunc in ufuncs]


@sample(
    *((data(n, m), data(k, m)) for n, m, k in [(4, 3, 2), (2, 1, 0), (9, 17, 1)]), x="n m", y="k m"
)
def symbolic_rearrangements(x, y):
    (n, m), k = x.shape, y.shape[0]
    return [
        *(reshaped(x, n * m), reshaped(transposed(x), n, m), reshaped(x, n, 1, m)),
        *(emit(Concatenate(0), x, y), emit(Pad((k, 1), (0, m)), x, fn.lift(0.0))),
        *(emit(Window(0, k), x), emit(Iota(n + k)), full(1.5, k, n), full(0, m, dtype="i4")),
        *(get(x, Span(1, n - 2)), get(x, n - 1), get(x, Span(n - 1, n, -1), m - 1)),
        *(put(x, y, Span(n - k, k)), put(x, y, Span(k - 1, k, -1)), fn.size(n * m + k)),
    ]


SPANS = [
    (1, 3, 2),
    (8, 3, -4),
    (6, 7, -1),
    (-5, 0, 1),
    (-1, 0, -1),
    (0, 0, -2),
    (20, 0, 3),
    (0, 1, -3),
]


@sample(*((data(9), *span) for span in SPANS))
def symbolic_spans(x, start, length, step):
    span = Span(start.value.dim, length.value.dim, step.value.dim)
    return [get(x, span), put(x, get(x, span) * 2, span), put(x, 0, span)]


@sample(
    *((data(9), start, length) for start, length in [(4, 3), (-1, 0), (-3, 0), (2, 3), (12, 0)])
)
def symbolic_ends(x, start, length):
    start, length = start.value.dim, length.value.dim
    return [get(x, Span(start, length, step)) for step in (1, 2, -1)]


@sample(*((data(n, 3), data(m)) for n, m in [(1, 4), (4, 4), (1, 0), (1, 1)]), x="n 3", y="m")
def broadcast_settled_at_run_time(x, y):
    wide = emit(Broadcast((y.shape[0], 3)), x)
    return [wide, wide + 1, put(wide, y, Span(0, y.shape[0]), 1)]


@sample(*((x,) for x in (data(37), -abs(data(5)), abs(data(4)), data(0), extremes("f8"))), x="n")
def masks(x):
    where = emit(Nonzero(), x > 0)
    chosen = emit(Gather(0), x, where)
    again = emit(Gather(0), chosen, emit(Nonzero(), chosen < 1))
    doubled, cleared = (emit(Scatter(0), x, part, where) for part in (chosen * 2, fn.lift(0.0)))
    return [where, chosen, again, doubled, cleared, fn.size(chosen.shape[0]), full(1, *again.shape)]


@sample((data(4, 3),))
def mask_of_a_matrix(x):
    flat = reshaped(x, 12)
    where, rows = emit(Nonzero(), reshaped(x > 0, 12)), emit(Nonzero(), get(x, Span(0, 4), 0) > 0)
    negated = emit(Scatter(0), flat, -emit(Gather(0), flat, where), where)
    return [reshaped(negated, 4, 3), emit(Gather(0), x, rows)]


@sample((data(0, 3), data(2, 3)))
def empty_arrays(x, y):
    return [
        *(transposed(x), reshaped(x, 3, 0, 2), emit(Concatenate(0), x, y), emit(Iota(0))),
        *(emit(Pad((1, 0), (1, 1)), x, fn.lift(2.0)), emit(Broadcast((0, 2, 3)), y)),
        *(get(x, Span(0, 0), 1), put(x, 1, Span(0, 0), 2), emit(Window(1, 0), y)),
    ]


@sample((data(4), data()))
def results_that_are_not_new(x, a):
    table, doubled = fn.lift(np.arange(4.0)), x * 2
    views = [get(doubled, Span(1, 2)), reshaped(doubled, 2, 2), reshaped(x, 4, 1)]
    return [x, x, a, table, table, fn.lift(3), doubled, doubled, *views, put(table, a, 0), a + 1]


for name, dtype in DTYPES.items():

    @sample((data(300, dtype=dtype),), variant=name)
    def constants(x):
        values = extremes(x.dtype)
        if x.dtype.kind == "c":
            odd = [complex(-0.0, 0.0), complex(1, -0.0), complex(np.nan, 1), complex(0.1, -np.inf)]
            values = np.array(odd, x.dtype)
        large = fn.lift(data(300, dtype=x.dtype, seed=1))
        arrays = [
            values,
            values[:2].reshape(2, 1),
            values[:0].reshape(0, 2),
            np.tile(values[1], 40),
        ]
        return [*arrays, *values[-3:], values[0], large, x == large]


@sample((data(8), data(4, 4)), writes=("x", "m"))
def overlapping_writes(x, m):
    x = put(x, get(x, Span(0, 7)), Span(1, 7))
    x = put(x, get(x, Span(1, 7)) + get(x, Span(0, 7)), Span(1, 7))
    x = put(x, get(x, Span(7, 8, -1)))
    first = get(m, 0)
    m = put(put(m, get(m, 2), 0), first, 2)
    return [first, x, m + transposed(m)]


@sample((data(5), data(5, seed=1), data(), data(5, seed=2)), writes=("x", "y", "a"))
def written_parameters_trade_places(x, y, a, z):
    return [x, a, get(y, Span(1, 2)), y, get(x, Span(4, 5, -1)), a + get(z, 0)]


@sample((data(5), data(5, seed=1), data(5, seed=2), data(5, seed=3)), writes=("w", "x", "y"))
def writes_of_old_and_shared_values(w, x, y, z):
    changed = put(x, 9, 1)
    return [changed, x + 1, w, changed, changed]


@sample(([3, 0, 1, 2], data(4)), writes=("i", "x"))
def scatter_through_itself(i, x):
    return [emit(Scatter(0), i, i, i), emit(Scatter(0, "add"), x, x, i)]


@sample((data(2, 3),))
def update_of_a_view(x):
    fresh = x + 1
    turned, windows = transposed(fresh), emit(Window(1, 2), x * 2)
    return [
        put(turned, 0, 1),
        fresh,
        put(windows, 5, 0, 0),
        put(emit(Broadcast((2, 2, 3)), -x), 7, 0),
    ]
