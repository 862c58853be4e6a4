"""Branches, loops and calls."""

import numpy as np

from ir import functions as fn
from ir.builder import Builder
from ir.graph import Value
from ir.ops import (
    Call,
    Composite,
    Concatenate,
    Elementwise,
    For,
    Gather,
    Nonzero,
    Reduce,
    Span,
    While,
)
from ir.symbolic import Sym, emit, emit_all
from ir.types import FLAG, TensorType
from tests.ir.samples.layout import full, get, put, reshaped, transposed
from tests.ir.samples.sample import data, function_of, sample

BOTH = (True, False)


def region(params, body, sizes=()):
    def results():
        return [fn.lift(x).value for x in body(*map(Sym, params))]

    return Builder.active().region(params, results, sizes)


def vector_of_varying_length():
    length = Value.length("count")
    return Value(TensorType("f8", (length.dim,)), "items"), length


def positive(x):
    return emit(Gather(0), x, emit(Nonzero(), x > 0))


@sample(*((data(5), data(5, seed=1), p, q) for p in BOTH for q in BOTH))
def branches(x, y, p, q):
    fresh = x * y
    nested = fn.cond(p, lambda: fn.cond(q, lambda: [x], lambda: [y + 1]), lambda: [-x])
    mixed = fn.cond(q, lambda: [fresh, fresh, 1.0], lambda: [put(fresh, 0, 2), x, get(y, 1)])
    swapped = fn.cond(p, lambda: mixed[:2], lambda: mixed[1::-1])
    fn.cond(p, lambda: [], lambda: [])
    return [*nested, *(put(z, 7, 0) for z in swapped), mixed[2], fresh]


@sample(*((data(6), flag) for flag in BOTH), writes=("x",))
def branch_that_writes(x, flag):
    before = get(x, Span(0, 3))
    (x,) = fn.cond(flag, lambda: [put(x, before * 2, Span(1, 3))], lambda: [x])
    return [before, x]


@sample(*((data(n), flag) for n in (6, 1) for flag in BOTH), x="n")
def branches_of_different_lengths(x, flag):
    y, z = fn.cond(flag, lambda: [positive(x), x], lambda: [get(x, Span(0, 1)), full(2, 3)])
    return [y * 2, z, fn.size(y.shape[0] + z.shape[0])]


@sample(*((data(n),) for n in (6, 1, 0)), x="n")
def counted_loops(x):
    n = x.shape[0]

    def step(i, total, y, count):
        total = total * 0.5 + get(x, i.value.dim)
        return total, put(y, total, i.value.dim), count + i

    state = (0.0, full(0, n), 0)
    ranges = [(0, n, 1), (n - 1, -1, -1), (1, n, 2), (n - 1, 0, -3), (3, 3, 1)]
    return [y for a, b, by in ranges for y in fn.for_loop(a, b, step, *state, step=by)]


@sample(*((data(7), data(7, seed=1), steps) for steps in (0, 1, 2, 5)), writes=("u",))
def swapped_buffers(u, v, steps):
    def step(_, old, new):
        mean = (get(old, Span(0, 5)) + get(old, Span(2, 5))) / 2
        return put(new, mean, Span(1, 5)), old

    u, v = fn.for_loop(0, steps.value.dim, step, u, v)
    return [v, u]


@sample(*((data(3, 3), steps) for steps in (0, 1, 4)))
def carried_values_that_alias(x, steps):
    fresh = x + 1

    def step(i, a, b, c, d, e, p, q):
        changed = put(a, get(b, 0) + get(fresh, 1), 1)
        return changed, changed, transposed(c) * 2, put(e, i, 0, 0), fresh, q, p + q

    state = fn.for_loop(0, steps.value.dim, step, fresh, fresh, x, fresh, np.eye(3), 0, 1)
    (turned,) = fn.for_loop(0, steps.value.dim, lambda _, y: [transposed(put(y, 0, 0, 1))], x)
    return [*state, turned]


@sample((data(5, 5) + 6 * np.eye(5),), (data(1, 1),), writes=("a",), a="n n")
def elimination(a):
    n = a.shape[0]

    def column(k, a):
        k = k.value.dim
        rest = Span(k + 1, n - k - 1)

        def row(i, a):
            i = i.value.dim
            factor = get(a, i, k) / get(a, k, k)
            a = put(a, factor, i, k)
            return [put(a, get(a, i, rest) - factor * get(a, k, rest), i, rest)]

        return fn.for_loop(k + 1, n, row, a)

    return fn.for_loop(0, n, column, a)


