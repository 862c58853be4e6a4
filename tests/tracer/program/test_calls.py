import concurrent.futures
import copy
import pickle
import re
import time
from types import SimpleNamespace

import numpy as np
import pytest

from ir.errors import Error, LoadError
from tracer.backends import backend_named
from tracer.comparison import compare
from tracer.program import ArgumentError, parse
from tracer.specs import spec

SCALE = """
func @scale(%x: f32[n, 3], %w: f32[n, 3], %gain: f32[]) {
  %0 = multiply %x, %w
  %1 = broadcast %gain : f32[n, 3]
  %2 = multiply %0, %1
  return %2
}"""
NESTED = """
func @nested(%p.layers.0: f64[2], %p.layers.1: f64[2], %b: f64[2] from p["head"].bias) {
  %0 = add %p.layers.0, %p.layers.1
  %1 = subtract %0, %b
  return {"sum": %0, "more": [%1, "text", (f64(1.5), i64(2) as number, f32(3) as array)]}
}"""
ACCUMULATE = """
func @accumulate(%total: f64[m, n], %x: f64[m, n]) {
  %0 = add %total, %x
  write %total = %0
  return
}"""
COUNTER = """
func @count(%step: i64[], %state.total: i64[] = 10) {
  %0 = add %state.total, %step
  write %state.total = %0
  return %0
}"""

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(params=["native", "numpy"])
def backend(request):
    return request.param


def unaligned(x):
    shifted = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    shifted[...] = x
    return shifted


LAYOUTS = {
    "row-major": np.copy,
    "Fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": unaligned,
}


def test_inputs_and_outputs_are_specs_by_name():
    program = parse(COUNTER)
    assert list(program.inputs.items()) == [("step", spec("i64[]")), ("state.total", spec("i64[]"))]
    assert list(program.outputs) == ["output_0", "state.total.next"]
    assert list(parse(NESTED).outputs)[:2] == ["sum", "more.0"]
    assert repr(parse(SCALE)) == (
        "<Program scale(x: f32[n, 3], w: f32[n, 3], gain: f32[]) -> (f32[n, 3])>"
    )


