"""Python's rarer syntax and its standard library, on data."""

import bisect
import dataclasses
import functools
import heapq
import math
import string
from collections import Counter, OrderedDict, abc
from typing import NamedTuple

import numpy as np
import pytest

import tracer
from tests.tracer.oracle import assert_same, noise, ramp, refusal

LABELS = [(np.array([2, 0, 1, 2, 5, 0]),), (np.array([1, 1, 1, 1, 1, 1]),)]
NOISE = [(noise(6, seed=seed),) for seed in range(2)]


def on(*calls):
    """Make a test of a function. Only tracing is in question, so one backend will do."""
    return lambda function: lambda: assert_same(lambda: (function, calls), "numpy") and None


class Vector(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, k):
        return Vector(max(self.x * k, -1.0), self.y * k)

    def __neg__(self):
        return Vector(-self.x if self.x > 0 else self.x, -self.y)

    def __abs__(self):
        return math.hypot(self.x, self.y)

    def __lt__(self, other):
        return abs(self) < abs(other)


@on(*NOISE)
def test_the_operators_of_a_named_tuple(x):
    points, totals = [Vector(a, b) for a, b in x.reshape(3, 2)], {"all": Vector(x[0], x[0])}
    for point in points:
        totals["all"] += 2.0 * -point
    return totals, min(points), sorted(points), points[0] > points[1], abs(points[2])


@on(*NOISE)
def test_an_augmented_assignment_evaluates_its_target_once(x):
    picks = [2, 1, 0]
    x[picks.pop() : picks.pop() + 1] += x[picks.pop()]
    return picks


@on(*LABELS)
def test_assignment_expressions_in_conditions(y):
    found, last = [], -1
    for i in range(len(y)):
        if 0 < (a := y[i] + 1) < 4 and (b := a * 2) > 2:
            found.append((a, b))
        last = (last := i) + 1 if y[i] > 1 else last
    return found, last


@on(*LABELS)
def test_match_on_numbers(y):
    total = 0
    for label in y:
        match int(label):
            case 0 | 5:
                total += 7
            case 1 if total > 3:
                break
            case _:
                total = total * 2 + 1
    return total


@on(*LABELS)
def test_a_set_of_data_is_counted_searched_and_sorted(y):
    return len(set(y)), 5 in set(y), sorted(set(y.tolist())), sorted(set(y))


@on(*LABELS, (np.zeros(0, int),))
def test_a_counter_of_data(y):
    counts = Counter(y[y > 0])
    return counts.most_common(2), counts[2], counts[7], sum(counts.values()), list(counts.items())


def test_a_set_of_data_has_no_order():
    def f(y):
        return list(set(y))  # here

    assert "np.unique" in refusal(f, *LABELS[0])


@on(*NOISE)
def test_filter(x):
    rest = filter(None, [0, 1, 2, 0, 3])
    first = next(rest)
    return list(filter(lambda v: v > 0, x)), sum(filter(None, x.round())), first, list(rest)


@on(*NOISE)
def test_bisect_and_the_largest(x):
    window, pairs = [], []
    for i, v in enumerate(x):
        bisect.insort(window, v)
        bisect.insort_left(pairs, (v, i))
    return pairs, bisect.bisect(window, 0.0, 1, 4), heapq.nlargest(2, x), heapq.nsmallest(2, pairs)


@on(*NOISE)
def test_a_cache_that_the_function_makes(x):
    @functools.cache
    def best(i):
        return max(best(i + 1), x[i % 6] + best(i + 2)) if i < 20 else x[0] * 0

    return best(19) if x[0] > 0 else best(18), best(0)


@dataclasses.dataclass
class Pair:
    a: float
    b: float


@on(*NOISE)
def test_dataclasses_know_a_stand_in(x):
    pair = Pair(x[0], x[1])
    names = [field.name for field in dataclasses.fields(pair)]
    return dataclasses.is_dataclass(pair), dataclasses.astuple(pair), names


@on(*LABELS)
def test_counting_bits_in_text(y):
    return bin(y[0] ^ y[4]).count("1"), hex(y[4] + 9)


