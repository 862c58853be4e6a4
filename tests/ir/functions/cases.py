"""Calls of every NumPy function that is written on ops, as plain NumPy code.

Each is a function of some of the arguments in `samples`. Some raise, for all dtypes or for some,
and some write to their first argument.
"""

from tests.ir.functions import cases_algebra, cases_arithmetic, cases_arrays

EXACT = cases_arrays.EXACT + cases_arithmetic.EXACT + cases_algebra.EXACT
"""Their real results are NumPy's bit for bit."""

NEEDS_LENGTHS = (
    cases_arrays.NEEDS_LENGTHS + cases_arithmetic.NEEDS_LENGTHS + cases_algebra.NEEDS_LENGTHS
)
"""A length decides what they emit, so it may not be symbolic."""

CASES = EXACT + cases_arithmetic.CLOSE + cases_algebra.CLOSE + NEEDS_LENGTHS
