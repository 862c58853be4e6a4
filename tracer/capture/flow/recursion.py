"""Telling a recursion that only data could end, long before Python's stack is full."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from types import CodeType
from typing import Any

import attrs

from tracer.capture.merging import forms
from tracer.capture.values import placeholders
from tracer.capture.values.base import leaves

MOST_ALIKE_CALLS = 12
"""One would do, but for a list or an object that each call changes."""


@attrs.frozen
class Visit:
    """A call that is being traced."""

    code: CodeType
    regions: int
    """How many branches and loops are around it."""
    known: tuple[object, ...] | None = None
    """What Python can tell of its variables, if it recurs inside a region."""


def visit(code: CodeType, regions: int, held: Iterable[Any], callers: Sequence[Visit]) -> Visit:
    earlier = [caller for caller in callers if caller.code is code]
    if not earlier or earlier[-1].regions == regions:
        return Visit(code, regions)
    known = tuple(map(_known_part, leaves(tuple(held))))
    if sum(caller.known == known for caller in earlier) >= MOST_ALIKE_CALLS:
        raise RecursionError
    return Visit(code, regions, known)


def _known_part(thing: Any) -> object:
    if placeholders.is_array(thing):
        return tuple(n if isinstance(n, int) else None for n in thing._view.shape)
    is_unknown = isinstance(thing, placeholders.TracedValue) and not thing.value.fixed
    return None if is_unknown else forms.identity(thing)