@on(*((np.array([n]), np.array([2.0**53])) for n in (2**53 - 1, 2**53, 2**53 + 1, -(2**63))))
def test_an_integer_is_compared_with_a_float_exactly(n, x):
    n, x = n.item(), x.item()
    return n == x, n > x, x >= n, n < math.inf, n == -(2.0**63)


def test_sorting_a_list_with_nan_is_an_error():
    with pytest.raises(ValueError, match="NaN"):
        tracer.jit(sorted, backend="numpy")(np.array([1, np.nan, 0]))


@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_keys_are_in_the_order_in_which_they_were_set(kind):
    def f(entries):
        if "late" not in entries:
            entries["early"], entries["late"] = 1, 2
        entries["a"] = entries.pop("a")
        entries["b"] = entries["b"] + 1
        if kind is OrderedDict:
            entries.move_to_end("early")
            entries.popitem(last=False)
        return list(entries)

    ours, theirs = (kind(a=ramp(1), b=ramp(2), c=ramp(3)) for _ in range(2))
    assert tracer.jit(f, backend="numpy")(ours) == f(theirs) == list(ours)


@dataclasses.dataclass(order=True, frozen=True)
class Event:
    time: float
    number: int = dataclasses.field(compare=False)


@on(*NOISE)
def test_dataclasses_are_ordered_by_data(x):
    heap = []
    for number, time in enumerate(x.round()):
        heapq.heappush(heap, Event(time, number))
    few = sorted([Event(x[0], 0), Event(x[1], 1), Event(x[2], 2)], reverse=True)
    return heapq.heappop(heap).number, [event.number for event in few], heap[0] == heap[1]


@on((ramp(2), Pair(1, 2)))
def test_stand_ins_have_the_special_methods_of_what_they_stand_for(x, pair):
    things = (x, x[0], float(x[0]), [x], {}, pair)
    names = ("__len__", "__iter__", "__array__", "__matmul__", "__float__", "popleft", "base")
    kinds = (abc.Iterable, abc.Sized, abc.Callable)
    has = [[hasattr(thing, name) for name in names] for thing in things]
    return has, [[isinstance(thing, kind) for kind in kinds] for thing in things], x.__getitem__(1)


class Positives:
    def __init__(self, x):
        self.x = x

    def __iter__(self):
        return iter(self.x[self.x > 0])


@on(*NOISE)
def test_a_loop_over_an_object_of_data_dependent_length(x):
    return sum(Positives(x)), np.fromiter((v * 2 for v in x if v > 0), float)


class Node:
    def __init__(self, value=None, limit=0.0, left=None, right=None):
        self.value, self.limit, self.left, self.right = value, limit, left, right


@on(*((x, Node(left=Node(1.0), right=Node(None, 0.5, Node(2.0), Node(3.0)))) for (x,) in NOISE))
def test_an_array_of_values_that_might_have_been_none(x, root):
    found = []
    for sample in x:
        node = root
        while node.value is None:
            node = node.left if sample < node.limit else node.right
        found.append(node.value)
    return np.array(found)


@on(*NOISE)
def test_text_from_any_template_and_back(x):
    template = "%.2f and %r"
    return template % (x[0], x[:2]), "{a}".format_map({"a": x[1]}), float(f"{x[2]:.1f}")


def test_a_library_cannot_show_a_placeholder():
    def f(x):
        return string.Template("$a").substitute(a=x[0])  # here

    assert "becomes text" in refusal(f, ramp(1))


@on(*LABELS)
def test_slices_that_data_decides(y):
    part = slice(y[0], y[4]) if y[1] else slice(y[2], y[3])
    return y[part].sum()


@on(*NOISE)
def test_a_state_that_data_chooses_is_a_key(x):
    state, weights, visits = "flat", {"flat": 0, "up": 1, "down": -1}, {"flat": 0, "up": 0}
    total = x[0]
    for value in x:
        total += weights[state] * value
        if state in visits:
            visits[state] += weights.get(state, 9) + 1
        state = "up" if value > 0.3 else "down" if value < -0.3 else state
    return total, visits


@on(*LABELS, (np.array([-3]),), (np.array([0]),))
def test_a_case_names_its_subject(labels):
    match int(labels[0]):
        case 1 | 2 as small:
            return small * 10
        case negative if negative < 0:
            return -negative
        case other:
            return other + 100
