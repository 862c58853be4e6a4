"""Building and running the small programs of these tests."""

import numpy as np

from ir.interpreter import interpret
from lowering.native import compile_function
from lowering.native.compiler import lower
from lowering.native.llvm.emitter import emit
from tests.ir.samples.sample import function_of


def assert_matches(body, *calls, tolerance=0, writes=(), **shapes):
    """Compile `body` once, and hold each call to the interpreter."""
    function = function_of(body, calls[0], writes, shapes)
    run = compile_function(function)
    for arguments in calls:
        given = [argument.copy() for argument in arguments]
        results = [*run(*given), *(given[index] for index in function.interface.writes)]
        for actual, expected in zip(results, interpret(function, *arguments), strict=True):
            np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)


def text_of(body, *arrays, writes=(), **shapes):
    state = lower(function_of(body, arrays, writes, shapes))
    return emit(state.program, state.table)
