"""The options that a choice has left, on the path that is being traced.

Under `if start is not None`, `start` is a number, and may go into an array or a list of numbers.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from ir.graph import Value
from ir.ops import Cast, Elementwise, If, Select, constant_of
from tracer.capture.attempt import context

MOST_STEPS = 200
"""Of a condition's history that are searched for the tag. An `if` has far fewer."""
MOST_PREMISES = 50
"""Of one region, so that a long run of checks does not take quadratic time."""
_DECIDED_BY = {"logical_and": False, "bitwise_and": False, "logical_or": True, "bitwise_or": True}


@attrs.frozen
class Premise:
    """A condition that is known for the rest of a region."""

    condition: Value
    holds: bool
    _ruled_out: dict[Value, set[int]] = attrs.Factory(dict)

    def rules_out(self, tag: Value, count: int) -> set[int]:
        if tag not in self._ruled_out:
            cases = (_Case(tag, index).of(self.condition) for index in range(count))
            self._ruled_out[tag] = {i for i, x in enumerate(cases) if x == (not self.holds)}
        return self._ruled_out[tag]


def possible(tag: Value, count: int) -> list[int]:
    """Those of `range(count)` that `tag` may be here. On a path that is never taken, all."""
    trace, left = context.current(), set(range(count))
    for scope in trace.builder.scopes:
        for premise in trace.premises.get(scope, [])[-MOST_PREMISES:]:
            if premise.condition.serial > tag.serial:
                left -= premise.rules_out(tag, count)
    return sorted(left) or list(range(count))


class _Case:
    """What scalars come to if `tag` is `index`: `None` where data still decides."""

    def __init__(self, tag: Value, index: int) -> None:
        self.tag = tag
        self.found: dict[Value, Any] = {tag: np.int64(index)}

    def of(self, value: Value) -> Any:
        if value not in self.found:
            self.found[value] = None if value.rank else constant_of(value)
            may_depend = value.serial > self.tag.serial and value.dtype.kind in "bi"
            if may_depend and not value.rank and len(self.found) < MOST_STEPS:
                self.found[value] = self._computed(value)
        return self.found[value]

    def _computed(self, value: Value) -> Any:
        if (node := value.node) is None or value not in node.results:
            return None
        match op := node.op:
            case If():
                index = node.results.index(value)
                return self._picked(node.operands[0], *(arm.results[index] for arm in op.regions))
            case Select():
                return self._picked(*node.operands)
            case Elementwise() | Cast() if len(node.results) == 1:
                operands = list(map(self.of, node.operands))
                known = [x for x in operands if x is not None]
                if len(known) == len(operands):
                    with np.errstate(all="ignore"):
                        return op.evaluate(*map(np.asarray, known))
                decider = _DECIDED_BY.get(getattr(op, "name", ""))
                return np.bool_(decider) if value.dtype.kind == "b" and decider in known else None
        return constant_of(value)

    def _picked(self, condition: Value, then: Value, otherwise: Value) -> Any:
        if (holds := self.of(condition)) is not None:
            return self.of(then if holds else otherwise)
        return either if (either := self.of(then)) == self.of(otherwise) else None
