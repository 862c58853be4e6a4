"""The registry is covered by cases, and tells the tracer the truth."""

import contextlib
import functools
import warnings

import numpy as np
import pytest

from ir import functions as fn
from ir.ops import Broadcast, Elementwise, Reshape, Slice, Transpose, Window
from ir.symbolic import Sym
from tests.ir.functions.cases import CASES
from tests.ir.functions.harness import RAISED, build, intercepted, leaves, on_numpy, on_ops
from tests.ir.functions.samples import arguments, describe

REFUSED = {"numpy.ndarray.resize"}
LEFT_TO_THE_TRACER = ("asarray", "asanyarray", "ascontiguousarray", "as_strided", ".reshape")
"""It works out for itself whether these copy, and in which order."""


def arrays_in(args):
    return [x for x in leaves(args) if isinstance(x, np.ndarray)]


@functools.cache
def numpy_calls():
    """Each call of a registered function in the cases: the case, its row, arguments and result."""
    calls = []

    def recording(case, name, real, *args, **kwargs):
        result = on_numpy(name, real, *args, **kwargs)
        if name in fn.FUNCTIONS:
            calls.append((case, fn.FUNCTIONS[name], args, result))
        return result

    with warnings.catch_warnings(action="ignore"):
        for case in CASES:
            for dtype in (float, complex):
                with contextlib.suppress(*RAISED):
                    intercepted(case, functools.partial(recording, case))(*arguments(case, dtype))
    return calls


def test_every_name_has_a_case_that_numpy_accepts():
    assert {row.name for _, row, _, _ in numpy_calls()} == fn.FUNCTIONS.keys() - REFUSED


@pytest.mark.parametrize("name", REFUSED)
def test_a_method_that_differs_from_its_function_is_refused(name):
    with pytest.raises(fn.Unsupported):
        fn.FUNCTIONS[name].function(np.zeros(2), 3)


def is_row_major(x):
    strides = [stride for stride, n in zip(x.strides, x.shape) if n > 1]
    return strides == sorted(strides, reverse=True)


def lies_of(row, args, result):
    if row.name.endswith(LEFT_TO_THE_TRACER):
        return
    if row.gives == "write":
        yield from ["gives a result"] * (result is not args[0])
        return
    given = arrays_in(args)
    for x in (x for x in leaves(result) if isinstance(x, np.ndarray | np.generic)):
        if any(np.shares_memory(x, argument) for argument in given):
            yield from ["gives a view"] * (row.gives != "view")
        elif not x.ndim and isinstance(x, np.ndarray) != (row.gives == "array"):
            yield f"gives {type(x).__name__}"
        elif row.row_major and all(map(is_row_major, given)) and not is_row_major(x):
            yield "is not row-major"


def test_gives_and_row_major_are_true():
    lies = {
        (describe(case), row.name, lie)
        for case, row, args, result in numpy_calls()
        for lie in lies_of(row, args, result)
    }
    assert not lies


def path_to_argument(x, args):
    """The ops by which a result is a view of an argument, if it is one."""
    sources, value, path = {a.value for a in leaves(args) if isinstance(a, Sym)}, x.value, []
    while value not in sources:
        is_part = value.op in (Elementwise("real"), Elementwise("imag"))
        if not is_part and not isinstance(
            value.op, Slice | Transpose | Reshape | Broadcast | Window
        ):
            return None
        path.append(type(value.op))
        value = value.node.operands[0]
    return path


def test_views_are_reached_by_view_ops_alone():
    def tracing(name, real, *args, **kwargs):
        result = on_ops(name, real, *args, **kwargs)
        paths[name] = [path_to_argument(x, args) for x in leaves(result)]
        return result

    lies = set()
    for case, row, args, result in numpy_calls():
        if row.gives == "view" and (given := arrays_in(args)):
            paths = {}
            dtype = complex if given[0].dtype == complex else float
            try:
                build(case, arguments(case, dtype), call=tracing)
            except fn.Unsupported:
                continue
            for x, path in zip(leaves(result), paths[row.name], strict=True):
                shares = any(np.shares_memory(x, a) for a in given)
                may_copy = path is not None and (Reshape in path or not np.size(x))
                if shares != (path is not None) and not may_copy:
                    lies.add(describe(case))
    assert not lies
