"""Values that are `None` or a label on some paths."""

import numpy as np
import pytest

import tracer
from tests.tracer.oracle import noise, refusal, same_as_numpy

SIGNALS = [(noise(30, seed=seed),) for seed in range(2)]
TABLES = [(noise(12, 4, seed=seed),) for seed in range(2)]


def first_high(row):
    return next((n for n, v in enumerate(row) if v > 1), None)


def positive(v):
    return v if v > 0 else None


@same_as_numpy(*SIGNALS)
def test_a_start_is_a_number_once_it_is_set(signal):
    start, runs = None, []
    for n, v in enumerate(signal):
        if v > 0 and start is None:
            start = n
        elif v <= 0 and start is not None:
            runs.append((start, n))
            start = None
    return runs, np.array(runs)


@same_as_numpy(*SIGNALS)
def test_a_flag_may_tell_that_a_variable_is_set(signal):
    inside, runs = False, []
    for n, v in enumerate(signal):
        if v > 0 and not inside:
            inside, start = True, n
        elif v <= 0 and inside:
            inside = False
            runs.append((start, n))
    return np.array(runs)


@same_as_numpy(*TABLES)
def test_an_index_is_no_new_axis_after_a_jump_or_a_check(table):
    picked = []
    for row in table:
        if (n := first_high(row)) is None:
            continue
        picked.append(row[n])
    n = first_high(table.ravel())
    assert n is not None
    return picked, [v + table.ravel()[n] for v in picked]


@same_as_numpy(*TABLES)
def test_a_test_narrows_only_its_own_arm(table):
    seen = []
    for row in table:
        n = first_high(row)
        if n is not None or row[0] > 0:
            seen.append(n)
        if not (n is None and row[1] > 0):
            seen.append(n)
        seen.append(n)
    return seen


@pytest.mark.parametrize("dtype", ["i8", "f4", "c16", "?"])
@pytest.mark.parametrize("high", [2.0, 0.0])
def test_none_is_stored_in_an_array_as_numpy_stores_it(dtype, high):
    def store(row):
        (out := np.ones(2, dtype))[0] = first_high(row)
        return out

    def outcome(function):
        try:
            return repr(function(np.array([0.0, high])))
        except TypeError as error:
            return str(error)

    assert outcome(tracer.jit(store)) == outcome(store)


@same_as_numpy(*SIGNALS)
def test_a_list_holds_none_among_numbers(signal):
    values = [positive(v) for v in signal]
    values.append(None)
    return values, values.count(None), np.array([v or 0.0 for v in values[:-1]])


@same_as_numpy(*SIGNALS)
def test_records_hold_labels(signal):
    events = []
    for n, v in enumerate(signal):
        if v > 0.5:
            events.append(("up", n, v))
        elif v < -0.5:
            events.append(("down", n, None))
    return events[::-1], sum(n for kind, n, _ in events if kind == "up")


@same_as_numpy(*TABLES)
def test_numpy_takes_a_list_whose_items_are_all_there(table):
    return np.array([first_high(row + 9) for row in table])


def test_numpy_is_not_given_a_number_in_the_place_of_none():
    jitted = tracer.jit(lambda signal: np.array(with_gaps(signal)))
    with pytest.raises(TypeError, match="cannot take None"):
        jitted(noise(30))


def with_gaps(signal):
    return [positive(v) for v in signal]


def test_a_shuffle_of_optional_values_is_not_lost():
    def shuffled(signal):
        values = with_gaps(signal)
        np.random.shuffle(values)
        return values[0]  # here

    assert "may share memory" in refusal(shuffled, noise(30))


@same_as_numpy(*SIGNALS)
def test_a_comprehension_names_a_value(signal):
    return [w * 2 for v in signal if (w := positive(v)) is not None], w


@same_as_numpy(((noise(60) > 0).astype(int),))
def test_a_decoder_goes_back_to_the_root(bits):
    root = node = ((0, (1, 2)), (3, (4, (5, 6))))
    symbols = []
    for bit in bits:
        node = node[bit]
        if isinstance(node, int):
            symbols.append(node)
            node = root
    return symbols


@same_as_numpy(*SIGNALS)
def test_a_list_may_hold_only_constants(signal):
    alarms, trades, gaps = [], [], []
    for v in signal:
        if v > 1:
            alarms.append("high")
            trades.append(("sell", "all"))
        elif v < -1:
            trades.append(("buy", "some"))
            gaps.append(None)
    return alarms, trades, gaps, trades.count(("buy", "some"))


@same_as_numpy(*SIGNALS)
def test_a_path_is_followed_back_to_none(signal):
    parents = [None] * 5
    for child in (1, 2, 3, 4):
        if signal[child] > -1:
            parents[child] = int(signal[:child].argmax())
    path, node = [], int(signal[:5].argmin())
    while node is not None:
        path.append(node)
        node = parents[node]
    return path


@same_as_numpy((noise(3),), (-noise(3),))
def test_built_in_functions_ask_the_option(x):
    table = {"a": x[1]} if x[0] > 0 else {"b": x[2], "a": x[0]}
    items = [x[1]] if x[0] > 0 else (x[1], x[2])
    items += items
    del table["a"]
    return (
        callable(items),
        type(items).__name__,
        list(reversed(items)),
        table,
        "ab".index("a" if x[0] > 0 else "b"),
    )
