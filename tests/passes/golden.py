"""Holding a pass to the text that it should give, and to the interpreter."""

import itertools

import numpy as np

from ir.dims import evaluate_dim
from ir.interpreter import interpret
from ir.text import parse, to_text
from ir.verifier import verify
from tests.ir.samples.agreement import JOURNAL
from tests.ir.samples.sample import extremes


def function(params, body, callees=""):
    """A function from its parameters and its lines, which `;` may separate."""
    return parse(f"{callees}\nfunc @f({params}) {{\n{body}\n}}".replace(";", "\n"))


def assert_gives(transform, params, before, after=None, callees=""):
    """`transform` turns `before` into `after`, or leaves it as it is, and keeps its meaning."""
    given = function(params, before, callees)
    result = transform(given)
    assert to_text(result) == to_text(function(params, after or before, callees))
    assert_same_meaning(given, result)


def assert_same_meaning(before, after, calls=None):
    verify(after)
    for arguments in calls or itertools.starmap(arguments_for, ((before, s) for s in range(8))):
        assert outcome(after, arguments) == outcome(before, arguments)


def arguments_for(function, seed):
    """Small sizes and positions, and arrays that are full of NaN, zeros and limits."""
    random = np.random.default_rng(seed)
    sizes = {size: (seed + 3 * index) % 5 for index, size in enumerate(function.sizes)}

    def argument(param):
        shape = tuple(evaluate_dim(length, sizes) for length in param.shape)
        is_position = param.dtype == np.int64 and not shape
        return np.asarray(
            random.choice(np.arange(4) if is_position else extremes(param.dtype), shape)
        )

    return list(map(argument, function.params))


def outcome(function, arguments):
    """The calls out, then the error of a check or the bits of the results, with all NaNs alike."""
    JOURNAL.clear()
    try:
        results = interpret(function, *arguments)
    except Exception as error:
        if not getattr(error, "__notes__", None) and "check" not in str(error):
            raise
        return JOURNAL.copy(), repr(error)
    return JOURNAL.copy(), [(x.dtype, x.shape, repr(x.tolist())) for x in results]
