"""Where each buffer is released, once it is settled which values share one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ir.graph import Function, Node, Region, Value
from ir.ops import If, Loop
from passes.buffers.goals import written_pairs
from passes.buffers.plan import Buffer, Kind, Plan


def plan_releases(function: Function, plan: Plan) -> None:
    returned = function.results[: len(function.results) - len(written_pairs(function))]
    _Lifetimes(plan).region(function, [], returned)


class _Lifetimes:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def region(self, region: Region, given: Sequence[Buffer], results: Sequence[Value]) -> None:
        """The region releases, or passes on, the buffers that it is given and that it makes."""
        plan = self.plan
        last_use: dict[Buffer, Node | None] = dict.fromkeys(given)
        for node in region.nodes:
            for value in node.uses:
                if (buffer := plan.buffer.get(value)) in last_use:
                    last_use[buffer] = node
            surrendered = [b for b in dict.fromkeys(self.surrendered(node)) if b in last_use]
            for buffer in surrendered:
                del last_use[buffer]
            inner_given = self.made(node.op.carried) if isinstance(node.op, Loop) else surrendered
            for inner in node.op.regions:
                self.region(inner, inner_given, inner.results)
            last_use.update(dict.fromkeys(self.made(node.results), node))
        for position, result in enumerate(results):
            if result.rank and position not in plan.copied[region]:
                last_use.pop(plan.buffer[result], None)
        read_on_exit = set(map(plan.buffer.get, region.results))
        for buffer, user in last_use.items():
            if buffer in read_on_exit:
                plan.released_on_exit[region].append(buffer)
            else:
                (plan.released[user] if user else plan.released_on_entry[region]).append(buffer)

    def made(self, values: Sequence[Value]) -> list[Buffer]:
        buffers = ((value, self.plan.buffer[value]) for value in values if value.rank)
        return [b for value, b in buffers if b.origin is value and b.kind is not Kind.BORROWED]

    def surrendered(self, node: Node) -> Iterator[Buffer]:
        """The buffers that pass into a joined one on some path through `node`."""
        if isinstance(node.op, Loop):
            yield from self.joining(node, node.operands, node.results)
        elif isinstance(node.op, If):
            for arm in node.op.regions:
                yield from self.joining(arm, arm.results, node.results)
                for inner in arm.nodes:
                    yield from self.surrendered(inner)

    def joining(
        self, site: Node | Region, sources: Sequence[Value], targets: Sequence[Value]
    ) -> Iterator[Buffer]:
        buffer, copied = self.plan.buffer, self.plan.copied[site]
        for position, (source, target) in enumerate(zip(sources, targets)):
            if source.rank and position not in copied and buffer[source] is not buffer[target]:
                yield buffer[source]
