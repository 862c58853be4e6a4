"""Where Python's own functions round, copy or raise."""

import bisect
import collections
import dataclasses
import itertools
import math
import typing

import numpy as np
import pytest

import tracer
from tests.tracer.oracle import noise, refusal, same_as_numpy


@dataclasses.dataclass
class Part:
    size: float
    parts: list


@same_as_numpy((noise(12),))
def test_a_count_of_floats_rounds_at_each_step(x):
    return [int(10 * t) for _, t in zip(x, itertools.count(0.0, 0.1))]


@same_as_numpy((np.arange(5),))
def test_a_product_takes_its_items_at_first(x):
    total = 0
    for a, b in itertools.product(x, x):
        x[-1] += 1
        total += a * b
    return total


@same_as_numpy((np.array([-6, 4]),))
def test_the_divisor_and_multiple_of_one_integer_are_positive(x):
    return math.gcd(x[0]), math.lcm(x[0]), math.gcd(x[0], x[1])


@same_as_numpy((np.array([np.nan, 2.0]),))
def test_no_item_is_less_or_greater_than_nan(x):
    return [find([1.0, 2.0, 3.0], v) for find in (bisect.bisect_left, bisect.bisect) for v in x]


@same_as_numpy((np.ones(5),), (np.array([1.0, 0, 0, 0, 1]),))
def test_fromiter_needs_as_many_items_as_it_is_told(x):
    return np.fromiter((v for v in x if v > 0), float, count=3)


@same_as_numpy((noise(2),))
def test_records_inside_containers_are_converted(x):
    whole = Part(x[0], [Part(x[1], []), {"spare": (Part(1.0, []),)}])
    return dataclasses.asdict(whole), dataclasses.astuple(whole)


def test_tolist_does_not_wrap_large_unsigned_integers():
    jitted = tracer.jit(lambda x: x.tolist())
    assert jitted(np.uint64([1, 2**63 - 1])) == [1, 2**63 - 1]
    with pytest.raises(OverflowError, match="64 bits"):
        jitted(np.uint64([1, 2**63]))


@same_as_numpy((noise(4),), (abs(noise(4)),))
def test_rarer_uses_of_containers_and_iterators(x):
    recent, sizes = collections.deque([1, 2]), map(abs, x)
    recent.remove(1)
    is_none_below = [value for value in x if value < 0] == []
    return recent, list(zip(sizes, sizes)), is_none_below, f"{x[0]:.1f}" * 2


def test_a_view_of_a_dict_may_be_returned():
    values = tracer.jit(lambda x: {"a": x[0] * 2}.values())(np.ones(1))
    assert (type(values), list(values)) == (type({}.values()), [2.0])


class Holder(typing.Generic[typing.TypeVar("Item")]):
    def __init__(self, item):
        self.item = item


class Sample(typing.TypedDict):
    value: float


@same_as_numpy((noise(2),))
def test_typed_classes_are_made_as_python_makes_them(x):
    return Holder[float](x[0]).item, Sample(value=x[1])


class Halvings(Holder):
    def __iter__(self):
        return self

    def __next__(self):
        if self.item < 0.1:
            raise StopIteration
        self.item /= 2
        return self.item


def test_an_iterator_that_data_ends_is_refused():
    assert "while" in refusal(lambda x: sum(Halvings(x[0])), np.ones(1))  # here
