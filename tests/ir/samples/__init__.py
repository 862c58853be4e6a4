"""Small functions that cover the IR, for the tests of every backend and of the text form.

    @pytest.mark.parametrize("sample", SAMPLES, ids=str)
    def test_agrees(sample):
        assert_agrees(compile_function(sample.function), sample)

A sample's name starts with its family (`ufuncs.`, `layout.`, `algebra.`, `control.`, `effects.`).
"""

from tests.ir.samples import algebra, control, effects, layout, ufuncs  # noqa: F401
from tests.ir.samples.agreement import assert_agrees
from tests.ir.samples.sample import SAMPLES, Sample

__all__ = ["SAMPLES", "Sample", "assert_agrees"]
