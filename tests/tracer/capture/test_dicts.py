"""Dicts in which numbers from the data are looked up."""

import collections

import numpy as np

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
