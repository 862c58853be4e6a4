import functools
import random

import pytest

from ir.ops import Call, Composite, Constant, Size
from passes import Group, dce, inline, outline
from passes.ordering import predecessors
from passes.outlining import OutlineError
from tests.passes.golden import assert_gives, assert_same_meaning, function
from tests.passes.random_graphs import random_graph


def nodes_of(f):
    return [node for node in f.walk() if not isinstance(node.op, Constant | Size)]


def outlining(*positions, **options):
    """Outlines the nodes at these places in the text."""
    return lambda f: outline(f, [Group([nodes_of(f)[p] for p in positions], "g", **options)])


def test_scalar_constants_are_copied_and_sizes_come_with_shapes():
    assert_gives(
        outlining(0, 1),
        "%x: f32[n]",
        "%0 = multiply %x, 2.0; %1 = add %0, %x; %2 = add %1, 2.0; return %2",
        "%0 = call @g(%x); %1 = add %0, 2.0; return %1",
        "func @g(%x: f32[n]) {; %0 = multiply %x, 2.0; %1 = add %0, %x; return %1 }",
    )


def test_a_size_that_no_shape_gives_is_an_input():
    assert_gives(
        outlining(1),
        "%x: f32[n]",
        "%0 = concatenate %x, %x {axis = 0}; %1 = exp %0; return %1",
        "%0 = concatenate %x, %x {axis = 0}; %1 = call @g(%0, %n); return %1",
        "func @g(%arg: f32[2*n], %n: i64[]) {; %0 = exp %arg; return %0 }",
    )


def test_lengths_that_were_equal_are_equal_after_the_call():
    assert_gives(
        outlining(0, 1),
        "%p: bool[5]",
        "%0 = nonzero %p; %1 = negative %0; %2 = add %0, %1; return %2",
        """%0, %1 = call @g(%p) : i64[n], i64[n'1]
           %2 = reshape %1 : i64[n]; %3 = add %0, %2; return %3""",
        "func @g(%p: bool[5]) {; %0 = nonzero %p; %1 = negative %0; return %0, %1 }",
    )


def test_a_user_between_the_nodes_moves_below_the_call():
    assert_gives(
        outlining(0, 2, invoke=lambda body: Composite(body, "pair", (("axis", 1),))),
        "%x: f32[2]",
        "%0 = sin %x; %1 = exp %0; %2 = cos %x; return %1, %2",
        "%0, %1 = composite.pair @g(%x) {settings = {axis = 1}}; %2 = exp %0; return %2, %1",
        "func @g(%x: f32[2]) {; %0 = sin %x; %1 = cos %x; return %0, %1 }",
    )


def test_given_inputs_come_first():
    f = function("%x: f32[2], %y: f32[2]", "%0 = subtract %x, %y; return %0")
    call = functools.partial(Call, target="device")
    (node,) = outline(f, [Group(f.nodes, invoke=call, inputs=f.params[1:])]).nodes
    assert [x.name for x in node.operands] == ["y", "x"]
    assert node.op.target == "device"


CHECK = 'check.ValueError %p {message = "check %d"}'.replace("%p", "%%p")
GUARDED = '%0 = less %i, 3; check.IndexError %0 {message = "check"}; %1 = slice %x[i]; return %1'


@pytest.mark.parametrize(
    "body",
    [
        "%0 = sin %x; %1 = exp %0; %2 = cos %1; return %2",
        f"{CHECK % 1}; {CHECK % 2}; {CHECK % 3}; return",
        GUARDED,
    ],
    ids=["data", "effects", "precondition"],
)
def test_a_cycle_is_refused(body):
    with pytest.raises(OutlineError, match="'g' cannot become one call"):
        outlining(0, 2)(function("%x: f32[3], %i: i64[], %p: bool[]", body))


def test_a_backend_that_never_raises_may_pass_a_check():
    f = function("%x: f32[3], %i: i64[]", GUARDED)
    result = outline(f, [Group(nodes_of(f)[::2])], guarded=False)
    assert [node.op.mnemonic for node in result.nodes] == ["call", "check"]


def test_groups_are_disjoint_and_each_within_one_region_of_the_function():
    text = "%p: bool[]", "%0 = invert %p; if %p {; %1 = invert %0; }; return"
    f = function(*text)
    outer, branch, inner = nodes_of(f)
    for groups, message in [
        ([[outer], [outer]], "in two groups"),
        ([[outer, inner]], "not all in one region"),
        ([[branch], [inner]], "inside another group"),
        ([function(*text).nodes], "is not in @f"),
    ]:
        with pytest.raises(OutlineError, match=message):
            outline(f, map(Group, groups))


def makes_a_cycle(region, nodes):
    """By the definition: a path leaves the set and comes back."""
    downstream = set()
    for node, earlier in predecessors(region).items():
        if node in nodes and downstream.intersection(earlier):
            return True
        if node not in nodes and (downstream | nodes).intersection(earlier):
            downstream.add(node)
    return False


@pytest.mark.parametrize("seed", range(40))
def test_outlining_and_inlining_keep_the_meaning(seed):
    chance, original = random.Random(seed), random_graph(seed)
    f = original
    for _ in range(4):
        region = chance.choice([f, f, *(r for node in f.walk() for r in node.op.regions)])
        start = chance.randint(0, len(region.nodes))
        near = set(nodes_of(f)).intersection(region.nodes[start : start + 12])
        nodes = {node for node in region.nodes if node in near and chance.random() < 0.7}
        if makes_a_cycle(region, nodes):
            with pytest.raises(OutlineError):
                outline(f, [Group(nodes)])
        else:
            f = outline(f, [Group(nodes)])
    assert_same_meaning(original, f)
    assert_same_meaning(original, flat := dce(inline(f)))
    assert not any(node.op.callee for node in flat.walk())


@pytest.mark.parametrize("seed", range(15))
def test_a_whole_region_splits_into_many_calls_in_one_sweep(seed):
    f = random_graph(seed)
    result = outline(f, [Group(f.nodes[i : i + 5]) for i in range(0, len(f.nodes), 5)])
    assert {node.op.mnemonic for node in result.nodes} <= {"call", "reshape", "constant", "size"}
    assert_same_meaning(f, result)
