"""What stays in Python happens on every call, in order, and never while tracing."""

import fractions
import logging
import random
import time
import warnings

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.signal
import scipy.sparse
import scipy.stats

import tracer
from tests.tracer.oracle import BACKENDS, noise, ramp, refusal, same_as_numpy, scenario


@same_as_numpy(*((noise(4), np.random.default_rng(seed)) for seed in (1, 2)))
def test_draws_come_from_the_users_generator(x, rng):
    rng.random(3)
    for i in range(4):
        if x[i] > 0:
            x[i] += rng.normal(x[i], 2.0)
    rng.shuffle(x)
    weights = abs(x) / abs(x).sum()
    return rng.choice(4, size=2, p=weights), rng.integers(5), np.random.randn(len(x[x > 0]))


@same_as_numpy((3,), (4,), (3,))
def test_generators_made_inside(seed):
    random.seed(seed)
    np.random.seed(seed)
    return np.random.default_rng(seed).normal(size=2), np.random.rand(), random.gauss(0, 1)


def test_tracing_draws_nothing():
    rng, before = np.random.default_rng(0), np.random.get_state()[1].copy()
    tracer.jit(lambda: rng.random() + np.random.rand()).explain()
    assert rng.random() == np.random.default_rng(0).random()
    np.testing.assert_array_equal(np.random.get_state()[1], before)


@pytest.mark.parametrize("backend", BACKENDS)
def test_printing(backend, capsys):
    def f(x):
        for i in range(3):
            x += 1
            if i % 2 == 0:
                print(f"step {i}: {x[0]:.2f}", "%d" % i, "{}".format(x) + "!", [x[1]], sep="|")  # noqa: UP031, UP032
        print("done")

    f(ramp(2))
    wanted = capsys.readouterr().out
    jitted = tracer.jit(f, backend=backend)
    explanation = jitted.explain(ramp(2))
    assert (capsys.readouterr().out, explanation.calls_out, explanation.unrolled) == (
        "",
        ["print"],
        [],
    )
    jitted(ramp(2)), jitted(ramp(2))
    assert capsys.readouterr().out == wanted * 2


def test_warnings_and_logging(caplog):
    log = logging.getLogger("model")

    @tracer.jit
    def f(x):
        if x[0] < 0:
            warnings.warn(f"negative: {x[0]}", stacklevel=1)
        log.error("sum %.1f", x.sum())

    f(ramp(2))
    with pytest.warns(UserWarning, match="negative: -1.0"):
        f(-ramp(2))
    assert caplog.messages == ["sum 3.0", "sum -3.0"]


@same_as_numpy((noise(3, 3),), (noise(3, 3, seed=1),))
def test_functions_without_ops(a):
    np.testing.assert_allclose(a, a + 0)
    curve = scipy.interpolate.CubicSpline(np.arange(3), a[0])
    return scipy.linalg.expm(a) @ a, scipy.signal.find_peaks(a.ravel())[0], curve(a[1] ** 2)


def test_explain_names_the_calls_out_and_constants_are_evaluated():
    @tracer.jit
    def f(a, cutoff):
        return scipy.linalg.expm(a), scipy.signal.lfilter(*scipy.signal.butter(4, cutoff), a)

    assert f.explain(noise(3, 3), 0.2).calls_out == ["scipy.linalg.expm"]


@scenario
def test_a_captured_sparse_matrix_is_read_live():
    matrix = scipy.sparse.csr_array(np.eye(3))

    def scaled():
        matrix.data *= 2
        return (ramp(3),)

    return lambda x: matrix @ x + matrix.shape[0], [scaled, scaled]


def test_the_clock_is_read_on_each_call():
    now = tracer.jit(lambda: time.perf_counter())
    assert now() < now()


def test_a_result_of_another_type_is_an_error():
    f = tracer.jit(lambda x: np.emath.sqrt(x))
    f(ramp(2))
    with pytest.raises(tracer.TraceError, match="complex128"):
        f(-ramp(2))


def test_input_and_output_are_refused(tmp_path):
    path = str(tmp_path / "x.npy")

    def f(x):
        np.save(path, x)  # here

    assert "numpy.save" in refusal(f, ramp(2))
    assert not list(tmp_path.iterdir())


def test_export_refuses_a_call_out_at_its_line(tmp_path):
    def f(a):
        return scipy.linalg.expm(a)

    with pytest.raises(
        tracer.ExportError, match=f"test_callouts.py:{f.__code__.co_firstlineno + 1}"
    ):
        tracer.trace(f, noise(2, 2)).save(tmp_path / "m.py")


@same_as_numpy((noise(4),), (noise(4, seed=1),))
def test_a_librarys_objects_are_made_and_changed_on_each_call(x):
    matrix = scipy.sparse.lil_array((4, 4))
    for i in range(4):
        matrix[i, i] = 2.0
    random.seed(int(x[0] > 0.2))
    signs = [1 if random.choice(["up", "down"]) == "up" else -1 for _ in range(4)]
    fit = scipy.stats.linregress(x, np.arange(4))
    return matrix.tocsr() @ x * signs, scipy.stats.norm(0, 1).rvs(2), fit.slope


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_error_of_a_call_out_names_the_users_line(backend):
    def solve(a):
        return scipy.linalg.solve_sylvester(a, a, a)

    with pytest.raises(ValueError) as raised:
        tracer.jit(solve, backend=backend)(np.full((2, 2), np.inf))
    line = solve.__code__.co_firstlineno + 1
    assert raised.value.__notes__ == [f"raised by the compiled code for {__file__}:{line}"]


@same_as_numpy((noise(37),), (noise(37, seed=1) ** 3,))
def test_the_data_decides_the_number_of_bins(x):
    return np.histogram_bin_edges(x, "fd"), np.histogram(x, "auto")


@same_as_numpy((noise(4),))
def test_python_chooses_from_an_array(x):
    return random.Random(1).choice(x)


@same_as_numpy((noise(4),), rolled=False)
def test_warnings_may_be_recorded(x):
    with warnings.catch_warnings(record=True, action="always") as issued:
        np.log(-abs(x))
    return len(issued)


@same_as_numpy(*((noise(2), fractions.Fraction(n, 3)) for n in (1, 2)))
def test_a_fraction_is_a_value(x, ratio):
    return float(ratio) * x, float(ratio + 1)


def test_other_ways_into_an_arrays_memory_are_refused():
    assert "memoryview" in refusal(lambda x: memoryview(x), noise(2))  # here
    assert "buffer" in refusal(lambda x: np.ndarray(2, float, x), noise(2))  # here
