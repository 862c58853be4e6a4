"""The least form that covers two others."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any, Literal

import attrs
import numpy as np

from ir.bounds import interval
from ir.dims import UNKNOWN, Dim, sizes_in
from ir.functions.elementwise import PYTHON_TYPES
from ir.graph import Value
from ir.ops import Slice
from ir.types import F64, I64, SIZE, DType, TensorType
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.plan import Site
from tracer.capture.flow import choices
from tracer.capture.merging import describing
from tracer.capture.merging.forms import VARIES, Form, Group, Leaf, OneOf, Part, identity, is_absent
from tracer.capture.objects import actuals, foreign, shadows
from tracer.capture.runtime.missing import Missing
from tracer.capture.values.base import StandIn, is_plain
from tracer.capture.values.buffers import Doubt

MOST_KINDS = 128
"""Of one variable. They can double at each branch, as those of a string that grows do."""


@attrs.frozen
class Meeting:
    """A place where paths meet. It knows what was there before they parted."""

    start: int
    first_serial: int
    doubt: Doubt
    numbers: Literal["take dtypes", "stay", "stack"] = "take dtypes"
    """What Python numbers do where they meet NumPy scalars. In a list they may change only to
    what `np.array` of it would make of them."""

    @staticmethod
    def here(loop: Site | None = None) -> Meeting:
        trace = context.current()
        return Meeting(
            trace.journal.tick(), Value(SIZE).serial, Doubt(trace.builder.location, loop)
        )

    def is_outer(self, dim: Dim) -> bool:
        # Symbolic sizes of arguments may be made late, but are in scope everywhere.
        given = {size for size, _, _ in context.current().lengths.values()}
        return all(size.serial < self.first_serial or size in given for size in sizes_in(dim))

    def join(self, a: Form, b: Form) -> Form:
        if not a.varies and not b.varies and identity(a.thing) == identity(b.thing):
            return a
        if is_absent(a) or is_absent(b):
            return self.general(b if is_absent(a) else a)
        if not isinstance(a, OneOf) and (joined := self._alike(a, b)):
            return joined
        options = [self.general(option) for option in options_of(a)]
        for index, option in self.matches(options, options_of(b)):
            options[index : index + 1] = [option]
        if len(options) > MOST_KINDS:
            needs.needs_python(
                f"data decides which of more than {MOST_KINDS} different Python objects this is",
                hint="keep numbers in arrays, and make strings or objects of them afterwards",
                sites=filter(None, [self.doubt.loop]),
            )
        return OneOf(options=tuple(options)) if len(options) > 1 else options[0]

    def matches(self, options: Sequence[Form], others: Sequence[Form]) -> list[tuple[int, Form]]:
        """For each of `others`, an option of its own and their join; past the end if none fits."""
        free, extra, found = dict(enumerate(options)), len(options), []
        for other in map(self.general, others):
            fits = {i: form for i in free if (form := self._alike(free[i], other))}
            if fits:
                index = min(fits, key=lambda i: fits[i].key() != free[i].key())
                found.append((index, fits[index]))
                del free[index]
            else:
                found.append((extra, other))
                extra += 1
        return found

    def general(self, form: Form) -> Form:
        """`form`, for any object like the one that it describes."""
        if isinstance(form, OneOf):
            return OneOf(options=tuple(map(self.general, form.options)))
        if isinstance(form, Group):
            items = tuple(map(self.general, form.items))
            return attrs.evolve(form, items=items, **self._shared(form, form))
        if isinstance(form, Leaf):
            return self._of_leaves(form, form) or form
        memory = describing.memory_of(form.thing)
        outlives = memory.born < self.start if memory else _outlives_region(form.thing)
        return form if outlives else Form(thing=choices.lost(self.doubt))

    def _alike(self, a: Form, b: Form) -> Form | None:
        if isinstance(a, Leaf) and isinstance(b, Leaf):
            return self._of_leaves(a, b)
        if isinstance(a, Group) and isinstance(b, Group) and a.kind == b.kind:
            items = tuple(map(self.join, a.items, b.items))
            return attrs.evolve(a, items=items, **self._shared(a, b))
        same = type(a) is type(b) is Form and identity(a.thing) == identity(b.thing)
        return a if same else None

    def _of_leaves(self, a: Leaf, b: Leaf) -> Leaf | None:
        if a.kind == "number" and (b.kind == "scalar" or self._widens(a, b)):
            a, b = b, a
        if b.kind == "number" and (a.kind == "scalar" or self._widens(b, a)):
            if not self._takes_dtype(b, a.type.dtype):
                return None
        elif (a.kind, a.type.dtype, a.type.rank) != (b.kind, b.type.dtype, b.type.rank):
            return None
        pairs = zip(a.type.shape, b.type.shape)
        shape = tuple(m if m == n and self.is_outer(m) else UNKNOWN for m, n in pairs)
        return Leaf(
            kind=a.kind,
            type=TensorType(a.type.dtype, shape),
            row_major=a.row_major and b.row_major,
            writable=a.writable and b.writable,
            part=a.part if a.part == b.part and self._is_in_scope(a.part) else None,
            **self._shared(a, b),
        )

    def _widens(self, a: Leaf, b: Leaf) -> bool:
        kinds = (a.kind, a.type.dtype, b.kind, b.type.dtype)
        return self.numbers == "stack" and kinds == ("number", I64, "number", F64)

    def _takes_dtype(self, number: Leaf, dtype: DType) -> bool:
        own = number.type.dtype
        if self.numbers == "stay" or "b" in (own.kind, dtype.kind):
            return self.numbers != "stay" and own == dtype
        if dtype.kind in "iu" and dtype != I64:
            low, high = interval(number.value.dim) if number.value and own == I64 else (-inf, inf)
            if not np.iinfo(dtype).min <= low <= high <= np.iinfo(dtype).max:
                return False
        meets = own if self.numbers == "stack" else PYTHON_TYPES[own.kind]()
        return bool(np.result_type(meets, dtype) == dtype)

    def _is_in_scope(self, part: Part | None) -> bool:
        if part is None or part.buffer.born >= self.start:
            return False
        return all(self.is_outer(size.dim) for size in Slice(part.index).sizes)

    def _shared(self, a: Form, b: Form) -> dict[str, Any]:
        sharing = {
            memory: self.doubt
            if any(type(x.sharing.get(memory)) is Doubt for x in (a, b))
            else None
            for memory in (*a.sharing, *b.sharing)
            if memory.born < self.start
        }
        return {"thing": VARIES, "memory": None, "sharing": sharing, "doubt": a.doubt or b.doubt}


def options_of(form: Form) -> tuple[Form, ...]:
    return form.options if isinstance(form, OneOf) else (form,)


def _outlives_region(thing: Any) -> bool:
    """Whether it surely holds no value that exists only in the region where it was made."""
    if isinstance(thing, StandIn):
        return type(thing) in (foreign.Foreign, choices.Lost)
    if isinstance(thing, slice | set | BaseException):
        return not actuals.holds_traced(thing)
    plain = isinstance(thing, Missing | Doubt) or is_plain(thing)
    return plain or (shadows.is_unchanging(thing) and not hasattr(thing, "__closure__"))
