"""Errors that reach a handler from further away than a check in the same function."""

import numpy as np
import pytest

import tracer
from tests.tracer.oracle import BACKENDS, assert_same, ramp, refusal, same_as_numpy

GOOD, SINGULAR = (np.eye(2) * 2,), (np.zeros((2, 2)),)


def _inverse(a):
    """A call out, for the sake of `axes`."""
    return np.linalg.tensorsolve(a, np.ones(len(a)), axes=(1,))


@same_as_numpy(GOOD, SINGULAR, (np.eye(3),), (np.zeros((4, 4)),))
def test_a_handler_takes_the_error_of_a_call_out(a):
    try:
        try:
            return _inverse(a), "solved"
        except KeyError:
            return a[0], "wrong handler"
    except np.linalg.LinAlgError as error:
        return a[1] + 1, f"failed: {error}"


@same_as_numpy(GOOD, SINGULAR)
def test_the_error_of_a_call_out_can_be_raised_again(a):
    try:
        try:
            x = _inverse(a)
        except Exception:
            a += 1
            raise
    except np.linalg.LinAlgError:
        x = a[0] * 5
    try:
        return _inverse(a), x
    except ValueError:
        raise


@same_as_numpy(GOOD, SINGULAR)
def test_the_errors_of_two_calls_out_meet_in_one_handler(a):
    try:
        return _inverse(a) + _inverse(a.T)
    except np.linalg.LinAlgError as error:
        raise RuntimeError(f"no solution: {error}") from error


def test_the_class_of_a_call_outs_error_is_not_guessed():
    def f(a):
        try:
            return _inverse(a)
        except Exception as error:
            return type(error).__name__  # here

    assert "class of this error" in refusal(f, *GOOD)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_draw_says_that_its_error_cannot_be_caught(backend):
    rng = np.random.default_rng(0)

    @tracer.jit(backend=backend)
    def f(scale):
        try:
            return rng.normal(0, scale)  # here
        except ValueError:
            return 0.0

    assert f(1.0) == np.random.default_rng(0).normal()
    with pytest.raises(tracer.TraceError, match=r"(?s)cannot catch.*# here"):
        f(-1.0)


class TooBig(ValueError):
    pass


def _checked(x):
    if x.sum() > 9:
        raise TooBig(f"{x.sum()} is too big")
    return x[int(x[0])] * x


@pytest.mark.parametrize("wrap", [tracer.checkpoint, tracer.composite("Checked")])
def test_a_check_inside_a_wrapped_function_reaches_the_handler(wrap):
    inner = wrap(_checked)

    def f(x):
        try:
            return inner(x), ""
        except TooBig as error:
            return -x, str(error)
        except IndexError:
            return x * 0, "index"

    assert_same(lambda: (f, [(ramp(3),), (ramp(3) * 2,), (ramp(3)[::-1].copy(),)]), "numpy")


@same_as_numpy((ramp(2),), (-ramp(2),))
def test_a_handler_sees_the_traced_arguments_of_an_error(x):
    try:
        if x[0] > 0:
            raise KeyError(f"at {x[0]}", x[1])
    except KeyError as error:
        return error.args, repr(error), str(error)
    return None


@same_as_numpy((ramp(5),), (ramp(2),))
def test_a_handler_takes_the_error_of_a_loops_test(a):
    count = 0
    try:
        while a[count] < 4:
            count += 1
    except IndexError as error:
        return str(error), count
    return "", count
