from types import SimpleNamespace

import numpy as np
import pytest

from ir.verifier import verify
from tests.tracer.program.test_calls import ACCUMULATE, NESTED, SCALE, X
from tracer.program import ArgumentError, parse
from tracer.program.binding import frozen_copy


def test_programs_share_the_copy_of_an_array_until_it_changes():
    w, f32 = np.zeros(3, np.float32), np.dtype(np.float32)
    first = frozen_copy(w, f32)
    assert frozen_copy(w, f32) is first is not w
    w[0] = -0.0
    assert np.signbit(frozen_copy(w, f32)[0]) > np.signbit(first[0])


def test_bound_data_is_a_snapshot_and_settles_sizes():
    w = np.asfortranarray(X + 1).astype(">f4")
    model = parse(SCALE).bind(w=w, gain=2)
    verify(model.function)
    w[...] = 0
    assert repr(model) == "<Program scale(x: f32[2, 3]) -> (f32[2, 3])>"
    np.testing.assert_array_equal(model(X), X * (X + 1) * 2)


def test_other_sizes_stay_symbolic():
    model = parse(SCALE).bind(gain=3)
    assert repr(model) == "<Program scale(x: f32[n, 3], w: f32[n, 3]) -> (f32[n, 3])>"
    np.testing.assert_array_equal(model(X[:1], X[1:]), X[:1] * X[1:] * 3)


def test_a_container_binds_whole_or_in_part():
    a, b = np.array([1.0, 2]), np.array([10.0, 20])
    p = {"layers": [a, b], "head": SimpleNamespace(bias=a)}
    np.testing.assert_array_equal(parse(NESTED).bind(p=p)()["sum"], a + b)
    part = parse(NESTED).bind(**{"p.layers.1": -a})
    assert list(part.inputs) == ["p.layers.0", "p.head.bias"]
    np.testing.assert_array_equal(part(p)["sum"], [0, 0])


def test_a_written_parameter_becomes_state():
    total = np.zeros((1, 2))
    model = parse(ACCUMULATE.replace("return", "return %0")).bind(total=total)
    verify(model.function)
    assert list(model.inputs) == ["x", "total"]
    assert [model([[1.0, 2.0]]).tolist() for _ in range(2)] == [[[1, 2]], [[2, 4]]]
    assert not total.any()


def test_a_size_that_is_a_parameter():
    program = parse("func @f(%x: f64[n], %n: i64[]) {\n return %x\n}")
    assert repr(program.bind(n=2)) == "<Program f(x: f64[2]) -> (f64[2])>"
    with pytest.raises(ArgumentError, match="the shape of x depends on n"):
        program.bind(x=np.ones(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": X}, r"scale\(x, w, gain\) has no argument weights"),
        ({"w": X.astype(int)}, "w must have the dtype float32"),
        ({"w": X.T}, "w must have the shape"),
        ({"x": X, "w": X[:1]}, "n is 2 in x"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        parse(SCALE).bind(**arguments)
