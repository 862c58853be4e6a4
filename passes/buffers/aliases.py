"""Which values are views of which, and which of them are still to be read."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator

import attrs

from ir.graph import Function, Region, Value
from ir.ops import Broadcast, Reshape, Transpose, Window
from passes.buffers.policy import Policy


@attrs.define
class Cursor:
    """A place in a region that is being walked."""

    last_read: dict[Value, int]
    position: int = 0


class Aliases:
    """Views, grouped by their anchor: the nearest slice or base that they see all of.

    The anchor is what there is to copy, since a broadcast or a window of it is no smaller.
    """

    def __init__(self, function: Function, policy: Policy) -> None:
        self.bases: dict[Value, Value] = {}
        """The operand of each view of an array, in the order of their nodes."""
        self._anchors: dict[Value, Value] = {}
        self._slices: defaultdict[Value, list[Value]] = defaultdict(list)
        self._cursors: list[Cursor] = []
        for node in function.walk():
            if policy.views(node) and node.result.rank and node.operands[0].rank:
                self.bases[node.result] = node.operands[0]
                if isinstance(node.op, Reshape | Transpose | Broadcast | Window):
                    self._anchors[node.result] = self.anchor(node.operands[0])

    def anchor(self, value: Value) -> Value:
        return self._anchors.get(value, value)

    def meet(self, view: Value) -> None:
        """Note that the walk has reached the node of `view`."""
        if view not in self._anchors:
            self._slices[self.anchor(self.bases[view])].append(view)

    @contextlib.contextmanager
    def walking(self, region: Region) -> Iterator[Cursor]:
        uses = enumerate([*(node.uses for node in region.nodes), region.results])
        self._cursors.append(Cursor({self.anchor(x): at for at, used in uses for x in used}))
        yield self._cursors[-1]
        self._cursors.pop()

    def is_needed(self, anchor: Value, read_now: Collection[Value]) -> bool:
        """Whether it is among the anchors `read_now`, or is read later on this path."""
        later = (cursor.last_read.get(anchor, -1) > cursor.position for cursor in self._cursors)
        return anchor in read_now or any(later)

    def needed_slices(
        self, anchor: Value, read_now: Collection[Value], detached: Collection[Value]
    ) -> list[Value]:
        """The slices that must be detached before the memory of `anchor` changes."""
        needed: list[Value] = []
        pending = [anchor]
        while pending:
            for part in self._slices.get(pending.pop(), ()):
                if part not in detached:
                    (needed if self.is_needed(part, read_now) else pending).append(part)
        return needed
