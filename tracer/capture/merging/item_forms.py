"""The one form of a list's items, with which an array can hold each of their parts."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from ir.dims import UNKNOWN
from ir.graph import Value
from ir.types import SIZE
from tracer.capture.attempt import needs
from tracer.capture.merging import describing, forms, joining
from tracer.capture.runtime.missing import UNSET


def common_form(
    meeting: joining.Meeting, items: Sequence[forms.Form], may_choose: bool = False
) -> forms.Form | None:
    """The one form of all these items, if they have one of fixed shapes.

    If it `may_choose`, there may be constants such as `None` or a label in the place of a part.
    """
    if not items:
        return None
    meeting = attrs.evolve(meeting, numbers="stack")

    def widened(form: forms.Form, item: forms.Form) -> forms.Form:
        return meeting.join(meeting.general(form), item)

    if choices_in(joined := functools.reduce(widened, items, items[0])):
        if not may_choose:
            return None
        joined = functools.reduce(widened, items, joined)  # What fitted a part may fit no option.
    if may_choose and not columns_of(joined):
        joined = forms.OneOf(options=(joined,))  # Rows need a column.
    return _bare(joined) if columns_of(joined) else None


def are_alike(things: Sequence[Any]) -> bool:
    return common_form(joining.Meeting.here(), list(map(describing.describe, things))) is not None


def data_chooses(items: Sequence[forms.Form]) -> bool:
    """Other choices end with unrolling. A form without tags is that of rows which have some."""
    tags = (choice.tag for item in items for choice in choices_in(item))
    return any(tag is None or needs.causes_of([tag]).data for tag in tags)


def is_immutable(form: forms.Form) -> bool:
    if isinstance(form, forms.Group):
        return issubclass(form.kind[0], tuple) and all(map(is_immutable, form.items))
    return form.kind != "array" if isinstance(form, forms.Leaf) else not form.varies


def is_record(form: forms.Form) -> bool:
    """A tuple of parts of one shape, or a list of scalars. `np.block` joins a list's arrays."""
    if not isinstance(form, forms.Group):
        return False
    if form.kind[1:2] == (list,):
        return is_record(form.items[0])
    shapes = {x.type.shape if isinstance(x, forms.Leaf) else None for x in form.items}
    if issubclass(form.kind[0], tuple):
        return len(shapes) == 1 and None not in shapes
    return form.kind[0] is list and shapes == {()}


def choices_in(form: forms.Form) -> list[forms.OneOf]:
    if isinstance(form, forms.Group):
        return [choice for item in form.items for choice in choices_in(item)]
    if isinstance(form, forms.OneOf):
        return [form, *(choice for option in form.options for choice in choices_in(option))]
    return []


def columns_of(form: forms.Form) -> list[forms.Leaf]:
    """Its leaves and its tags, in the order in which they are packed."""
    if isinstance(form, forms.Group):
        return [leaf for item in form.items for leaf in columns_of(item)]
    if isinstance(form, forms.OneOf):
        tag = forms.Leaf(kind="number", type=SIZE)
        return [tag, *(leaf for option in form.options for leaf in columns_of(option))]
    return [form] if isinstance(form, forms.Leaf) else []


def with_columns(form: forms.Form, columns: Iterator[Value]) -> forms.Form:
    """The description of all items at once."""
    if isinstance(form, forms.Group):
        return attrs.evolve(form, items=tuple(with_columns(x, columns) for x in form.items))
    if isinstance(form, forms.OneOf):
        tag = next(columns)
        return forms.OneOf(tag=tag, options=tuple(with_columns(x, columns) for x in form.options))
    return attrs.evolve(form, value=next(columns)) if isinstance(form, forms.Leaf) else form


def _bare(form: forms.Form) -> forms.Form | None:
    if isinstance(form, forms.Group):
        items = [item for item in map(_bare, form.items) if item]
        whole = len(items) == len(form.items) and not form.doubt
        return attrs.evolve(form, items=tuple(items), sharing={}) if whole else None
    if isinstance(form, forms.Leaf):
        fixed = not any(n is UNKNOWN for n in form.type.shape) and not form.doubt
        return attrs.evolve(form, sharing={}, part=None) if fixed else None
    if isinstance(form, forms.OneOf):
        options = [option for option in map(_bare, form.options) if option]
        is_simple = len(options) == len(form.options) and sum(x.varies for x in options) <= 1
        return forms.OneOf(options=tuple(options)) if is_simple else None
    return None if form.varies or form.thing is UNSET else form
