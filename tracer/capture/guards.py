"""What must hold of the arguments and captured values for a trace to be valid, as data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from tracer.capture.sources import STEP_NAMES, STEPS, Source

LAYOUT_FLAGS = 0x103  # Row-major, column-major and aligned, in `ndarray.flags.num`.

TESTS = {
    "identity": "{0} is {1}",
    "type": "type({0}) is {1}",
    "value": "{0} == {1}",
    "bits": "repr({0}) == {1}",  # Tells the zeros apart, and finds NaN equal to itself.
    "range": "-2**63 <= {0} < 2**63",
    "length": "len({0}) == {1}",
    "keys": "tuple({0}) == {1}",
    "item types": "set(map(type, {0})) == {1}",
    "dtype": "{0}.dtype == {1}",
    "shape": "{0}.shape == {1}",
    "rank": "{0}.ndim == {1}",
    "size": "{0}.shape[{1}] == {2}",
    "size of 0 or 1": "{0}.shape[{1}] > 1",
    "matching size": "{0}.shape[{1}] == {2}.shape[{3}]",
    "memory order": f"{{0}}.flags.num & {LAYOUT_FLAGS} == {{1}}",
    "strides": "{0}.strides == {1}",
    "writability": "{0}.flags.writeable is {1}",
    "memory": "same_memory({0}, {1})",
    "overlap": "apart({all})",
    "sharing": "{0} is not {1}",
}
"""By what has changed when the test fails."""


@attrs.frozen(eq=False)
class Guard:
    test: str
    source: Source
    operands: tuple[Any, ...] = ()
    """Constants and other sources."""

    def __str__(self) -> str:
        return f"the {self.test} of {self.source} changed"


def same_memory(a: Any, b: Any) -> bool:
    return a is b or (type(b) is type(a) and a.__array_interface__ == b.__array_interface__)


def overlap(a: Any, b: Any) -> bool:
    if a.base is None and b.base is None:
        return a is b
    return bool(np.may_share_memory(a, b) and np.shares_memory(a, b))


def apart(*arguments: Any) -> bool:
    """Whether some arrays overlap no others. The last argument says how many come first."""
    *arrays, count = arguments
    if all(array.base is None for array in arrays):
        return len(set(map(id, arrays))) == len(arrays)
    return not any(overlap(a, b) for i, a in enumerate(arrays[:count]) for b in arrays[i + 1 :])


def compile_guards(
    guards: Sequence[Guard], inputs: Sequence[tuple[Source, Callable[[Any], Any] | None]]
) -> Callable[[Any], Guard | tuple[Any, ...]]:
    """A function from a call's arguments to the first guard that fails, else to the inputs.

    Each input is a source and what converts it for the backend. Guards are in the order in which
    the trace made them, so that a step is taken only from an object whose type is already checked.
    """
    namespace: dict[str, Any] = {**STEP_NAMES, "same_memory": same_memory, "apart": apart}
    variables: dict[Source, str] = {}
    lines = []

    def name(operand: Any) -> str:
        if not isinstance(operand, Source):
            namespace[constant := f"c{len(namespace)}"] = operand
            return constant
        if operand not in variables:
            parent = operand.parent and name(operand.parent)
            step = STEPS[operand.step].format(parent=parent, key=name(operand.key))
            variables[operand] = f"v{len(variables)}"
            lines.append(f"{variables[operand]} = {step}")
        return variables[operand]

    for guard in guards:
        operands = list(map(name, (guard.source, *guard.operands)))
        test = TESTS[guard.test].format(*operands, all=", ".join(operands))
        lines.append(f"if not ({test}): return {name(guard)}")
    converted = [f"{name(how)}({name(source)})" if how else name(source) for source, how in inputs]
    lines.append(f"return ({''.join(f'{item}, ' for item in converted)})")
    exec("\n    ".join(["def enter(arguments):", *lines]), namespace)
    return namespace.pop("enter")  # type: ignore[no-any-return]
