"""Random functions of views, updates, branches and loops, in which much aliases much else.

`random_sample(seed)` is a `Sample`, for `assert_agrees`. All of its arithmetic is exact.
"""

import random

import numpy as np

from ir import functions as fn
from ir.graph import Value
from ir.ops import Broadcast, For, Gather, Reduce, Scatter, Span, Window
from ir.symbolic import emit, emit_all
from ir.types import FLAG
from tests.ir.samples.control import region
from tests.ir.samples.layout import full, get, put, reshaped, transposed
from tests.ir.samples.sample import Sample, data, function_of

N = 4
SCALAR, VECTOR, MATRIX = (), (N,), (N, N)
PARAMETERS = {"a": MATRIX, "b": MATRIX, "u": VECTOR, "v": VECTOR, "s": SCALAR}


def random_sample(seed, steps=8, depth=3):
    calls = tuple(
        tuple(
            data(*shape, dtype="i8", seed=call * 9 + n)
            for n, shape in enumerate(PARAMETERS.values())
        )
        for call in range(3)
    )

    def build():
        chance = random.Random(seed)
        writes = [name for name in PARAMETERS if chance.random() < 0.5]

        def program(a, b, u, v, s):
            block = _Block(chance, [a, b, u, v, s], [], depth)
            block.run(steps)
            returned = [block.any() for _ in range(chance.randint(1, 3))]
            return returned + [block.variables[list(PARAMETERS).index(name)] for name in writes]

        return function_of(program, calls[0], writes)

    return Sample(f"random.{seed}", build, calls)


class _Block:
    """Statements that assign to variables, and sometimes use a value that one had before."""

    def __init__(self, chance, variables, counters, depth):
        self.chance, self.counters, self.depth = chance, counters, depth
        self.variables, self.history = list(variables), list(variables)

    def run(self, steps):
        simple = [self.write, self.write, self.write, self.assign, self.define, self.swap]
        for _ in range(self.chance.randint(0, steps) + 1):
            self.chance.choice(simple + [self.branch, self.loop] * bool(self.depth))()
        return self

    def nested(self, variables, *counter):
        return _Block(self.chance, variables, [*self.counters, *counter], self.depth - 1).run(3)

    def slot(self, *shapes):
        return self.chance.choice([n for n, x in enumerate(self.variables) if x.shape in shapes])

    def any(self):
        return self.pick(self.chance.choice([SCALAR, VECTOR, MATRIX]))

    def pick(self, shape):
        pool = self.history if self.chance.random() < 0.1 else self.variables
        return self.chance.choice([x for x in pool if x.shape == shape])

    def set(self, slot, value):
        self.variables[slot] = value
        self.history.append(value)

    def position(self):
        return self.chance.choice([*self.counters, *self.counters, *range(N)])

    def span(self, length):
        start = self.chance.randint(0, N - length)
        return self.chance.choice([Span(start, length), Span(start + length - 1, length, -1)])

    def line(self):
        return self.chance.sample([self.position(), self.span(N)], 2)

    def indices(self):
        return self.pick(VECTOR) % N

    def expression(self, shape):
        pick, inner = self.pick, self.expression
        choices = {
            SCALAR: [
                lambda: get(inner(VECTOR), self.position()),
                lambda: emit(Reduce("add", (0, 1)), inner(MATRIX)),
            ],
            VECTOR: [
                lambda: get(inner(MATRIX), *self.line()),
                lambda: get(pick(MATRIX), *self.line()),
                lambda: get(inner(VECTOR), self.span(N)),
                lambda: emit(Gather(0), inner(VECTOR), self.indices()),
                lambda: reshaped(get(pick(MATRIX), self.span(2), self.span(2)), N),
            ],
            MATRIX: [
                lambda: transposed(inner(MATRIX)),
                lambda: emit(Broadcast(MATRIX), inner(VECTOR)),
                lambda: get(emit(Window(0, N), reshaped(pick(MATRIX), N * N)), Span(1, N)),
            ],
        }[shape]
        choices += [
            lambda: pick(shape) + inner(shape),
            lambda: inner(shape) * 3 - pick(SCALAR),
            lambda: full(self.chance.randint(0, 1), *shape, dtype="i8"),
            lambda: fn.lift(np.arange(N ** len(shape)).reshape(shape)),
        ]
        return pick(shape) if self.chance.random() < 0.4 else self.chance.choice(choices)()

    def define(self):
        shape = self.chance.choice([SCALAR, VECTOR, VECTOR, MATRIX])
        self.variables.append(self.expression(shape))

    def assign(self):
        slot = self.slot(SCALAR, VECTOR, MATRIX)
        self.set(slot, self.expression(self.variables[slot].shape))

    def swap(self):
        shape = self.chance.choice([SCALAR, VECTOR, MATRIX])
        i, j = self.slot(shape), self.slot(shape)
        self.variables[i], self.variables[j] = self.variables[j], self.variables[i]

    def write(self):
        slot = self.slot(VECTOR, MATRIX)
        x, inner = self.variables[slot], self.expression
        index = self.line() if x.ndim == 2 else [self.span(N)]
        combine = self.chance.choice([None, "add"])
        choices = [
            lambda: put(x, inner(SCALAR), *(self.position() for _ in x.shape)),
            lambda: put(x, inner(VECTOR), *index),
            lambda: put(x, get(x, *index) + inner(VECTOR), *index),
            lambda: put(x, get(x, self.span(2)), self.span(2)),
            lambda: x - inner(x.shape),
            lambda: emit(Scatter(0, combine), x, inner(x.shape), self.indices()),
            lambda: transposed(put(transposed(x), inner(SCALAR), self.position())),
            lambda: reshaped(put(reshaped(x, x.size), inner(SCALAR), self.position()), *x.shape),
        ]
        self.set(slot, self.chance.choice(choices)())

    def some_slots(self):
        return [slot for slot in range(len(self.variables)) if self.chance.random() < 0.6]

    def condition(self):
        return self.expression(SCALAR) % 3 != 0

    def branch(self):
        slots = self.some_slots()

        def arm():
            idle = self.chance.random() < 0.3
            after = self.variables if idle else self.nested(self.variables).variables
            return [after[slot] for slot in slots]

        for slot, result in zip(slots, fn.cond(self.condition(), arm, arm)):
            self.set(slot, result)

    def loop(self):
        slots, stops_early = self.some_slots(), self.chance.random() < 0.3
        stop = self.chance.choice([0, 2, 3, (self.pick(SCALAR) % N).value.dim])
        flag = [self.condition()] * stops_early
        state = [self.variables[slot] for slot in slots]

        def step(i, *carried):
            now = dict(zip(slots, carried[stops_early:]))
            block = self.nested([now.get(n, x) for n, x in enumerate(self.variables)], i.value.dim)
            return [block.condition()] * stops_early + [block.variables[slot] for slot in slots]

        params = [For.counter(0, stop, 1, "i"), *[Value(FLAG)] * stops_early]
        body = region(params + [Value(x.value.type) for x in state], step)
        results = emit_all(For(body, 0, stop, 1, stops_early), *flag, *state)
        for slot, result in zip(slots, results[stops_early:]):
            self.set(slot, result)
