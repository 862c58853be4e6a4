"""Reading and writing parts of arrays, with the slices that a person would write."""

from __future__ import annotations

from collections.abc import Sequence

from ir.bounds import at_most
from ir.dims import Dim, bare_size
from ir.graph import Value
from ir.ops import (
    Elementwise,
    Gather,
    Index,
    Nonzero,
    Op,
    Reshape,
    Scatter,
    Select,
    Slice,
    Span,
    Update,
)
from ir.types import BOOL
from lowering.numpy_source import helpers
from lowering.numpy_source.rules.promotion import narrowest
from lowering.numpy_source.rules.registry import writes
from lowering.numpy_source.syntax.expressions import (
    Code,
    Expr,
    Level,
    assignment,
    call,
    code,
    subscript,
)
from lowering.numpy_source.terms import Terms

ALL = code(":")
NEAR_END = 2
"""How far from the end of an axis of known length a position is still counted from there."""


def _operands_of(dim: Dim, op: Op) -> Sequence[Value]:
    """What `op` was applied to, if `dim` is its result."""
    size = bare_size(dim)
    return size.node.operands if size and size.node and size.op == op else ()


def _before_clamp(dim: Dim, ufunc: str, limit: Dim) -> Dim:
    dims = [x.dim for x in _operands_of(dim, Elementwise(ufunc))]
    return sum(dims) - limit if limit in dims else dim


def written_position(position: Dim, n: Dim) -> Dim:
    """-1 for `n - 1`, and `i` for `i + n if i < 0 else i`: Python counts from the end by itself."""
    match _operands_of(position, Select()):
        case [test, wrapped, i] if test.node and test.op == Elementwise("less"):
            addends = _operands_of(wrapped.dim, Elementwise("add"))
            total = sum(x.dim for x in addends or [wrapped])
            if [x.dim for x in test.node.operands] == [i.dim, 0] and total == i.dim + n:
                return i.dim
    return _from_end(position, n) or position


def _from_end(position: Dim, n: Dim) -> int | None:
    offset = position - n
    if not isinstance(offset, int) or offset >= 0:
        return None
    return offset if not isinstance(n, int) or -offset <= NEAR_END < n + offset else None


def _forwards(span: Span, n: Dim) -> tuple[Dim | None, Dim | None]:
    start, length, step = span.start, span.length, span.step
    if step == 1 and at_most(0, start):
        # Python clamps as well, unless a negative stop would count from the end.
        stop = start + _before_clamp(length, "maximum", 0)
        unclamped = _before_clamp(stop, "minimum", n)
        if _from_end(stop, n) or at_most(0, stop) or at_most(0, unclamped):
            length = unclamped - start
    stop = start + length * step
    end = None if stop == n or (step != 1 and at_most(n, stop)) else stop
    if at_most(1, span.length):
        end = None if end is None else end - step + 1
        start = _from_end(start, n) or start
    return None if start == 0 else start, end if end is None else _from_end(end, n) or end


def _backwards(span: Span, n: Dim) -> tuple[Dim | None, Dim | None] | None:
    stop = span.start + span.length * span.step
    start = None if span.start == n - 1 else span.start
    if at_most(0, stop):
        return start, stop
    return (
        (start, None) if at_most(stop, -1) and (start is None or at_most(1, span.length)) else None
    )


def _entry(terms: Terms, entry: Dim | Span, n: Dim) -> Expr:
    if not isinstance(entry, Span):
        return terms.dim(written_position(entry, n))
    step = entry.step
    ends = _forwards(entry, n) if at_most(1, step) else at_most(step, -1) and _backwards(entry, n)
    if not ends:
        dims = map(terms.dim, (entry.start, entry.length, step))
        return call(terms.host.helper(helpers._span), *dims)
    fields = [None if x is None else terms.dim(x) for x in (*ends, *[step] * (step != 1))]
    space = " " * any(x.level is Level.SUM for x in fields if x)
    pieces: list[Code] = [fields[0] or ""]
    for before, field in zip(fields, fields[1:]):  # noqa: RUF007
        pieces += [space * bool(before) + ":" + space * bool(field), field or ""]
    return code(*filter(None, pieces))


def sliced(terms: Terms, x: Expr, index: Index, shape: Sequence[Dim]) -> Expr:
    items = [_entry(terms, entry, n) for entry, n in zip(index, shape)]
    while items[1:] and items[-1] == ALL:
        items.pop()
    if len(items) == len(index) > 2 and all(item == ALL for item in items[:-1]):
        items[:-1] = [code("...")]
    return subscript(x, items)


@writes(Slice)
def slice_(terms: Terms, op: Slice, x: Value) -> Expr:
    return sliced(terms, terms[x], op.index, x.shape) if x.rank else terms[x]


def _mask(terms: Terms, n: Dim, indices: Sequence[Value]) -> Value | None:
    mask = terms.source(indices[0], Nonzero) if len(indices) == 1 else None
    return mask if mask and mask.shape == (n,) else None


def _picks(terms: Terms, x: Value, axis: int, indices: Sequence[Value]) -> list[Expr]:
    mask = _mask(terms, x.shape[axis], indices)
    return [ALL] * axis + [terms[index] for index in ([mask] if mask else indices)]


@writes(Gather)
def gather(terms: Terms, op: Gather, x: Value, *indices: Value) -> Expr:
    flat_mask = _mask(terms, x.shape[0], indices) if x.rank == 1 else None
    whole, mask = terms.source(x, Reshape), flat_mask and terms.source(flat_mask, Reshape)
    if whole and mask and whole.rank and whole.shape == mask.shape:
        return subscript(terms[whole], [terms[mask]])
    return subscript(terms[x], _picks(terms, x, op.axis, indices))


@writes(Nonzero)
def nonzero(terms: Terms, op: Nonzero, mask: Value) -> Expr:
    return call("np.flatnonzero", terms[terms.source(mask, Reshape) or mask])


def update(terms: Terms, target: Expr, op: Update, x: Value, part: Value) -> Expr:
    return assignment(sliced(terms, target, op.index, x.shape), terms[narrowest(terms, part)])


def _in_row_order(terms: Terms, index: Value) -> Expr:
    """NumPy writes in the order of the indices in memory, which `x[:, i]` and others transpose."""
    has_one_order = sum(n != 1 for n in narrowest(terms, index).shape) < 2
    return terms[index] if has_one_order else call("np.ascontiguousarray", terms[index])


def scatter(
    terms: Terms, target: Expr, op: Scatter, x: Value, part: Value, *indices: Value
) -> Expr:
    picks = [ALL] * op.axis + [_in_row_order(terms, index) for index in indices]
    if op.combine is None:
        # A mask is read during the write, so it must not be the array that is written.
        if x.dtype != BOOL and indices[0].rank == 1:
            picks = _picks(terms, x, op.axis, indices)
        return assignment(subscript(target, picks), terms[narrowest(terms, part)])
    where = subscript(code("np.s_"), picks) if picks[1:] else picks[0]
    return call(f"np.{op.combine}.at", target, where, terms.typed(part))
