"""Dicts in which numbers from the data are looked up, and subclasses with ways of their own."""

import collections

import numpy as np
import pytest

from tests.tracer.oracle import noise, refusal, same_as_numpy

CODES = (np.arange(40) % 7,)


class WithDefault(dict):
    def __missing__(self, key):
        return -key


@same_as_numpy(CODES)
def test_a_key_may_be_missing(codes):
    known = {0: 5, 2: 7, "other": 9, 3: 1}
    return [known.get(code, -1) for code in codes], [known[c] for c in codes if c in known]


@same_as_numpy(
    (*CODES, collections.Counter({1: 2})), (*CODES, WithDefault({1: 2})), (*CODES, {1: 2})
)
def test_a_class_says_what_a_missing_key_gives(codes, counts):
    return [int(counts[code]) for code in codes]


@same_as_numpy((*CODES, noise(40, 2)))
def test_items_are_changed_in_place(codes, points):
    groups, sums, counts = {0: [], 1: []}, {0: np.zeros(2), 1: np.zeros(2)}, {0: 0, 1: 0}
    for code, point in zip(codes, points):
        if code in counts:
            groups[code].append(point[0])
        sums[code % 2] += point
        counts[code % 2] += 1
    return groups, sums, counts


@same_as_numpy(CODES)
def test_bounds_may_rule_a_key_out(codes):
    return [{0: 5, 1: 6, 9: 7}[code % 2] for code in codes]


def test_a_new_key_is_refused():
    def count(codes):
        counts = {0: 0}
        for code in codes:
            counts[code] = counts.get(code, 0) + 1  # here
        return counts

    assert "a key of a dict must be known" in refusal(count, *CODES)


@same_as_numpy((collections.defaultdict(list),), (collections.Counter(),), ({"a": 1},))
def test_pop_fills_nothing_in(table):
    return table.pop("a", None), len(table)


@same_as_numpy(())
def test_ordered_dicts_are_compared_in_order():
    first, second = collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=2, a=1)
    return first == second, first == dict(second), first != dict(second)


class Doubling(list):
    def append(self, item):
        super().append(2 * item)


class Cyclic(list):
    def __getitem__(self, index):
        return super().__getitem__(index % len(self))


class Rounding(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, round(value))


@pytest.mark.parametrize(
    ("use", "thing", "method"),
    [
        (lambda x: x.update({"a": 1}), collections.Counter(a=2), "Counter.update"),  # here
        (lambda x: x + x, collections.Counter(a=2), "Counter.__add__"),  # here
        (lambda x: x | x, collections.Counter(a=2), "Counter.__or__"),  # here
        (lambda x: x.append(1), Doubling(), "Doubling.append"),  # here
        (lambda x: x[3], Cyclic([1, 2]), "Cyclic.__getitem__"),  # here
        (lambda x: x.setdefault("a", 0.5), Rounding(), "Rounding.__setitem__"),  # here
    ],
)
def test_a_method_that_a_subclass_overrides_is_refused(use, thing, method):
    assert f"{method} is not traced" in refusal(use, thing)


@same_as_numpy((Rounding(a=1.5), Doubling([2.0])))
def test_the_other_methods_of_such_a_class_work(table, items):
    return table["a"] * items[0], table.get("b"), items.pop()


@same_as_numpy((noise(2),))
def test_the_views_of_a_dict_reverse_and_add_nothing(x):
    sums = collections.defaultdict(float, a=x[0], b=1.0)
    found = ("c", 0.0) in sums.items(), ("a", x[1]) in sums.items(), x[0] in sums.values()
    return found, [list(reversed(view)) for view in (sums.keys(), sums.values(), sums.items())]


@same_as_numpy((noise(2),))
def test_a_union_has_the_class_that_python_gives_it(x):
    sums = {"a": x[0]} | collections.defaultdict(float, b=x[1])
    return sums["c"], list(sums), type({} | collections.OrderedDict()) is collections.OrderedDict


@same_as_numpy((noise(2),))
def test_containers_show_their_classes_in_text(x):
    last, named = collections.deque([x[0], 2], 3), collections.OrderedDict(a=x[1])
    counts, sums = collections.Counter("aab"), collections.defaultdict(int, a=1)
    shown = f"{last} {named}", str([counts]), "{a} {b}".format_map(sums), len(f"{counts}")
    last.clear()
    return shown
