import numpy as np
import pytest

from ir.ops import Constant
from ir.text import parse, to_text
from passes import fold
from tests.passes.golden import assert_gives, assert_same_meaning

CASES = {
    "a chain": (
        "%0 = iota : i64[3]; %1 = multiply %0, 2; %2 = cast %1 : f32[3]; return %2",
        "%0 = constant [0.0, 2.0, 4.0] : f32[3]; return %0",
    ),
    "a uniform result is a broadcast": (
        "%0 = broadcast f32(1.0) : f32[3]; %1 = negative %0; return %1",
        "%0 = broadcast f32(-1.0) : f32[3]; return %0",
    ),
    "a length from data": (
        """%0 = constant [true, false, true] : bool[3]; %1 = nonzero %0 : i64[k]
           %2 = broadcast %s : f32[k]; return %2""",
        "%0 = broadcast %s : f32[2]; return %0",
    ),
    "a large iota stays": ("%0 = iota : i64[5000]; %1 = multiply %0, 2; return %1",),
    "a large broadcast stays": (
        "%0 = broadcast 1.0 : f64[5000]; %1 = update %0[0], 2.0; return %1",
    ),
    "what a check forbids stays": (
        """%0 = constant [1, 2] : i64[2]; check.IndexError false {message = "check"}
           %1 = gather %0, %0 {axis = 0}; return %1""",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_fold(name):
    assert_gives(fold, "%s: f32[]", *CASES[name])


WEIGHTS = Constant(np.arange(6000, dtype="f2").reshape(60, 100))
DECLARED = f'%w = constant {{digest = "{WEIGHTS.digest}"}} : f16[60, 100]'


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("%0 = transpose %w {perm = [1, 0]}; %1 = cast %0 : f32[100, 60]; return %1", []),
        ("%0 = slice %w[0:30, :]; %1 = slice %w[30:60, :]; return %0, %1", []),
        ("%0 = slice %w[3, :]; %1 = add %w, %s; return %0, %1", ["elementwise"]),
        ("%0 = transpose %w {perm = [1, 0]}; return %0, %w", ["transpose"]),
        ("%0 = sin %w; %1 = cos %w; return %0, %1", ["elementwise"] * 2),
        ("%0 = concatenate %w, %w {axis = 0}; return %0", ["concatenate"]),
    ],
)
def test_weights_are_folded_unless_that_duplicates_them(body, left):
    text = f"func @f(%s: f16[]) {{; {DECLARED}; {body} }}".replace(";", "\n")
    result = fold(given := parse(text, {"w": WEIGHTS.value}))
    assert [node.op.mnemonic for node in result.nodes if node.operands] == left
    assert_same_meaning(given, result, [[np.float16(1)]])
    assert to_text(fold(parse(text))) == to_text(given), "without data there is nothing to fold"