@sample((data(9, dtype="i4"),), (data(2, dtype="i4"),), writes=("x",), x="n")
def bubble_sort(x):
    def compare(j, x, swaps):
        j = j.value.dim
        a, b = get(x, j), get(x, j + 1)
        return fn.cond(a > b, lambda: [put(put(x, b, j), a, j + 1), swaps + 1], lambda: [x, swaps])

    def sweep(i, *state):
        return fn.for_loop(0, x.shape[0] - 1 - i.value.dim, compare, *state)

    return fn.for_loop(0, x.shape[0], sweep, x, 0)[::-1]


@sample((27,), (1,))
def collatz(start):
    def step(n, trail, count):
        (n,) = fn.cond(n % 2 == 0, lambda: [n // 2], lambda: [3 * n + 1])
        return n, put(trail, n, (count % 8).value.dim), count + 1

    return fn.while_loop(lambda n, *_: n != 1, step, start, full(0, 8, dtype="i8"), 0)


@sample(*((data(8), limit, go) for limit in (-9.0, 1.0, 99.0) for go in BOTH))
def early_stop(x, limit, go):
    def step(i, _, total, last):
        total = total + abs(get(x, i.value.dim))
        return total < limit, total, i

    state = [go, fn.lift(0.0), fn.lift(-1)]
    params = [For.counter(0, 8, 1, "i"), *(Value(y.value.type) for y in state)]
    return emit_all(For(region(params, step), 0, 8, stops_early=True), *state)


@sample(*((data(n),) for n in (7, 0)), x="n")
def growing_array(x):
    items, length = vector_of_varying_length()

    def step(i, items):
        item = get(x, i.value.dim)
        longer = emit(Concatenate(0), items, reshaped(item + fn.size(length.dim), 1))
        return fn.cond(item > -1, lambda: [put(longer, item, 0)], lambda: [items])

    n = x.shape[0]
    body = region([For.counter(0, n, 1, "i"), items], step, [length])
    (result,) = emit_all(For(body, 0, n), full(0, 0))
    return [result, fn.size(result.shape[0])]


@sample((data(20),))
def shrinking_array(x):
    items, length = vector_of_varying_length()

    def step(_, items):
        kept = positive(put(items, -1, 0) - 0.25)
        return fn.size(kept.shape[0]) > 2, kept

    return emit_all(While(region([Value(FLAG), items], step, [length])), fn.lift(True), x)


@sample((data(4, 3), [0, 2, 2, 7, 12]))
def ragged_rows(x, pointers):
    flat = reshaped(x, 12)

    def step(i, peaks):
        start, stop = (get(pointers, i.value.dim + n).value.dim for n in (0, 1))
        row = (get(flat, Span(start, stop - start)) * 100).astype("i8")
        return [put(peaks, emit(Reduce("add", (0,)), row), i.value.dim)]

    return fn.for_loop(0, 4, step, full(0, 4, dtype="i8"))


@sample((data(3),))
def deep_nest(x):
    def nest(depth, y):
        if not depth:
            return [put(y, get(y, 0) + 1, 0)]
        return fn.for_loop(
            0, 2, lambda i, y: fn.cond(i < depth, lambda: nest(depth - 1, y), lambda: [y]), y
        )

    return nest(4, x)


@sample(*((data(n), data(3)) for n in (5, 2)), x="n")
def calls(x, y):
    def helper(v, k):
        return [put(v, k, 0), v, positive(v), get(v, Span(1, v.shape[0] - 1)), k + 1]

    inner = Call(function_of(helper, [data(1), np.array(0)], shapes={"v": "m"}))

    def twice(v):
        return emit_all(inner, emit_all(inner, v, fn.lift(1))[3], fn.size(v.shape[0]))

    outer = Call(function_of(twice, [data(1)], shapes={"v": "m"}))
    looped = fn.for_loop(0, 3, lambda i, v: emit_all(inner, v * 2, i)[:1], y)
    return [*emit_all(inner, x + 1, fn.lift(4)), *emit_all(outer, x), *looped]


@sample((data(3, 5, dtype="f4"),))
def composite(x):
    def softmax(v):
        shifted = emit(Elementwise("exp"), v - reshaped(emit(Reduce("maximum", (1,)), v), 3, 1))
        return [shifted / reshaped(emit(Reduce("add", (1,)), shifted), 3, 1)]

    def add_n(a, b, c):
        return [a + b + c]

    like = data(3, 5, dtype="f4")
    return [
        emit(Composite(function_of(softmax, [like]), "softmax", (("axis", 1),)), x),
        emit(Composite(function_of(add_n, [like] * 3), "AddN"), x, x, -x),
    ]
