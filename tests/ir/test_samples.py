"""The samples cover the IR, and `assert_agrees` can tell right from wrong."""

import numpy as np
import pytest

from ir.interpreter import interpret
from ir.ops import PRIMITIVES, REDUCERS, ROUTINES, UFUNCS, Elementwise, Linalg, Reduce
from tests.ir.samples import SAMPLES, assert_agrees

BY_NAME = {sample.name: sample for sample in SAMPLES}


def interpreted(function, spoil=lambda results: results):
    writes = function.interface.writes

    def executable(*arguments):
        results = [np.array(result, order="C") for result in interpret(function, *arguments)]
        for index in reversed(writes):
            arguments[index][...] = results.pop()
        return spoil(results)

    return executable


def test_samples_cover_every_primitive_and_row():
    ops = [node.op for sample in SAMPLES for node in sample.function.walk()]
    assert len(BY_NAME) == len(SAMPLES)
    assert set(PRIMITIVES) - {op.mnemonic for op in ops} == {"absent"}  # It cannot run.
    assert {op.name for op in ops if isinstance(op, Elementwise)} == set(UFUNCS)
    assert {op.routine for op in ops if isinstance(op, Linalg)} == set(ROUTINES)
    assert {op.ufunc for op in ops if isinstance(op, Reduce)} == set(REDUCERS)


def test_only_samples_about_errors_raise():
    raising = set()
    for sample in SAMPLES:
        for arguments in sample.calls:
            try:
                interpret(sample.function, *arguments)
            except Exception:
                raising.add(sample.name)
    others = {name for name in raising if not name.startswith("effects.")}
    assert others == {"ufuncs.broadcasts_settled_at_run_time"}


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("ufuncs.broadcasts", lambda ys: [np.nextafter(y, 9) for y in ys]),
        ("ufuncs.unary.rounded.f64", lambda ys: [y * (1 - 2e-15) for y in ys]),
        ("ufuncs.unary.rounded.f64", lambda ys: [y + 0.0 for y in ys]),
        ("algebra.product_of_any_size", lambda ys: [y * np.float32(1.001) for y in ys]),
        ("layout.results_that_are_not_new", lambda ys: [ys[1], *ys[1:]]),
        ("ufuncs.broadcasts", lambda ys: [np.asfortranarray(y) for y in ys]),
    ],
)
def test_a_wrong_backend_is_caught(name, spoil):
    sample = BY_NAME[name]
    assert_agrees(interpreted(sample.function), sample)
    with pytest.raises(AssertionError):
        assert_agrees(interpreted(sample.function, spoil), sample)
