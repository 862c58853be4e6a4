import pytest

from passes import dce
from tests.passes.golden import assert_gives

PARAMS = "%x: f32[n], %p: bool[]"
CASES = {
    "unused chain": ("%0 = sin %x; %1 = cos %0; %2 = exp %x; return %2", "%0 = exp %x; return %0"),
    "a check stays": ('%0 = invert %p; check.ValueError %0 {message = "check"}; return',),
    "only a length is used": ("%0 = isnan %x; %1 = nonzero %0 : i64[k]; return %k",),
    "result of a branch": (
        """%0, %1 = if %p {; %2 = sin %x; %3 = cos %x; yield %2, %3 } else { yield %x, %x }
           return %1""",
        "%0 = if %p {; %1 = cos %x; yield %1 } else { yield %x }; return %0",
    ),
    "carried values that feed only each other": (
        """%0, %1, %2 = for i in range(3) carry(%a = %x, %b = %x, %c = %x) {
             %3 = add %a, %c; %4 = sin %c; yield %b, %3, %4 }
           return %2""",
        "%0 = for i in range(3) carry(%c = %x) {; %1 = sin %c; yield %1 }; return %0",
    ),
    "a carried value that feeds a live one stays": (
        """%0, %1 = for i in range(3) carry(%a = %x, %b = %x) {; %2 = sin %a; yield %2, %a }
           return %1""",
    ),
    "the stop flag stays": (
        """%0, %1 = while %go carry(%go = %p, %k = 0) {; %2 = add %k, 1; %3 = less %2, 3
             yield %3, %2 }
           return %1""",
    ),
    "a pure loop": ("%0 = for i in range(n) carry(%a = %x) { yield %a }; return", "return"),
    "a loop with a check loses only its values": (
        """%0 = for i in range(n) carry(%a = %x) {; check.KeyError %p {message = "check"}
             yield %a }; return""",
        'for i in range(n) {; check.KeyError %p {message = "check"}; }; return',
    ),
    "a varying length keeps its array": (
        """%0, %1, %2 = for i in range(2) carry(%a: f32[k] = %x, %b: f32[m] = %x, %total = 0) {
             %3 = concatenate %a, %a {axis = 0}; yield %3, %b, %k }
           return %2""",
        """%0, %1 = for i in range(2) carry(%a: f32[k] = %x, %total = 0) {
             %2 = concatenate %a, %a {axis = 0}; yield %2, %k }
           return %1""",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_dce(name):
    assert_gives(dce, PARAMS, *CASES[name])
