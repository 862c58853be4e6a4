import attrs
import pytest

from ir.builder import Builder
from ir.graph import Value
from ir.ops import Elementwise, Slice, Span, Update
from ir.text import parse, to_text
from ir.types import F32, TensorType
from passes import PASSES, Group, inline, optimize, outline
from passes.pipeline import PassError
from tests.ir.random_functions import random_sample
from tests.passes.golden import assert_gives, assert_same_meaning, function
from tests.passes.random_graphs import random_graph

CALLEES = """
func @inner(%v: f32[m], %k: i64[]) {; %0 = slice %v[0:k]; %1 = multiply %0, 1.0; return %1 }
func @outer(%v: f32[m]) {; %0 = call @inner(%v, %m); %1 = sin %0; return %1 }
"""


def test_inlining_goes_to_any_depth_and_binds_sizes():
    assert_gives(
        inline,
        "%x: f32[4]",
        "%0 = composite.wave @outer(%x); return %0",
        "%0 = slice %x[:]; %1 = multiply %0, 1.0; %2 = sin %1; return %2",
        CALLEES,
    )


def test_inlining_keeps_what_it_is_told_to():
    before = "%0 = composite.wave @outer(%x); return %0"
    assert_gives(
        lambda f: inline(f, lambda op: op.name == "wave"), "%x: f32[4]", before, None, CALLEES
    )


def test_composites_stay_and_their_bodies_are_optimised_once():
    body = "%0 = composite.wave @outer(%x); %1 = composite.wave @outer(%0); return %1"
    first, second = optimize(function("%x: f32[4]", body, CALLEES)).nodes
    assert first.op.function is second.op.function
    assert [node.op for node in first.op.function.nodes] == [Elementwise("sin")]


def test_passes_are_given_by_name_or_as_functions():
    seen = []
    assert_gives(
        lambda f: optimize(f, ["cse", lambda g: seen.append(len(g.nodes)) or g, "dce"]),
        "%x: f32[2]",
        "%0 = sin %x; %1 = sin %x; %2 = cos %x; %3 = add %0, %1; return %3",
        "%0 = sin %x; %1 = add %0, %0; return %1",
    )
    assert seen == [3]


def drop_all_nodes(f):
    return attrs.evolve(f, nodes=())


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("csee", "there is no pass 'csee'\nhint: the passes are .*cse"),
        (drop_all_nodes, "the pass drop_all_nodes broke the IR: .* before it is defined"),
        (id, "the pass id gave .*, which is no function"),
    ],
)
def test_a_bad_pass_is_named(step, message, monkeypatch):
    monkeypatch.setenv("TRACER_VERIFY", "1")
    with pytest.raises(PassError, match=message):
        optimize(function("%x: f32[2]", "%0 = sin %x; return %0"), [step])


@pytest.mark.parametrize("seed", range(60))
def test_optimising_keeps_the_meaning_of_random_graphs(seed):
    f = random_graph(seed)
    assert_same_meaning(f, optimize(f, verify=True))


@pytest.mark.parametrize("name", PASSES)
def test_each_pass_stands_alone(name):
    for seed in range(100, 105):
        f = random_graph(seed)
        assert_same_meaning(f, PASSES[name](f))


@pytest.mark.parametrize("seed", range(20))
def test_optimising_keeps_the_meaning_of_updates_through_views(seed):
    sample = random_sample(seed)
    assert_same_meaning(sample.function, optimize(sample.function), sample.calls)


def test_nothing_recurses_over_the_length_of_a_program():
    builder = Builder()
    x = first = Value(TensorType(F32, (3,)), "x")
    for step in range(400):
        index = (Span(step % 2, 2),)
        part = builder.emit(Elementwise("sin"), builder.emit(Slice(index), x))
        x = builder.emit(Update(index), x, part)
    f = parse(to_text(builder.function("long", [first], [x])))
    assert len(optimize(outline(f, [Group(f.nodes)])).nodes) == 1200
