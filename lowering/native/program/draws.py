"""Random draws made by NumPy's own C functions, from the user's bit generator.

Parameters that NumPy may refuse take the call out instead, so each error is NumPy's own.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from ir import ops
from ir.dims import product
from ir.graph import Node
from ir.types import BOOL, F32, F64, I64, DType
from lowering.native.elements.numbers import cast_real, parts
from lowering.native.kernels.costs import most
from lowering.native.kernels.views import View
from lowering.native.loops.statements import Code, If, Loop, Store
from lowering.native.loops.terms import (
    NULL,
    TRUE,
    Address,
    Counter,
    Pointer,
    Term,
    fresh,
    of,
    term,
)
from lowering.native.program import library
from lowering.native.program.state import State
from lowering.native.runtime.generators import LEGACY_NORMAL, find_sampler

DRAW_WORK = 30
"""One number, in the units of a kernel's work."""


@attrs.frozen
class _Sampler:
    """A C function that takes the generator and `arguments`, and gives one number."""

    name: str
    arguments: Sequence[Term] = ()
    is_valid: Term = TRUE
    after_count: Sequence[Term] | None = None
    """If it fills an array instead: what it takes between the count and the array."""


def _has_no_sign(x: Term) -> Term:
    """NumPy refuses a scale of -0.0."""
    return term("bits", I64, x) >= 0


def _standard(name: str, dtype: DType) -> _Sampler:
    return _Sampler(f"random_standard_{name}" + "_f" * (dtype == F32))


def _scaled(name: str, dtype: DType, *parameters: Term) -> _Sampler:
    return _Sampler(name, parameters, _has_no_sign(parameters[-1]))


def _uniform(dtype: DType, low: Term, high: Term) -> _Sampler:
    width = high - low
    return _Sampler("random_uniform", (low, width), _has_no_sign(width) & (width < math.inf))


def _integers(dtype: DType, low: Term, high: Term, closed: bool, masked: bool) -> _Sampler:
    bits = 8 * dtype.itemsize
    least, greatest = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    last, is_ordered = (high, low <= high) if closed else (high - 1, low < high)
    fits = (low >= least) & (last <= min(greatest, np.iinfo(I64).max))
    name = "random_bounded_bool_fill" if dtype == BOOL else f"random_bounded_uint{bits}_fill"
    unsigned = (low & of(2**bits - 1), last - low)
    return _Sampler(name, unsigned, is_ordered & fits, after_count=(of(int(masked)),))


_SAMPLERS: dict[str, Callable[..., _Sampler]] = {
    "standard_uniform": functools.partial(_standard, "uniform"),
    "standard_normal": functools.partial(_standard, "normal"),
    "standard_exponential": functools.partial(_standard, "exponential"),
    "uniform": _uniform,
    "normal": functools.partial(_scaled, "random_normal"),
    "exponential": functools.partial(_scaled, "random_exponential"),
    "integers": functools.partial(_integers, closed=False, masked=False),
    "closed_integers": functools.partial(_integers, closed=True, masked=False),
    "legacy_integers": functools.partial(_integers, closed=False, masked=True),
    "legacy_normal": functools.partial(_scaled, LEGACY_NORMAL),
}


def lower_call_out(state: State, node: Node, otherwise: Callable[[State, Node], None]) -> None:
    """`otherwise` is for all but the draws for which this NumPy has a C function."""
    assert isinstance(node.op, ops.CallOut)
    if (draw := node.op.draw) is None:
        return otherwise(state, node)
    wide = F64 if draw.dtype.kind == "f" else I64
    given = node.operands[len(node.operands) - draw.parameter_count :]
    parameters = [cast_real(parts(state.element(x))[0], wide) for x in given]
    sampler = _SAMPLERS[draw.distribution](draw.dtype, *parameters)
    if (address := find_sampler(sampler.name)) is None:
        return otherwise(state, node)
    code, result = state.code, node.result
    target = state.memory.create(result) if result.rank else _cell(code, result.dtype)
    with code.inside() as natively:
        function = code.ask_pointer("constant", state.table.function(address))
        _sample(code, sampler, function, _generator(state, draw, sampler), draw.dtype, target)
    with code.inside() as in_python:
        if sampler.is_valid is not TRUE:
            _call_python(state, node, target)
    code.add(If(sampler.is_valid, natively, in_python))
    state.work += DRAW_WORK * most(product(result.shape))
    state.description.note_kernel([node])
    if result.rank:
        state.sources[result] = state.memory.view(result)
    else:
        state.define(result, state.load(target.pointer, result.dtype))


def _cell(code: Code, dtype: DType) -> View:
    return View.whole(code.stack(dtype.itemsize), dtype, ())


def _generator(state: State, draw: ops.Draw, sampler: _Sampler) -> Pointer:
    code, number = state.code, state.table.generator(draw.find_generator)
    code.call("hold", number)
    return code.ask_pointer("gaussian" if sampler.name == LEGACY_NORMAL else "bits", number)


def _sample(
    code: Code, sampler: _Sampler, function: Pointer, generator: Pointer, dtype: DType, target: View
) -> None:
    count, call = product(target.shape), (function, generator, *sampler.arguments)
    if sampler.after_count is not None:
        code.now(fresh("foreign", I64, *call, of(count), *sampler.after_count, target.pointer))
        return
    counter = Counter.below(count)
    with code.inside() as body:
        number = cast_real(code.now(fresh("foreign", dtype, *call)), target.dtype)
        code.add(Store(Address(target.pointer, counter.dim), (number,)))
    code.add(Loop(counter, 0, count, body))


def _call_python(state: State, node: Node, target: View) -> None:
    """All of a draw's operands are scalars."""
    code, (operands, slot) = state.code, library.plan_call_out(state, node)
    fields: list[Term] = []
    for operand in operands:
        cell = _cell(code, operand.dtype)
        code.add(cell.store((), state.element(operand)))
        fields += [cell.pointer, NULL]
    shape = code.record(target.shape) if target.shape else NULL
    code.call("call", slot, code.record([*fields, target.pointer, shape]))
