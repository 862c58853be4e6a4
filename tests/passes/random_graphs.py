"""Random functions with sizes from data, checks, calls out, and much that can be simplified."""

import random

import numpy as np

from ir import ops
from ir.builder import Builder
from ir.graph import Value
from ir.ops import Elementwise, Span
from ir.types import BOOL, F32, F64, FLAG, I64, SIZE, TensorType
from tests.ir.samples.agreement import JOURNAL

NUMBERS = {"f": [0.0, -0.0, 1.0, 2.0, 0.25, 3.0, np.nan], "i": [0, 1, 2, -1], "b": [False, True]}
BINARY = {
    "f": ["add", "subtract", "multiply", "divide", "less", "equal"],
    "i": ["add", "subtract", "multiply", "floor_divide", "minimum", "less", "not_equal"],
    "b": ["logical_and", "logical_or", "bitwise_xor", "equal"],
}


def random_graph(seed, steps=25):
    n = Value.length("n").dim
    types = [
        (F32, (n, 3)),
        (F32, (n,)),
        (F32, (3, 4)),
        (I64, (4,)),
        (F32, ()),
        (I64, ()),
        (BOOL, ()),
    ]
    params = [Value(TensorType(*type_), name) for name, type_ in zip("abcdskp", types)]
    with Builder() as builder:
        graph = _Graph(random.Random(seed), builder, params, depth=2).grow(steps)
        results = [graph.pick() for _ in range(4)]
        return builder.function("random", params, results)


