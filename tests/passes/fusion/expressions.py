"""Random array expressions, with every op that fuses. Their integer arithmetic is exact."""

import random

from ir import functions as fn
from ir.ops import (
    Accumulate,
    ArgReduce,
    Concatenate,
    Gather,
    Iota,
    Pad,
    Reduce,
    Scatter,
    SearchSorted,
    Sort,
    Span,
    Window,
)
from ir.symbolic import emit
from tests.ir.samples.layout import get, put, reshaped, transposed
from tests.ir.samples.sample import Sample, data, function_of

LENGTHS = (3, 4, 5, 8, 11, 16, 19, 33, 70)


def random_expression(seed, steps=10, lengths=LENGTHS):
    """Every other seed gives a function of symbolic sizes, which is called at two."""
    choose = random.Random(seed)
    dtype = choose.choice(["i1", "i2", "i4", "i8"])

    def arguments(m, n):
        shapes = [(m, n), (m, n), (n,), (m,)]
        return tuple(data(*shape, dtype=dtype, seed=seed + k) for k, shape in enumerate(shapes))

    calls = [arguments(*choose.choices(lengths, k=2)) for _ in range(1 + seed % 2)]
    shapes = {"a": "m n", "b": "m n", "row": "n", "column": "m"} if seed % 2 else None

    def expression(a, b, row, column):
        pools = _Pools(random.Random(seed), [a, b], [row, column])
        for _ in range(steps):
            pools.step()
        return [*pools.matrices[-2:], pools.vectors[-1], pools.matrices[-1].sum()]

    return Sample(
        f"expression.{seed}", lambda: function_of(expression, calls[0], (), shapes), calls
    )


class _Pools:
    """Matrices of one shape, and vectors as long as their rows or their columns."""

    def __init__(self, choose, matrices, vectors):
        self.choose, self.matrices, self.vectors = choose, matrices, vectors

    def step(self):
        makers = [name for name in vars(_Pools) if name.startswith("make_")]
        x, axis = self.matrix(), self.choose.randrange(2)
        result = getattr(self, self.choose.choice(makers))(x, axis).astype(x.dtype)
        (self.matrices if result.ndim == 2 else self.vectors).append(result)

    def matrix(self):
        return self.choose.choice(self.matrices[-3:])

    def vector(self, length):
        return self.choose.choice([v for v in self.vectors if v.shape == (length,)][-2:])

    def along(self, axis, *spans):
        return (Span(0, self.matrices[0].shape[0]), *spans) if axis else spans

    def indices(self, length):
        return self.vector(length).astype("i8") % fn.size(length)

    def make_arithmetic(self, x, axis):
        name = self.choose.choice(["add", "subtract", "multiply", "maximum", "floor_divide"])
        return fn.apply(name, x, self.matrix())

    def make_choice(self, x, axis):
        return fn.where(x > 0, self.matrix(), x * 3)

    def make_broadcast(self, x, axis):
        vector = self.vector(x.shape[axis])
        return x - (vector if axis else vector[:, None])

    def make_vector_arithmetic(self, x, axis):
        return self.vector(x.shape[axis]) * 3 + emit(Iota(x.shape[axis]))

    def make_reduction(self, x, axis):
        return emit(Reduce(self.choose.choice(["add", "maximum", "bitwise_xor"]), (axis,)), x)

    def make_normalisation(self, x, axis):
        return x // (fn.max(x, axis=axis, keepdims=True) | 1)

    def make_total(self, x, axis):
        return x + x.min()

    def make_position(self, x, axis):
        return emit(ArgReduce(self.choose.choice(["argmax", "argmin"]), axis), x)

    def make_running_total(self, x, axis):
        return emit(Accumulate("add", axis), x)

    def make_product_with_vector(self, x, axis):
        return x @ self.vector(x.shape[1]) if axis else self.vector(x.shape[0]) @ x

    def make_products(self, x, axis):
        return x @ (transposed(self.matrix()) @ x)

    def make_reversal(self, x, axis):
        return get(x, *self.along(axis, Span(x.shape[axis] - 1, x.shape[axis], -1)))

    def make_roll(self, x, axis):
        head, tail = (
            get(x, *self.along(axis, s)) for s in (Span(0, 2), Span(2, x.shape[axis] - 2))
        )
        return emit(Concatenate(axis), tail, head)

    def make_pooling(self, x, axis):
        widths = (1 - axis, axis)
        windows = emit(Window(axis, 3), emit(Pad(widths, widths), x, fn.cast(7, x.dtype)))
        return emit(Reduce("maximum", (2,)), windows)

    def make_stencil(self, x, axis):
        before, here, after = (self.along(axis, Span(k, x.shape[axis] - 2)) for k in range(3))
        return put(self.matrix(), get(x, *before) - get(x, *after) + get(x, *here), *here)

    def make_row_update(self, x, axis):
        return put(
            x, get(x, *self.along(axis, 1)) + self.vector(x.shape[1 - axis]), *self.along(axis, 2)
        )

    def make_gather(self, x, axis):
        return emit(Gather(axis), x, self.indices(x.shape[axis]))

    def make_scatter(self, x, axis):
        return emit(Scatter(axis, "add"), x, self.matrix() + 1, self.indices(x.shape[axis]))

    def make_search(self, x, axis):
        table = emit(Sort(0), self.vector(x.shape[axis]))
        return emit(SearchSorted(self.choose.choice(["left", "right"])), table, x)

    def make_reordering(self, x, axis):
        return reshaped(transposed(x) + 1, *x.shape)

    def make_masked_update(self, x, axis):
        return fn.setitem(x, x > 1, self.matrix()[x > 1] * 2 + x[x > 1].sum().astype(x.dtype))
