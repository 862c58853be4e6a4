"""Checks and call outs. Only the samples named `effects.python_...` hold Python objects."""

import numpy as np

from ir import functions as fn
from ir.dims import UNKNOWN
from ir.ops import ERRORS, CallOut, Check, Gather, Linalg, Reduce, Span
from ir.symbolic import emit, emit_all
from ir.types import TensorType
from tests.ir.samples.agreement import JOURNAL
from tests.ir.samples.layout import get, put, transposed
from tests.ir.samples.sample import data, sample


@sample(*((data(4), i) for i in (2, -4, 4, -5, 2**62)), x="n")
def checked_index(x, i):
    n = fn.size(x.shape[0])
    message = "index {} is out of bounds for axis 0 with size {}"
    fn.require((i >= -n) & (i < n), "IndexError", message, i, n)
    return [emit(Gather(0), x, i)]


@sample(*((k,) for k in range(len(ERRORS) + 1)))
def each_error(k):
    for number, error in enumerate(ERRORS):
        fn.require(k != number, error, f"error number {number}")
    return [k]


@sample((np.float32(0.1), True, np.uint8(200), 1 - 2j), (np.float32(-1), True, np.uint8(0), 0j))
def odd_message(x, flag, k, z):
    message = 'it\'s "{}"\n\\ {x} {0} %s é \U0001f600 {} {} {} }{ {}'
    emit_all(Check("ValueError", message), x < 0, x, flag, k, z)
    return [x]


@sample(*((data(6), limit) for limit in (9.0, 0.0)), writes=("x",))
def check_in_a_loop(x, limit):
    def step(i, x):
        item = get(x, i.value.dim)

        def checked():
            fn.require(item < limit, "AssertionError", "item {} is {}", i, item)
            return [put(x, item * 2, i.value.dim)]

        return fn.cond(i > 0, checked, lambda: [x])

    return fn.for_loop(0, 6, step, x)


@sample((True,), (False,))
def raise_in_a_branch(flag):
    def fail():
        emit_all(Check("RuntimeError", ""), fn.lift(False))
        return [0.0]

    return fn.cond(flag, fail, lambda: [1.0])


@sample((np.eye(3) * 2,), (np.ones((3, 3)),))
def checked_inverse(a):
    inverse, succeeded = emit_all(Linalg("inv"), a)
    fn.require(succeeded, "LinAlgError", "Singular matrix")
    return [inverse]


@sample((data(3),), (data(0),), x="n")
def checked_maximum(x):
    fn.require(fn.size(x.shape[0]) > 0, "ValueError", "zero-size array has no maximum")
    return [emit(Reduce("maximum", (0,)), x)]


class Diverged(ArithmeticError):
    pass


@sample((0.5,), (2.5,))
def python_exception(x):
    emit_all(Check("ArithmeticError", "diverged", lambda at: Diverged(float(at), "far")), x < 1, x)
    return [x * 2]


def note(arrays):
    assert all(type(array) is np.ndarray for array in arrays)
    JOURNAL.append([(array.dtype, array.tolist()) for array in arrays])
    return []


@sample((data(2, 3), 5), (data(2, 3), 1))
def python_calls_in_order(x, limit):
    def step(i, y):
        emit_all(CallOut("print", (), note), i, transposed(y), i > 0)
        fn.require(i < limit, "ValueError", "step {}", i)
        return [put(y, i, 0)]

    for _ in range(2):
        emit_all(CallOut("print", (), note))
    return fn.for_loop(0, 3, step, x)


TABLE = np.arange(6.0)


@sample(*((data(n),) for n in (5, 1)), x="n")
def python_results_are_only_read(x):
    def lookup(arrays):
        return [arrays[0][::-1], TABLE[: len(arrays[0]) // 2 + 1], TABLE.sum()]

    types = (x.value.type, TensorType("f8", (UNKNOWN,)), TensorType("f8"))
    fresh = x + 1
    flipped, part, total = emit_all(CallOut("lookup", types, lookup), fresh)
    changed = put(fresh, total, 0)
    return [changed, put(flipped, 1, 0), flipped, put(part, total, 0), get(part, Span(0, 1))]


@sample((1,), (0,), (2,))
def python_call_that_fails(k):
    def risky(arrays):
        return [np.ones(2 // int(arrays[0]))]

    return emit_all(CallOut("risky", (TensorType("f8", (2,)),), risky), k)
