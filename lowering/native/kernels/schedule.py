"""A nest as loops. Each term goes in the outermost loop that binds all its counters.

So a row's maximum is found once for the row, and folds over one range share a loop. One loop on
each path takes the vectors. It need not be the innermost: the loops inside it then run on vectors.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs

from ir.dims import Dim
from ir.graph import Value
from ir.types import BOOL
from lowering.native.elements.folds import State
from lowering.native.kernels.columns import fold_columns
from lowering.native.kernels.costs import Body, body_of, most, weight
from lowering.native.kernels.folding import Folding, Variables
from lowering.native.kernels.nests import Nest
from lowering.native.kernels.places import Place
from lowering.native.kernels.prefetching import next_rows, streams_ahead
from lowering.native.kernels.rows import Row
from lowering.native.kernels.siblings import bind_states, joint_reducer, sibling_folds
from lowering.native.kernels.sweeps import Sweep
from lowering.native.loops.statements import Bind, Code, Store
from lowering.native.loops.terms import Counter, Term, fresh, postorder, slope
from lowering.native.runtime.host import host

WORTH_KEEPING = 12
SCATTERED_AT_ONCE = 8
ALIGNED_VECTORS = 64
"""A shorter row does not repay the two vectors at its ends."""


def schedule(code: Code, nest: Nest, alone: bool, window: tuple[Dim, Dim] | None = None) -> None:
    """On one thread if `alone`, and only a `window` of the outermost loop if one is given."""
    if nest.stores:
        _Scheduler(nest, window).loops(Place(code, threaded=alone), nest.counters)


class _Scheduler:
    def __init__(self, nest: Nest, window: tuple[Dim, Dim] | None) -> None:
        self.window = window
        self.nest, self.stores = nest, _side_by_side(nest.stores)
        self.roots = [value for store in nest.stores for value in store.args]
        self.whole = whole = body_of(self.roots, (), nest.stores)
        self.extents = whole.merged(nest.counters, [*nest.ordered, *nest.counters[: bool(window)]])
        self.kept = _worth_keeping(nest, whole)
        self.stored = fresh("name", BOOL)
        """Is done at the places where the result's row holds the kept term."""

    def loops(self, place: Place, counters: Sequence[Counter]) -> None:
        self.prepare(place, self.roots)
        if not counters:
            place.code.block += self.stores
            return
        counter, *inner = counters
        body = body_of(self.roots, place.done, self.nest.stores)
        ordered = counter in self.nest.ordered
        sweep = self.sweep(place, counter, body, self.extents, ordered)
        if self.window and counter is self.nest.counters[0]:
            start, stop = self.window
            sweep = attrs.evolve(sweep, extent=stop, work=0, start=start, stop=stop)
        if self.nest.direction < 0:
            place.each_backwards(sweep, lambda inside: self.loops(inside, inner))
            return
        if self.nest.previous and not inner:
            self.running(place, sweep)
            return
        with fold_columns(place, sweep, body, self.folded) as recall_columns:

            def step(inside: Place) -> None:
                recall_columns(inside)
                self.recall(inside, counter)
                if not inner and sweep.lanes > 1:
                    inside.code.block += next_rows(self.nest, self.whole, inside.lanes)
                    if not self.whole.folds and not self.window:
                        inside.code.block += streams_ahead(body, sweep, inside.lanes)
                self.loops(inside, inner)

            in_plane = len(inner) == 1 and sweep.lanes == 1 and not self.nest.ordered
            with _threads(place, sweep, not ordered and not self.nest.direction) as (worker, part):
                if in_plane and (strip := body.strip(*counters)):
                    columns = self.sweep(place, inner[0], body, self.extents)
                    self.in_strips(worker, part, columns, max(strip, columns.lanes))
                elif not inner and place.lanes == 1 and body.unrolls(counter, sweep.extent):
                    self.unrolled(worker, part, body)
                elif not inner and (row := self.row(part, body, step)):
                    row.run(worker)
                else:
                    worker.each(part, step)

    def row(self, sweep: Sweep, body: Body, step: Callable[[Place], None]) -> Row | None:
        """A row in overlapping vectors, if its tail needs them or its stores gain by aligning."""
        if sweep.last_lanes == 1 or self.nest.direction:
            return None
        (store, *others), counter = self.stores, sweep.counter
        is_whole = sweep.last_lanes * store.parts[0].dtype.itemsize == host().vector_bytes
        is_long = most(self.extents[counter]) >= ALIGNED_VECTORS * sweep.last_lanes
        is_dense = slope(store.address.offset, counter) == len(store.parts) == 1
        may_align = is_whole and is_long and is_dense and not others and not self.kept
        in_place = any(op.address == store.address for op in body.operations[1:])
        streams = may_align and self.nest.streams
        aligns = streams or (may_align and in_place and body.is_light(counter))
        needed = aligns or sweep.tail_lanes == 1
        return Row(sweep, self.stores, step, aligns, streams) if needed else None

    def running(self, place: Place, sweep: Sweep) -> None:
        names = self.nest.previous
        last = Variables(place.code, [name.like(0) for name in names], place.lanes)

        def step(inside: Place) -> None:
            place.code.block += map(Bind, names, last.read())
            inside.done.update(names)
            self.loops(inside, ())
            last.assign(self.nest.stores[0].parts)

        place.each(sweep, step)

    def unrolled(self, place: Place, sweep: Sweep, body: Body) -> None:
        """A scatter, with one test of the counter and one prefetch for several steps."""
        sweep = attrs.evolve(sweep, lanes=SCATTERED_AT_ONCE, pieces=SCATTERED_AT_ONCE)

        def step(inside: Place, piece: int) -> None:
            if piece == 0:
                inside.code.block += streams_ahead(body, sweep, sweep.pieces)
            self.loops(inside, ())

        for run in sweep.runs():
            place.in_pieces(sweep, run, step)

    def in_strips(self, place: Place, rows: Sweep, columns: Sweep, length: int) -> None:
        with place.repeat(columns.count(length)) as (inside, number):
            strip = attrs.evolve(columns.part(number, length), work=0)
            inside.each(rows, lambda row: row.each(strip, lambda cell: self.loops(cell, ())))

    def sweep(
        self,
        place: Place,
        counter: Counter,
        body: Body,
        extents: Mapping[Counter, Dim],
        ordered: bool = False,
    ) -> Sweep:
        extent = extents[counter]
        may_widen = not ordered and place.lanes == 1 and most(extent) > 1
        lanes = body.lanes(counter, extent) if may_widen and body.prefers(counter, extents) else ()
        return Sweep(counter, extent, body.work(place.bound, extents), *lanes)

    def prepare(self, place: Place, roots: Sequence[Value]) -> None:
        """Compute all under `roots` that this place binds the counters of."""
        terms = list(postorder(roots, place.done))
        for group in sibling_folds(terms, place.bound):
            bind_states(place, group, self.folded(place, group))
        waiting = [arg for term in terms if not term.free <= place.bound for arg in term.args]
        for value in (*roots, *waiting):
            if isinstance(value, Term) and value.free <= place.bound and value not in place.done:
                place.done.add(place.code.now(value))

    def folded(self, place: Place, group: Sequence[Term], part: Sweep | None = None) -> State:
        """The states of folds over one box, or over a `part` of its first side."""
        reducer, counters = joint_reducer(group), group[0].detail.counters
        args = tuple(arg for folded in group for arg in folded.args if isinstance(arg, Term))
        self.prepare(place, args)
        inner = body_of(args, place.done)
        extents = {**self.extents, **inner.merged(counters, [part.counter] if part else [])}
        keeps = (
            self.stored not in place.done
            and self.kept in inner.terms
            and counters == self.nest.counters[-1:]
        )
        # Rows that are read twice are fetched by the second pass; those of a tile need no help.
        is_tile = bool(self.nest.counters and self.nest.stores[1:])
        prefetches = counters != self.nest.counters[-1:] and not is_tile and not inner.folds
        if keeps:  # The row is stored on the way, and so all of it must be passed.
            reducer = attrs.evolve(reducer, is_open=None)

        def fold(place: Place, counters: Sequence[Counter], part: Sweep | None = None) -> State:
            def advance(inside: Place, state: State) -> State:
                if prefetches and not counters[1:]:
                    inside.code.block += streams_ahead(inner, sweep, inside.lanes // place.lanes)
                self.recall(inside, counters[0])
                self.prepare(inside, args)
                if counters[1:]:
                    return reducer.merge(state, fold(inside, counters[1:]))
                if keeps and self.kept:
                    place.code.add(Store(self.nest.stores[0].address, (self.kept,)))
                return reducer.step(state, args)

            body = body_of(group, place.done)
            sweep = part or self.sweep(place, counters[0], body, extents, reducer.ordered)
            return Folding(reducer, advance).in_chunks(place, sweep)

        state = fold(place, counters, part)
        if keeps:
            place.done.add(self.stored)
        return state

    def recall(self, place: Place, counter: Counter) -> None:
        """Read back what an earlier loop over this row has kept."""
        if self.kept and self.stored in place.done and counter is self.nest.counters[-1]:
            kept = place.code.load(self.nest.stores[0].address, self.kept.dtype)
            place.code.add(Bind(self.kept, kept))
            place.done.add(self.kept)


@contextlib.contextmanager
def _threads(place: Place, sweep: Sweep, allowed: bool) -> Iterator[tuple[Place, Sweep]]:
    if allowed and place.takes_threads(sweep):
        count, length = sweep.chunks(place.code)
        with place.tasks(count) as (inside, chunk):
            yield inside, sweep.part(chunk, length)
    else:
        yield place, sweep


def _worth_keeping(nest: Nest, body: Body) -> Term | None:
    """The dearest term that a row's fold and its result both need. The result's row can hold it."""
    store, row = nest.stores[0], nest.counters[-1:]
    shared = [folded for folded in body.folds if folded.detail.counters == row]
    read = {op.address.pointer for op in body.operations[len(nest.stores) :] if op.address}
    if not shared or len(nest.stores) > 1 or len(store.parts) > 1 or store.address.pointer in read:
        return None
    in_folds = set(postorder(shared))

    def saving(candidate: Term) -> int:
        return sum(map(weight, postorder([candidate], body.folds)))

    candidates = [
        value
        for value in postorder(store.parts, body.folds)
        if value in in_folds and value.free == set(nest.counters)
        if value.dtype == store.parts[0].dtype and value.kind != "numpy"  # Its items are values.
    ]
    best = max(candidates, key=saving, default=None)
    return best if best and saving(best) >= WORTH_KEEPING else None


def _side_by_side(stores: Sequence[Store]) -> list[Store]:
    """Stores to neighbouring elements as one, so that vectors can be interleaved."""
    joined: dict[tuple[Value, Dim], Store] = {}
    for store in stores:
        pointer, offset = store.address.pointer, store.address.offset
        if (before := joined.pop((pointer, offset), None)) is not None:
            parts = before.parts + store.parts
            store = Store(attrs.evolve(before.address, parts=len(parts)), parts)
        joined[pointer, store.address.offset + len(store.parts)] = store
    return list(joined.values())
