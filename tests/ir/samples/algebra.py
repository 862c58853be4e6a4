"""Reductions, sorting, products, factorisations and transforms."""

import numpy as np

from ir import functions as fn
from ir.ops import (
    REDUCERS,
    ROUTINES,
    Accumulate,
    ArgReduce,
    ArgSort,
    Broadcast,
    Fft,
    Linalg,
    Matmul,
    Reduce,
    SearchSorted,
    Sort,
    Span,
)
from ir.symbolic import emit, emit_all
from ir.types import DTYPES
from tests.ir.samples.layout import get, reshaped, transposed
from tests.ir.samples.sample import data, extremes, sample
from tests.ir.samples.ufuncs import rows_for

LAPACK = ("f32", "f64", "c64", "c128")


def reducers_for(dtype):
    names = [name for name in REDUCERS if name in rows_for(dtype, dtype)]
    return [name for name in names if dtype.kind == "b" or not name.startswith("logical")]


def awkward(dtype):
    """Rows with ties, and where the dtype has them NaN, infinities or extreme integers."""
    x = data(5, 19, dtype=dtype)
    x[:, 11] = x[:, 2]
    if dtype.kind == "f":
        x[0, [3, 17]], x[1, 0], x[2, 18], x[3, 0] = np.nan, np.inf, -np.inf, np.nan
    elif dtype.kind in "iu":
        x[0, [3, 17]], x[1, 0] = np.iinfo(dtype).max, np.iinfo(dtype).min
    return x


for name, dtype in DTYPES.items():

    @sample((data(5, 19, dtype=dtype),), (awkward(dtype),), variant=name)
    def reductions(x):
        ufuncs = reducers_for(x.dtype)
        # A product of many float16 underflows or not, by the order.
        axes = [(0,)] if x.dtype == "f2" else [(0,), (1,), (0, 1)]
        results = [emit(Reduce(ufunc, along), x) for ufunc in ufuncs for along in axes]
        return results + [emit(Accumulate(ufunc, n % 2), x) for n, ufunc in enumerate(ufuncs)]

    @sample((awkward(dtype), extremes(dtype)), variant=name)
    def orderings(x, keys):
        table = emit(Sort(0), get(x, 0))
        results = [emit(op(axis), x) for op in (Sort, ArgSort) for axis in (0, 1)]
        results += [emit(ArgReduce(kind, a), x) for kind in ("argmax", "argmin") for a in (0, 1)]
        searches = [("left", keys), ("right", x), ("left", get(x, 0, 2))]
        results += [emit(SearchSorted(side), table, sought) for side, sought in searches]
        return [*results, emit(ArgReduce("argmax", 0), keys), emit(ArgSort(0), keys)]


@sample(
    *((data(*shape, dtype="f4"),) for shape in [(3, 4, 5), (1, 1, 1), (2, 33, 1001)]), x="a b c"
)
def reductions_over_any_axes(x):
    choices = [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]
    results = [emit(Reduce(ufunc, axes), x) for ufunc in ("add", "maximum") for axes in choices]
    a, b, _ = x.shape
    centred = x - reshaped(emit(Reduce("maximum", (2,)), x), a, b, 1)
    scans = [emit(Accumulate(ufunc, 1), x) for ufunc in ("add", "subtract")]
    return [*results, *scans, centred, emit(Reduce("add", (0,)), transposed(x))]


@sample((data(0, 3), data(0, 3, dtype=bool), data(0, 3, dtype="u1"), data(3)))
def reductions_of_nothing(x, flags, k, keys):
    cases = [("add", x), ("multiply", x), ("logical_and", flags), ("bitwise_and", k)]
    results = [emit(Reduce(ufunc, axes), y) for ufunc, y in cases for axes in [(0,), (1,), (0, 1)]]
    others = [Reduce("maximum", (1,)), ArgReduce("argmin", 1), Accumulate("add", 0), Sort(0)]
    search = emit(SearchSorted("left"), get(x, Span(0, 0), 0), keys)
    return [*results, *(emit(op, x) for op in others), search]


@sample((data(6, 5, dtype=bool), data(6, 5, dtype="i1"), data(5)))
def reductions_of_casts_and_broadcasts(flags, k, row):
    wide = [flags.astype("i8"), k.astype("i8"), k.astype("f4"), emit(Broadcast((4, 5)), row)]
    return [emit(op, x) for x in wide for op in (Reduce("add", (0,)), Accumulate("add", 1))]


for name in ("bool", "i8", "i64", "f16", *LAPACK):
    shapes = [(5,), (3, 5), (5, 7), (2, 3, 5), (2, 5, 4)]

    @sample([data(*shape, dtype=DTYPES[name]) for shape in shapes], variant=name)
    def products(v, a, b, left, right):
        pairs = [(v, v), (a, v), (v, b), (a, b), (left, b), (a, right), (left, right), (left, v)]
        pairs += [(v, right), (a, transposed(a)), (transposed(b), get(v, Span(4, 5, -1)))]
        return [emit(Matmul(), *pair) for pair in pairs]


SIZES = [(3, 4, 5), (1, 1, 1), (2, 0, 3), (0, 2, 3), (65, 130, 33)]


@sample(*((data(n, k, dtype="f4"), data(k, m, dtype="f4")) for n, k, m in SIZES), a="n k", b="k m")
def product_of_any_size(a, b):
    return [emit(Matmul(), a, b), emit(Matmul(), transposed(b), transposed(a))]


def routines_on(square, tall, names):
    results = []
    for routine in names:
        operands = {("nn",): [square], ("mn",): [tall]}.get(ROUTINES[routine].operands)
        operands = operands or [square, tall]
        results += emit_all(Linalg(routine, tall.shape[-1]), *operands)
    return results


for name in LAPACK:
    for stack in [(), (2,)]:
        root, tall = (data(*stack, 4, n, dtype=DTYPES[name]) for n in (4, 3))
        square = root @ root.conj().mT + 4 * np.eye(4, dtype=root.dtype)

        @sample((square, tall), variant=name + ".stacked" * len(stack))
        def routines(square, tall):
            return routines_on(square, tall, ROUTINES)


MATRICES = [np.eye(2), np.ones((2, 2)), -np.eye(3), np.eye(0), [[0.0, -1], [1, 0]]]


@sample(*((a, data(len(a), 1)) for a in MATRICES), a="n n", b="n 1")
def routines_that_fail(a, b):
    return routines_on(a, b, ["inv", "solve", "cholesky", "det", "slogdet", "eigvals"])


for name in ("f32", "f64"):

    @sample(*((data(2, n, dtype=DTYPES[name]),) for n in (8, 7, 1)), variant=name, x="2 n")
    def transforms(x):
        n = x.shape[1]
        half, z = fn.dim_of("floor_divide", n, 2) + 1, fn.apply("complex", x, x * x)
        spectrum = get(z, Span(0, 2), Span(0, half))
        results = [emit(Fft(kind, n), z) for kind in ("fft", "ifft")]
        return [*results, emit(Fft("rfft", half), x), emit(Fft("irfft", n), spectrum)]
