"""`GradientTape`: gradients of what the trace has recorded anyway."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from typing import Any, Self

import attrs

from ir import functions as fn
from ir.errors import TraceError
from ir.graph import Node, Value
from ir.known import ancestry
from ir.ops import CallOut, Effect, constant_of
from ir.symbolic import Sym
from passes.closures import Copier, closed, region_of, values_of
from passes.derivatives import markers
from passes.derivatives.reverse.sweep import pulled_back
from tracer.capture import is_tracing
from tracer.transforms import staging
from tracer.transforms.calls import Floats
from tracer.transforms.trees import Tree, name_of


class GradientTape:
    """Within a traced function:

        with tracer.GradientTape() as tape:
            tape.watch(w)
            loss = np.sum((x @ w - y) ** 2)
        slope = tape.gradient(loss, w)

    Unless it is `persistent`, it gives one gradient.
    """

    def __init__(self, persistent: bool = False) -> None:
        if not is_tracing():
            raise TraceError(
                "a GradientTape works only inside a traced function",
                hint="decorate the function with @tracer.jit, or use tracer.grad",
            )
        self._persistent, self._spent = persistent, False
        self._loop = staging.rolled_loop()
        self._watched: dict[int, tuple[Any, Sym]] = {}
        """By `id`: each leaf, and the value that it had then."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def watch(self, sources: Any) -> None:
        """Follow an array, or a container of them, from here on."""
        staging.locate()
        for leaf in Tree.of(sources).leaves.values():
            if id(leaf) not in self._watched:
                staging.rebind(leaf, lambda x: markers.identity("watched", x))
                self._watched[id(leaf)] = leaf, staging.sym_of(leaf)

    def gradient(self, target: Any, sources: Any, output_gradients: Any = None) -> Any:
        """The gradient of the sum of `target`, in the structure of `sources`.

        Each source is watched, or computed from what is. `output_gradients` weights the sum.
        """
        staging.locate()
        if self._spent:
            staging.refuse(
                "this tape has given its gradient already",
                hint="make it with GradientTape(persistent=True) to take several",
            )
        if staging.rolled_loop() not in (None, self._loop):
            staging.unroll(
                "a tape from outside a loop gives a gradient inside it",
                hint="make the tape inside the loop",
            )
        self._spent = not self._persistent
        outputs, inputs = Floats.of(target), self._as_watched(sources)
        if output_gradients is None:
            seeds = [fn.ones_like(y) for y in outputs.floats.values()]
        else:
            seeds = outputs.matching(output_gradients, "output gradient")
        starts = values_of(list(inputs.floats.values()))
        # Adding -0.0 changes no bit. The gradient in that term is the source's, wherever it stands.
        nudges = {x: fn.stretch(-fn.cast(0, x.dtype), x.shape) for x in starts}
        region = region_of(
            lambda *params: _replayed(list(outputs.floats.values()), dict(zip(nudges, params))),
            [Value(x.type) for x in nudges],
        )
        function, captures = closed(region, "taped")
        operands = [*nudges.values(), *captures]
        totals = pulled_back(function, operands, range(len(nudges)), dict(enumerate(seeds)))
        return inputs.derivative(map(dict(zip(nudges, totals)).__getitem__, starts))

    def _as_watched(self, sources: Any) -> Floats:
        given = Floats.of(sources)
        watched = {x.value for _, x in self._watched.values()}
        for path, x in given.floats.items():
            name = f"the source {name_of(path)}".strip()
            if known := self._watched.get(id(given.tree.leaves[path])):
                given.values[path] = x = known[1]
            elif not _descendants([x.value], watched) and x.value not in watched:
                staging.refuse(f"{name} is not watched", hint="call tape.watch on it first")
            if constant_of(x.value) is not None:
                staging.refuse(f"{name} is a constant number", hint="make it an array: np.array(x)")
        return given


def _descendants(results: Sequence[Value], sources: Collection[Value]) -> list[Node]:
    """The nodes on the way from `sources` to `results`, in order."""
    nodes = {node: None for result in results for node in ancestry(result)[0]}
    reached, between = set(sources), []
    for node in sorted(nodes, key=lambda node: node.results[0].serial):
        if not reached.isdisjoint(node.uses):
            reached.update(node.results + node.sizes)
            between.append(node)
    return between


def _replayed(results: Sequence[Sym], nudges: dict[Value, Sym]) -> list[Sym]:
    copier = Copier()

    def nudge(values: Collection[Value]) -> None:
        for x in filter(nudges.__contains__, values):
            moved = Sym(copier.value(x))
            copier.bind([x], [(moved + fn.reshaped(nudges[x], moved.shape)).value])

    nodes = _descendants(values_of(results), nudges)
    nudge([x for x in nudges if x.node not in nodes])
    for node in nodes:
        if node.op.regions and node.op.effect is Effect.ORDERED:
            raise TraceError(
                "a tape cannot replay a loop or a branch that prints, draws or calls out",
                node.location,
                hint="use tracer.value_and_grad, which runs the function once",
            )
        copier.builder.location = node.location
        if isinstance(node.op, CallOut):
            # It has happened, so its stand-in only hands back what it gave.
            echo = attrs.evolve(
                node.op, function=operator.itemgetter(slice(len(node.operands), None))
            )
            operands = [*copier.values(node.operands), *node.results]
            copier.bind(
                node.results, copier.builder.emit_all(copier.op(echo), *operands), node.sizes
            )
        else:
            copier.copy(node)
        nudge(node.results)
    return list(map(Sym, copier.values(values_of(results))))
