"""Programs that were written without sight of the tracer, held to NumPy."""

import importlib
import pkgutil

import pytest

from tests import programs
from tests.tracer.oracle import assert_same, unrolled_ranges

MODULES = [
    importlib.import_module(f"tests.programs.{x.name}")
    for x in pkgutil.iter_modules(programs.__path__)
]
CASES = {
    name[5:]: case for x in MODULES for name, case in vars(x).items() if name.startswith("case_")
}

INDEX_LISTS_OF_ARRAYS = {"gaussian_mixture", "lqr_rollout"}
"""Each has a `range` loop whose counter picks from a Python list, and so is unrolled."""


@pytest.mark.parametrize("backend", ["native", pytest.param("numpy", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CASES)
def test_program(name, backend):
    jitted = assert_same(CASES[name], backend)
    assert bool(unrolled_ranges(jitted)) == (name in INDEX_LISTS_OF_ARRAYS)
    calls_out = jitted.explain(*CASES[name]()[1][0]()).calls_out
    assert not [x for x in calls_out if x.startswith("numpy") and not x.startswith("numpy.random")]
