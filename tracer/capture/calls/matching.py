"""What the patterns of `match` ask of their subject."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tracer.capture.calls import lists, protocols
from tracer.capture.flow import branches, choices
from tracer.capture.objects import owning, proxies

_MATCH_THEMSELVES = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)


def is_sequence(subject: Any, count: int, may_be_longer: bool) -> Any:
    def test(option: Any) -> Any:
        kind = option.__class__
        if not issubclass(kind, Sequence) or issubclass(kind, str | bytes | bytearray):
            return False
        length = protocols.length(option)
        return length >= count if may_be_longer else length == count

    return choices.split(subject, test)


def middle_of(subject: Any, start: int, stop: int | None) -> Any:
    return choices.split(subject, lambda option: lists.listed(option)[start:stop])


def is_mapping(subject: Any, *keys: Any) -> Any:
    """Whether it is one, and has these keys."""
    if not keys:
        return choices.split(subject, lambda option: issubclass(option.__class__, Mapping))
    return branches.choose(
        is_mapping(subject, *keys[1:]), lambda: protocols.contains(subject, keys[0]), lambda: False
    )


def other_items(subject: Any, *keys: Any) -> Any:
    return choices.split(subject, lambda x: owning.own({k: x[k] for k in x if k not in keys}))


def field_of(subject: Any, kind: Any, field: int | str) -> Any:
    """An attribute by name or by position, or `NotImplemented`."""
    if isinstance(field, int):
        names = getattr(kind := proxies.real_class(kind), "__match_args__", ())
        if not names and field == 0 and issubclass(kind, _MATCH_THEMSELVES):
            return subject
        if field >= len(names):
            raise TypeError(f"{kind.__name__}() accepts {len(names)} positional sub-patterns")
        field = names[field]
    return protocols.attribute(subject, field, NotImplemented)
