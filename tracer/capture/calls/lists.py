"""`list` and `sorted` of anything."""

from __future__ import annotations

from typing import Any

from ir.ops import Check
from ir.symbolic import Sym
from tracer.capture.attempt import context, needs
from tracer.capture.calls import (
    dispatch,
    overloads,
)
from tracer.capture.flow import choices, steps
from tracer.capture.merging import describing, forms, item_forms, joining
from tracer.capture.objects import (
    actuals,
    containers,
    owning,
    proxies,
    rows,
    sets,
)
from tracer.capture.prelude import ordering, sequences
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    Placeholder,
    leaves,
)


def listed(items: Any = ()) -> Any:
    if type(items) is containers.Container and items.__class__ is list:
        return items.copy()
    if placeholders.is_array(items) and len(items._view.shape) == 1:
        return containers.Container(list, rows.Rows.of_array(items.sym, "scalar"))
    count = steps.steps_of(items, use_up=False).count if steps.has_steps(items) else 0
    is_long = not isinstance(count, int) or (count > containers.LONG and type(items) is not range)
    if is_long or type(items) is steps.Filter:
        return dispatch.call(sequences.extend, (owning.own([]), items), {})
    owning.require_fresh(items)
    return owning.own(list(items))


def sorted_(items: Any, *, key: Any = None, reverse: Any = False) -> Any:
    if isinstance(items, sets.Distinct) and key is None:
        items = items._keys
    keys = items = listed(items)
    if key is not None and type(items._held()) is rows.Rows:
        keys = dispatch.call(ordering.keys_of, (items, key), {})
    elif key is not None:
        keys = owning.own([dispatch.call(key, (item,), {}) for item in items])
    if _is_ordered_by_user(keys):
        return dispatch.call(ordering.inserted_in_order, (items, _as_rows(keys), bool(reverse)), {})
    if any(isinstance(leaf, Placeholder) for leaf in leaves(actuals.opened(keys))):
        for column in (keys := _columns(keys)):
            _require_ordered(column.sym)
        if (copies := _copies_to_sort(items)) is None:
            return dispatch.call(ordering.in_order, (items, keys, bool(reverse)), {})
        order = dispatch.call(ordering.sort_order, (keys, bool(reverse)), {})
        return owning.own([copies[order[position]] for position in range(len(items))])
    order = sorted(range(len(items)), key=list(keys).__getitem__, reverse=reverse)
    return owning.own([items[position] for position in order])


def _columns(keys: containers.Container) -> Any:
    """Each part of a tuple keeps its dtype: among floats, large integers would be rounded."""
    held = _as_rows(keys)._held()
    if type(held) is rows.Rows and item_forms.is_immutable(held.item):
        return tuple(map(placeholders.new_array, held.filled()))
    return dispatch.call(ordering.columns_of, (keys,), {})


def _copies_to_sort(items: containers.Container) -> rows.Rows | None:
    """In a loop, choices would pile up. A write that tells a copy apart brings them back."""
    trace, held = context.locate(), items._held()
    site = (_copies_to_sort.__code__, trace.builder.location)
    if not trace.loops or site in trace.plan.unrolled or type(held) is rows.Rows:
        return None
    if len(held) > choices.MOST_OPTIONS or any(map(_is_users_object, leaves(held))):
        return None
    item = item_forms.common_form(joining.Meeting.here(), rows.forms_of(held))
    return rows.as_rows(held, item, site) if item and not item_forms.is_immutable(item) else None


def _is_users_object(thing: Any) -> bool:
    memory = None if placeholders.is_array(thing) else describing.memory_of(thing)
    return memory is not None and memory.is_users


def _is_ordered_by_user(keys: containers.Container) -> bool:
    """Whether the keys have a `<` of their own, and data for it to look at."""
    held = keys._held()
    if type(held) is rows.Rows:
        return isinstance(held.item, forms.Group) and overloads.is_written(held.item.kind[0], "lt")
    own = [key for key in held if overloads.is_written(key.__class__, "lt")]
    fields = [proxies.attributes_of(x) if type(x) is proxies.Proxy else x for x in own]
    values = [x.sym.value for x in leaves(fields) if isinstance(x, Placeholder)]
    return needs.causes_of(values).data


def _as_rows(items: containers.Container) -> containers.Container:
    """So that a loop can index them, if they have one form."""
    item = item_forms.common_form(joining.Meeting.here(), rows.forms_of(held := items._held()))
    return containers.Container(list, rows.as_rows(held, item)) if item else items


def _require_ordered(keys: Sym) -> None:
    """Python leaves NaN wherever its algorithm happens to, which ours cannot repeat."""
    if keys.dtype.kind == "f":
        check = Check("ValueError", "compiled code cannot sort a list with NaN: use np.sort")
        context.current().builder.emit_unhandled(check, (keys == keys).all().value)
