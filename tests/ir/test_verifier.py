import attrs
import numpy as np
import pytest

from ir.errors import Location
from ir.graph import Function, Node, Region, Value
from ir.interface import Interface, Output
from ir.ops import Call, Elementwise, If, Nonzero
from ir.types import BOOL, F32, FLAG, I64, TensorType
from ir.verifier import VerifyError, verify
from tests.ir.samples import SAMPLES

VECTOR, SIN = TensorType(F32, (3,)), Elementwise("sin")


def node(op, operands, *types, sizes=()):
    """A node that no builder has checked."""
    made = Node(op, operands, tuple(map(Value, types)), sizes, Location("m.py", 4))
    for value in made.results + sizes:
        value.node = made
    return made


def function(params, nodes=(), results=(), sizes=(), interface=None):
    return Function(params, nodes, results, sizes, name="f", interface=interface)


def faulty_functions():
    x, p, n = Value(VECTOR, "x"), Value(FLAG, "p"), Value.length("n")
    mask, length = Value(TensorType(BOOL, (3,))), Value.length()
    first = node(SIN, (x,), VECTOR)
    second = node(SIN, first.results, VECTOR)
    branch = node(If(Region((), (first,), ()), Region((), (), ())), (p,))
    yield "used before it is defined", function((x,), (second, first))
    yield "used outside its region", function((x, p), (branch, second))
    yield "%x.* is used before", function((), results=(x,))
    yield "defined twice", function((x,), (first, first))
    yield "belongs to no node", function((x,), (attrs.evolve(first, results=(Value(VECTOR),)),))
    yield r"should be \[f32\[3\]\]", function((x,), (node(SIN, (x,), FLAG),))
    yield "that sin takes uncast", function((p,), (node(SIN, (p,), FLAG),))
    yield "should be", function((mask,), (node(Nonzero(), (mask,), TensorType(I64, (3,))),))
    twice = (TensorType(I64, (length.dim,)),) * 2
    inner = node(Nonzero(), (mask,), TensorType(I64, (n.dim,)), sizes=(n,))
    call = Call(function((mask,), (inner,), inner.results * 2))
    yield "a size of its own", function((mask,), (node(call, (mask,), *twice, sizes=(length,)),))
    n = Value.length("n")
    yield "%n.* is used before", function((Value(TensorType(F32, (n.dim,))),))
    yield "not the whole length", function((Value(TensorType(F32, (2 * n.dim,))),), sizes=(n,))
    yield "is no i64", function((p, Value(TensorType(F32, (p.dim,)))))
    yield "before it is defined", function((), (node(Call(function((), (first,))), ()),))
    for message, interface in {
        "different paths": Interface((("x",), ("x",)), Output(0)),
        "in order": Interface((("x",), ("p",)), Output(1)),
        "0 returned and 0 written, but 1": Interface((("x",), ("p",)), None),
        "returned as a scalar": Interface((("x",), ("p",)), Output(0, "scalar")),
        "different parameters": Interface((("x",), ("p",)), None, (2,)),
        "cannot be written to %p": Interface((("x",), ("p",)), None, (1,)),
        "but is not written": Interface((("x",), ("p",)), Output(0), (), {0: np.zeros(3, F32)}),
        r"is a f32\[2\]": Interface((("x",), ("p",)), None, (0,), {0: np.zeros(2, F32)}),
    }.items():
        yield message, function((x, p), results=(x,), interface=interface)


@pytest.mark.parametrize(("message", "faulty"), list(faulty_functions()))
def test_each_fault_is_found(message, faulty):
    with pytest.raises(VerifyError, match=message):
        verify(faulty)


def test_the_error_names_the_node_and_its_line():
    with pytest.raises(VerifyError, match=r"^m.py:4: in @f, at .* = sin\[%x: f32\[3\]\]: "):
        verify(function((), (node(SIN, (Value(VECTOR, "x"),), VECTOR),)))


def test_the_samples_are_well_formed():
    for sample in SAMPLES:
        verify(sample.function)
