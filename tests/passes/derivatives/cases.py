"""A small function for each op, at a point where it is smooth."""

import functools

import attrs
import numpy as np

from ir import functions as fn
from ir import ops
from ir.graph import Value
from ir.ops import Span
from ir.symbolic import emit, emit_all
from passes.closures import region_of
from tests.ir.samples.sample import data, function_of


@attrs.frozen(slots=False, eq=False)
class Case:
    name: str
    body: object
    arrays: tuple
    shapes: dict

    @functools.cached_property
    def function(self):
        return function_of(self.body, self.arrays, shapes=self.shapes)

    def __str__(self):
        return self.name


CASES = []


def case(name, body, *arrays, **shapes):
    CASES.append(Case(name, body, tuple(map(np.asarray, arrays)), shapes))


def one(op):
    return lambda x: emit_all(op, x)


def two(op):
    return lambda a, b: emit_all(op, a, b)


def four(op):
    return lambda x, part, i, j: emit_all(op, x, part, i, j)


def loops_of(name):
    """The operands' dtypes in those of a ufunc's loops that take and give floats."""
    ufunc = ops.UFUNCS[name]
    for given in [("f8",) * ufunc.arity, ("c16",) * ufunc.arity, ("f8", "i8")]:
        given = tuple(map(np.dtype, given))
        try:
            loop = ufunc.resolve(given) if len(given) == ufunc.arity else ()
        except TypeError:
            continue
        if loop and loop[: ufunc.arity] == given and loop[ufunc.arity].kind in "fc":
            yield given


def _operand(name, dtype, seed):
    x = data(4, dtype=dtype, seed=seed)
    if dtype.kind != "f":
        return x
    if name == "arccosh":
        return abs(x) + 1.1
    is_positive = name.startswith(("log", "sqrt")) or (name.endswith("power") and not seed)
    return (abs(x) + 0.1 if is_positive else x) * 0.45


for name, ufunc in ops.UFUNCS.items():
    for dtypes in loops_of(name):
        arrays = [_operand(name, dtype, seed) for seed, dtype in enumerate(dtypes)]
        body = (one, two)[ufunc.arity - 1](ops.Elementwise(name))
        case(f"{name}.{dtypes[0]}", body, *arrays)

case("scalar_operands", lambda a, x: [a * x + a, fn.where(x > 0, a, x) - a], 1.5, data(4))
case("casts", lambda x, z: [x.astype("c16") * z, z.astype("f8")], data(3), data(3, dtype="c16"))

X, I, J = data(4, 3, 2), np.array([[2, 0], [2, -1]]), np.array([[1, 0], [1, 1]])  # noqa: E741
INDEX = (Span(3, 2, -2), 1, Span(0, 2))
case("broadcast", one(ops.Broadcast((2, 4, 3))), data(4, 1))
case("reshape", one(ops.Reshape((6, 4))), X)
case("transpose", one(ops.Transpose((2, 0, 1))), X)
case("window", one(ops.Window(1, 2)), X)
case("window.long", one(ops.Window(0, 17)), data(19, 2))
case("concatenate", lambda a, b: [emit(ops.Concatenate(1), a, b, a)], X, data(4, 1, 2))
case("pad", two(ops.Pad((1, 0, 2), (0, 1, 1))), X, 0.5)
case("slice", one(ops.Slice(INDEX)), X)
case("update", two(ops.Update(INDEX)), X, data(2, 2))
case("update.scalar", two(ops.Update(INDEX)), X, 0.5)
case("slice_of_views", lambda x: [x.T[1][::-1].reshape(12)[2:9:3], x[0].T[1, 2]], X)
case("stencil", lambda u: [u[2:] - u[1:-1] * u[:-2]], data(12))
case("increment", lambda u, a: [fn.setitem(u, slice(1, None), u[1:] - a * u[:-1])], data(12), 0.5)
case("increment.scalar", lambda u, a: [fn.setitem(u, slice(2), u[:2] + a), u[:2] + a], data(3), 0.5)
case("gather", lambda x, i, j: [emit(ops.Gather(1), x, i, j)], X, I, J)
case("mask", lambda x: [x[x > 0] ** 2, fn.setitem(x, x < 0, x[x < 0] * x[0])], data(6))
case("sort", one(ops.Sort(1)), X)
for size in (1, 3):
    case(f"sizes_that_broadcast.{size}", lambda a, b: [a * b], data(size), data(3), a="m", b="n")
for ufunc in (None, "add", "subtract", "multiply", "maximum"):
    case(f"scatter.{ufunc}", four(ops.Scatter(0, ufunc)), X, data(2, 2, 2), I, J)
for ufunc in ("add", "multiply", "maximum", "minimum", "fmax", "fmin"):
    case(f"reduce.{ufunc}", one(ops.Reduce(ufunc, (0, 2))), X)
