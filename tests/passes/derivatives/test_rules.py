"""Every rule against central differences: forward, reverse, and each of both again."""

import numpy as np
import pytest

from ir import ops
from ir.builder import Builder
from ir.interpreter import interpret
from ir.rebuilder import Rebuilder
from ir.symbolic import Sym
from ir.verifier import verify
from passes.closures import inlined, values_of
from passes.derivatives import jvp, vjp
from passes.derivatives.expansions import needs_expansion
from passes.derivatives.reverse.sweep import pulled_back
from passes.derivatives.rules.registry import FLAT, FORWARD, NO_RULE, is_inexact, key_of
from tests.ir.samples.sample import data
from tests.passes.derivatives.cases import CASES, loops_of

STEP = 1e-6


def floats(values):
    return [i for i, value in enumerate(values) if is_inexact(value)]


def randoms(arrays, places, seed):
    return [data(*arrays[i].shape, dtype=arrays[i].dtype, seed=seed + i) for i in places]


def inner(first, second):
    return sum(np.vdot(a, b).real for a, b in zip(first, second, strict=True))


def assert_right(function, arrays):
    inputs, outputs = floats(function.params), floats(function.results)
    tangents = randoms(arrays, inputs, 10)

    def moved(step):
        shifts = dict(zip(inputs, tangents))
        point = [x + step * shifts[i] if i in shifts else x for i, x in enumerate(arrays)]
        return list(map(interpret(function, *point).__getitem__, outputs))

    pushed, (forward, backward) = jvp(function, inputs, outputs), vjp(function, inputs, outputs)
    for made in (pushed, forward, backward):
        verify(made)
    count, results = len(function.results), interpret(function, *arrays)
    exact = interpret(pushed, *arrays, *tangents)[count:]
    for got, above, below in zip(exact, moved(STEP), moved(-STEP), strict=True):
        np.testing.assert_allclose(got, (above - below) / (2 * STEP), 1e-5, 1e-6, strict=True)
    seeds = randoms(results, outputs, 20)
    pulled = interpret(backward, *seeds, *interpret(forward, *arrays)[count:])
    assert [(x.shape, x.dtype) for x in pulled] == [(x.shape, x.dtype) for x in tangents]
    assert inner(pulled, tangents) == pytest.approx(inner(seeds, exact), rel=1e-9, abs=1e-12)


def gradient_of_squares(function):
    """The gradient of half the results' squares, so that the cotangents vary too."""
    with Builder() as builder:
        params, _ = Rebuilder(builder).parameters(function)
        operands = list(map(Sym, params))
        results = inlined(function, operands)
        seeds = {i: results[i] for i in floats(results)}
        gradient = pulled_back(function, operands, floats(params), seeds)
        return builder.function("gradient", params, values_of(gradient))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_first_order(case):
    assert_right(case.function, case.arrays)


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.slow
def test_second_order(case):
    assert_right(gradient_of_squares(case.function), case.arrays)


def every_op_on_floats():
    """Each op that can take floats to floats, and a reason for each that cannot."""
    real = [name for name in ops.UFUNCS if any(loops_of(name))]
    variants = {
        ops.Elementwise: real,
        ops.Reduce: [f"reduce.{name}" for name in ops.REDUCERS if name in real],
        ops.Linalg: [f"linalg.{name}" for name in ops.ROUTINES],
        ops.Fft: [f"fft.{kind}" for kind in ("fft", "ifft", "rfft", "irfft")],
        ops.Accumulate: ["accumulate.add"],
    }
    exempt = {
        "takes no array": (ops.Constant, ops.Absent, ops.Size, ops.Iota),
        "gives no float": (ops.Nonzero, ops.ArgReduce, ops.ArgSort, ops.SearchSorted, ops.Check),
        "is differentiated through": (ops.If, ops.For, ops.While, ops.Call, ops.Composite),
    }
    kinds = set(ops.PRIMITIVES.values()).difference(*exempt.values())
    return {key for kind in kinds for key in variants.get(kind, [kind.mnemonic])}


def test_every_op_has_a_rule_or_a_reason():
    assert every_op_on_floats() - FORWARD.keys() - FLAT - NO_RULE.keys() == set()


def test_every_rule_has_a_case():
    used = [node.op for case in CASES for node in case.function.walk()]
    assert (FORWARD.keys() | FLAT) - set(map(key_of, used)) == set()
    assert {type(op) for op in used if needs_expansion(op)} == {ops.Accumulate, ops.Scatter}


def test_a_singular_matrix_has_its_cofactors_for_gradient():
    (case,) = (case for case in CASES if case.name == "det.f8")
    assert_right(case.function, [np.stack([np.arange(9.0).reshape(3, 3), np.diag([1.0, 0, 2])])])
