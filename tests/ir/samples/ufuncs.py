"""Every loop of every row of `UFUNCS`, casts, selects and broadcasting."""

import itertools

import numpy as np

from ir import functions as fn
from ir.ops import UFUNCS, Cast, Elementwise
from ir.symbolic import emit, emit_all
from ir.types import DTYPE_NAMES, DTYPES
from tests.ir.samples.agreement import ROUNDED
from tests.ir.samples.sample import data, extremes, sample


def rows_for(*dtypes):
    """The rows that take exactly these dtypes."""

    def takes(row):
        try:
            return row.arity == len(dtypes) and row.resolve(dtypes)[: row.arity] == dtypes
        except TypeError:
            return False

    return [name for name, row in UFUNCS.items() if takes(row)]


def applied(names, *operands):
    return [y for name in names for y in emit_all(Elementwise(name), *defined(name, *operands))]


def defined(name, *operands):
    """The operands, kept to where the precondition holds and NumPy's answer is portable."""
    x, last = operands[0], operands[-1]
    if name == "power" and x.dtype.kind == "i":
        return x, fn.apply("maximum", last, 0)
    if name == "reciprocal" and x.dtype.kind in "iu":
        return (fn.where(x == 0, 1, x),)
    if name in ("power", "float_power", "divide", "reciprocal") and x.dtype.kind == "c":
        return tuple(fn.where(operand == 0, 1, operand) for operand in operands)
    return operands


def add_rows(*dtypes):
    columns = [grid.ravel() for grid in np.meshgrid(*map(extremes, dtypes))]
    columns = [np.append(x, data(38, dtype=x.dtype, seed=n)) for n, x in enumerate(columns)]
    names = rows_for(*dtypes)
    for kind in ("exact", "rounded"):
        if group := [name for name in names if (name in ROUNDED) == (kind == "rounded")]:
            variant = ".".join([kind, *(DTYPE_NAMES[dtype] for dtype in dtypes)])
            sample(columns, variant=variant)(body_of(group, len(dtypes)))


def body_of(names, arity):
    def unary(x):
        return applied(names, x)

    def binary(x, y):
        return applied(names, x, y)

    return unary if arity == 1 else binary


for arity in (1, 2):
    for dtypes in itertools.product(DTYPES.values(), repeat=arity):
        add_rows(*dtypes)

for name, dtype in DTYPES.items():
    # A float that an integer cannot hold is cast as the platform likes.
    small = np.abs(data(19, dtype=dtype)).astype(dtype) * dtype.type(3)

    @sample((extremes(dtype), small), variant=name)
    def casts(x, small):
        def source(target):
            return small if x.dtype.kind in "fc" and target.kind in "iu" else x

        return [emit(Cast(target), source(target)) for target in DTYPES.values()]

    values = extremes(dtype)

    @sample((values, values[::-1], data(len(values), dtype=bool), values[1], True), variant=name)
    def selects(x, y, mask, scalar, flag):
        choices = [(mask, x, y), (mask, scalar, y), (flag, x, y), (mask, scalar, values_last(x))]
        return [fn.where(*choice) for choice in [*choices, (flag, scalar, values_last(x))]]


def values_last(x):
    return extremes(x.dtype)[-1]


OPERATORS = """
    add subtract multiply divide floor_divide remainder power maximum minimum less equal
    bitwise_and bitwise_xor left_shift right_shift logical_and
""".split()  # noqa: SIM905

for name in ("bool", "i8", "u8", "i64", "u64", "f16", "f32", "f64"):
    values = extremes(DTYPES[name])
    pairs = [(0, 0), (2, 0), (-1, -2), (-2, -1), (-1, 1), (1, 2), (len(values) * 2 // 3, -1)]

    @sample(*((values, values[i], values[j]) for i, j in pairs), variant=name)
    def scalar_operands(x, a, b):
        names = [name for name in rows_for(x.dtype, x.dtype) if name in OPERATORS]
        unary = [name for name in rows_for(x.dtype) if name in ("negative", "invert", "absolute")]
        # NumPy takes `sqrt` for a scalar exponent of 0.5, which differs at -0.0 and -inf.
        mixed = [name for name in names if name != "power" or x.dtype.kind != "f"]
        return (
            applied(mixed, x, b) + applied(mixed, a, x) + applied(names, a, b) + applied(unary, a)
        )


for name in ("i8", "u8", "i64", "f16", "f32", "f64", "c64"):

    @sample((extremes(DTYPES[name]), data(dtype=DTYPES[name])), variant=name)
    def constant_operands(x, a):
        constants = [0, 2, 3, *([] if x.dtype.kind == "u" else [-1])]
        constants += [0.1, -0.0, np.inf, np.nan] if x.dtype.kind == "f" else []
        results = [y for c in constants for y in (x + c, c - x, x * c, a * c, x == c)]
        if x.dtype.kind != "c":
            results += [y for c in constants for y in (x // c, x % c, x / c)]
        return [*results, x**2, 2 ** fn.apply("absolute", a)]


@sample((data(3, 1), data(5), data(2, 1, 1), data(1)))
def broadcasts(column, row, stack, one):
    return [column + row, row * stack - column, one / row, fn.where(column > 0, row, stack)]


@sample(
    *((data(n, 3), data(m, 1)) for n, m in [(4, 4), (1, 5), (5, 1), (0, 1), (2, 3)]),
    x="n 3",
    y="m 1",
)
def broadcasts_settled_at_run_time(x, y):
    return [x + y, fn.where(x > y, x, y)]


@sample(
    *((data(n, dtype="f4"), data(n, dtype="f4", seed=1)) for n in (0, 1, 7, 33, 70_001)),
    x="n",
    y="n",
)
def chain_of_any_length(x, y):
    shared = x * y + 1
    return [shared * shared - x / y, fn.apply("sqrt", abs(shared)), (shared > y).astype("i4")]


@sample((data(0, 3), data(2, 0, dtype="i4"), data()))
def empty_and_scalar(x, k, a):
    return [x + a, k * 2, -a, a.astype("f4"), fn.where(x > 0, x, a), k.astype("f8")]


@sample((data(5), data(5, seed=1), data(5, seed=2)))
def precedence(a, b, c):
    p, q, r = a > 0, b > 0, c > 0
    sums = [a - (b - c), a + (b + c), (a + b) * c, a / (b * c), -(a + b), fn.apply("square", -a)]
    return [*sums, -fn.apply("square", a), (p == q) == r, ~(p & q), p & (q | r), (a < b) ^ r]


@sample(*((data(n), k) for n, k in [(5, 2), (0, -3), (7, 0), (3, 2**63 - 1), (4, -(2**63))]), x="n")
def arithmetic_on_sizes(x, k):
    n = fn.size(x.shape[0])
    wrapping = [n * n - 1, n + k, k * k, -k, n // k, n % k, k // n, k >> n, n << k, n / k, k / n]
    mixed = [x * n, x.astype("f4") / n, x.astype("i1") + n.astype("i1"), x.astype("f4") * (n + k)]
    flags = [~(n > 2), (n > 2) & (k > 0), (n > 2) + (n > 1), (n > 2).astype("i8") - 1, n / n]
    return [*wrapping, *mixed, *flags, fn.apply("minimum", n, k), n // 2, n % 3, n // (n - 5)]
