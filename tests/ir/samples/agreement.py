"""Holding a compiled function to the interpreter, and to the contract of an `Executable`."""

import itertools

import numpy as np
import pytest

from ir.graph import read_sizes
from ir.interpreter import execute
from ir.ops import Accumulate, Composite, Elementwise, Fft, Linalg, Matmul, Reduce, Scatter, Sort

ROUNDED = frozenset(
    """power float_power cbrt exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 hypot erf
    erfc sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh""".split()  # noqa: SIM905
)
"""The real functions that may be 4 ULP off. The others are bit for bit."""
EITHER_ZERO = frozenset({"maximum", "minimum", "fmax", "fmin"})
"""NumPy leaves it to the platform which of 0.0 and -0.0 these give."""

JOURNAL = []
"""Where call outs of samples record that they ran."""


def assert_agrees(executable, sample):
    for arguments in sample.calls:
        for _ in range(2):  # The second call shows a constant that the first one spoilt.
            _assert_call_agrees(executable, sample.function, arguments)


def _assert_call_agrees(executable, function, arguments):
    writes = function.interface.writes
    given = [argument.copy() for argument in arguments]
    for index, array in enumerate(given):
        array.flags.writeable = index in writes
    JOURNAL.clear()
    try:
        values, failure = _all_values(function, arguments), None
    except Exception as error:
        failure = error
    journal = JOURNAL.copy()
    JOURNAL.clear()
    if failure is not None:
        with pytest.raises(type(failure)) as caught:
            executable(*given)
        assert type(caught.value) is type(failure)
        assert str(caught.value) == str(failure)
        assert getattr(caught.value, "__notes__", None) == getattr(failure, "__notes__", None)
        assert journal == JOURNAL
        return
    results = list(executable(*given))
    assert journal == JOURNAL
    _assert_contract(results, given)
    for index in set(range(len(given))) - set(writes):
        assert given[index].tobytes() == arguments[index].tobytes(), f"argument {index} changed"
    actuals = results + [given[index] for index in writes]
    for index, (actual, value) in enumerate(zip(actuals, function.results, strict=True)):
        with np.errstate(all="ignore"):
            _assert_close(actual, value, values, f"result {index}, of {value.op}"[:200])
    for result in results:
        result[...] = 1


def _all_values(function, arguments):
    values = dict(zip(function.params, arguments, strict=True))
    for size, index, axis in read_sizes(function.sizes, function.params):
        values[size] = np.asarray(arguments[index].shape[axis], np.int64)
    with np.errstate(all="ignore"):
        for node in function.nodes:
            execute(node, values)
    return values


def _assert_contract(results, given):
    for index, result in enumerate(results):
        assert type(result) is np.ndarray, f"result {index} is a {type(result)}"
        assert result.flags.c_contiguous, f"result {index} is not row-major"
        assert result.flags.writeable, f"result {index} is read-only"
        for other in itertools.chain(results[:index], given):
            assert not np.may_share_memory(result, other), f"result {index} shares memory"


def _assert_close(actual, value, values, label):
    expected = values[value]
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind not in "fc":
        same = actual == expected
    else:
        same = _identical(actual.real, expected.real) & _identical(actual.imag, expected.imag)
        if (allowed := _allowed_error(value, values)) is not None:
            wide = np.result_type(expected, "f8")
            near = np.abs(actual.astype(wide) - expected.astype(wide)) <= allowed
            if isinstance(value.op, Elementwise) and value.op.name in ROUNDED:
                near &= (expected.dtype.kind == "c") | (actual != 0) | (expected != 0)
            same |= near & np.isfinite(expected)
    wrong = np.flatnonzero(~same)[:5]
    got, wanted = actual.reshape(-1)[wrong], expected.reshape(-1)[wrong]
    assert not wrong.size, f"{label}: at {wrong}, got {got!r} for {wanted!r}"


def _identical(a, b):
    return (a == b) & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)


def _allowed_error(value, values):
    """By the op that gives `value`: samples feed inexact results to nothing. None is exact."""
    expected, op = values[value], value.op
    operands = [np.abs(values[x]).astype("f8") for x in value.node.operands] if op else []
    limits, size = np.finfo(expected.dtype), np.abs(expected).astype("f8")
    eps, ulp = float(limits.eps), np.spacing(np.minimum(np.abs(expected), limits.max / 2))
    is_complex = bool(op) and any(x.dtype.kind == "c" for x in value.node.operands)
    match op:
        case Elementwise(name) if name in ROUNDED or is_complex:
            return 4 * ulp.astype("f8") * (2 if is_complex else 1)
        case Elementwise(name) | Reduce(name) | Accumulate(name) if name in EITHER_ZERO:
            return 0
        case Sort() | Scatter(combine="maximum" | "minimum"):
            return 0
        case Reduce("add", axes):
            return operands[0].size / max(size.size, 1) * eps * operands[0].sum(axes)
        case Reduce("multiply") | Accumulate("multiply") if is_complex or isinstance(op, Reduce):
            return 4 * operands[0].size / max(size.size, 1) * eps * size * (1 + 16 * is_complex)
        case Matmul():
            return (operands[0].shape[-1] + 2) * eps * (operands[0] @ operands[1])
        case Linalg() | Fft() | Composite():
            return 100 * eps * size.max(initial=1)
    return None
