"""Nests: what a kernel stores for each position of a box, with no order chosen yet."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

import attrs

from ir import ops
from ir.dims import Dim, Shape, is_static, product, sizes_in, static, static_shape
from ir.graph import Node, Value
from ir.ops import Span
from ir.ops.base import with_length
from lowering.native.elements.numbers import Element, cast, choose, part_dtypes, parts, whole
from lowering.native.elements.ufuncs import ufunc
from lowering.native.kernels.formulas import Formulas, picked
from lowering.native.kernels.tiles import tiles_of
from lowering.native.kernels.views import Position, Source, View
from lowering.native.loops.statements import Store
from lowering.native.loops.terms import TRUE, Counter, Term, fresh, least, not_above, quotient
from passes.fusion.traits import FOLDS, margins

LEAST_INTERIOR = 2000


@attrs.frozen
class Nest:
    counters: tuple[Counter, ...]
    stores: tuple[Store, ...]
    ordered: frozenset[Counter] = frozenset()
    """The counters whose steps must keep their order."""
    previous: tuple[Term, ...] = ()
    """Names for the parts that the innermost loop stored in its step before."""
    direction: int = 0
    """1 or -1 if its one loop must go up or down, though it may take a vector at a time."""
    streams: bool = False
    """Whether it fills new memory that is too large to stay in the cache."""


def over(
    shape: Shape,
    stores: Callable[[Position], Sequence[Store]],
    tiles: Sequence[int] = (),
    ordered: Collection[int] = (),
    formulas: Formulas | None = None,
) -> Nest:
    """A nest that takes `tiles[axis]` neighbours on each axis in one step. The last position
    repeats to fill the last tile."""
    if 0 in shape:
        return Nest((), ())
    choices: list[list[Dim]] = []
    counters: dict[int, Counter] = {}
    for axis, (length, tile) in enumerate(itertools.zip_longest(shape, tiles, fillvalue=1)):
        first: Dim = 0
        if length != tile:
            counters[axis] = Counter.below(quotient(length + tile - 1, tile))
            first = counters[axis].dim * tile
        is_even = isinstance(length, int) and length % tile == 0
        others = (first + step for step in range(1, tile))
        choices.append([first, *(at if is_even else least(at, length - 1) for at in others)])
    if formulas:
        formulas.counters = list(counters.values())
    made = tuple(store for position in itertools.product(*choices) for store in stores(position))
    in_order = frozenset(counter for axis, counter in counters.items() if axis in ordered)
    return Nest(tuple(counters.values()), made, in_order)


def copying(source: Source, target: View) -> Nest:
    def stores(position: Position) -> list[Store]:
        return [
            target.store(position, source.load(position) if isinstance(source, View) else source)
        ]

    return over(target.shape, stores)


def nests_of(
    formulas: Formulas,
    nodes: Sequence[Node],
    results: Sequence[Value],
    targets: Sequence[View],
    direction: int,
) -> Iterator[Nest]:
    """Fill `targets` with `results`. That of an update or a scatter holds its base already.

    An update with a `direction` goes that way along its vector.
    """
    root = nodes[-1]
    op, target = root.op.map_dims(formulas.dim), targets[0]

    def filling(values: Sequence[Value], views: Sequence[View]) -> Iterator[Nest]:
        def stores(at: Position) -> list[Store]:
            elements = (formulas.at(value, at if value.rank else ()) for value in values)
            return [view.store(at, element) for view, element in zip(views, elements)]

        def box(index: Sequence[Span], ordered: Collection[int] = ()) -> Nest:
            def moved(at: Position) -> list[Store]:
                return stores(tuple(span.start + step for span, step in zip(index, at)))

            shape = tuple(span.length for span in index)
            return over(shape, moved, tiles_of(shape, nodes, formulas), ordered, formulas)

        shape, formulas.edges = views[0].shape, []
        nest = box([Span(0, length) for length in shape])
        interior = _interior(nest, shape, formulas.edges)
        if not interior or any(isinstance(node.op, FOLDS) for node in nodes):
            yield nest
        else:
            yield box(interior)
            yield from (box(border, range(len(shape))) for border in margins(interior, shape))

    match op:
        case ops.Update():
            for nest in filling(root.operands[1:], [target.sliced(op.index)]):
                yield attrs.evolve(nest, direction=direction)
        case ops.Scatter():
            yield scattering(formulas, root, results, targets)
        case ops.Accumulate() if op.axis == len(target.shape) - 1:
            yield _running(formulas, op, root.operands[0], target)
        case ops.Accumulate():
            yield from _accumulating(formulas, op, root.operands[0], target)
        case ops.Concatenate() if (
            tiles_of(target.shape, nodes, formulas)[op.axis] != target.shape[op.axis]
        ):
            start: Dim = 0
            for piece in root.operands:
                length = formulas.dim(piece.shape[op.axis])
                yield from filling([piece], [_along(target, op.axis, start, length)])
                start += length
        case _:
            yield from filling(results, targets)


def _interior(nest: Nest, shape: Shape, edges: Sequence[Dim]) -> tuple[Span, ...]:
    """A box in which no join changes pieces and so needs no masks, if it is nearly everything."""
    if not edges or not is_static(shape) or len(nest.counters) != len(shape):
        return ()
    interior = []
    for counter, length in zip(nest.counters, static_shape(shape)):
        cuts = [cut for edge in edges if isinstance(cut := counter.dim - edge, int)]
        points = sorted({0, length, *(cut for cut in cuts if 0 < cut < length)})
        start, stop = max(itertools.pairwise(points), key=lambda ends: ends[1] - ends[0])
        interior.append(Span(start, stop - start))
    inside, total = static(product(span.length for span in interior)), static(product(shape))
    return tuple(interior) if total > inside > max(LEAST_INTERIOR, total * 7 // 8) else ()


def _along(view: View, axis: int, start: Dim, length: Dim) -> View:
    shape = with_length(view.shape, axis, length)
    return attrs.evolve(view, shape=shape, offset=view.offset + start * view.strides[axis])


def _current(target: View, position: Position, step: Position) -> Element:
    """What `target` holds at this very step of the loops, which may have written it."""
    loads = parts(target.load(position))
    every_step = [size for at in step for size in sizes_in(at)]
    return whole([fresh("load", x.dtype, *x.args, *every_step, detail=x.detail) for x in loads])


def scattering(
    formulas: Formulas,
    root: Node,
    results: Sequence[Value],
    targets: Sequence[View],
    part: Span | None = None,
) -> Nest:
    """All of `results` are scatters to the places that `root` writes, or that a `part` of its
    vectors of indices names."""
    op, (base, _, *indices) = root.op, root.operands
    assert isinstance(op, ops.Scatter)

    def store(at: Position, result: Value, target: View) -> Store:
        assert result.node and isinstance(result.op, ops.Scatter)
        place, given = picked(formulas, op.axis, at, TRUE, base, indices), result.node.operands[1]
        new = formulas.at(given, at if given.rank else ())
        if result.op.combine:
            old = cast(_current(target, place, at), given.dtype)
            new = cast(ufunc(result.op.combine, old, new), result.dtype)
        return target.store(place, new)

    def stores(at: Position) -> list[Store]:
        at = (part.start + at[0],) if part else at
        return [store(at, *pair) for pair in zip(results, targets)]

    visited = ops.Gather(op.axis).infer(base, *indices).shape
    shape = (part.length,) if part else tuple(map(formulas.dim, visited))
    return over(shape, stores, ordered=range(op.axis, op.axis + indices[0].rank), formulas=formulas)


def _running(formulas: Formulas, op: ops.Accumulate, x: Value, target: View) -> Nest:
    previous: list[Term] = []

    def stores(at: Position) -> list[Store]:
        previous.extend(fresh("name", dtype, *sizes_in(*at)) for dtype in part_dtypes(x.dtype))
        new = formulas.at(x, at)
        return [
            target.store(
                at, choose(not_above(at[-1], 0), new, ufunc(op.ufunc, whole(previous), new))
            )
        ]

    nest = over(target.shape, stores, ordered=[op.axis], formulas=formulas)
    return attrs.evolve(nest, previous=tuple(previous) if nest.ordered else ())


def _accumulating(formulas: Formulas, op: ops.Accumulate, x: Value, target: View) -> Iterator[Nest]:
    length = target.shape[op.axis]
    first = least(length, 1)

    def start(at: Position) -> list[Store]:
        return [target.store(at, formulas.at(x, at))]

    def step(before: Position) -> list[Store]:
        at = with_length(before, op.axis, before[op.axis] + 1)
        total = ufunc(op.ufunc, _current(target, before, before), formulas.at(x, at))
        return [target.store(at, total)]

    yield over(with_length(target.shape, op.axis, first), start, formulas=formulas)
    rest = with_length(target.shape, op.axis, length - first)
    yield over(rest, step, ordered=[op.axis], formulas=formulas)
