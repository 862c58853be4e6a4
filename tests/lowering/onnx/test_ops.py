"""Every op, in ONNX Runtime."""

import numpy as np
import pytest

from ir.ops import PRIMITIVES, ROUTINES, UFUNCS
from lowering.onnx.legalisation import EXPANSIONS
from lowering.onnx.rules import DECLINED, RULES
from tests.ir.samples import SAMPLES
from tests.lowering.onnx.checking import assert_matches, operators
from tests.lowering.tflite.test_ops import succeeds, up_to_convention, without_declined
from tests.passes.layers import LAYERS


def test_every_op_is_lowered_expanded_or_declined_with_a_reason():
    by_row, taken_out = {"elementwise", "linalg"}, {"call", "composite", "check"}
    keys = {*PRIMITIVES, *UFUNCS, *ROUTINES} - by_row - taken_out
    covered = RULES.keys() | {key for rule in EXPANSIONS for key in rule.keys}
    assert keys - covered == DECLINED.keys()


def off_the_poles(x):
    return np.where(np.isin(x, [0, 1, -1, 1j]), x + 0.25, x) if x.dtype.kind == "c" else x


@pytest.mark.parametrize("sample", [s for s in SAMPLES if ".python_" not in s.name], ids=str)
def test_a_sample_matches(runtime, sample):
    function = without_declined(sample.function)
    calls = [list(map(off_the_poles, call)) for call in sample.calls]
    calls = [call for call in calls if succeeds(function, call)]
    assert_matches(runtime, function, *calls, compare=up_to_convention)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_matches_in_each_spelling(runtime, name):
    layer = LAYERS[name]
    found = operators(assert_matches(runtime, layer.build(), *layer.calls))
    assert found.count("Conv") == sum("conv_2d" in composite for composite in layer.composites)
