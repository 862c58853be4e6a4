"""A nest as loops. Each term goes in the outermost loop that binds all its counters.

So a row's maximum is found once for the row, and folds over one range share a loop. One loop on
each path takes the vectors. It need not be the innermost: the loops inside it then run on vectors.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs

from ir.dims import Dim
from ir.graph import Value
from ir.types import BOOL
from lowering.native.elements import folds
from lowering.native.elements.folds import Reducer, State
from lowering.native.elements.reals import magnitude
from lowering.native.kernels.costs import MOST_CHUNKS, Body, body_of, most, weight
from lowering.native.kernels.nests import Nest
from lowering.native.kernels.sweeps import LONG_WORK, Sweep
from lowering.native.loops.statements import Assign, Bind, Code, Loop, Parallel, Store, Variable
from lowering.native.loops.terms import (
    Address,
    Counter,
    Term,
    postorder,
    select,
    term,
)

STEPS_OF_A_BLOCK = 32
"""A long sum is a compensated sum of blocks, whose error is then about that of a pairwise one."""
WORTH_KEEPING = 12


@attrs.frozen
class Place:
    """A point among the loops."""

    bound: frozenset[Counter] = frozenset()
    done: set[Value] = attrs.Factory(set)
    lanes: int = 1
    threaded: bool = False

    def within(self, *counters: Counter, lanes: int = 1, threaded: bool = False) -> Place:
        lanes, threaded = max(lanes, self.lanes), threaded or self.threaded
        return Place(self.bound.union(counters), set(self.done), lanes, threaded)


def schedule(code: Code, nest: Nest) -> None:
    if nest.stores:
        _Scheduler(code, nest).run()


class _Scheduler:
    def __init__(self, code: Code, nest: Nest) -> None:
        self.code, self.nest = code, nest
        self.roots = [value for store in nest.stores for value in store.args]
        whole = body_of(self.roots, (), nest.stores)
        self.extents = whole.merged(nest.counters, nest.ordered)
        self.kept = _worth_keeping(nest, whole)
        self.is_kept = False

    def run(self) -> None:
        self.loops(Place(), self.nest.counters)

    def loops(self, place: Place, counters: Sequence[Counter]) -> None:
        self.prepare(place, self.roots)
        if not counters:
            for store in _side_by_side(self.nest.stores):
                self.code.add(store)
            return
        body = body_of(self.roots, place.done, self.nest.stores)
        ordered = counters[0] in self.nest.ordered
        sweep = self.sweep(place, counters[0], body, self.extents, ordered)

        def run(place: Place, sweep: Sweep) -> None:
            for start, stop, lanes, masked in sweep.runs():
                with self.loop(place, sweep, start, stop, lanes, masked) as inside:
                    self.loops(inside, counters[1:])

        if ordered or not _takes_threads(place, sweep):
            run(place, sweep)
        else:
            self.threads(place, sweep, lambda inside, part, chunk: run(inside, part))

    def sweep(
        self, place: Place, counter: Counter, body: Body, extents: Mapping[Counter, Dim], ordered: bool
    ) -> Sweep:
        extent = extents[counter]
        scalar = ordered or place.lanes > 1 or most(extent) < 2 or not body.prefers(counter, extents)
        lanes = (1, 1) if scalar else body.lanes(counter, extent)
        return Sweep(counter, extent, body.work(place.bound, extents), *lanes)

    @contextlib.contextmanager
    def loop(
        self, place: Place, sweep: Sweep, start: Dim, stop: Dim, lanes: int, masked: bool
    ) -> Iterator[Place]:
        inside = place.within(sweep.counter, lanes=lanes)
        with self.code.inside() as body:
            if sweep.polls and not masked:
                self.code.call("poll")
            if self.kept and self.is_kept and sweep.counter is self.nest.counters[-1]:
                self.code.add(Bind(self.kept, self.code.load(self.keeping, self.kept.dtype)))
                inside.done.add(self.kept)
            yield inside
        self.code.add(Loop(sweep.counter, start, stop, body, lanes=lanes, masked=masked))

    @property
    def keeping(self) -> Address:
        return self.nest.stores[0].address

    def threads(self, place: Place, sweep: Sweep, run: Callable[[Place, Sweep, Dim], None]) -> Dim:
        """Run each chunk of `sweep` as a task, and give their number."""
        length = sweep.chunk_length()
        chunk = Counter.below(sweep.count(length))
        with self.code.inside() as body:
            run(place.within(chunk, threaded=True), sweep.part(chunk.dim, length), chunk.dim)
        self.code.add(Parallel(chunk, chunk.extent, body))
        return chunk.extent

    def prepare(self, place: Place, roots: Sequence[Value]) -> None:
        """Compute all under `roots` that this place binds the counters of."""
        terms = list(postorder(roots, place.done))
        for group in _waves(terms, place.bound):
            self.prepare(place, [arg for folded in group for arg in folded.args])
            self.folds(place, group)
        waiting = [arg for term in terms if not term.free <= place.bound for arg in term.args]
        for value in (*roots, *waiting):
            if isinstance(value, Term) and value.free <= place.bound and value not in place.done:
                place.done.add(self.code.now(value))

    def folds(self, place: Place, group: Sequence[Term]) -> None:
        counters = group[0].detail.counters
        args = [arg for folded in group for arg in folded.args if isinstance(arg, Term)]
        reducer = folds.joint([(folded.detail.reducer, len(folded.args)) for folded in group])
        inner = body_of(args, place.done)
        extents = {**self.extents, **inner.merged(counters)}
        keeps = not self.is_kept and self.kept in inner.terms and counters == self.nest.counters[-1:]

        def fold(place: Place, counters: Sequence[Counter]) -> State:
            def advance(inside: Place, state: State) -> State:
                self.prepare(inside, args)
                if counters[1:]:
                    return reducer.merge(state, fold(inside, counters[1:]))
                if keeps and self.kept:
                    self.code.add(Store(self.keeping, (self.kept,)))
                return reducer.step(state, tuple(args))

            body = body_of(group, place.done)
            sweep = self.sweep(place, counters[0], body, extents, reducer.ordered)
            return _Folding(self, reducer, advance).whole(place, sweep)

        names = [name for folded in group for name in folds.states(folded)]
        for name, value in zip(names, fold(place, counters)):
            self.code.add(Bind(name, value))
        place.done.update(names, group)
        self.is_kept |= keeps


@attrs.frozen
class _Folding:
    """One loop of a fold. Each method gives the state after its part of the range."""

    scheduler: _Scheduler
    reducer: Reducer
    advance: Callable[[Place, State], State]

    @property
    def code(self) -> Code:
        return self.scheduler.code

    def whole(self, place: Place, sweep: Sweep) -> State:
        if self.reducer.ordered or not _takes_threads(place, sweep):
            return self.in_blocks(place, sweep)
        first = self.reducer.first
        partials = [self.code.stack(MOST_CHUNKS * x.dtype.itemsize) for x in first]

        def task(inside: Place, part: Sweep, chunk: Dim) -> None:
            for pointer, value in zip(partials, self.in_blocks(inside, part)):
                self.code.add(Store(Address(pointer, chunk), (value,)))

        def partial(chunk: Dim) -> State:
            return tuple(self.code.load(Address(p, chunk), x.dtype) for p, x in zip(partials, first))

        return self.merged(place, self.scheduler.threads(place, sweep, task), partial)

    def in_blocks(self, place: Place, sweep: Sweep) -> State:
        length = STEPS_OF_A_BLOCK * sweep.lanes
        if not any(self.reducer.rounds) or most(sweep.extent) <= 2 * length:
            return self.in_lanes(place, sweep)

        def block(number: Dim) -> State:
            if most(sweep.work) >= LONG_WORK:
                self.code.call("poll")
            return self.in_lanes(place.within(), sweep.part(number, length))

        return self.merged(place, sweep.count(length), block)

    def merged(self, place: Place, count: Dim, part: Callable[[Dim], State]) -> State:
        """The merge of `count` states, where sums carry their rounding errors along."""
        totals = self.variables(self.reducer.first, place.lanes)
        rounding = [n for n, rounds in enumerate(self.reducer.rounds) if rounds]
        errors = self.variables([self.reducer.first[n] for n in rounding], place.lanes)
        number = Counter.below(count)
        with self.code.inside() as body:
            new = part(number.dim)
            old = self.read(totals)
            total = self.reducer.merge(old, new)
            for n, error, lost in zip(rounding, errors, self.read(errors)):
                added = total[n] - old[n]
                lost += (old[n] - (total[n] - added)) + (new[n] - added)
                self.code.add(Assign(error, lost))
            self.assign(totals, total)
        self.code.add(Loop(number, 0, count, body))
        state = list(self.read(totals))
        for n, lost in zip(rounding, self.read(errors)):
            state[n] = select(magnitude(lost) < math.inf, state[n] + lost, state[n])
        return tuple(state)

    def in_lanes(self, place: Place, sweep: Sweep) -> State:
        state, width = self.reducer.first, 0
        for start, stop, lanes, masked in sweep.runs():
            variables = self.variables(self.narrowed(state, width, lanes), max(lanes, place.lanes))
            with self.scheduler.loop(place, sweep, start, stop, lanes, masked) as inside:
                old = self.read(variables)
                new = self.advance(inside, old)
                if masked:
                    new = tuple(map(functools.partial(select, _active(sweep.counter)), new, old))
                self.assign(variables, new)
            state, width = self.read(variables), lanes
        return self.narrowed(state, width, 1)

    def narrowed(self, state: State, width: int, lanes: int) -> State:
        while width > lanes:
            low, high = (tuple(term("half", x.dtype, x, detail=n) for x in state) for n in (0, 1))
            state, width = self.reducer.merge(low, high), width // 2
        return state

    def variables(self, state: Sequence[Term], lanes: int) -> list[Variable]:
        return [self.code.variable(x, lanes) for x in state]

    def read(self, variables: Sequence[Variable]) -> State:
        return tuple(map(self.code.read, variables))

    def assign(self, variables: Sequence[Variable], state: State) -> None:
        for variable, value in zip(variables, state):
            self.code.add(Assign(variable, value))


def _active(counter: Counter) -> Term:
    """Whether a lane of the masked loop over `counter` is within its range."""
    return term("active", BOOL, counter)


def _takes_threads(place: Place, sweep: Sweep) -> bool:
    return not place.threaded and place.lanes == 1 and sweep.deserves_threads


def _waves(terms: Sequence[Term], bound: frozenset[Counter]) -> list[list[Term]]:
    """The folds that can run here, in order, and together where they can share a loop."""
    after: dict[Value, int] = {}
    groups: dict[tuple[int, object, bool], list[Term]] = {}
    for value in terms:
        after[value] = max((after.get(arg, 0) for arg in value.args), default=0)
        if value.kind == "fold" and value.free <= bound:
            after[value] += 1
            key = (after[value], value.detail.counters, value.detail.reducer.ordered)
            groups.setdefault(key, []).append(value)
    return [groups[key] for key in sorted(groups, key=lambda key: key[0])]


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
        if value.dtype == store.parts[0].dtype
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