def test_arguments_go_by_position_or_name(backend):
    program = parse(SCALE, backend=backend)
    for got in (
        program(X, X, 2),
        program(X, gain=np.float32(2), w=X),
        program(X.tolist(), X, gain=2.0),
    ):
        assert compare(got, X * X * 2).same
    assert program(X[:0], X[:0], True).shape == (0, 3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_written(layout, backend):
    x = X.astype(np.float64)
    total, addend = LAYOUTS[layout](x), LAYOUTS[layout](x)
    assert parse(ACCUMULATE, backend=backend)(total, addend) is None
    np.testing.assert_array_equal(total, 2 * x)
    np.testing.assert_array_equal(addend, x)


def test_containers_are_picked_and_rebuilt(backend, tmp_path):
    a, b = np.array([1.0, 2]), np.array([10.0, 20])
    want = {"sum": a + b, "more": [b, "text", (np.float64(1.5), 2, np.array(3, np.float32))]}
    program = parse(NESTED, backend=backend)
    np.savez(tmp_path / "p.npz", **{"layers.0": a, "layers.1": b, "head.bias": a})
    with np.load(tmp_path / "p.npz") as archive:
        assert compare(program(archive), want).same
    head = SimpleNamespace(bias=a)
    assert compare(program({"layers": (a, [10.0, 20.0]), "head": head}), want).same
    assert compare(program(**{"p.layers": [a, b], "p.head": head}), want).same


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((X, X), {}, "scale(x, w, gain) was not given gain"),
        ((X, X, 1, 1), {}, "was given 4 arguments"),
        ((X, X, 1), {"x": X}, "was given x twice"),
        ((X, X, 1), {"bias": X}, "has no argument bias"),
        ((X.astype(float), X, 1), {}, "x must have the dtype float32, but has float64"),
        ((list(X.astype(float)), X, 1), {}, "x must have the dtype float32, but has float64"),
        ((X, X, np.float64(1)), {}, "gain must have the dtype float32"),
        ((X, X, 1j), {}, "gain must have the dtype float32"),
        ((X, X, "1"), {}, "gain must have the dtype float32"),
        ((X, [[1], [1, 2]], 1), {}, "w is not an array of float32"),
        ((X, None, 1), {}, "w must be a plain NumPy array, but is of the type NoneType"),
        ((np.ma.array(X), X, 1), {}, "x must be a plain NumPy array, but is of the type Masked"),
        ((spec("f32[2, 3]"), X, 1), {}, "x needs data, but is the spec f32[2, 3]"),
        ((X[0], X, 1), {}, "x must have the shape [n, 3], but has [3]"),
        ((X.T, X.T, 1), {}, "x must have the shape [n, 3], but has [3, 2]"),
        ((X, X[:1], 1), {}, "w must have the shape [n, 3], but has [1, 3], and n is 2 in x"),
        ((X, X, X), {}, "gain must have the shape [], but has [2, 3]"),
    ],
)
def test_wrong_arguments_are_named(args, kwargs, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        parse(SCALE)(*args, **kwargs)


def test_a_number_must_fit_its_dtype():
    with pytest.raises(ArgumentError, match=r"step is not an array of int64: .*too large"):
        parse(COUNTER)(2**70)


def test_a_container_must_have_the_traced_items():
    a = np.ones(2)
    head = SimpleNamespace(bias=a)
    with pytest.raises(ArgumentError, match=r"was not given p\.layers\.1, p\.head\.bias"):
        parse(NESTED)({"layers": [a], "head": SimpleNamespace()})
    with pytest.raises(ArgumentError, match=r"was traced without p\.layers\.2"):
        parse(NESTED)({"layers": [a, a, a], "head": head})


def test_a_size_may_be_a_parameter_or_a_polynomial(backend):
    text = "func @f(%x: f64[2*n + 1], %n: i64[]) {\n return %x\n}"
    program = parse(text, backend=backend)
    assert program(np.ones(5), 2).shape == (5,)
    assert str(program.outputs["output_0"]) == "f64[2*n + 1]"
    with pytest.raises(ArgumentError, match=r"but has \[4\], and n is 2"):
        program(np.ones(4), 2)
    with pytest.raises(ArgumentError, match=r"but has \[5\], and n is 3"):
        program(np.ones(5), 3)


def test_writes_that_would_go_wrong_are_refused(backend):
    program, x = parse(ACCUMULATE, backend=backend), np.ones((4, 4))
    for total, addend in (x, x), (x[1:], x[:-1]), (x, x.T):
        with pytest.raises(ArgumentError, match="writes to total, which overlaps x"):
            program(total, addend)
    with pytest.raises(ArgumentError, match="read-only"):
        program(np.broadcast_to(1.0, (4, 4)), x)
    with pytest.raises(ArgumentError, match="writes to total, so it must be an array"):
        program(x.tolist(), x)
    program(x[:, ::2], x[:, 1::2])
    np.testing.assert_array_equal(x[0], [2, 1, 2, 1])


def test_state_is_kept_between_calls(backend):
    program = parse(COUNTER, backend=backend)
    assert [program(1), program(2)] == [11, 13]
    assert program.optimize()(1) == 11
    assert program(0) == 13


def test_run_goes_by_name_and_changes_nothing():
    counter, x = parse(COUNTER, backend="numpy"), np.ones((1, 1))
    assert counter.run({"step": 1}) == {"output_0": 11, "state.total.next": 11}
    assert counter.run({"step": 1, "state.total": 0}) == {"output_0": 1, "state.total.next": 1}
    assert counter(0) == 10
    assert parse(ACCUMULATE, backend="numpy").run({"total": x, "x": x}) == {"total.next": 2}
    assert x == 1


def test_threads_share_one_compilation_and_lose_no_step(monkeypatch):
    compiled = []

    def slow_backend(function):
        compiled.append(function)
        time.sleep(0.02)
        return backend_named("numpy")(function)

    monkeypatch.setattr("tracer.program.program.backend_named", lambda name: slow_backend)
    scale, counter = parse(SCALE), parse(COUNTER)
    assert not compiled
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda gain: scale(X, X, gain), range(8)))
        assert sorted(pool.map(counter, [1] * 200)) == list(range(11, 211))
    assert len(compiled) == 2


def test_chosen_passes_are_all_that_runs():
    text = "func @f(%x: f64[]) {\n %0 = add %x, %x\n %1 = add %x, %x\n %2 = exp %x\n return %1\n}"
    program = parse(text)
    counts = [str(program.optimize(passes)).count(" = ") for passes in ([], ["cse"], None)]
    assert counts == [3, 2, 1]
    with pytest.raises(Error, match="there is no pass 'fast'"):
        program.optimize(["fast"])


@pytest.mark.parametrize("duplicate", [copy.copy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_from_the_same_state(duplicate):
    program = parse(COUNTER, backend="numpy")
    program(5)
    twin = duplicate(program)
    assert (twin.backend, str(twin)) == ("numpy", str(program))
    assert [twin(1), twin(1), program(1)] == [16, 17, 16]


@pytest.mark.parametrize("source", [SCALE, ACCUMULATE], ids=["constant", "state"])
def test_text_without_its_data_names_what_is_missing(source, backend):
    (name, data), (other, _) = [
        (n, np.ones((9, 3), s.dtype)) for n, s in parse(source).inputs.items()
    ][:2]
    text = str(parse(source).bind(**{name: data}))
    arguments = {other: data} | ({"gain": 1} if source is SCALE else {})
    program = parse(text, backend=backend).optimize()
    assert "digest" in str(program)
    with pytest.raises(LoadError, match=f"the data of the constant '{name}'"):
        program(**arguments)
    parse(text, {name: data}, backend=backend)(**arguments)
