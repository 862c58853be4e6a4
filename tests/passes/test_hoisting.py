import pytest

from passes import hoist
from tests.passes.golden import assert_gives

PARAMS = "%x: f32[3], %s: f32[], %p: bool[], %k: i64[]"


def loop(inside, before=""):
    """A loop that adds `%t`, which `inside` or `before` defines, to what it carries."""
    head = "%0 = for i in range(k) carry(%a = %x) {"
    return f"{before}; {head}; {inside}; %1 = add %a, %t; yield %1 }}; return %0"


def branch(inside):
    return f"%t = if %p {{; {inside}; %2 = multiply %a, %u; yield %2 }} else {{ yield %a }}"


CHECK = '%ok = less %k, 3; check.IndexError %ok {message = "check"}'
CASES = {
    "a chain": (loop("%u = sin %x; %t = exp %u"), loop("", "%u = sin %x; %t = exp %u")),
    "what the counter decides stays": (loop("%t = cast %i : f32[]"),),
    "a slice in range": (loop("%t = slice %x[2]"), loop("", "%t = slice %x[2]")),
    "a slice stays below its check": (
        loop(f"{CHECK}; %t = slice %x[k]"),
        loop(f"{CHECK.partition(';')[2]}; %t = slice %x[k]", "%ok = less %k, 3"),
    ),
    "a broadcast stays with its user": (loop("%t = broadcast %s : f32[3]"),),
    "a broadcast follows its user": (
        loop("%u = broadcast %s : f32[3]; %t = add %u, %x"),
        loop("", "%u = broadcast %s : f32[3]; %t = add %u, %x"),
    ),
    "an array op stays in its branch": (loop(branch("%u = sin %x")),),
    "a scalar op leaves its branch": (loop(branch("%u = sin %s")), loop(branch(""), "%u = sin %s")),
    "nothing leaves a branch that is in no loop": (
        "%0 = if %p {; %1 = sin %s; yield %1 } else { yield %s }; return %0",
    ),
    "only as far as its operands": (
        loop("""%t = for j in range(2) carry(%b = %a) {
                  %u = sin %a; %v = cos %x; %2 = add %u, %v; %3 = add %2, %b; yield %3 }"""),
        loop(
            """%u = sin %a; %2 = add %u, %v
               %t = for j in range(2) carry(%b = %a) {; %3 = add %2, %b; yield %3 }""",
            "%v = cos %x",
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_hoist(name):
    assert_gives(hoist, PARAMS, *CASES[name])
