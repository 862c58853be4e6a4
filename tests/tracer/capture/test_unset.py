"""Variables, attributes and keys that only some paths set."""

import collections
import copy
import types

import numpy as np
import pytest

import tracer
from tests.tracer.oracle import noise, same_as_numpy

BOTH = ((abs(noise(6)),), (-abs(noise(6)),), (noise(6),))


def pair(x):
    if x[0] > 0:
        y = x[1]
    return y, 1


test_a_variable_is_checked_before_it_goes_into_a_tuple = same_as_numpy(*BOTH)(pair)


def test_a_program_checks_it_too():
    program = tracer.trace(pair, *BOTH[0])
    assert program(*BOTH[0]) == pair(*BOTH[0])
    with pytest.raises(UnboundLocalError):
        program(*BOTH[1])


@same_as_numpy(*((*x, types.SimpleNamespace(last=0.0)) for x in BOTH))
def test_a_variable_is_checked_before_it_is_stored(x, state):
    if x[0] > 0:
        y = x[1]
    state.last = y


@same_as_numpy(*BOTH, rolled=False)
def test_defaults_fill_the_keys_that_data_left_out(x):
    sums, groups = collections.defaultdict(np.float64), collections.defaultdict(list)
    counts = collections.Counter()
    for value in x:
        if value > 0:
            sums["up"] += value
            groups["up"].append(value)
        else:
            counts["down"] += 1
    return sums["up"], groups["up"], counts["down"]


@same_as_numpy(*BOTH)
def test_each_absence_raises_its_own_error(x):
    table, thing, found = {}, types.SimpleNamespace(), 0
    if x[0] > 0:
        table["a"] = thing.a = x[1]
    try:
        found += len([table["a"]])
    except KeyError:
        found += 10
    try:
        found += len([thing.a])
    except AttributeError:
        found += 100
    return found, hasattr(copy.deepcopy(thing), "a"), table.pop("a", x[2]), "a" in table


class WithFallback:
    def __getattr__(self, name):
        return np.float64(7)


@same_as_numpy(*BOTH)
def test_the_class_answers_for_an_attribute_that_data_left_out(x):
    thing = WithFallback()
    if x[0] > 0:
        thing.a = x[1]
    return thing.a + 1


@same_as_numpy(BOTH[0])
def test_a_global_that_is_not_there_is_a_name_error(x):
    global NEVER_SET
    try:
        NEVER_SET = NEVER_SET + x
    except NameError:
        return x * 2
