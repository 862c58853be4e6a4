"""Native code stays inside its arrays, even where the IR has no checks, and can be stopped."""

import _thread
import ctypes
import gc
import mmap
import sys
import threading
import weakref

import numpy as np
import pytest

from ir import functions as fn
from ir.builder import Builder
from ir.ops import Broadcast, Gather, Iota, Pad, Reshape, Scatter, SearchSorted, Span, Window
from ir.symbolic import Sym, emit
from lowering.native import compile_function
from tests.ir.samples.layout import get, put
from tests.ir.samples.sample import data, function_of
from tests.passes.fusion.expressions import random_expression

needs_mprotect = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def guarded(array, at_end):
    """A copy of `array` that touches a page which may be neither read nor written."""
    page = mmap.PAGESIZE
    room = (array.nbytes // page + 1) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        address = ctypes.c_void_p(memory.ctypes.data + offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (room - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@needs_mprotect
@pytest.mark.parametrize("seed", range(8))
def test_expressions_stay_inside_their_arguments(seed):
    sample = random_expression(seed)
    run = compile_function(sample.function)
    for arguments in sample.calls:
        for at_end in (False, True):
            results = run(*(guarded(argument, at_end) for argument in arguments))
            assert all(map(np.array_equal, results, run(*arguments)))


@needs_mprotect
@pytest.mark.parametrize("at_end", [False, True])
def test_wild_indices_stay_inside(at_end):
    def wild(x, indices, floats):
        read = [emit(Gather(0), x, at) for at in (indices, floats.astype("i8"))]
        return [*read, emit(Scatter(0, "add"), x, fn.cast(1, "f8"), indices)]

    indices = np.array([-(2**63), -12, -11, 11, 2**31, 2**61, 2**63 - 1] * 3)
    arguments = [data(11), indices, np.array([np.nan, np.inf, -1e300, 1e19] * 5)]
    run = compile_function(function_of(wild, arguments, ["x"]))
    for read in run(*(guarded(argument, at_end) for argument in arguments)):
        assert np.isin(read, arguments[0]).all()


UNCHECKED = {
    "position": (lambda x, n: get(x, n), [-1, 6, 2**62]),
    "start": (lambda x, n: get(x, Span(n, 3)), [-1, 4, 2**63 - 2]),
    "length": (lambda x, n: put(x, 1, Span(2, n)), [-1, 5, 2**63 - 1]),
    "step": (lambda x, n: get(x, Span(0, 5, n)), [-1, 2, 2**62]),
    "broadcast": (lambda x, n: emit(Broadcast((n,)), x), [-1, 7]),
    "reshape": (lambda x, n: emit(Reshape((n, 2)), x), [-3, 4, 3 - 2**63]),
    "window": (lambda x, n: emit(Window(0, n), x), [-1, 8]),
    "pad": (lambda x, n: emit(Pad((n,), (0,)), x, x[0]), [-1, 2**63 - 1]),
}


@pytest.mark.parametrize("name", UNCHECKED)
def test_a_broken_precondition_raises(name):
    body, wrong = UNCHECKED[name]
    x = data(6)
    run = compile_function(function_of(lambda x, n: [body(x, n.value.dim)], [x, np.array(0)]))
    for n in wrong:
        with pytest.raises(IndexError, match="does not fit"):
            run(x, np.array(n))


@pytest.mark.parametrize("length", [2**28, 2**32, 2**62])
def test_too_large_an_array_is_a_memory_error(length):
    def table(n):
        steps = emit(Iota(n.value.dim))
        return [steps[:, None] + steps]

    with pytest.raises(MemoryError):
        compile_function(function_of(table, [np.array(0)]))(np.array(length))


def test_positions_pass_32_bits():
    def last(n):
        return [emit(Iota(2**31 + 77)).astype("u4").max() + n]

    assert compile_function(function_of(last, [np.array(0)]))(np.array(0))[0] == 2**31 + 76


ENDLESS = {
    "loop": lambda x: fn.while_loop(lambda x: x > 0, lambda x: [x], x),
    "kernel": lambda x: [(emit(Iota(2**50)) * x).sum()],
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_ends_a_long_call(name):
    run = compile_function(function_of(ENDLESS[name], [np.array(1.0)]))
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        run(np.array(1.0))


def test_compiling_keeps_nothing_of_a_function():
    def lookup(x):
        return [
            x[emit(SearchSorted("left"), Sym(Builder.active().constant(table)), x) % 7] + x.sum()
        ]

    table = np.arange(2000.0)
    alive = weakref.ref(table)
    compile_function(function_of(lookup, [data(50)]))
    table = None
    while gc.collect():
        pass
    assert alive() is None
