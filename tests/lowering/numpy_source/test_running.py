"""The backend agrees with the interpreter, and is frugal with memory."""

import gc
import linecache
import math
import traceback
import tracemalloc

import numpy as np
import pytest

from ir import functions as fn
from ir.errors import ExportError
from ir.ops import PRIMITIVES, Concatenate, Elementwise, Invocation, Span
from ir.symbolic import emit
from lowering.numpy_source import compile_function
from lowering.numpy_source.rules import RULES
from lowering.numpy_source.writer import STATEMENTS
from tests.ir.random_functions import random_sample
from tests.ir.samples import SAMPLES, assert_agrees
from tests.ir.samples.layout import get, put
from tests.ir.samples.sample import data, function_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("sample", [*SAMPLES, *map(random_sample, range(120))], ids=str)
def test_agrees_with_the_interpreter(sample):
    assert_agrees(compile_function(sample.function), sample)


def test_every_primitive_is_written_or_inlined():
    missing = set(PRIMITIVES.values()) - RULES.keys() - STATEMENTS.keys()
    assert all(issubclass(op, Invocation) for op in missing)


def peak_in_arrays(body, x, writes=()):
    executable = compile_function(function_of(body, [x], writes))
    tracemalloc.start()
    try:
        executable(x)
        return tracemalloc.get_traced_memory()[1] / x.nbytes
    finally:
        tracemalloc.stop()


def test_a_while_loop_that_writes_one_element_a_step_copies_no_array():
    def fill(x):
        def step(i, x):
            at = i.value.dim
            return i + 1, *fn.cond(i % 2 == 0, lambda: [put(x, get(x, at - 1), at)], lambda: [x])

        return fn.while_loop(lambda i, _: i < 50, step, 1, x)[1:]

    assert peak_in_arrays(fill, data(100_000), writes=["x"]) < 0.1
    assert peak_in_arrays(fill, data(100_000)) < 1.1


def test_dead_arrays_are_released():
    def layers(x):
        for number in range(20):
            wide = emit(Concatenate(0), x, x)
            wide.value.name = f"hidden{number}"
            x = get(wide, Span(0, 100_000)) - get(wide, Span(1, 100_000))
        return [x]

    assert peak_in_arrays(layers, data(100_000)) < 4.1


def test_a_traceback_quotes_the_source_while_the_function_lives():
    def guarded(x):
        fn.require(x > 0, "ValueError", "{} is not positive", x)
        return [x]

    executable = compile_function(function_of(guarded, [data()]))
    with pytest.raises(ValueError, match=r"-1\.0 is not positive") as caught:
        executable(np.array(-1.0))
    frame = traceback.extract_tb(caught.tb)[-1]
    assert frame.line.startswith("raise ")
    assert "model.py:7" in caught.value.__notes__[0]
    del executable, caught
    gc.collect()
    assert frame.filename not in linecache.cache


def test_erf_of_float32_is_within_two_ulp():
    bits = np.arange(0, np.float32(5).view(np.int32), 7919, dtype=np.int32)
    x = np.concatenate([bits.view(np.float32), data(50_000, dtype="f4") * 2])
    (actual,) = compile_function(function_of(lambda x: [emit(Elementwise("erf"), x)], [x]))(x)
    exact = np.array([math.erf(item) for item in x.tolist()])
    assert np.all(np.abs(actual - exact) <= 2 * np.spacing(np.abs(exact).astype("f4")))


def test_a_long_program_needs_no_recursion():
    def chain(x):
        for number in range(3000):
            x = x * 3 + number
        return [x]

    x = data(3, dtype="i8")
    assert np.array_equal(compile_function(function_of(chain, [x]))(x), chain(x))


def test_loops_beyond_pythons_limit_are_refused():
    def nest(x, depth=40):
        return fn.for_loop(0, 1, lambda _, y: nest(y, depth - 1), x) if depth else [x + 1]

    with pytest.raises(ExportError, match="nest too deeply"):
        compile_function(function_of(lambda x: nest(x), [data(2)]))
