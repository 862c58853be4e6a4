"""What earlier attempts at a trace have taught.

A trace starts out hopeful: loops stay loops, and numbers are run-time inputs. Where that fails, it
notes what to do otherwise and starts again. Tracing has no effects, so this is safe.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NoReturn, TypeAlias

import attrs

from ir.errors import Location, TraceError
from tracer.capture.runtime.sources import Source

Site: TypeAlias = tuple[Hashable, Location | None]
"""A loop: the code of its body, and the user's line that reached it."""

ENOUGH_ALIKE = 3


class Retry(BaseException):
    """The plan has changed."""


class RunPlain(BaseException):
    """The function asks for floating-point errors, which only NumPy itself raises."""


@attrs.frozen
class Late:
    """State that is `None`, or not there at all, until a call sets it."""

    missing: Any
    zeros: Any
    """They have the type that it then gets."""


@attrs.define
class Plan:
    varying: frozenset[Source] = frozenset()
    """Numbers that change from call to call: inputs even where a constant would be faster."""
    symbolic: Mapping[Source, frozenset[int]] = attrs.Factory(dict)
    """The axes of each array whose lengths change from call to call."""
    pinned: set[Source] = attrs.Factory(set)
    """Numbers and shapes whose values the code needs, and lists whose items it reads."""
    stored: set[Source] = attrs.Factory(set)
    """What the function changes."""
    starts: dict[Source, Any] = attrs.Factory(dict)
    """First values for a snapshot's state, where the user's is of another type than the next."""
    unrolled: dict[Site, TraceError] = attrs.Factory(dict)
    """The loops that must be unrolled, and why."""
    apart: set[Location | None] = attrs.Factory(set)
    """The branches after which an object that one of them picks is changed, and so is no copy."""
    wandering: set[Site] = attrs.Factory(set)
    """The loops that seemed to walk down a tree, but may come to a node twice."""

    _needed: Counter[Hashable] = attrs.field(factory=Counter, init=False)
    """How many attempts have ended over a number of each name."""

    folds_objects: bool = True
    """Whether a library's object that is made from constants is one itself."""

    def symbolic_axes(self, source: Source, array: Any) -> Collection[int]:
        """`tracer.parallel` overrides this, to keep the rows symbolic."""
        return self.symbolic.get(source, ())

    def make_objects_on_each_call(self) -> None:
        if self.folds_objects:
            self.folds_objects = False
            raise Retry

    def is_likely_needed(self, source: Source) -> bool:
        """Each layer of a model has its own `heads`, and each would cost another attempt."""
        return self._needed[_name(source)] >= ENOUGH_ALIKE

    def pin(self, sources: set[Source]) -> None:
        if not sources <= self.pinned:
            self._needed.update({_name(source) for source in sources - self.pinned})
            self.pinned |= sources
            raise Retry

    def store(self, sources: set[Source]) -> None:
        if not sources <= self.stored:
            self.pinned -= sources - self.stored
            self.stored |= sources
            raise Retry

    def unroll(self, sites: list[Site], reason: TraceError) -> None:
        if new := [site for site in sites if site not in self.unrolled]:
            self.unrolled |= dict.fromkeys(new, reason)
            raise Retry

    def keep_apart(self, branch: Location | None) -> None:
        if branch not in self.apart:
            self.apart.add(branch)
            raise Retry

    def never_descend(self, site: Site) -> NoReturn:
        self.wandering.add(site)
        raise Retry


def _name(source: Source) -> Hashable:
    """The last key on the way to it that is no position: `stride`, of `layers[7].stride[0]`."""
    while source.parent and not isinstance(source.key, str):
        source = source.parent
    return source.key if source.parent else source