for ufunc in ("add", "multiply", "maximum", "logaddexp"):
    case(f"accumulate.{ufunc}", one(ops.Accumulate(ufunc, 1)), X)
case("product_of_zeros", one(ops.Reduce("multiply", (1,))), [[0.0, 2, 3], [0, 5, 0], [0, 0, 0]])

for a in ((3,), (2, 3), (4, 2, 3)):
    for b in ((3,), (3, 5), (4, 3, 5)):
        case(f"matmul.{a}{b}", two(ops.Matmul()), data(*a, dtype="c16"), data(*b, dtype="c16"))
for kind, n, length in [
    *(("fft", 5, 5), ("ifft", 4, 4), ("rfft", 6, 4), ("rfft", 5, 3)),
    *(("irfft", 4, 6), ("irfft", 3, 5)),
]:
    x = data(2, n, dtype="f8" if kind == "rfft" else "c16")
    case(f"fft.{kind}.{n}", one(ops.Fft(kind, length)), x)


def _factored(routine, k):
    def body(a):
        first, *others, _ = emit_all(ops.Linalg(routine, k), a)
        if routine == "eigh":
            return [first, others[0] * others[0][..., 1:2, :].conj()]  # Free of each phase.
        if routine.startswith("svd") and others:
            u, s, v = first, others[0], others[1].mT
            spans = [w[..., k:] @ w[..., k:].mT.conj() for w in (u, v)]
            return [s, u[..., None, :k] * v[..., None, :, :k], *spans]
        return [first, *others]

    return body


for dtype in ("f8", "c16"):
    square = data(2, 3, 3, dtype=dtype)
    case(f"solve.{dtype}", two(ops.Linalg("solve")), square, data(2, 3, 2, dtype=dtype))
    case(f"cholesky.{dtype}", _factored("cholesky", 0), square + 9 * np.eye(3))
    for routine in ("inv", "det", "slogdet", "eigh", "eigvalsh", "eig", "eigvals"):
        case(f"{routine}.{dtype}", _factored(routine, 0), square)
    for routine in ("svd", "svd_full", "svdvals", "qr"):
        for shape in ((2, 2, 2), (3, 2), (2, 3)):
            body = _factored(routine, min(shape[-2:]))
            case(f"{routine}.{dtype}.{shape}", body, data(*shape, dtype=dtype))


def _sin(x):
    return fn.apply("sin", x)


def branch(x, a):
    return fn.cond(a > 0, lambda: [_sin(x * a), a], lambda: [x * x[0], a * a])


def branch_with_new_lengths(x, a):
    (y,) = fn.cond(a > 0, lambda: [_sin(x[x > 0] * a)], lambda: [x[1:] ** 2])
    return [y * y]


def counted_loop(x, a):
    return fn.for_loop(7, 0, lambda i, u, v: [v, _sin(u * a) * v + x * i], x, x * 2, step=-3)


def triangular_loops(a):
    def row(i, m):
        def column(j, m):
            return [fn.setitem(m, (i, j), _sin(m[i, j] - m[i, :j] @ m[j, :j]))]

        return fn.for_loop(0, i.value.dim + 1, column, m)

    return fn.for_loop(0, a.shape[0], row, a)


def branch_in_loop(x):
    def step(i, u):
        return fn.cond(u[i] > 0, lambda: [fn.setitem(u, i, _sin(u[i - 1] * u[i]))], lambda: [u])

    return fn.for_loop(1, x.shape[0], step, x)


def loop_on_data(x, a):
    return fn.while_loop(lambda u: u.sum() < 30, lambda u: [u * a + _sin(u) ** 2], abs(x))


def growing_loop(x):
    first, counter = x[:1], ops.For.counter(0, 3)
    length = Value.length()
    param = Value(attrs.evolve(first.value.type, shape=(length.dim,)))
    body = region_of(lambda i, u: [fn.concatenate([u * x[1], _sin(u)])], [counter, param], [length])
    return emit_all(ops.For(body, 0, 3), first)


for sign in (1, -1):
    case(f"branch.{sign}", branch, data(3), sign * 0.7)
    case(f"branch_with_new_lengths.{sign}", branch_with_new_lengths, data(5), sign * 0.7)
case("counted_loop", counted_loop, data(3), 0.7)
case("triangular_loops", triangular_loops, data(4, 4))
case("triangular_loops.symbolic", triangular_loops, data(3, 3), a="n n")
for size in (0, 6):
    case(f"branch_in_loop.{size}", branch_in_loop, data(size), x="n")
case("loop_on_data", loop_on_data, data(3), 1.5)
case("loop_of_no_step", loop_on_data, data(3) * 100, 1.5)
case("growing_loop", growing_loop, data(3))
