"""Any row of `UFUNCS` on elements: by our own terms where there are some, else by NumPy's loop."""

from __future__ import annotations

from ir.ops import UFUNCS, Cast, Elementwise, Op, Select
from ir.types import F32, I64
from lowering.native.elements.complexes import COMPLEX
from lowering.native.elements.numbers import (
    F16,
    Element,
    cast,
    choose,
    part_dtypes,
    parts,
    whole,
)
from lowering.native.elements.reals import BOOLEAN, FLOAT, INTEGER
from lowering.native.loops.terms import Term, apply, term

_ROWS = {"b": BOOLEAN, "i": INTEGER, "u": INTEGER, "f": FLOAT, "c": COMPLEX}


def elementwise(op: Op, *operands: Element) -> tuple[Element, ...]:
    """The results of an `Elementwise`, a `Cast` or a `Select`."""
    if isinstance(op, Cast):
        return (cast(operands[0], op.dtype),)
    if isinstance(op, Select):
        return (choose(parts(operands[0])[0], *operands[1:]),)
    assert isinstance(op, Elementwise)
    result = _ours(op.name, operands)
    return _numpys(op.name, operands) if result is None else (result,)


def ufunc(name: str, *operands: Element) -> Element:
    (result,) = elementwise(Elementwise(name), *operands)
    return result


def holds(name: str, *operands: Element) -> Term:
    """A ufunc that gives a boolean."""
    (result,) = parts(ufunc(name, *operands))
    return result


def _ours(name: str, operands: tuple[Element, ...]) -> Element | None:
    dtype = operands[0].dtype
    if (row := _ROWS[dtype.kind].get(name)) is None:
        return None
    if dtype != F16:
        return row(*operands)
    # NumPy too computes float16 in float32, and rounds each result.
    result = row(*(cast(x, F32) for x in operands))
    return cast(result, F16) if result is not None and result.dtype == F32 else result


def _numpys(name: str, operands: tuple[Element, ...]) -> tuple[Element, ...]:
    dtypes = tuple(x.dtype for x in operands)
    args = [part for x in operands for part in parts(x)]
    if name == "power" and dtypes[1].kind == "i":
        args[1] = apply("maximum", args[1], 0)  # NumPy's loop would raise.
    results = UFUNCS[name].resolve(dtypes)[len(dtypes) :]
    call = term("numpy", I64, *args, detail=(name, dtypes, results))
    items = iter(loop_results(call))
    return tuple(whole([next(items) for _ in part_dtypes(dtype)]) for dtype in results)


def loop_results(call: Term) -> list[Term]:
    """Each part of each result of a term of the kind `numpy`."""
    dtypes = [part for dtype in call.detail[2] for part in part_dtypes(dtype)]
    return [term("item", dtype, call, detail=n) for n, dtype in enumerate(dtypes)]