class _Graph:
    def __init__(self, chance, builder, values, depth):
        self.chance, self.b, self.values, self.depth = chance, builder, list(values), depth

    def grow(self, steps):
        moves = [self.binary] * 4 + [self.view, self.view, self.write, self.write, self.cast]
        moves += [self.select, self.negate, self.compress, self.prefix, self.check, self.call_out]
        moves += [self.constant, self.join, *[self.branch, self.loop] * bool(self.depth)]
        for _ in range(steps):
            self.values += self.chance.choice(moves)()
        return self

    def pick(self, fits=lambda value: True):
        """Recent values are likelier, so that chains form."""
        found = [value for value in self.values if fits(value)]
        return found[-1 - int(self.chance.random() ** 3 * len(found))] if found else None

    def like(self, type_, scalar=True):
        if self.chance.random() < 0.6 and (value := self.pick(lambda x: x.type == type_)):
            return value
        value = self.b.constant(self.chance.choice(NUMBERS[type_.dtype.kind]), type_.dtype)
        stays = not type_.rank or (scalar and self.chance.random() < 0.5)
        return value if stays else self.b.emit(ops.Broadcast(type_.shape), value)

    def index(self, x):
        def entry(n):
            if not isinstance(n, int) or n < 2:
                return self.chance.choice([Span(0, n), Span(0, n), Span(n - 1, n, -1)])
            return self.chance.choice(
                [0, n - 1, Span(0, n), Span(1, n - 1), Span(n - 1, n // 2, -2)]
            )

        return tuple(map(entry, x.shape))

    def constant(self):
        return [self.b.constant(np.arange(12).reshape(3, 4), self.chance.choice([F32, I64]))]

    def binary(self):
        x = self.pick()
        operands = self.chance.sample([x, self.like(x.type)], 2)
        return [self.b.emit(Elementwise(self.chance.choice(BINARY[x.dtype.kind])), *operands)]

    def negate(self):
        x = self.pick()
        return [self.b.emit(Elementwise("invert" if x.dtype == BOOL else "negative"), x)]

    def cast(self):
        x = self.pick()
        return [self.b.emit(ops.Cast(self.chance.choice([F32, F64, BOOL, x.dtype])), x)]

    def select(self):
        x = self.pick()
        holds = self.like(TensorType(BOOL, x.shape))
        return [self.b.emit(ops.Select(), holds, *self.chance.sample([x, self.like(x.type)], 2))]

    def view(self):
        x = self.pick(lambda x: x.rank < 4)
        options = [
            ops.Transpose(tuple(self.chance.sample(range(x.rank), x.rank))),
            ops.Reshape(self.chance.choice([x.shape[::-1], (1, *x.shape), (x.type.count,)])),
            ops.Broadcast((2, *(3 if n == 1 else n for n in x.shape))),
            ops.Slice(self.index(x)),
        ]
        return [self.b.emit(self.chance.choice(options), x)]

    def join(self):
        x = self.pick(lambda x: 0 < x.rank < 3)
        axis = self.chance.randrange(x.rank)
        joined = self.b.emit(ops.Concatenate(axis), self.like(x.type, scalar=False), x)
        return [self.b.emit(ops.Slice(self.index(joined)), joined)]

    def write(self):
        """Through a slice, a transpose or neither, as tracing does it."""
        x, emit = self.pick(lambda x: x.rank), self.b.emit
        perm, outer = tuple(self.chance.sample(range(x.rank), x.rank)), self.index(x)
        back = ops.Transpose(tuple(map(perm.index, range(x.rank))))
        view, restore = self.chance.choice(
            [
                (x, lambda new: new),
                (emit(ops.Transpose(perm), x), lambda new: emit(back, new)),
                (emit(ops.Slice(outer), x), lambda new: emit(ops.Update(outer), x, new)),
            ]
        )
        index = self.index(view)
        self.values.append(old := emit(ops.Slice(index), view))
        new = emit(ops.Update(index), view, self.like(old.type))
        return [emit(ops.Slice(index), new), restore(new)]

    def compress(self):
        x = self.pick(lambda x: x.rank == 1)
        positions = self.b.emit(ops.Nonzero(), self.b.emit(ops.Cast(BOOL), x))
        length = self.b.value_of(positions.shape[0])
        return [length, positions, self.b.emit(ops.Gather(0), x, positions)]

    def prefix(self):
        """`x[:k]`, which is in range only past its check."""
        x, k = self.pick(lambda x: x.rank == 1), self.pick(lambda x: x.type == SIZE)
        k = self.b.emit(Elementwise("maximum"), k, self.b.value_of(0))
        fits = self.b.emit(Elementwise("less_equal"), k, self.b.value_of(x.shape[0]))
        if ops.constant_of(fits) is not None and not ops.constant_of(fits):
            return []
        self.b.emit_all(ops.Check("IndexError", "check of a length"), fits)
        return [self.b.emit(ops.Slice((Span(0, k.dim),)), x)]

    def check(self):
        holds = self.b.emit(Elementwise("logical_or"), *(self.flag() for _ in range(2)))
        if self.chance.random() < 0.3:
            self.b.emit_all(ops.Check("ValueError", f"check {self.chance.random()}"), holds)
        return [holds]

    def flag(self):
        return self.pick(lambda x: x.type == FLAG)

    def call_out(self):
        def note(arrays, number=self.chance.random()):  # noqa: B008
            JOURNAL.append((number, repr(arrays[0].tolist())))
            return arrays

        x = self.pick()
        return self.b.emit_all(ops.CallOut("note", (x.type,), note), x)

    def region(self, params, types):
        def body():
            inner = _Graph(self.chance, self.b, self.values + params, self.depth - 1)
            inner.grow(self.chance.randint(0, 5))
            return [inner.like(type_, scalar=False) for type_ in types]

        return self.b.region(params, body)

    def branch(self):
        types = [self.pick().type, self.chance.choice([FLAG, SIZE])][self.chance.randint(0, 1) :]
        return self.b.emit_all(ops.If(self.region([], types), self.region([], types)), self.flag())

    def loop(self):
        stops_early = self.chance.random() < 0.5
        first = [self.like(FLAG)] * stops_early + [self.pick(), self.pick()]
        stop = self.chance.choice([0, 1, 3, self.values[0].shape[0]])
        params = [ops.For.counter(0, stop), *(Value(x.type) for x in first)]
        body = self.region(params, [x.type for x in first])
        return self.b.emit_all(ops.For(body, 0, stop, stops_early=stops_early), *first)
