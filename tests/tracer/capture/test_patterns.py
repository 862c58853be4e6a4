"""`match`, with every kind of pattern."""

import collections
import dataclasses

import numpy as np

from tests.tracer.oracle import noise, same_as_numpy

Point = collections.namedtuple("Point", "x y")
BOTH = ((noise(6),), (-noise(6),))


@dataclasses.dataclass
class Scale:
    factor: float


@dataclasses.dataclass
class Shift:
    offset: np.ndarray
    times: int = 1


def applied(step, x):
    match step:
        case Scale(factor) if factor > 0:
            return x * factor
        case Scale() | None:
            return -x
        case Shift(offset, times=2) | Point(0, offset):
            return x + 2 * offset
        case Shift(missing=_):
            return x * 0
        case {"gain": float(gain), **others}:
            return x * gain + len(others)
        case ["chain", first, *middle, last]:
            return applied(last, applied(first, x)) + len(middle)
        case (a, b):
            return x * a - b
        case np.ndarray() as weights:
            return x @ weights
        case _:
            return x


STEPS = [
    *(Scale(2.0), Scale(-1.0), None, Shift(noise(6), 2), Shift(noise(6)), Point(0, 3), Point(1, 3)),
    *(
        {"gain": 2.0, "a": 1},
        {"gain": 2},
        ["chain", Scale(3.0), 0, 0, None],
        noise(6),
        "ab",
        {1, 2},
    ),
]


@same_as_numpy(*((step, noise(6)) for step in STEPS))
def test_each_pattern_takes_what_python_gives_it(step, x):
    return applied(step, x)


@same_as_numpy(*BOTH)
def test_data_may_decide_the_subject(x):
    total = x * 0
    for value in x:
        total += applied(Scale(value) if value < 0.3 else Point(value, 1.0), x)
        match value > 0, int(value * 4):
            case True, 0:
                total += 1
            case False, steps:
                total -= steps
    return total


@same_as_numpy(*BOTH)
def test_data_may_decide_the_length(x):
    match [value for value in x if value > 0.11]:
        case []:
            return x[0]
        case [only]:
            return only
        case [first, *rest]:
            return first * sum(rest)


@same_as_numpy(*BOTH)
def test_a_generator_matches_too(x):
    def factors(steps):
        for step in steps:
            match step:
                case Scale(factor):
                    yield factor

    return list(factors([Scale(x[0]), None]))
