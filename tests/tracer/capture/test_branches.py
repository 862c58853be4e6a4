"""Branches on data, and the errors that are raised and caught under them."""

import contextlib

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import tracer
from tests.tracer.oracle import noise, ramp, refusal, same_as_numpy, traces

SIGNS = ((ramp(3),), (-ramp(3),), (ramp(3) - 2,), (ramp(3) / 10,))
relu = lambda v: v if v > 0 else np.float64(0)  # noqa: E731


@same_as_numpy(*SIGNS)
def test_arms_set_variables_and_write(x):
    y = x * 2
    if x[0] > 0.5:
        y[0], scale = 5, x[1]
    elif x[1] < 0:
        y, scale = -y, x[2]
    else:
        scale = x.sum()
        x[0] = 9
    return y * scale


@same_as_numpy(*SIGNS)
def test_expressions(x):
    a, b, c = x
    return a > 0 and b > 1, a > 0 or not c, 0 < a < b <= 2, a if a > b else c, relu(a), a and b


@same_as_numpy((ramp(3), 1), (ramp(3), 7))
def test_and_is_lazy(x, i):
    return i < len(x) and x[i] > 0


@same_as_numpy(*SIGNS)
def test_early_returns(x):
    if x[0] > 0:
        if x[0] < 0.5:
            return x
        x = x + 1
    if x[1] < -1:
        return x[::-1] * 2
    return x * 3


@same_as_numpy(*SIGNS)
def test_results_of_different_types(x):
    if x[0] > 0.5:
        return None
    if x[0] > 0:
        return 0.0
    return ("low", x.astype(np.float32)) if x[1] < 0 else x.sum()


@same_as_numpy(*SIGNS)
def test_a_variable_that_may_be_none(x):
    best = None
    for v in x:
        if v > 0.15 and (best is None or v < best):
            best = v
    return best, best is None or best * 2


@same_as_numpy(*SIGNS)
def test_a_variable_that_may_be_unset(x):
    if x[0] > 0:
        y = x * 2
    return y + 1


@same_as_numpy(*SIGNS)
def test_a_write_reaches_whichever_array_was_chosen(x):
    y = x
    if x[0] > 0:
        y = x * 2
    y += 1
    x[2] = 50
    return y


@same_as_numpy(*SIGNS)
def test_arms_of_different_lengths(x):
    return (x[:1] * 1 if x[0] > 0 else np.tile(x, 2)) + 1


@same_as_numpy(*SIGNS)
def test_many_arms(x):
    v = x[0]
    if v < -5:
        r = 0
    elif v < -4:
        r = 1
    elif v < -3:
        r = 2
    elif v < 0:
        r = 3
    elif v < 0.5:
        r = 4
    else:
        r = 5
    return r


@same_as_numpy((np.eye(2),), (np.zeros((2, 2)),))
def test_an_untaken_arm_does_not_raise(a):
    return np.linalg.inv(a) if a[0, 0] else np.linalg.inv(np.eye(2)) * 0


class Negative(ValueError):
    def __init__(self, value, where):
        super().__init__(f"{value:.1f} at {where}")
        self.where = where


@same_as_numpy(*SIGNS)
def test_assert_and_raise(x):
    assert x[1] != 0, "no zeros"
    if x[0] < 0:
        raise Negative(x[0], 0)
    return x


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_an_error_has_its_message_and_line(backend):
    @tracer.jit(backend=backend)
    def f(x):
        if x.min() < -5:
            raise KeyError(f"all of {x}")
        if x.min() < 0:
            raise Negative(x.min(), x.argmin())

    with pytest.raises(Negative, match=r"-3\.0 at 2") as caught:
        f(-ramp(3))
    assert (
        f"test_branches.py:{f.__wrapped__.__code__.co_firstlineno + 5}" in caught.value.__notes__[0]
    )
    with pytest.raises(KeyError, match=r"all of \[-3. -6. -9.\]"):
        f(-3 * ramp(3))
    assert traces(f) == 1


@same_as_numpy((np.eye(2), 1.0), (np.zeros((2, 2)), 2.0), (np.eye(2), 0.0))
def test_run_time_errors_are_caught(a, s):
    steps = 0
    try:
        k = np.linalg.inv(a)
        steps += 1
        k = k * (1 / s)
    except LinAlgError:
        k = a + 5
    except ZeroDivisionError:
        k = -k
    else:
        steps += 10
    finally:
        steps += 100
    return k, steps


def test_a_try_that_returns_on_every_path_has_one_result():
    def inverse(a):
        try:
            return np.linalg.inv(a)
        except LinAlgError:
            return a

    assert len(tracer.trace(inverse, np.eye(2)).outputs) == 1


def test_an_error_keeps_its_slots():
    with pytest.raises(np.exceptions.AxisError, match="axis 3"):
        tracer.jit(lambda x: x.sum(axis=3))(np.ones(2))


def checked(v):
    if v < 0:
        raise ValueError("negative")
    return v * 2


@same_as_numpy(*SIGNS)
def test_an_error_from_a_callee_is_caught_in_a_loop(x):
    total = np.zeros(())
    try:
        for v in x:
            total += checked(v)
    except ValueError:
        if total == 0 and x[1] < 0:
            raise
        total -= 1
    return total


@same_as_numpy(*SIGNS)
def test_a_return_inside_with_and_finally(x):
    try:
        with np.errstate(all="ignore"), contextlib.nullcontext():
            if x[0] > 0:
                return x[0]
    finally:
        x[1] = 7
    return x[2]


def test_a_handler_cannot_hide_a_refusal():
    def rows(x):
        try:
            yield x if x[0] > 0 else -x
            yield sorted({x[0]: 1})  # here
        except Exception:
            yield x

    assert "key" in refusal(lambda x: list(rows(x)), ramp(3))


def test_recursion_on_data_is_refused(monkeypatch):
    monkeypatch.setattr("ir.room.FRAMES", 0)  # Python's own limit comes sooner.

    def halve(x):
        return x if x.max() < 1 else halve(x / 2)  # here

    assert "recurs" in refusal(halve, ramp(3))


def test_a_recursion_that_splits_where_data_says_is_refused_at_once():
    def simplify(line):
        if len(line) < 3:  # here
            return line
        middle = line[1:-1].argmax() + 1  # here
        return np.concatenate([simplify(line[: middle + 1]), simplify(line[middle:])])  # here

    assert "recurs" in refusal(simplify, noise(30))


@same_as_numpy((ramp(3),), (ramp(3) * 1e20,))
def test_a_deep_recursion_that_a_counter_ends(x):
    def halve(x, left):
        return x if left == 0 or x.max() < 1 else halve(x / 2, left - 1)

    return halve(x, 40) + 0


def test_a_string_that_doubles_its_options_is_refused():
    def bits(x):
        text = ""
        for value in x:
            text += "1" if value > 0 else "0"  # here
        return text

    assert "more than 128" in refusal(bits, noise(40))


def test_a_write_to_what_may_be_shared_is_refused():
    def f(a):
        row = a[0] if a[0, 0] > 0 else a[:, 1]
        a[0] = 0
        return row + 1  # here

    assert "copy" in refusal(f, noise(2, 2))
