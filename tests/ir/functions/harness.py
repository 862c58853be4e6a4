"""Runs a case on NumPy and on symbolic arrays, and compares the outcomes."""

import functools
import types
import warnings

import numpy as np
import scipy

from ir import functions as fn
from ir.builder import Builder
from ir.dims import Poly
from ir.graph import Value
from ir.interpreter import interpret
from ir.symbolic import Sym
from ir.types import TensorType

RAISED = (ArithmeticError, LookupError, TypeError, ValueError, RuntimeError)
"""What NumPy raises. Our own errors are none of these."""


class Namespace:
    """Stands for a module, and hands the calls of its functions to `call(name, real, *args)`."""

    def __init__(self, name, real, call):
        self._name, self._real, self._call = name, real, call

    def __getattr__(self, attribute):
        name, real = f"{self._name}.{attribute}", getattr(self._real, attribute)
        if attribute == "__get__":
            return functools.partial(self._call, self._name, real)
        is_value = isinstance(real, float | type) and real is not np.ndarray
        return real if is_value else Namespace(name, real, self._call)

    def __call__(self, *args, **kwargs):
        return self._call(self._name, self._real, *args, **kwargs)

    def __getitem__(self, key):
        return self._call(self._name, self._real.__getitem__, key)


def intercepted(case, call):
    names = {"np": Namespace("numpy", np, call), "scipy": Namespace("scipy", scipy, call)}
    return types.FunctionType(
        case.__code__, {**case.__globals__, **names}, closure=case.__closure__
    )


def on_numpy(name, real, *args, **kwargs):
    """A function that writes gives its first argument, as ours do."""
    result = real(*args, **kwargs)
    return args[0] if result is None else result


def on_ops(name, real, *args, **kwargs):
    if isinstance(real, np.ufunc):
        return fn.call_ufunc(real.__name__, "__call__", *args, **kwargs)
    if isinstance(ufunc := getattr(real, "__self__", None), np.ufunc):
        return fn.call_ufunc(ufunc.__name__, real.__name__, *args, **kwargs)
    return fn.FUNCTIONS[name].function(*args, **kwargs)


def leaves(result):
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in leaves(item)]
    return [result]


def structure(result):
    """The containers of a result, and which of its leaves are Python numbers."""
    if isinstance(result, list | tuple):
        return type(result), list(map(structure, result))
    return result.weak if isinstance(result, Sym) else type(result) in (bool, int, float, Poly)


def static_length(n):
    return n


def own_size(n):
    return Value.length().dim


def shared_sizes():
    """Equal lengths get one size."""
    return functools.cache(own_size)


def placeholder(x, length=static_length):
    array = np.asarray(x)
    value = Value(TensorType(array.dtype, tuple(map(length, array.shape))))
    return Sym(value, weak=type(x) in (int, float))


def build(case, args, length=static_length, call=on_ops):
    """The function that a case emits, and the structure of its result."""
    with Builder() as builder:
        params = [placeholder(x, length) for x in args]
        result = intercepted(case, call)(*params)
        values = [fn.lift(leaf).value for leaf in leaves(result)]
        return builder.function("case", [x.value for x in params], values), structure(result)


def _outcome(run):
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return run()
    except RAISED as error:
        return error


def check(case, args, length=static_length, exact=True):
    def ours():
        function, shape = build(case, args, length)
        return function, shape, interpret(function, *args)

    copies = [x.copy() if isinstance(x, np.ndarray) else x for x in args]
    expected, got = _outcome(lambda: intercepted(case, on_numpy)(*copies)), _outcome(ours)
    if isinstance(expected, Exception):
        kind = next(k for k in (np.linalg.LinAlgError, *_BUILTIN) if isinstance(expected, k))
        assert isinstance(got, kind), f"NumPy raises {expected!r}, and we give {got!r}"
        return
    if isinstance(got, Exception):
        raise got
    function, shape, results = got
    assert shape == structure(expected)
    for value, result, wanted in zip(function.results, results, leaves(expected), strict=True):
        wanted = np.asarray(wanted)
        assert (value.dtype, result.dtype, result.shape) == (*[wanted.dtype] * 2, wanted.shape)
        assert all(isinstance(n, Poly) or n == m for n, m in zip(value.shape, wanted.shape))
        _compare(result, wanted, exact, [np.asarray(x).dtype for x in args])


_BUILTIN = (ZeroDivisionError, OverflowError, ValueError, IndexError, *RAISED)


def _compare(result, wanted, exact, given):
    if result.tobytes() == wanted.tobytes():
        return
    if wanted.dtype.kind not in "fc" or (
        exact and "c" not in {d.kind for d in [wanted.dtype, *given]}
    ):
        np.testing.assert_array_equal(result, wanted)
        return
    eps = max(np.finfo(d).eps for d in [wanted.dtype, *given] if d.kind in "fc")
    scale = np.max(abs(wanted), where=np.isfinite(wanted), initial=1)
    np.testing.assert_allclose(result, wanted, rtol=0, atol=32 * float(eps) * float(scale))
