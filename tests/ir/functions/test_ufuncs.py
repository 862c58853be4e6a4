"""Every numeric ufunc picks NumPy's loop, for arrays and for Python numbers."""

import numpy as np
import pytest

from ir import functions as fn
from ir.builder import Builder
from tests.ir.functions.harness import check, placeholder

UFUNCS = {f.__name__: f for f in vars(np).values() if isinstance(f, np.ufunc)}
del UFUNCS["isnat"]
OPERANDS = [np.array([0, 1, 3], dtype) for dtype in (bool, "u1", "i8", "f2", "f4", "c8")]


def test_every_numeric_ufunc_is_known():
    assert all(map(fn.has_ufunc, UFUNCS))
    assert not fn.has_ufunc("isnat")


@pytest.mark.parametrize("name", [name for name, f in UFUNCS.items() if not f.signature])
def test_same_as_numpy(name):
    for x in OPERANDS:
        for others in [[]] if UFUNCS[name].nin == 1 else [[x[::-1]], [OPERANDS[2]], [2], [0.5]]:
            check(lambda *args: getattr(np, name)(*args), [x, *others], exact=False)


def test_options_that_are_left_out_say_so():
    with Builder(), pytest.raises(fn.Unsupported, match="axes="):
        fn.call_ufunc("matmul", "__call__", placeholder(np.eye(2)), np.eye(2), axes=[(0, 1)] * 3)
