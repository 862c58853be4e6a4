import threading
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from tracer.comparison import compare

X = np.linspace(-1, 1, 5)


@attrs.define
class Slotted:
    weights: object


def drawn(count):
    generator = np.random.default_rng(0)
    generator.random(count)
    return generator


def cyclic(value):
    owner = SimpleNamespace(value=value, lock=threading.Lock(), module=np, method=X.sum)
    owner.itself = owner
    return owner


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"a": [X.copy(), (1, 2.5, "text", None)], 3: np.float32(2), "set": {1, 2}},
        lambda: np.array([np.nan, np.inf, -np.inf, -0.0]),
        lambda: np.array([complex(np.nan, 1), complex(np.inf, 0)]),
        lambda: (np.zeros((0, 3)), np.zeros(2), [], {}, 10**30, np.array(["a"])),
        lambda: np.array([X.copy(), None], object),
        lambda: (Slotted(X.copy()), cyclic(X.copy()), drawn(2), np.random.RandomState(1)),
    ],
)
def test_equal_values(make):
    assert str(compare(make(), make())) == "exactly equal"


@pytest.mark.parametrize(
    ("got", "want", "finding"),
    [
        (X.astype("f4"), X, "got ndarray float32[5], expected ndarray float64[5]"),
        (X[None], X, "got ndarray float64[1, 5], expected ndarray float64[5]"),
        (np.array(1.0), np.float64(1), "got ndarray float64[], expected float64"),
        (1.0, np.float64(1), "got float, expected float64"),
        (True, 1, "got bool, expected int"),
        ([1], (1,), "got list, expected tuple"),
        ([1], [1, 2], "got 1 items, expected 2"),
        ({"a": 1}, {"b": 1}, "got the keys ['a'], expected ['b']"),
        ({"a": ["x"]}, {"a": ["y"]}, "a.0: got 'x', expected 'y'"),
        (np.array([0, 2**62]), np.array([0, 2**62 + 1]), f"got {2**62} at [1]"),
        (np.array([1, np.nan]), np.array([1, 2.0]), "got nan at [1], expected 2.0"),
        (np.array([1, 2.0]), np.array([1, np.inf]), "got 2.0 at [1], expected inf"),
        (-0.0, 0.0, "got -0.0, expected 0.0"),
        (1 + 1j, 1 - 1j, "got (1+1j), expected (1-1j)"),
        (Slotted(X + 1e-6), Slotted(X), "weights: got"),
        (cyclic(1), cyclic(2), "value: got 1, expected 2"),
        (drawn(1), drawn(2), "state.state.state: got"),
    ],
)
def test_differences_are_placed_and_described(got, want, finding):
    comparison = compare(got, want)
    assert not comparison.same
    assert str(comparison).startswith(finding)


def test_the_largest_error_is_reported():
    comparison = compare([X + 1e-13, X + 1e-11, X], [X, X, X])
    assert comparison.same
    assert str(comparison) == "1: largest relative error 1.0e-11"


def test_tolerance_follows_the_narrowest_dtype():
    assert not compare(X + 1e-6, X).same
    assert compare(X + 1e-6, X, tolerance=1e-5).same
    assert compare(X + 1e-6, X, inputs={"x": X.astype("f4")}).same
    assert compare((X + 1e-6).astype("f4"), X.astype("f4")).same


def test_a_sum_that_cancels_keeps_the_rounding_of_its_inputs():
    assert not compare(3e-16, 1e-16).same
    assert compare(3e-16, 1e-16, inputs=[X]).same
    assert not compare(3e-16, 1e-16, inputs=[X * 1e-16]).same
